//! A `moved` block: two addresses, and where they were written.

use std::fmt::{self, Display};

use super::Endpoint;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    /// Relative to the root module, with forward slashes.
    pub file: String,
    pub line: usize,
}

/// Both ends are relative to the module that declares the block.
#[derive(Clone, Debug, PartialEq)]
pub struct MovedBlock {
    pub from: Endpoint,
    pub to: Endpoint,
    pub place: Place,
}

impl MovedBlock {
    /// With no final key at either end, every instance moves and keeps its key.
    pub fn is_whole(&self) -> bool {
        self.from.last_key().is_none() && self.to.last_key().is_none()
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
