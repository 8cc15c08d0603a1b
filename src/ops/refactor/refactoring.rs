//! The edits of one run, from the code that was read to the files that are written.

use std::path::Path;

use super::file_edit::FileEdit;
use super::verify::Comparison;
use super::writing::{self, Failure};
use super::{implied, links, reach, staleness};
use crate::addr::Module;
use crate::code::Codebase;
use crate::error::Result;
use crate::formats::diff::{self, Line};
use crate::rewrite::{Move, Note, Rewrite};

/// Edits, with the code that they were worked out from.
pub struct Refactoring {
    pub(super) sources: Codebase,
    pub edits: Vec<FileEdit>,
    pub moves: Vec<Move>,
    pub notes: Vec<Note>,
    pub warnings: Vec<String>,
    /// What `--verify` found, for each state.
    pub comparisons: Vec<Comparison>,
    /// Every state that the edits reach was planned, and no plan differs.
    pub is_verified: bool,
}

/// Reads the module in a folder, with its local modules.
pub fn read(folder: &Path, may_change: impl Fn(&Module) -> bool) -> Result<Codebase> {
    if !folder.is_dir() {
        let hint = "run this in the module's folder, or name it with -C DIR";
        return Err(crate::ops::check::no_module_in(folder).hint(hint));
    }
    Codebase::to_edit(folder, may_change)
}

impl Refactoring {
    pub fn new(sources: Codebase, rewrite: Rewrite) -> Result<Self> {
        implied::refuse_lost_moves(&sources, &rewrite.files)?;
        let edits = links::resolve(&sources, rewrite.files)?;
        Ok(Self {
            warnings: links::warnings(&edits),
            sources,
            edits,
            moves: rewrite.moves,
            notes: rewrite.notes,
            comparisons: Vec::new(),
            is_verified: false,
        })
    }

    /// Each edit with its diff.
    pub fn diffs(&self) -> Vec<(&FileEdit, Vec<Line>)> {
        let edits = self.edits.iter();
        let texts = edits.map(|it| (it.before.as_deref().unwrap_or_default(), &*it.after));
        self.edits.iter().zip(diff::unified(texts)).collect()
    }

    pub fn needs_init(&self) -> bool {
        self.notes.iter().any(|it| matches!(it, Note::InitNeeded))
    }

    pub fn check_writable(&self) -> Result<()> {
        writing::check_writable(&self.edits)
    }

    /// Writes every file, unless the code is no longer what was read.
    pub fn write(&self) -> Result<(), Failure> {
        let folder = |id: usize| &*self.sources.folders[id].real_path;
        let edited = reach::edited_folders(&self.sources, &self.edits);
        let readers = edited.into_iter().map(folder);
        let check = || staleness::check(&self.sources, &self.edits);
        writing::write(
            folder(Codebase::ROOT),
            readers.collect(),
            &self.edits,
            check,
        )
    }
}
