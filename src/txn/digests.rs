//! Makes the digest in DynamoDB agree with the state.

use sha2::{Digest, Sha256};

use super::locking;
use super::run::Run;
use crate::backend::StateStore;
use crate::error::{ErrorKind, Result};
use crate::hint::StateFlags;

/// Records the digest of the state, or removes that of a state that is gone.
/// `seen` is the SHA-256 of the bytes that the user agreed to vouch for.
pub fn repair_digest(
    run: &Run,
    store: &dyn StateStore,
    flags: &StateFlags,
    seen: &[u8],
) -> Result<()> {
    locking::alone(run, store, flags, || {
        let now = store.read()?;
        if now.wrong_digest.is_none() && now.missing_digest.is_none() {
            return Ok(());
        }
        if Sha256::digest(&now.bytes)[..] != *seen {
            return Err(ErrorKind::Stale
                .because("the state changed after it was examined")
                .hint("run the command again"));
        }
        store.repair_digest(&now)
    })
}
