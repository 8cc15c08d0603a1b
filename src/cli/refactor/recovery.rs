//! What a command that writes code does first: it settles any edit that a killed run left.

use crate::cli::session::Session;
use crate::cli::terminal::{CAUTION, Page};
use crate::error::Result;
use crate::locate::{is_glob, modules_matching};
use crate::ops::refactor::{self, Recovered};
use crate::paths::relative;

/// A run that may not write leaves the edit, and then refuses the code as it reads it.
pub fn recover(session: &Session, may_write: bool) -> Result<()> {
    if !may_write {
        return Ok(());
    }
    let (here, named) = (&session.here, &session.common.chdir);
    let mut modules = Vec::from_iter(named.is_empty().then(|| here.clone()));
    for path in named {
        match is_glob(here, path) {
            true => modules.extend(modules_matching(here, path)?),
            false => modules.push(here.join(path)),
        }
    }
    for module in modules {
        for recovered in refactor::recover(&module)? {
            let (home, end) = match &recovered {
                Recovered::TakenBack(home) => (home, "is taken back"),
                Recovered::Finished(home) => (home, "had reached every file, and stays"),
            };
            let home = relative(here, home);
            let note = format!(
                "the edit that a stopped run began in {} {end}",
                home.join("").display()
            );
            session
                .terminal
                .say(Page::default().put(CAUTION, "note: ").line(note));
        }
    }
    Ok(())
}
