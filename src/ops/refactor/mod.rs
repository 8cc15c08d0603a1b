//! `refactor` and `--write`: edits to the code, checked against the disk and written all at once.

mod homes;
mod installing;
mod links;
mod staleness;
mod verify;
mod writing;

use std::path::{Path, PathBuf};

use bytes::Bytes;
pub use verify::Comparison;
pub use writing::Failure;

use crate::code::Codebase;
use crate::error::Result;
use crate::formats::diff::{self, Line};
use crate::formats::masking::Masker;
use crate::rewrite::{Move, Note, Rewrite};

/// One file to write.
pub struct FileEdit {
    /// Its path from the module's folder.
    pub name: String,
    /// Its absolute path, without links.
    real: PathBuf,
    /// It is `None` for a new file.
    pub before: Option<Bytes>,
    after: Bytes,
}

/// Edits, with the code that they were worked out from.
pub struct Refactoring {
    sources: Codebase,
    pub edits: Vec<FileEdit>,
    pub moves: Vec<Move>,
    pub notes: Vec<Note>,
    pub warnings: Vec<String>,
    /// What `--verify` found, for each state.
    pub comparisons: Vec<Comparison>,
}

/// Reads the module in a folder, with its local modules.
pub fn read(folder: &Path) -> Result<Codebase> {
    if !folder.is_dir() {
        let hint = "run this in the module's folder, or name it with -C DIR";
        return Err(super::check::no_module_in(folder).hint(hint));
    }
    Codebase::to_edit(folder)
}

impl FileEdit {
    /// The first two lines of its diff.
    pub fn headings(&self) -> [String; 2] {
        let old = self.before.as_ref().map_or("/dev/null", |_| &self.name);
        [format!("--- {old}"), format!("+++ {}", self.name)]
    }
}

impl Refactoring {
    pub fn new(sources: Codebase, rewrite: Rewrite) -> Result<Self> {
        let edits = links::resolve(&sources, rewrite.files)?;
        Ok(Self {
            warnings: links::warnings(&edits),
            sources,
            edits,
            moves: rewrite.moves,
            notes: rewrite.notes,
            comparisons: Vec::new(),
        })
    }

    /// Each edit with its diff.
    pub fn diffs(&self) -> Vec<(&FileEdit, Vec<Line>)> {
        let masker = Masker::new(self.sources.files.iter().map(|file| file.bytes.as_slice()));
        let diff = |edit: &FileEdit| {
            let before = edit.before.as_deref().unwrap_or_default();
            diff::unified(before, &edit.after, &masker)
        };
        self.edits.iter().map(|edit| (edit, diff(edit))).collect()
    }

    pub fn needs_init(&self) -> bool {
        self.notes.iter().any(|it| matches!(it, Note::InitNeeded))
    }

    pub fn check_writable(&self) -> Result<()> {
        writing::check_writable(&self.edits)
    }

    /// Writes every file, unless the code is no longer what was read.
    pub fn write(&self) -> Result<(), Failure> {
        // Of two runs at once, the second waits here and then finds the code changed.
        let _lock = std::fs::File::open(&self.sources.root).inspect(|folder| _ = folder.lock());
        let check = || staleness::check(&self.sources, &self.edits);
        writing::write(&self.edits, check)
    }
}
