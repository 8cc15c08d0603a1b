//! A `moved` block: two addresses, and where they were written.

use std::fmt::{self, Display};

use super::address::Endpoint;

/// A line of a configuration file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    /// The path from the root module, with forward slashes.
    pub file: String,
    pub line: usize,
}

/// A `moved` block. Both ends are relative to the module that declares it.
#[derive(Clone, Debug, PartialEq)]
pub struct MovedBlock {
    pub from: Endpoint,
    pub to: Endpoint,
    pub place: Place,
}

impl MovedBlock {
    /// Whether every instance moves and keeps its key, which is so when neither end has a final
    /// key.
    pub fn is_whole(&self) -> bool {
        self.from.last_key().is_none() && self.to.last_key().is_none()
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
