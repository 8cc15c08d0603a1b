//! Ctrl-C, SIGTERM, SIGHUP and SIGQUIT: an immediate exit while nothing is at stake, a flag while something is.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::error::{ErrorKind, Result};

// Signals belong to the process, so this state is global.
static EXIT_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(AtomicBool::new(true)));
static RECEIVED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static DEFERRALS: Mutex<usize> = Mutex::new(0);

pub fn install() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        flag::register_conditional_shutdown(signal, 1, EXIT_AT_ONCE.clone())?;
        flag::register(signal, RECEIVED.clone())?;
    }
    // With a handler, passing a file size limit fails the write instead of killing us inside it.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

/// While this lives, a signal only makes [`check`] fail.
#[must_use]
pub struct Deferral(());

pub fn defer() -> Deferral {
    *DEFERRALS.lock().unwrap_or_else(PoisonError::into_inner) += 1;
    EXIT_AT_ONCE.store(false, SeqCst);
    Deferral(())
}

/// Once a write may have begun, exiting with "unchanged" would be untrue.
pub fn defer_until_exit() {
    std::mem::forget(defer());
}

impl Drop for Deferral {
    fn drop(&mut self) {
        let mut deferrals = DEFERRALS.lock().unwrap_or_else(PoisonError::into_inner);
        *deferrals -= 1;
        EXIT_AT_ONCE.store(*deferrals == 0, SeqCst);
    }
}

thread_local! {
    static IS_FINISHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs the rest of an operation that has begun to write, which a signal must not cut short.
pub fn finishing<T>(has_begun: bool, work: impl FnOnce() -> T) -> T {
    let earlier = IS_FINISHING.replace(has_begun);
    let result = work();
    IS_FINISHING.set(earlier);
    result
}

/// Whether this thread is in [`finishing`]. A thread that it starts is not.
pub fn is_finishing() -> bool {
    IS_FINISHING.get()
}

pub fn check() -> Result<()> {
    if RECEIVED.load(SeqCst) && !IS_FINISHING.get() {
        return Err(ErrorKind::Interrupted
            .because("interrupted before the write")
            .hint("run the command again"));
    }
    Ok(())
}
