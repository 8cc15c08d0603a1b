//! Whole jobs: `plan` turns requests into a change plan, and `apply` writes one. They return data and print nothing.

mod apply;
mod chains;
pub mod check;
pub mod doctor;
mod doubts;
mod draft;
mod earlier;
mod emigrants;
pub mod find;
pub mod history;
mod job;
pub mod list;
mod outputs;
mod parallel;
mod plan;
mod planning;
pub mod refactor;
mod reopen;
mod report;
mod request;
mod rerun;
mod restore;
pub mod retype;
pub mod saved;
mod secrecy;
#[cfg(test)]
mod tests;
pub mod undo;
pub mod unlock;
mod unsaved;
mod verify;
pub mod versions;

pub use apply::{apply, plan_and_apply};
pub use job::{Company, Job, Task, Unopened, look};
pub use plan::{ChangePlan, Purpose, Step, plan};
pub use planning::{explain, read_plan};
pub use report::{Report, StateInfo};
pub use request::{Backup, Request, Restoration};
pub use verify::Verification;

use std::path::Path;

use crate::addr::AttributePath;
use crate::hint::StateFlags;
use crate::locate::{Access, OpenState};
use crate::txn::Run;

/// What the command line decided, for every job of one run.
pub struct Context {
    pub run: Run,
    pub access: Access,
    pub options: Options,
    /// The flags that name all the states of the run.
    pub flags: StateFlags,
    pub progress: Box<dyn Progress>,
}

impl Context {
    /// The flags that name just this state.
    pub fn flags_of(&self, state: &OpenState) -> StateFlags {
        state.flags(Path::new(&self.run.directory), &self.access)
    }
}

/// The flags that shape a change plan.
#[derive(Default)]
pub struct Options {
    /// The user has agreed to a write before seeing it.
    pub is_confirmed: bool,
    pub skip_missing: bool,
    /// The change is saved or printed, and this run does not make it.
    pub writes_no_state: bool,
    pub verify: bool,
    /// `--verify` refuses a create or an update too.
    pub wants_empty_plan: bool,
    pub allow_destroy: bool,
    /// Objects may leave an encrypted state for one that is not.
    pub allow_plain_text: bool,
    /// The attributes that may differ between an object and its match.
    pub ignored: Vec<AttributePath>,
}

pub trait Progress: Send + Sync {
    /// Starts a stage that may be slow. One over several states has their number.
    fn begin(&self, stage: &str, states: Option<usize>);

    /// Notes that one of the states is done.
    fn advance(&self);

    fn end(&self);
}
