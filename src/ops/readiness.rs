//! What must be in order before a job asks or locks.

use super::job::Job;
use super::{Context, Request, doubts};
use crate::error::{ErrorKind, Result};
use crate::locate::OpenState;
use crate::txn;

impl Job {
    /// Checks and mends what must be in order before anything is asked or locked.
    pub(super) fn prepare_to_write(&self, context: &Context) -> Result<()> {
        self.check_names()?;
        // The configuration is read now, so that the lock is not held meanwhile.
        self.configuration_of_destinations();
        for state in self.states.values() {
            check_extra_backup(context, state)?;
            state.check_lock_is_named(&context.access)?;
            state.doubt(&context.access).map_or(Ok(()), Err)?;
            if self.request.reads_configuration() {
                state.root.config()?;
            }
            if context.options.is_confirmed {
                txn::recover_torn_file(&context.run, &*state.store)?;
            }
        }
        doubts::prepare(context, self)?;
        // A split may create its destination, and a restore may bring back a state that was deleted.
        let landing = self.states.landing();
        if self.states.is_transfer()
            || matches!(self.request, Request::Restore(_)) && landing.is_named_outright()
        {
            landing
                .store
                .inherit_encryption(&*self.states.source.store)?;
        }
        Ok(())
    }
}

fn check_extra_backup(context: &Context, state: &OpenState) -> Result<()> {
    let Some(path) = &context.run.extra_backup else {
        return Ok(());
    };
    let refuse = |why: String| Err(ErrorKind::Usage.because(why).hint("give another path"));
    if path
        .symlink_metadata()
        .is_ok_and(|metadata| !metadata.is_file())
    {
        return refuse(format!(
            "-backup names {}, which is not a regular file",
            path.display()
        ));
    }
    if path
        .canonicalize()
        .is_ok_and(|path| path == *state.location())
    {
        return refuse("-backup names the state itself".to_owned());
    }
    Ok(())
}
