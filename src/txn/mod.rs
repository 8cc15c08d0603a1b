//! The only code that writes a state: lock, read, check, back up, write, unlock.

mod digests;
mod locking;
mod pace;
mod recording;
mod recovery;
mod snapshot;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use digests::repair_digest;
pub use pace::states_at_once;
pub use recovery::{recover_torn_file, torn_by};
pub use snapshot::{Reading, Snapshot};

use crate::backend::{StateStore, Stored};
use crate::change::{Fingerprints, Footprint};
use crate::edit::Edits;
use crate::error::{Error, Result};
use crate::hint::StateFlags;
use crate::history::{
    Conclusion, Draft, Journal, Operation, SavedMark, Status, Touched, WrittenRevision,
};
use crate::interrupt;
use crate::locate::Locator;
use crate::sides::Sides;
use crate::state::{Content, State};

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

/// What to write, as it was worked out under the lock.
pub struct Write {
    pub states: Sides<Touched>,
    /// The states before the write. One that does not exist yet is a blank.
    pub before: Sides<Arc<State>>,
    /// The new text of each state. One without is left alone.
    pub contents: Sides<Option<Content>>,
    pub edits: Arc<Edits>,
    /// The fingerprints of the objects that are added.
    pub added: Fingerprints,
    /// The interrupted moves between states that this write brings to an end.
    pub finishes: Vec<Operation>,
    pub origin: Origin,
}

impl Write {
    fn footprint(&self, most_neighbours: usize) -> Footprint {
        let before = self.before.map(|state| &**state);
        Footprint::new(&before, &self.edits, self.added.clone(), most_neighbours)
    }
}

/// Why a write is made, which the history keeps with it.
#[derive(Clone, Default)]
pub struct Origin {
    /// The name of the operation that it takes back.
    pub undoes: Option<String>,
    /// The digest of the request.
    pub request: Option<String>,
    pub saved_changes: Vec<SavedMark>,
    /// The saved changes before this one that only the objects showed as made. This write may cover those traces.
    pub found_made: Vec<String>,
    pub is_one_of_many: bool,
    /// The run is one that people repeat, so a local state needs a record from now on.
    pub may_be_rerun: bool,
    /// The roots in which the run has something to change.
    pub roots: Vec<Locator>,
    /// The write is safe only if it gets into the record. This is the refusal if it does not.
    pub needs_record: Option<Error>,
}

/// What became of a write.
#[must_use]
#[derive(Clone, Default)]
pub struct Outcome {
    pub status: Status,
    pub written: Sides<Option<WrittenRevision>>,
    pub warnings: Vec<String>,
    /// The operation is in the record of each of its states.
    is_recorded: bool,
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

    fn conclusion(&self) -> Conclusion {
        Conclusion {
            is_recorded: self.is_recorded,
            ..Conclusion::new(self.status, &self.written)
        }
    }

    fn add(&mut self, error: Error) {
        self.error = Some(match self.error.take() {
            Some(earlier) => earlier.and(error),
            None => error,
        });
    }
}

/// Locks the states, lets `decide` see them as they then are, and writes what it gives.
pub fn commit(
    run: &Run,
    participants: &Sides<Participant>,
    decide: impl FnOnce(&Sides<Reading>) -> Result<Option<Write>>,
) -> Outcome {
    let _signals = interrupt::defer();
    let draft = match run.journal.draft(&run.id) {
        Ok(draft) => draft,
        Err(error) => return Outcome::failed(error),
    };
    let stores = participants.map(|participant| participant.store);
    let to_lock: Vec<Participant> = participants.values().copied().collect();
    let (worked, unlocked) = locking::hold(run, &to_lock, draft.entry.lock_id(), || {
        let Some((write, readings)) = prepare(run, &draft, &stores, decide)? else {
            return Ok(Outcome::default());
        };
        writing::write(run, &draft, participants, &readings, &write)
    });
    let mut outcome = worked.unwrap_or_else(Outcome::failed);
    let left_a_lock = unlocked.is_err();
    if let Err(error) = unlocked {
        outcome.add(error);
    }
    if outcome.status == Status::Unchanged {
        draft.discard(left_a_lock);
    } else if let Err(error) = draft.entry.conclude(&outcome.conclusion()) {
        outcome.warnings.push(format!(
            "the journal still shows this operation as interrupted: {error}"
        ));
    }
    outcome
}

/// Reads the states and decides. When it gives a write, the backups and the edits are in the journal.
fn prepare(
    run: &Run,
    draft: &Draft,
    stores: &Sides<&dyn StateStore>,
    decide: impl FnOnce(&Sides<Reading>) -> Result<Option<Write>>,
) -> Result<Option<(Write, Sides<Reading>)>> {
    let stored: Sides<Stored> = stores.try_map(|store| store.read())?;
    std::thread::scope(|scope| {
        // The backups are synced while this thread parses and decides.
        let backing_up = scope.spawn(|| {
            stores
                .zip(&stored)
                .iter()
                .try_for_each(|(role, (store, stored))| {
                    draft.back_up(role, &store.backup_of(stored)?)
                })
        });
        let readings = stores.zip(&stored).map(|&(store, stored)| {
            Reading::new(run, *store, Snapshot::of(*store, stored.clone()))
        });
        let Some(write) = decide(&readings)? else {
            return Ok(None);
        };
        // The footprint usually comes from the backups, but opening an encrypted backup takes OpenTofu.
        let is_encrypted = stores.values().any(|it| it.describe().is_encrypted);
        let footprint = is_encrypted.then(|| write.footprint(usize::MAX));
        draft.describe(&write.edits, write.added.clone(), footprint)?;
        backing_up
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(Some((write, readings)))
    })
}
