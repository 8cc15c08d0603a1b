//! The files of a module, of the local modules that it calls, and of their tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::file::{Role, SourceFile};
use super::{ChangedFile, other_roots, reader};
use crate::addr::{Module, Name, Place};
use crate::config::hcl::Block;
use crate::config::{in_folder, source_files};
use crate::error::Result;
use crate::paths::real_path;

pub type FolderId = usize;
pub type FileId = usize;

#[derive(Default)]
pub struct Sources {
    pub root: PathBuf,
    pub folders: Vec<Folder>,
    pub files: Vec<SourceFile>,
    /// The folder that each path of local calls leads to. The paths have no keys.
    pub modules: BTreeMap<Module, FolderId>,
    pub(super) file_by_path: BTreeMap<String, FileId>,
    pub(super) folder_by_real_path: BTreeMap<PathBuf, FolderId>,
    /// Few edits need these, so the search waits until one does.
    calls_of_other_roots: OnceLock<other_roots::Calls>,
}

#[derive(Default)]
pub struct Folder {
    /// The path from the root module, which is empty for the root.
    pub name: String,
    pub real_path: PathBuf,
    /// The configuration files, and then the test files.
    pub files: Vec<FileId>,
    /// The local calls. Any other call is of a downloaded module.
    pub calls: BTreeMap<Name, FolderId>,
    /// Each call of this folder, also from a module that only a test runs.
    pub callers: Vec<(FolderId, Name)>,
    /// The local modules that this folder's tests run, by their `source`.
    pub tested: BTreeMap<String, FolderId>,
}

impl Folder {
    pub fn path_of(&self, file_name: &str) -> String {
        match self.name.as_str() {
            "" => file_name.to_owned(),
            folder => format!("{folder}/{file_name}"),
        }
    }
}

impl Sources {
    pub const ROOT: FolderId = 0;

    /// Reads and parses every file. It needs no `init`.
    pub fn read(root: &Path) -> Result<Self> {
        reader::read(root, BTreeMap::new())
    }

    /// The sources as they would be read if these files, none of which is new, were written.
    pub fn with(&self, changed: &[ChangedFile]) -> Result<Self> {
        let old = self
            .files
            .iter()
            .map(|it| (it.path.as_str(), &it.bytes[..]));
        let new = changed.iter().map(|it| (it.path.as_str(), &it.after[..]));
        reader::read(&self.root, old.chain(new).collect())
    }

    pub fn file_at(&self, path: &str) -> Option<FileId> {
        self.file_by_path.get(path).copied()
    }

    /// The folder at a path from the root, however that path is spelt.
    pub fn folder_named(&self, name: &str) -> Option<FolderId> {
        let real_path = self.root.join(name).canonicalize().ok()?;
        self.folder_by_real_path.get(&real_path).copied()
    }

    /// Where a local `source` leads: a path from the root, and the real path. The folder need not
    /// exist.
    pub fn follow(&self, caller: FolderId, source: &str) -> (String, PathBuf) {
        let caller = &self.folders[caller];
        let real = real_path(&caller.real_path.join(in_folder("", source)));
        let name = in_folder(&caller.name, source);
        // After a symbolic link, `..` does not lead back to where the link is.
        if real_path(&self.folders[Self::ROOT].real_path.join(&name)) == real {
            (name, real)
        } else {
            (real.to_string_lossy().into_owned(), real)
        }
    }

    /// Whether any folder on disk, called or not, has a configuration file.
    pub fn holds_configuration(&self, folder: &str) -> bool {
        source_files(&self.root.join(folder), None).is_ok_and(|files| !files.is_empty())
    }

    /// Where other roots nearby call this folder.
    pub fn calls_from_other_roots(&self, folder: FolderId) -> &[Place] {
        let calls = (self.calls_of_other_roots).get_or_init(|| other_roots::calls(self));
        calls.get(&folder).map_or(&[], Vec::as_slice)
    }

    /// The line end for a new file in the folder.
    pub fn line_end(&self, folder: FolderId) -> &'static str {
        let mut files = self.files_in(folder);
        let model = files.find(|(_, file)| !file.is_json && file.bytes.contains(&b'\n'));
        model.map_or("\n", |(_, file)| file.line_end())
    }

    pub fn files_in(&self, folder: FolderId) -> impl Iterator<Item = (FileId, &SourceFile)> {
        let files = self.folders[folder].files.iter();
        files.map(|id| (*id, &self.files[*id]))
    }

    /// The top-level blocks of a folder's configuration.
    pub fn blocks(&self, folder: FolderId) -> impl Iterator<Item = (FileId, &Block)> {
        self.files_in(folder)
            .filter(|(_, file)| file.role != Role::Test)
            .flat_map(|(id, file)| file.body.blocks.iter().map(move |block| (id, block)))
    }
}

/// The `source` of a block, if it is plain text.
pub fn source_of(block: &Block) -> Option<&str> {
    block.body.attribute("source")?.value.text()
}
