//! Keeps the backups of a state that OpenTofu encrypts as safe as the state.

use bytes::Bytes;

use super::Remote;
use crate::error::Result;
use crate::state::State;
use crate::terraform::Encryption;

const EMPTY_STATE: &str =
    r#"{"version": 4, "terraform_version": "1.6.0", "serial": 1, "lineage": "empty"}"#;

impl Remote {
    fn encryption(&self) -> Encryption<'_> {
        Encryption {
            terraform: &self.terraform,
            data: &self.backend.data,
            workspace: &self.workspace,
        }
    }

    /// The pulled text, encrypted. These are the stored bytes, where we can read them.
    pub(super) fn encrypted(&self, pulled: &Bytes) -> Result<Bytes> {
        let stored = self.native.as_ref().and_then(|it| it.read().ok());
        let is_same = |stored: &Bytes| {
            State::is_encrypted(stored)
                && State::salvage_header(stored) == State::salvage_header(pulled)
        };
        match stored.map(|it| it.bytes).filter(is_same) {
            Some(stored) => Ok(stored),
            None => self.encryption().backup_of(&State::read(pulled.clone())?),
        }
    }

    pub(super) fn decrypted(&self, backup: &[u8]) -> Result<Bytes> {
        self.encryption().decrypt(backup)
    }

    /// Whether OpenTofu encrypts what it stores here. Its settings may be only for plans or for other states.
    pub(super) fn ask_whether_encrypted(&self) -> Result<bool> {
        let empty = State::read(EMPTY_STATE.into())?;
        Ok(State::is_encrypted(&self.encryption().stored_form(&empty)?))
    }
}
