//! A limit on the work for one set of blocks, since modules that call each other multiply it.

use std::cell::Cell;

use crate::error::{ErrorKind, Result};

const MOST_STEPS: usize = 2_000_000;

/// Counts the addresses and moves that were followed.
pub struct Budget {
    spent: Cell<usize>,
    hint: &'static str,
}

impl Budget {
    /// `hint` is the next step for a user whose code goes past the limit.
    pub fn new(hint: &'static str) -> Self {
        let spent = Cell::new(0);
        Self { spent, hint }
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(steps));
        if self.spent.get() <= MOST_STEPS {
            return Ok(());
        }
        Err(ErrorKind::Configuration
            .because(format!(
                "the module has more than {MOST_STEPS} addresses and moves to follow"
            ))
            .hint(self.hint))
    }
}
