//! Keeps the objects of an encrypted state out of one that is plain text.

use super::{Context, Job, Request};
use crate::edit::Edits;
use crate::error::{ErrorKind, Result};

pub(super) fn check(context: &Context, job: &Job, edits: &Edits) -> Result<()> {
    let (source, Some(destination)) = (&job.states.source, &job.states.destination) else {
        return Ok(());
    };
    // These two bring objects only to a state that has held them before.
    let has_held_them = matches!(job.request, Request::Undo(_) | Request::FinishTransfer(_));
    if context.options.allow_plain_text
        || has_held_them
        || edits.is_empty()
        || !source.store.encrypts_writes()?
        || destination.store.encrypts_writes()?
    {
        return Ok(());
    }
    Err(ErrorKind::Sensitive
        .because(format!(
            "the objects would leave an encrypted state, and {} is plain text",
            destination.location()
        ))
        .hint("give the destination's root an encryption block, and name that root with --to-dir")
        .hint("to store them there in plain text, secrets included, add --allow-plain-text"))
}
