//! Where the two versions of a module are: on the disk, in a commit, or staged for one.

use std::collections::hash_map::Entry;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;

use crate::code::{Codebase, Disk, Files, Tool};
use crate::environment::Environment;
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Latest, Releases, Repository, Snapshot};

/// Where a module's old version is.
#[derive(Clone, PartialEq)]
pub enum Baseline {
    Ref(String),
    /// A release tag that the user did not name.
    Tag(String),
    /// A folder, as a path from the current directory.
    Folder(PathBuf),
}

impl Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ref(name) | Self::Tag(name) => f.write_str(name),
            Self::Folder(path) => path.display().fmt(f),
        }
    }
}

/// A run in a git hook, which judges the staged files.
pub struct Hook {
    repository: Repository,
    /// `git commit -a` and `git commit PATH` stage their files in an index of their own.
    index: Option<PathBuf>,
}

impl Hook {
    pub fn of(environment: &Environment, here: &Path) -> Result<Option<Self>> {
        let index = environment.get("GIT_INDEX_FILE").map(PathBuf::from);
        if index.is_none() && environment.get("PRE_COMMIT") != Some("1") {
            return Ok(None);
        }
        Ok(Repository::around(here)?.map(|repository| Self { repository, index }))
    }
}

/// One version of a module's folder.
#[derive(Clone)]
pub struct Version {
    files: Rc<dyn Files>,
    folder: PathBuf,
    pub is_staged: bool,
    /// The old version that it is.
    baseline: Option<Baseline>,
}

impl Version {
    pub fn on_disk(folder: &Path) -> Self {
        Self {
            files: Rc::new(Disk),
            folder: folder.to_owned(),
            is_staged: false,
            baseline: None,
        }
    }

    pub fn inside(&self, folder: &str) -> Self {
        Self {
            folder: self.folder.join(folder),
            ..self.clone()
        }
    }

    pub fn read(&self, tool: Tool) -> Result<Option<Codebase>> {
        Codebase::of_module(&*self.files, &self.folder, tool).map_err(|it| self.blame(it))
    }

    pub fn list(&self) -> Result<Vec<crate::code::Entry>> {
        self.files.list(&self.folder).map_err(|it| self.blame(it))
    }

    pub fn real_path(&self) -> Result<PathBuf> {
        let folder = std::path::absolute(&self.folder);
        let folder = folder.map_err(|cause| Error::io("find", &self.folder, &cause))?;
        self.files.real_path(&folder)
    }

    fn blame(&self, error: Error) -> Error {
        match &self.baseline {
            Some(Baseline::Folder(folder)) => error.at(folder.display()),
            Some(name) => error
                .at(name)
                .hint("this is in the old version; --against names another tag, commit or folder"),
            None if self.is_staged => {
                error.hint("a hook reads the staged files; `git add` stages one")
            }
            None => error,
        }
    }
}

/// Finds versions, and keeps what several modules share.
#[derive(Default)]
pub struct Versions {
    hook: Option<Hook>,
    index: Option<Rc<Snapshot>>,
    repositories: HashMap<PathBuf, Repository>,
    releases: HashMap<Repository, Releases>,
    /// The last ref that was read, by its repository and its name.
    commit: Option<(Repository, String, Rc<Snapshot>)>,
}

impl Versions {
    pub fn new(hook: Option<Hook>) -> Self {
        Self {
            hook,
            ..Self::default()
        }
    }

    /// The version to judge. `module` is an absolute path.
    pub fn current(&mut self, module: &Path) -> Result<Version> {
        let repository = self
            .hook
            .is_some()
            .then(|| self.repository_of(module).ok())
            .flatten();
        let Some(hook) = self
            .hook
            .as_ref()
            .filter(|it| Some(&it.repository) == repository.as_ref())
        else {
            return Ok(Version::on_disk(module));
        };
        let index = match &mut self.index {
            Some(known) => known,
            unknown => unknown.insert(Rc::new(Snapshot::of_index(
                &hook.repository,
                hook.index.as_deref(),
            )?)),
        };
        Ok(Version {
            files: index.clone(),
            folder: hook.repository.root.join(hook.repository.path_to(module)?),
            is_staged: true,
            baseline: None,
        })
    }

    pub fn old(&mut self, module: &Path, baseline: &Baseline) -> Result<Version> {
        let mut version = match baseline {
            Baseline::Folder(folder) => Version::on_disk(folder),
            Baseline::Ref(name) => self.in_commit(module, name)?,
            Baseline::Tag(tag) => self.in_commit(module, &format!("refs/tags/{tag}"))?,
        };
        version.baseline = Some(baseline.clone());
        Ok(version)
    }

    /// The latest release of the folder `inner` in a module. `code` is what that folder now holds.
    pub fn latest_release(
        &mut self,
        module: &Path,
        inner: &str,
        code: Option<&Codebase>,
    ) -> Result<Latest> {
        let repository = self.repository_of(module)?;
        let path = repository.path_to(module)?.join(inner);
        let is_hooked = self
            .hook
            .as_ref()
            .is_some_and(|it| it.repository == repository);
        let releases = match self.releases.entry(repository.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(Releases::of(&repository, is_hooked)?),
        };
        let folders = code.iter().flat_map(|it| &it.folders);
        releases.latest(
            &path,
            &Vec::from_iter(folders.map(|it| it.real_path.as_path())),
        )
    }

    fn in_commit(&mut self, module: &Path, name: &str) -> Result<Version> {
        let repository = self.repository_of(module)?;
        let commit = match self.commit.take() {
            Some((last, last_name, commit)) if last == repository && last_name == name => commit,
            _ => Rc::new(Snapshot::of_commit(&repository, &repository.commit(name)?)?),
        };
        let version = Version {
            files: commit.clone(),
            ..Version::on_disk(&repository.root.join(repository.path_to(module)?))
        };
        self.commit = Some((repository, name.to_owned(), commit));
        Ok(version)
    }

    fn repository_of(&mut self, module: &Path) -> Result<Repository> {
        if let Some(known) = self.repositories.get(module) {
            return Ok(known.clone());
        }
        let repository = Repository::around(module)?.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!(
                    "{} is not in a git repository, and --against names no folder",
                    module.display()
                ))
                .hint("name a folder that holds the old version, as in --against ../old")
        })?;
        self.repositories
            .insert(module.to_owned(), repository.clone());
        Ok(repository)
    }
}
