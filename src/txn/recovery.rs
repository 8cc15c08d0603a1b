//! Puts back a file that a write has torn.

use super::{Run, Snapshot, locking};
use crate::backend::{StateStore, WriteError};
use crate::error::Result;
use crate::hint::StateFlags;
use crate::history::{Journal, Operation, Status, write_private};

use crate::sides::Role;
use crate::state::State;

/// The latest operation on a file that is written in place, if that operation was cut off.
fn cut_off(journal: &Journal, store: &dyn StateStore) -> Option<Operation> {
    let description = store.describe();
    if !description.writes_in_place {
        return None;
    }
    let latest = journal.latest_on(&description.location);
    latest.filter(|operation| operation.status == Status::Unknown)
}

/// The interrupted operation that left this file unreadable, with the state's role in it.
pub fn torn_by(
    journal: &Journal,
    store: &dyn StateStore,
    snapshot: &Snapshot,
) -> Option<(Operation, Role)> {
    let bytes = &snapshot.stored.bytes;
    if snapshot.state.is_ok() || bytes.is_empty() {
        return None;
    }
    let operation = cut_off(journal, store)?;
    let role = operation.role_of(&store.describe().location)?;
    let touched = operation.header.states.get(role)?;
    // Damage that came later, from something else, shows another serial, and our backup would lose work.
    let is_ours = match State::salvage_header(bytes) {
        (Some(lineage), _) if lineage != touched.lineage => false,
        (_, Some(serial)) => serial == touched.serial_before || serial == touched.serial_after,
        (_, None) => bytes[0] == 0 || bytes.trim_ascii().is_empty(),
    };
    is_ours.then_some((operation, role))
}

/// Puts back the state as it was before an interrupted write. Says whether there was one.
pub fn recover_torn_file(run: &Run, store: &dyn StateStore) -> Result<bool> {
    if cut_off(&run.journal, store).is_none() {
        return Ok(false);
    }
    locking::alone(run, store, &StateFlags::default(), || {
        let snapshot = Snapshot::read(store)?;
        let Some((operation, role)) = torn_by(&run.journal, store, &snapshot) else {
            return Ok(false);
        };
        let Some(entry) = &operation.entry else {
            return Ok(false);
        };
        let backup = entry.backup(role)?;
        if !backup.is_empty() {
            State::read(backup.clone())
                .map_err(|error| error.at(entry.backup_path(role).display()))?;
        }
        write_private(&entry.path().join("torn.tfstate"), |file| {
            file.write_all(&snapshot.stored.bytes)
        })?;
        if let Err(WriteError::Unchanged(error) | WriteError::Unknown(error)) =
            store.write(&backup.into(), &snapshot.stored)
        {
            return Err(error);
        }
        // The source of a move is written second, so its destination was finished.
        let is_half_done = role == Role::Source && operation.header.states.is_transfer();
        operation.settle(if is_half_done {
            Status::Partial
        } else {
            Status::Unchanged
        })?;
        (run.announce)(&format!(
            "Recovered {} from its backup: operation {} was cut off while writing it.",
            store.describe().location,
            operation.header.id
        ));
        Ok(true)
    })
}
