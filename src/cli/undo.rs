//! `undo`.

use super::exit::Exit;
use super::flow::Flow;
use crate::error::Result;
use crate::ops::undo::{self, Scope};

pub fn run(flow: &Flow, id: Option<&str>) -> Result<Exit> {
    let session = flow.session;
    let (mut here, mut unsearched) = (Vec::new(), Vec::new());
    for state in session.states(flow.writing.all_workspaces)? {
        match state {
            Ok(state) => here.push(state),
            Err(unopened) if session.searches() => unsearched.push(unopened),
            Err(unopened) if session.names_a_state() => return Err(unopened.error),
            // The journal knows where its states are, so the current directory need not have one.
            Err(_) => {}
        }
    }
    let scope = if session.common.workspace.is_some() {
        Scope::Workspace
    } else if session.leaves_state_to_directory() {
        Scope::Directory
    } else {
        Scope::Named
    };
    let tasks = undo::tasks(&session.context, id, here, unsearched, scope)?;
    let is_many = tasks.len() > 1 || session.searches();
    flow.run(tasks, is_many)
}
