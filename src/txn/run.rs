//! What the writes of one run share, and the states that take part in one.

use std::path::PathBuf;
use std::time::Duration;

use crate::backend::StateStore;
use crate::hint::StateFlags;
use crate::history::Journal;

/// What every write of one run shares.
pub struct Run {
    pub id: String,
    pub journal: Journal,
    /// The command's name, for the lock.
    pub operation: String,
    pub command: Vec<String>,
    pub directory: String,
    /// How long to wait for a lock. `None` takes no lock.
    pub lock_timeout: Option<Duration>,
    /// Where the user wants a second backup.
    pub extra_backup: Option<PathBuf>,
    /// Writes go into the record beside each state, too.
    pub keeps_record: bool,
    /// Tells the user of a wait or a recovery, as it happens.
    pub announce: Box<dyn Fn(&str) + Send + Sync>,
}

/// A state to lock.
#[derive(Clone, Copy)]
pub struct Participant<'a> {
    pub store: &'a dyn StateStore,
    /// The flags that name it, for the commands that its errors offer.
    pub flags: &'a StateFlags,
    pub may_create: bool,
}
