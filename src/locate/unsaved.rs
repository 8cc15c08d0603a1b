//! The files in which Terraform leaves a state that it could not save to the backend.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::root::Root;
use crate::error::Result;
use crate::state::State;
use crate::text::{DOCUMENT_LIMIT, read_file};

const NAME: &str = "errored.tfstate";

/// How far below `.terragrunt-cache` a folder may be in which Terraform ran.
const DEEPEST: usize = 10;

/// One `errored.tfstate`.
pub struct Unsaved {
    pub path: PathBuf,
    /// A file that is encrypted or cut short still shows its lineage and serial.
    pub lineage: Option<String>,
    pub serial: Option<u64>,
    pub state: Result<Arc<State>>,
    /// The file's bytes, if OpenTofu encrypted it.
    pub encrypted: Option<Bytes>,
}

impl Unsaved {
    fn new(path: PathBuf, bytes: Result<Bytes>) -> Self {
        let (lineage, serial) = State::salvage_header(bytes.as_deref().unwrap_or_default());
        let encrypted = bytes.clone().ok().filter(|it| State::is_encrypted(it));
        let state = bytes.and_then(State::read).map(Arc::new);
        let whole = state.as_ref().ok();
        Self {
            path,
            lineage: whole.map(|it| it.lineage().to_owned()).or(lineage),
            serial: whole.map(|it| it.serial()).or(serial),
            state,
            encrypted,
        }
    }
}

impl Root {
    /// The unsaved states in the root's folder and in Terragrunt's cache. They may be of any workspace.
    pub fn unsaved(&self) -> &[Unsaved] {
        self.unsaved.get_or_init(|| {
            let directory = &self.locator.directory;
            let mut folders = vec![directory.clone()];
            if self.locator.state.is_none() {
                folders.extend(self.module().ok().map(|it| it.directory.path.clone()));
            }
            folders.extend(cached_folders(directory));
            read_all(folders)
        })
    }

    /// The workspace whose state has the lineage of this file. It reads the states until it finds one.
    pub fn owner_of(self: &Arc<Self>, file: &Unsaved) -> Result<Option<String>> {
        for state in self.every_workspace()? {
            let state = state?;
            let (lineage, _) = State::salvage_header(&state.store.read()?.bytes);
            if lineage.is_some() && lineage == file.lineage {
                return Ok(state.workspace.clone());
            }
        }
        Ok(None)
    }

    /// Whether the file lies where Terraform runs, and neither `init` nor `workspace select` has run there since.
    pub fn is_unchanged_since(&self, file: &Unsaved) -> bool {
        let Ok(module) = self.module() else {
            return false;
        };
        let time = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        let is_older = |name: &&str| time(&module.directory.data.join(name)) <= time(&file.path);
        file.path.parent() == Some(&module.directory.path)
            && ["terraform.tfstate", "environment"].iter().all(is_older)
    }
}

/// The file of each folder that has one. Terragrunt copies a unit's files to its cache, so copies count once.
fn read_all(folders: Vec<PathBuf>) -> Vec<Unsaved> {
    let mut files: Vec<(PathBuf, Result<Bytes>)> = Vec::new();
    for path in folders.into_iter().map(|folder| folder.join(NAME)) {
        let has_content = path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        if !has_content || files.iter().any(|(known, _)| *known == path) {
            continue;
        }
        let bytes = read_file(&path, DOCUMENT_LIMIT).map(Bytes::from);
        let mut known = files.iter().filter_map(|(_, bytes)| bytes.as_ref().ok());
        if !bytes.as_ref().is_ok_and(|new| known.any(|it| it == new)) {
            files.push((path, bytes));
        }
    }
    let files = files.into_iter();
    files.map(|(path, it)| Unsaved::new(path, it)).collect()
}

/// The folders in a unit's cache. An older one stays there when the unit's source changes.
fn cached_folders(unit: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![(unit.join(".terragrunt-cache"), 0)];
    while let Some((folder, depth)) = pending.pop() {
        let entries = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        for entry in entries.filter(|_| depth < DEEPEST) {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if !is_hidden && entry.file_type().is_ok_and(|it| it.is_dir()) {
                pending.push((entry.path(), depth + 1));
            }
        }
        found.push(folder);
    }
    found.sort();
    found
}
