//! What became of a write.

use crate::error::Error;
use crate::history::{Conclusion, Status, WrittenRevision};
use crate::sides::Sides;

/// What became of a write.
#[must_use]
#[derive(Clone, Default)]
pub struct Outcome {
    pub status: Status,
    pub written: Sides<Option<WrittenRevision>>,
    pub warnings: Vec<String>,
    /// The operation is in the record of each of its states.
    pub(super) is_recorded: bool,
    /// What went wrong. With a status other than `Unchanged`, it needs attention.
    pub error: Option<Error>,
}

impl Outcome {
    pub fn failed(error: Error) -> Self {
        Self {
            error: Some(error),
            ..Self::default()
        }
    }

    /// The outcome of a write that put an older text back, and is no operation.
    pub fn recovered() -> Self {
        Self {
            status: Status::Applied,
            ..Self::default()
        }
    }

    pub(super) fn conclusion(&self) -> Conclusion {
        Conclusion {
            is_recorded: self.is_recorded,
            ..Conclusion::new(self.status, &self.written)
        }
    }

    pub(super) fn add(&mut self, error: Error) {
        self.error = Some(match self.error.take() {
            Some(earlier) => earlier.and(error),
            None => error,
        });
    }
}
