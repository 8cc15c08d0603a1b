//! The folders that an edit reaches: those with an edited file, and all that call them.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;

use super::file_edit::FileEdit;
use crate::code::{Codebase, FolderId};

/// The folders that have an edited file, under any link, or get a new one.
pub fn edited_folders(code: &Codebase, edits: &[FileEdit]) -> BTreeSet<FolderId> {
    let paths: HashSet<&Path> = edits.iter().map(|it| &*it.real).collect();
    let homes: HashSet<&Path> = paths.iter().filter_map(|it| it.parent()).collect();
    let files = code
        .files
        .iter()
        .filter(|it| paths.contains(&*it.real_path));
    let holders =
        (0..code.folders.len()).filter(|id| homes.contains(&*code.folders[*id].real_path));
    files.map(|it| it.folder).chain(holders).collect()
}

/// The named folder comes first.
pub fn reached_folders(code: &Codebase, edits: &[FileEdit]) -> BTreeSet<FolderId> {
    let mut reached = code.with_callers(edited_folders(code, edits));
    reached.insert(Codebase::ROOT);
    reached
}
