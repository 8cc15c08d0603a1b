//! Paths from one checkout, as they are in another.

use std::path::Path;

use super::Locator;
use crate::paths::{normalised, relative};

impl Locator {
    /// The path of a state file that is named outright.
    pub fn file(&self) -> Option<&Path> {
        self.state
            .as_deref()
            .filter(|state| !state.contains("://"))
            .map(Path::new)
    }

    /// This locator of another machine's, for use here, given that the state which was at `then` there is at `now` here.
    /// It takes our own profile and settings, since a record must not choose anyone's credentials.
    pub fn relocated(&self, then: &Locator, now: &Locator) -> Self {
        let carry =
            |path: &Path, from: &Path, to: &Path| normalised(&to.join(relative(from, path)));
        let folders = then
            .file()
            .and_then(Path::parent)
            .zip(now.file().and_then(Path::parent));
        let (from, to) = folders.unwrap_or((&then.directory, &now.directory));
        let file = self
            .file()
            .map(|file| carry(file, from, to).to_string_lossy().into_owned());
        Self {
            directory: carry(&self.directory, &then.directory, &now.directory),
            state: file.or_else(|| self.state.clone()),
            data_directory: now.data_directory.clone(),
            trust_init: now.trust_init,
            profile: now.profile.clone(),
            ..self.clone()
        }
    }
}
