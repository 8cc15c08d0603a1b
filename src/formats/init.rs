//! The backend that a script's `init` line chooses with `-backend-config`.

use super::flags::Flag;
use crate::error::{ErrorKind, Result};

#[derive(Clone)]
pub struct ChosenBackend {
    place: String,
    /// The `key` or `path` of the state, if the line spells that out.
    state: Option<String>,
}

impl ChosenBackend {
    pub(super) fn read(flags: &[Flag], place: &str) -> Option<Self> {
        let mut settings = flags
            .iter()
            .filter(|flag| flag.name == "backend-config")
            .peekable();
        settings.peek()?;
        let mut state = settings.filter_map(|flag| {
            let (name, value) = flag.value?.split_once('=')?;
            let is_literal = !value.contains(['$', '`']);
            (matches!(name, "key" | "path") && is_literal).then(|| value.to_owned())
        });
        Some(Self {
            place: place.to_owned(),
            state: state.next_back(),
        })
    }

    pub(super) fn names_its_state(&self) -> bool {
        self.state.is_some()
    }

    pub(super) fn warning(&self) -> String {
        format!(
            "{}: this `init` is not run, so check that its -backend-config means this state",
            self.place
        )
    }

    /// Refuses a state in S3 or in a file whose name is not the one that the line gives.
    pub fn check_is_at(&self, location: &str) -> Result<()> {
        let Some(state) = &self.state else {
            return Ok(());
        };
        let ending = format!("/{}", state.trim_start_matches(['.', '/']));
        if location.ends_with(&ending) || location.ends_with(&format!("/{state}")) {
            return Ok(());
        }
        Err(ErrorKind::InvalidInput
            .because(format!("this line chooses another state than {location}"))
            .at(&self.place)
            .hint("run that line yourself first, or take it out of the script"))
    }
}
