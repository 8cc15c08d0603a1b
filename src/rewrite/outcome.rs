//! What a refactoring comes to: the edited files, the moves, and the notes for the user.

use std::collections::BTreeMap;

use super::note::Note;
use crate::addr::{Endpoint, Mode};

#[derive(Default)]
pub struct Rewrite {
    /// In the order of their paths.
    pub files: Vec<ChangedFile>,
    pub moves: Vec<Move>,
    pub notes: Vec<Note>,
}

pub struct ChangedFile {
    /// The path from the root module.
    pub path: String,
    /// A new file has nothing here, and its folder may be new too.
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

/// Two addresses from the root module. The calls on the way have no keys.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    pub from: Endpoint,
    pub to: Endpoint,
}

impl Move {
    /// A data source is read again under its new address, so it needs no `moved` block.
    pub fn has_moved_block(&self) -> bool {
        !matches!(&self.from, Endpoint::Resource(it) if it.resource.mode == Mode::Data)
    }
}

impl Rewrite {
    /// The whole of two rewrites, of which the second was made from the result of the first.
    pub(super) fn followed_by(mut self, second: Self) -> Self {
        let mut files: BTreeMap<String, ChangedFile> = BTreeMap::new();
        for file in self.files.into_iter().chain(second.files) {
            match files.get_mut(&file.path) {
                Some(earlier) => earlier.after = file.after,
                None => drop(files.insert(file.path.clone(), file)),
            }
        }
        self.files = files.into_values().collect();
        self.notes.extend(second.notes);
        self
    }
}
