//! `check`: reads two versions of a module, and compares them.

use std::collections::hash_map::Entry;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::addr::Endpoint;
use crate::code::{Codebase, Disk, Tool};
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Commit, Releases, Repository};
use crate::infer::upgrade::{self, Report};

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

pub struct Comparison {
    /// It is `None` for a module that is newer than every release.
    pub baseline: Option<Baseline>,
    /// It is `None` for a module that the old version lacks.
    pub report: Option<Report>,
}

/// Checks modules one after another, and keeps what they share.
pub struct Checker {
    allowed: Vec<Endpoint>,
    releases: HashMap<Repository, Releases>,
    /// The last ref that was read, by its repository and its name.
    commit: Option<(Repository, String, Commit)>,
}

impl Checker {
    pub fn new(allowed: Vec<Endpoint>) -> Self {
        Self {
            allowed,
            releases: HashMap::default(),
            commit: None,
        }
    }

    /// `module` is an absolute path. Without a baseline, the old version is its latest release.
    pub fn check(&mut self, module: &Path, baseline: Option<Baseline>) -> Result<Comparison> {
        let new = read_new(module)?;
        let baseline = match baseline {
            Some(named) => Some(named),
            None => self.latest_release(module, &new)?,
        };
        let Some(old) = self.read_old(module, baseline.as_ref(), Tool::OpenTofu)? else {
            return Ok(Comparison {
                baseline,
                report: None,
            });
        };
        let mut report = upgrade::compare(&old, &new, &self.allowed)?;
        // An old version that Terraform cannot read has no users there.
        if (old.has_tofu_file() || new.has_tofu_file())
            && let Ok(Some(old)) = self.read_old(module, baseline.as_ref(), Tool::Terraform)
        {
            let new = read_folder(module, Tool::Terraform)
                .map_err(|it| it.at("as Terraform reads it"))?
                .unwrap_or_else(Codebase::empty);
            report.add_for_terraform(upgrade::compare(&old, &new, &self.allowed)?);
        }
        Ok(Comparison {
            baseline,
            report: Some(report),
        })
    }

    fn read_old(
        &mut self,
        module: &Path,
        baseline: Option<&Baseline>,
        tool: Tool,
    ) -> Result<Option<Codebase>> {
        match baseline {
            Some(Baseline::Ref(name)) => self.read_ref(module, name, name, tool),
            Some(Baseline::Tag(tag)) => {
                self.read_ref(module, &format!("refs/tags/{tag}"), tag, tool)
            }
            Some(Baseline::Folder(folder)) => {
                read_folder(folder, tool).map_err(|it| it.at(folder.display()))
            }
            None => Ok(None),
        }
    }

    fn latest_release(&mut self, module: &Path, tree: &Codebase) -> Result<Option<Baseline>> {
        let repository = repository_of(module)?;
        let releases = match self.releases.entry(repository.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(Releases::of(&repository)?),
        };
        let folders = tree.folders.iter().map(|it| it.real_path.clone());
        let tag = releases.latest(
            &repository,
            &repository.path_to(module)?,
            &Vec::from_iter(folders),
        )?;
        Ok(tag.map(|tag| Baseline::Tag(tag.to_owned())))
    }

    /// The module as it is in the ref `name`, which errors call `label`.
    fn read_ref(
        &mut self,
        module: &Path,
        name: &str,
        label: &str,
        tool: Tool,
    ) -> Result<Option<Codebase>> {
        let repository = repository_of(module)?;
        let commit = match self.commit.take() {
            Some((last, last_name, commit)) if last == repository && last_name == name => commit,
            _ => Commit::of(&repository, &repository.commit(name)?)?,
        };
        let folder = repository.root.join(repository.path_to(module)?);
        let old = Codebase::of_module(&commit, &folder, tool).map_err(|error| {
            error
                .at(label)
                .hint("this is in the old version; --against names another tag, commit or folder")
        })?;
        self.commit = Some((repository, name.to_owned(), commit));
        Ok(old)
    }
}

fn read_new(module: &Path) -> Result<Codebase> {
    read_folder(module, Tool::OpenTofu)?.ok_or_else(|| {
        no_module_in(module).hint("run this in the module's folder, or name it with -C DIR")
    })
}

pub fn no_module_in(folder: &Path) -> Error {
    let why = if folder.is_dir() {
        "holds no Terraform configuration"
    } else {
        "is not a folder"
    };
    ErrorKind::Configuration.because(format!("{} {why}", folder.display()))
}

fn read_folder(folder: &Path, tool: Tool) -> Result<Option<Codebase>> {
    Codebase::of_module(&Disk, folder, tool)
}

fn repository_of(module: &Path) -> Result<Repository> {
    Repository::around(module)?.ok_or_else(|| {
        ErrorKind::NotFound
            .because(format!(
                "{} is not in a git repository, and --against names no folder",
                module.display()
            ))
            .hint("name a folder that holds the old version, as in --against ../old")
    })
}
