//! The files of one commit, read from git as they are asked for.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;

use super::blobs::Blobs;
use super::{Repository, records};
use crate::code::{self, Files};
use crate::error::{Error, ErrorKind, Result};
use crate::{interrupt, text};

/// How many links may lead to one another, as on Linux.
const MOST_LINKS: usize = 40;

/// Each path is as it would be in the work tree, and no link or source leads into the work tree itself.
pub struct Commit {
    root: PathBuf,
    tree: RefCell<Tree>,
}

#[derive(Default)]
struct Tree {
    folders: HashMap<PathBuf, BTreeMap<OsString, Entry>>,
    /// One for the repository, and one for each git submodule that was entered.
    readers: Vec<Blobs>,
}

#[derive(Clone)]
struct Entry {
    kind: Kind,
    id: String,
    /// The position in `readers` of the one that has it.
    reader: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Folder,
    File,
    Link,
    GitSubmodule,
}

impl Commit {
    pub fn of(repository: &Repository, id: &str) -> Result<Self> {
        let mut tree = Tree::default();
        tree.add(repository, id)?;
        Ok(Self {
            root: repository.root.clone(),
            tree: RefCell::new(tree),
        })
    }
}

impl Files for Commit {
    fn real_path(&self, path: &Path) -> Result<PathBuf> {
        self.tree.borrow_mut().reach(path, 0)
    }

    fn list(&self, folder: &Path) -> Result<Vec<code::Entry>> {
        interrupt::check()?;
        let folder = self.real_path(folder)?;
        if !folder.starts_with(&self.root) {
            return Err(ErrorKind::NotFound
                .because(format!(
                    "{} is outside the repository, so git has no version of it",
                    folder.display()
                ))
                .hint("name a folder that holds the old version, as in --against ../old"));
        }
        let entries = self.tree.borrow().folders.get(&folder).cloned();
        let describe = |(name, entry): (OsString, Entry)| {
            let leads_to_folder = || {
                let end = self.real_path(&folder.join(&name));
                end.is_ok_and(|end| self.tree.borrow().folders.contains_key(&end))
            };
            Some(code::Entry {
                is_folder: match entry.kind {
                    Kind::Link => leads_to_folder(),
                    kind => kind != Kind::File,
                },
                is_link: entry.kind == Kind::Link,
                name: name.into_string().ok()?,
            })
        };
        Ok(entries.into_iter().flatten().filter_map(describe).collect())
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let mut tree = self.tree.borrow_mut();
        let entry = tree.entry(path).filter(|it| it.kind == Kind::File);
        let entry =
            entry.ok_or_else(|| Error::io("read", path, &io::ErrorKind::NotFound.into()))?;
        tree.content(path, &entry)
    }
}

impl Tree {
    fn add(&mut self, repository: &Repository, commit: &str) -> Result<()> {
        let listing = repository.ask(&["ls-tree", "-r", "-t", "-z", "--full-tree", commit])?;
        let reader = self.readers.len();
        self.readers.push(Blobs::of(repository)?);
        self.folders.entry(repository.root.clone()).or_default();
        for (path, entry) in records(&listing).filter_map(|record| parse(record, reader)) {
            let path = repository.root.join(path);
            if let Some((folder, name)) = path.parent().zip(path.file_name()) {
                let entries = self.folders.entry(folder.to_owned()).or_default();
                entries.insert(name.to_owned(), entry);
            }
        }
        Ok(())
    }

    fn entry(&self, path: &Path) -> Option<Entry> {
        self.folders
            .get(path.parent()?)?
            .get(path.file_name()?)
            .cloned()
    }

    fn content(&mut self, path: &Path, entry: &Entry) -> Result<Vec<u8>> {
        let read = self.readers[entry.reader].read(&entry.id, text::TEXT_LIMIT);
        read.map_err(|cause| not_read(path, &cause))?
            .ok_or_else(|| text::too_large(path.display(), text::TEXT_LIMIT))
    }

    /// Follows a path through links and into git submodules, and gives where it ends.
    fn reach(&mut self, path: &Path, links_followed: usize) -> Result<PathBuf> {
        let mut end = PathBuf::from("/");
        for part in path.components() {
            match part {
                Component::Normal(name) => end = self.enter(end.join(name), links_followed)?,
                Component::ParentDir => _ = end.pop(),
                _ => {}
            }
        }
        Ok(end)
    }

    fn enter(&mut self, path: PathBuf, links_followed: usize) -> Result<PathBuf> {
        match self.entry(&path) {
            Some(entry)
                if entry.kind == Kind::GitSubmodule && !self.folders.contains_key(&path) =>
            {
                let inner = Repository { root: path.clone() };
                self.add(&inner, &entry.id)
                    .map_err(|_| not_fetched(&path, &entry.id))?;
                Ok(path)
            }
            Some(entry) if entry.kind == Kind::Link => {
                if links_followed == MOST_LINKS {
                    return Err(not_read(
                        &path,
                        &io::Error::other("too many links lead to one another"),
                    ));
                }
                let target = OsString::from_vec(self.content(&path, &entry)?);
                self.reach(&path.with_file_name("").join(target), links_followed + 1)
            }
            _ => Ok(path),
        }
    }
}

/// Reads a record of `git ls-tree`, which is `MODE TYPE ID`, a tab and the path.
fn parse(record: &[u8], reader: usize) -> Option<(&OsStr, Entry)> {
    let (facts, path) = record.split_at(memchr::memchr(b'\t', record)?);
    let mut facts = str::from_utf8(facts).ok()?.split(' ');
    let kind = match facts.next()? {
        "040000" => Kind::Folder,
        "120000" => Kind::Link,
        "160000" => Kind::GitSubmodule,
        _ => Kind::File,
    };
    let id = facts.nth(1)?.to_owned();
    Some((OsStr::from_bytes(&path[1..]), Entry { kind, id, reader }))
}

fn not_read(path: &Path, cause: &io::Error) -> Error {
    ErrorKind::Io
        .because(format!("cannot read {} from git: {cause}", path.display()))
        .hint("check the repository with `git fsck`")
}

fn not_fetched(path: &Path, commit: &str) -> Error {
    ErrorKind::NotFound
        .because(format!(
            "the git submodule {} lacks commit {commit}",
            path.display()
        ))
        .hint("run `git submodule update --init`, and fetch that commit in the submodule")
}
