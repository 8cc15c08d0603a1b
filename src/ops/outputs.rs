//! Takes back the outputs that were written with a move between states.

use std::collections::BTreeMap;

use super::Job;
use super::draft::Draft;
use crate::edit::{Edits, OutputAction};
use crate::history::Operation;
use crate::locate::OpenState;
use crate::sides::{Role, Sides};
use crate::state::{NewOutputs, State};
use crate::text::some_of;

/// Adds to the undo of `operation` the outputs as they were before its `edits`.
pub(super) fn take_back(job: &Job, operation: &Operation, edits: &Edits, draft: &mut Draft) {
    if edits.outputs.is_empty() {
        return;
    }
    // The undo moves the other way, so its source is the operation's destination.
    let roles = Sides::two(Role::Destination, Role::Source);
    let states = job.states.zip(&draft.checked.sides);
    let outputs = roles.zip(&states).map(|&(&role, &(open, side))| {
        let (outputs, lost) = as_before(operation, edits, role, open, &side.state);
        if !lost.is_empty() {
            draft.notes.warnings.push(format!(
                "only the backup that {} has holds these outputs of {} as they were, so they wait for the next apply: {}",
                operation.header.who,
                open.location(),
                some_of(lost, 4)
            ));
        }
        outputs
    });
    draft.checked.add_outputs(&outputs);
}

/// What to write to the state that had this role, and the names of the outputs whose old values are not at hand.
fn as_before(
    operation: &Operation,
    edits: &Edits,
    role: Role,
    open: &OpenState,
    now: &State,
) -> (NewOutputs, Vec<String>) {
    let changes = || edits.outputs.iter().filter(|it| it.state == role);
    let mut before = BTreeMap::new();
    if changes().any(|it| it.action != OutputAction::Add)
        && let Ok(state) = operation.state_before(role, &*open.store)
    {
        before = state.outputs();
    }
    let now = now.outputs();
    let (mut outputs, mut lost) = (NewOutputs::new(), Vec::new());
    for change in changes() {
        let name = change.name.clone();
        match (change.action, now.contains_key(&name), before.remove(&name)) {
            (OutputAction::Add, true, _) => _ = outputs.insert(name, None),
            // An apply has since taken it back, or the write never came.
            (OutputAction::Add, false, _) | (OutputAction::Remove, true, _) => {}
            (_, _, Some(old)) => _ = outputs.insert(name, Some(old)),
            (_, _, None) => lost.push(name),
        }
    }
    (outputs, lost)
}
