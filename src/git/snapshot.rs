//! The configuration files of one commit, copied to a private folder as they are asked for.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use foldhash::HashMap;

use super::blobs::Blobs;
use super::{Repository, records};
use crate::config::is_configuration_file;
use crate::error::{Error, ErrorKind, Result};
use crate::interrupt;
use crate::terraform::PrivateFolder;

/// How many links may lead to one another, as on Linux.
const MOST_LINKS: usize = 40;

/// A "path" here is absolute, as in the work tree, and its "copy" is the same path below the private folder. So no
/// link or source leads from the old version into the new one.
pub struct Snapshot {
    root: PathBuf,
    /// The copy of `/`.
    base: PathBuf,
    /// What each folder holds that has no copy yet.
    waiting: HashMap<PathBuf, BTreeMap<OsString, Entry>>,
    /// Where each link that has a copy ends.
    links: HashMap<PathBuf, PathBuf>,
    /// One for the repository, and one for each git submodule that was entered.
    readers: Vec<Blobs>,
    _folder: PrivateFolder,
}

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

impl Snapshot {
    pub fn of(repository: &Repository, commit: &str) -> Result<Self> {
        let folder = PrivateFolder::new()?;
        let failed = |cause| Error::io("write in", folder.path(), &cause);
        let base = folder.path().canonicalize().map_err(failed)?.join("old");
        fs::create_dir_all(below(&base, &repository.root)).map_err(failed)?;
        let mut snapshot = Self {
            root: repository.root.clone(),
            base,
            waiting: HashMap::default(),
            links: HashMap::default(),
            readers: Vec::new(),
            _folder: folder,
        };
        snapshot.list(repository, commit)?;
        Ok(snapshot)
    }

    pub fn copy_of(&self, path: &Path) -> PathBuf {
        below(&self.base, path)
    }

    /// Gives the copy of a folder its configuration files, if the commit has that folder. After a failure the
    /// snapshot may lack a file, and must not be used again.
    pub fn fill(&mut self, copy: &Path) -> Result<()> {
        interrupt::check()?;
        let folder = self.reach(copy.strip_prefix(&self.base).unwrap_or(copy), 0)?;
        if !folder.starts_with(&self.root) {
            return Err(ErrorKind::NotFound
                .because(format!(
                    "{} is outside the repository, so git has no version of it",
                    folder.display()
                ))
                .hint("name a folder that holds the old version, as in --against ../old"));
        }
        let entries = self.waiting.get(&folder).into_iter().flatten();
        let names = entries
            .map(|(name, _)| name)
            .filter(|name| is_configuration_file(name));
        for name in names.cloned().collect::<Vec<_>>() {
            self.enter(&folder, &name, 0)?;
        }
        Ok(())
    }

    /// The error with each copy named by its path.
    pub fn in_own_words(&self, error: &Error) -> Error {
        let message = error.to_string().replace(&*self.base.to_string_lossy(), "");
        error
            .kind()
            .because(message)
            .with_hints(error.advice().to_vec())
    }

    fn list(&mut self, repository: &Repository, commit: &str) -> Result<()> {
        let listing = repository.ask(&["ls-tree", "-r", "-t", "-z", "--full-tree", commit])?;
        let reader = self.readers.len();
        self.readers.push(Blobs::of(repository)?);
        for (path, entry) in records(&listing).filter_map(|record| parse(record, reader)) {
            let path = repository.root.join(path);
            if let Some((folder, name)) = path.parent().zip(path.file_name()) {
                let entries = self.waiting.entry(folder.to_owned()).or_default();
                entries.insert(name.to_owned(), entry);
            }
        }
        Ok(())
    }

    /// Copies all that lies on the way from `/` along a path, and gives where the path ends.
    fn reach(&mut self, path: &Path, links_followed: usize) -> Result<PathBuf> {
        let mut end = PathBuf::from("/");
        for part in path.components() {
            match part {
                Component::Normal(name) => end = self.enter(&end, name, links_followed)?,
                Component::ParentDir => _ = end.pop(),
                _ => {}
            }
        }
        Ok(end)
    }

    /// Copies one entry of a folder, and gives its path or, for a link, where that ends.
    fn enter(&mut self, folder: &Path, name: &OsStr, links_followed: usize) -> Result<PathBuf> {
        let path = folder.join(name);
        let Some(entry) = self.waiting.get_mut(folder).and_then(|it| it.remove(name)) else {
            return Ok(self.links.get(&path).cloned().unwrap_or(path));
        };
        let copy = self.copy_of(&path);
        let failed = |cause| not_copied(&path, &cause);
        let blobs = &mut self.readers[entry.reader];
        match entry.kind {
            Kind::Folder => fs::create_dir(copy).map_err(failed)?,
            Kind::File => fs::File::create_new(copy)
                .and_then(|mut file| blobs.copy(&entry.id, &mut file))
                .map_err(failed)?,
            Kind::GitSubmodule => {
                fs::create_dir(copy).map_err(failed)?;
                let inner = Repository { root: path.clone() };
                self.list(&inner, &entry.id)
                    .map_err(|_| not_fetched(&path, &entry.id))?;
            }
            Kind::Link if links_followed == MOST_LINKS => {
                return Err(failed(io::Error::other(
                    "too many links lead to one another",
                )));
            }
            Kind::Link => {
                let mut target = Vec::new();
                blobs.copy(&entry.id, &mut target).map_err(failed)?;
                let end =
                    self.reach(&folder.join(OsString::from_vec(target)), links_followed + 1)?;
                std::os::unix::fs::symlink(self.copy_of(&end), copy).map_err(failed)?;
                self.links.insert(path, end.clone());
                return Ok(end);
            }
        }
        Ok(path)
    }
}

fn below(base: &Path, path: &Path) -> PathBuf {
    base.join(path.strip_prefix("/").unwrap_or(path))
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

fn not_copied(path: &Path, cause: &io::Error) -> Error {
    ErrorKind::Io
        .because(format!(
            "cannot copy {} out of git: {cause}",
            path.display()
        ))
        .hint("check the repository with `git fsck`, and that the temporary folder has room")
}

fn not_fetched(path: &Path, commit: &str) -> Error {
    ErrorKind::NotFound
        .because(format!(
            "the git submodule {} lacks commit {commit}",
            path.display()
        ))
        .hint("run `git submodule update --init`, and fetch that commit in the submodule")
}
