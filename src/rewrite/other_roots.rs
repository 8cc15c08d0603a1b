//! The calls that other roots, such as examples and sibling environments, make to our local modules.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::file::{Role, SourceFile};
use super::sources::{FolderId, Sources, source_of};
use crate::addr::Place;
use crate::config::{in_folder, is_configuration_file, is_local_source};
use crate::paths::{folders_below, real_path, relative};
use crate::text::{self, TEXT_LIMIT};

/// How many folders deep to look for another root.
const DEEPEST: usize = 8;

/// The places of the calls, by the folder that they call.
pub type Calls = HashMap<FolderId, Vec<Place>>;

/// Searches the folder that holds the root and all its local modules.
pub fn calls(sources: &Sources) -> Calls {
    let mut calls = Calls::default();
    for folder in folders_below(&common_folder(sources), DEEPEST) {
        if sources.folder_by_real_path.contains_key(&folder) {
            continue;
        }
        for file in configuration_in(sources, &folder) {
            for call in file.body.blocks_of("module") {
                let Some(source) = source_of(call).filter(|it| is_local_source(it)) else {
                    continue;
                };
                let called = real_path(&folder.join(in_folder("", source)));
                if let Some(called) = sources.folder_by_real_path.get(&called) {
                    let place = file.place(call.span.start);
                    calls.entry(*called).or_default().push(place);
                }
            }
        }
    }
    calls
}

/// The nearest folder that holds every folder of the sources.
fn common_folder(sources: &Sources) -> PathBuf {
    let mut common = sources.folders[Sources::ROOT].real_path.clone();
    for folder in &sources.folders {
        while !folder.real_path.starts_with(&common) && common.pop() {}
    }
    common
}

/// The files of a folder that can be read. A fault in another root must not stop an edit of this one.
fn configuration_in(sources: &Sources, folder: &Path) -> Vec<SourceFile> {
    let root = &sources.folders[Sources::ROOT].real_path;
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if !is_configuration_file(&entry.file_name()) || !path.is_file() {
            continue;
        }
        let name = relative(root, &path).to_string_lossy().into_owned();
        let file = text::read_file(&path, TEXT_LIMIT)
            .and_then(|bytes| SourceFile::parse(name, path, Sources::ROOT, Role::Main, bytes));
        files.extend(file);
    }
    files
}
