//! The flags that name a state, for the commands that a message offers.

use std::path::Path;

use super::{Access, Locator, OpenState};
use crate::hint::StateFlags;
use crate::text::mask_urls;

impl Locator {
    /// The flags for these roots, with all of the locator but its directories.
    pub fn flags(&self, roots: &[impl AsRef<Path>], via_terraform: bool) -> StateFlags {
        let with_root =
            |flags: StateFlags, root: &Path| flags.with("-C", Some(root.display().to_string()));
        let roots = roots.iter().map(AsRef::as_ref);
        roots
            .fold(StateFlags::default(), with_root)
            .with("--state", self.state.as_deref().map(mask_urls))
            .with("--workspace", self.workspace.clone())
            .with("--lock-table", self.lock_table.clone())
            .with("--region", self.region.clone())
            .with("--profile", self.profile.clone())
            .with_switch("--use-lockfile", self.use_lockfile)
            .with_switch("--use-path-style", self.use_path_style)
            .with_switch("--trust-init", self.trust_init)
            .with_switch("--via-terraform", via_terraform)
    }
}

impl OpenState {
    /// The fewest flags that name this one state for a command that runs in `here`.
    pub fn flags(&self, here: &Path, access: &Access) -> StateFlags {
        let mut locator = self.locator();
        if self.is_selected(access) {
            locator.workspace = None;
        }
        let root = locator.directory.strip_prefix(here);
        let root = root.unwrap_or(&locator.directory).to_owned();
        // The path of a state file is relative to `-C`.
        let file = locator.file().map(Path::to_owned);
        if let Some(Ok(file)) = file.as_ref().map(|it| it.strip_prefix(&locator.directory)) {
            locator.state = Some(file.display().to_string());
        }
        let roots = Vec::from_iter((root != Path::new("")).then_some(root));
        locator.flags(&roots, access.via_terraform)
    }
}
