//! `unlock`.

use serde_json::json;

use super::args::Writing;
use super::exit::Exit;
use super::outcome::Ending;
use super::session::{Session, usage};
use super::terminal::{NEW, Page};
use crate::error::Result;
use crate::hint::{Hint, Next};
use crate::ops::{StateInfo, unlock};

pub fn run(session: &Session, id: &str, writing: &Writing) -> Result<Exit> {
    if writing.all_workspaces || id.is_empty() {
        return Err(usage(
            "unlock takes the id of one lock",
            Hint::to("to list the locks", Next::DoctorOfAllWorkspaces),
        ));
    }
    let state = session.state()?;
    let locks: Vec<String> = unlock::holders(&state, id)?
        .iter()
        .map(ToString::to_string)
        .collect();
    let mut preview = Page::default();
    for lock in &locks {
        preview.line(lock);
    }
    session.preview(&preview)?;
    let mut page = Page::default();
    if !writing.dry_run {
        // The id confirms a lock that we can see, so then only a person at a terminal is asked again.
        if state.store.describe().hides_locks || session.can_ask() && !locks.is_empty() {
            session.confirm(writing, "Release it")?;
        }
        unlock::release(&state, id)?;
        page.put(NEW, "✓ ").line("Released.");
    }
    let document =
        json!({"state": StateInfo::new(&state, None), "applied": !writing.dry_run, "locks": locks});
    let exit = Ending {
        document,
        page,
        has_failed: false,
        has_written: false,
    }
    .conclude(session);
    Ok(if writing.tells_pending() && !locks.is_empty() {
        Exit::Pending
    } else {
        exit
    })
}
