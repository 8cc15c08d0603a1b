//! The repairs that have one right answer. Those that change objects go through the usual write path.

use std::sync::Arc;

use foldhash::HashSet;
use sha2::{Digest, Sha256};

use super::Examination;
use crate::edit::Edits;
use crate::error::Result;
use crate::history::{Operation, Status};
use crate::locate::OpenState;
use crate::ops::{Context, Job, Request, plan_and_apply, reopen};
use crate::sides::Sides;
use crate::txn::{self, Outcome, Snapshot};

pub enum Repair {
    /// Releases the lock with this id.
    Release(String),
    /// Records the digest of the state as it was examined, whose SHA-256 this is.
    Digest([u8; 32]),
    TornFile,
    /// Notes in the journal how an interrupted operation ended.
    RecordOutcome(Operation, Status),
    FinishTransfer {
        operation: Operation,
        states: Sides<Arc<OpenState>>,
        /// The moves that are half done, with their providers.
        edits: Arc<Edits>,
    },
    MergeRepeats,
}

impl Repair {
    pub(super) fn digest_of(snapshot: &Snapshot) -> Self {
        Self::Digest(Sha256::digest(&snapshot.stored.bytes).into())
    }

    /// The interrupted operation that it settles.
    fn operation(&self) -> Option<&Operation> {
        match self {
            Self::RecordOutcome(operation, _) | Self::FinishTransfer { operation, .. } => {
                Some(operation)
            }
            _ => None,
        }
    }

    /// Its turn among the repairs of all states. A move between states needs both to be unlocked and readable.
    fn turn(&self) -> u8 {
        match self {
            Self::Release(_) | Self::Digest(_) | Self::TornFile => 0,
            Self::RecordOutcome(..) | Self::FinishTransfer { .. } => 1,
            Self::MergeRepeats => 2,
        }
    }
}

/// Each repair with its state and the kind of its finding, in the order in which to make them.
/// Both states of an interrupted move report it, and it is mended once.
pub fn in_order(examinations: &[Examination]) -> Vec<(&Arc<OpenState>, &'static str, &Repair)> {
    let mut repairs = Vec::new();
    let mut operations = HashSet::default();
    for Examination { open, findings, .. } in examinations {
        for finding in findings {
            if let (Some(open), Some(repair)) = (open, &finding.repair)
                && repair
                    .operation()
                    .is_none_or(|it| operations.insert(&it.name))
            {
                repairs.push((open, finding.kind, repair));
            }
        }
    }
    repairs.sort_by_key(|(.., repair)| repair.turn());
    repairs
}

pub fn repair(context: &Context, open: &Arc<OpenState>, repair: &Repair) -> Outcome {
    let tried = try_repair(context, open, repair);
    tried.unwrap_or_else(|error| Outcome::failed(error.aimed(&context.flags_of(open))))
}

fn try_repair(context: &Context, open: &Arc<OpenState>, repair: &Repair) -> Result<Outcome> {
    let store = &*open.store;
    let write =
        |states, request| Ok(plan_and_apply(context, &Job::alone(states, request))?.outcome);
    match repair {
        Repair::Release(id) => store.release(id)?,
        Repair::Digest(seen) => {
            let store = store.underlying().unwrap_or(store);
            txn::repair_digest(&context.run, store, &context.flags_of(open), seen)?;
        }
        Repair::TornFile => {
            if txn::recover_torn_file(&context.run, store)? {
                return Ok(Outcome::recovered());
            }
        }
        Repair::RecordOutcome(operation, status) => {
            release_leftovers(
                operation,
                &reopen::states_of(context, operation, open, &[])?,
            )?;
            operation.settle(*status)?;
        }
        Repair::MergeRepeats => return write(Sides::one(open.clone()), Request::MergeRepeats),
        Repair::FinishTransfer {
            operation,
            states,
            edits,
        } => {
            release_leftovers(operation, states)?;
            return write(states.clone(), Request::FinishTransfer(edits.clone()));
        }
    }
    Ok(Outcome::default())
}

/// Releases the lock that a killed move between states left on the other state too.
fn release_leftovers(operation: &Operation, states: &Sides<Arc<OpenState>>) -> Result<()> {
    // Only of a run on this machine is it known that it has ended.
    if !states.is_transfer() || operation.entry.is_none() {
        return Ok(());
    }
    let lock_id = operation.lock_id();
    for state in states.values() {
        let store = &state.store;
        if store
            .look_at_locks()?
            .holders
            .iter()
            .any(|holder| holder.outlives_holder && holder.info.id == lock_id)
        {
            store.release(lock_id)?;
        }
    }
    Ok(())
}
