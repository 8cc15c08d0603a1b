//! What the history says of a change before it is made: that it was made already, or reverses or finishes another.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Job, Request};
use crate::addr::Address;
use crate::edit::{Edits, Intent, Move};
use crate::error::{ErrorKind, Result};
use crate::hint::Next;
use crate::history::{Operation, Status};
use crate::sides::{Role, Sides};
use crate::state::State;
use crate::text::count;
use crate::txn::Reading;

/// The id of the state's latest operation, if that made this same request.
///
/// A rerun must not swap back what that swapped, or move or remove what Terraform has created since.
pub fn earlier_run(
    job: &Job,
    intent: &Intent,
    readings: &Sides<Reading>,
    states: &Sides<Arc<State>>,
) -> Result<Option<String>> {
    let Some(request) = job.request.digest() else {
        return Ok(None);
    };
    let Some(latest) = readings.source.history.leading_to(&states.source).next() else {
        return Ok(None);
    };
    let destination = latest
        .header
        .states
        .destination
        .is_some()
        .then(|| latest.written(Role::Destination).lineage);
    let has_same_states = latest.role_of(job.states.source.location()) == Some(Role::Source)
        && destination.as_deref() == states.destination.as_ref().map(|state| state.lineage());
    // An undo or a restore can make the same moves as a swap, and mean the opposite.
    let header = &latest.header;
    let was_asked_for =
        header.request.is_some() || header.saved_change.is_some() && header.undoes.is_none();
    let is_the_same = || header.request == Some(request) || has_same_moves(latest, &intent.moves);
    if !has_same_states || !was_asked_for || !is_the_same() {
        return Ok(None);
    }
    let id = &latest.header.id;
    match latest.status {
        Status::Applied if !latest.was_overwritten(&states.source) => Ok(Some(id.clone())),
        Status::Unknown if !states.is_transfer() => {
            let why = format!(
                "operation {id} tried this change and was interrupted, and the state no longer shows whether it was made"
            );
            Err(ErrorKind::Conflict
                .because(why)
                .suggest("see where the objects are", Next::List)
                .hint("to make the change, name this state alone, without --skip-missing"))
        }
        _ => Ok(None),
    }
}

/// Whether the operation made these very moves, however they were spelt.
fn has_same_moves(operation: &Operation, moves: &[Move]) -> bool {
    fn ends(moves: &[Move]) -> HashSet<(&Address, &Address)> {
        moves.iter().map(|moved| (&moved.from, &moved.to)).collect()
    }
    !moves.is_empty()
        && operation
            .edits()
            .is_ok_and(|edits| ends(&edits.moves) == ends(moves))
}

/// A warning if the edits reverse moves of the latest operation, as `fix` does on a branch that lacks its code.
pub fn reversal(job: &Job, edits: &Edits, reading: &Reading) -> Option<String> {
    let goes_back_on_purpose = matches!(job.request, Request::Undo(_) | Request::Restore(_));
    if goes_back_on_purpose || edits.moves.is_empty() {
        return None;
    }
    let latest = reading
        .history
        .leading_to(reading.snapshot.state.as_ref().ok()?)
        .next()?;
    let states = &latest.header.states;
    let own_role = if job.states.is_transfer() {
        Role::Destination
    } else {
        Role::Source
    };
    if states.is_transfer() != job.states.is_transfer()
        || latest.role_of(job.states.source.location()) != Some(own_role)
    {
        return None;
    }
    let earlier = latest.edits().ok()?.moves;
    let is_reversed = |moved: &&Move| {
        let found = edits
            .moves
            .binary_search_by(|ours| ours.from.cmp(&moved.to));
        found.is_ok_and(|at| edits.moves[at].to == moved.from)
    };
    let reversed = earlier.iter().filter(is_reversed).count();
    let (header, moves) = (&latest.header, count(reversed, "move"));
    (reversed > 0).then(|| {
        let when = header.time.strftime("%F %T UTC");
        format!("this reverses {moves} of the last operation, {} by {} at {when}; if your checkout is behind, update it first", header.id, header.who)
    })
}

/// The interrupted moves between states that these edits finish or take back, each with its own edits.
pub fn finished_by(edits: &Edits, readings: &Sides<Reading>) -> Vec<(Operation, Edits)> {
    let Some(destination) = &readings.destination else {
        return Vec::new();
    };
    let ends: HashSet<&Address> = edits
        .moves
        .iter()
        .flat_map(|moved| [&moved.from, &moved.to])
        .collect();
    let mut finished: Vec<(Operation, Edits)> = Vec::new();
    // The destination shows whether the first write landed, so its view of an operation comes first.
    for operation in destination
        .history
        .operations()
        .iter()
        .chain(readings.source.history.operations())
    {
        let is_open =
            operation.header.states.is_transfer() && !operation.stored_status().is_final();
        let is_new = finished
            .iter()
            .all(|(known, _)| known.name != operation.name);
        let is_between_these = readings.values().any(|it| {
            it.snapshot
                .state
                .as_ref()
                .is_ok_and(|state| state.lineage() == operation.header.states.source.lineage)
        });
        if is_open
            && is_new
            && is_between_these
            && let Ok(earlier) = operation.edits()
            && earlier.sources().any(|from| ends.contains(from))
        {
            finished.push((operation.clone(), earlier));
        }
    }
    finished
}
