//! The flags of any command, in one shape.

use std::path::PathBuf;

use super::shared::{Changing, Emit, Passing};

/// The flags that several commands share, at their defaults where a command lacks them.
#[derive(Default)]
pub struct SharedFlags {
    pub changing: Changing,
    pub emit: Option<Emit>,
    /// The emitted blocks go into the code.
    pub writes_blocks: bool,
    /// Where to save the change.
    pub out: Option<PathBuf>,
    /// The attribute paths of `--ignore`.
    pub ignored: Vec<String>,
    /// The command runs plans even without `--verify`.
    pub runs_plans: bool,
    /// The command is a `fix` that has no plan to go by.
    pub could_use_a_plan: bool,
    /// The command works on code, so `-C` names modules and not roots.
    pub needs_no_state: bool,
    /// The command's files name its states, so `-C`, `--workspace` and `--state` only choose among them.
    pub files_name_states: bool,
}

impl SharedFlags {
    /// The flags of a command that writes nothing.
    pub fn of_reader(passing: &Passing) -> Self {
        let mut flags = Self::default();
        flags.changing.writing.passing = passing.clone();
        flags
    }

    /// The words after `--`.
    pub fn arguments(&self) -> &[String] {
        &self.changing.writing.passing.arguments
    }
}
