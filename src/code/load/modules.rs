//! Lists the paths of calls from the root, and reads the modules that `init` downloaded.

use std::collections::VecDeque;

use super::folders::{DEEPEST_CALL, Loader};
use crate::addr::Module;
use crate::code::codebase::Codebase;
use crate::code::file::FolderId;
use crate::code::manifest::{GET, Manifest};
use crate::error::{Error, ErrorKind};
use crate::paths::real_path;

const MOST_MODULES: usize = 100_000;

impl Loader<'_> {
    /// Lists the paths of calls from the root. With a manifest, they go on into downloaded modules.
    pub(super) fn list_modules(&mut self, manifest: Option<&Manifest>) {
        let mut pending = VecDeque::from([(Module::default(), Codebase::ROOT)]);
        let mut unused = manifest;
        while let Some((path, id)) = pending.pop_front() {
            if path.depth() > 2 * DEEPEST_CALL
                || self.code.modules.len() + pending.len() > MOST_MODULES
            {
                return self.code.gaps.push(too_many_modules());
            }
            if self.code.folders[id].is_damaged {
                self.code
                    .unread
                    .insert(path, self.code.folders[id].name.clone());
            } else if self.code.modules.insert(path.clone(), id).is_none() {
                let calls = self.code.folders[id].module_blocks();
                let downloads: Vec<_> = calls
                    .map(|(name, call)| {
                        let inner = path.child(name);
                        let download = manifest.map(|it| it.download_for(&inner, call)).transpose();
                        (inner, call.folder, download.map(Option::flatten))
                    })
                    .collect();
                for (inner, local, download) in downloads {
                    let called = match self.or_gap(download) {
                        Some(Some(folder)) => self.download(&inner, folder),
                        Some(None) => local,
                        None => None,
                    };
                    pending.extend(Some(inner).zip(called));
                }
            }
            // A gap hides the calls behind it, but the manifest still knows their folders.
            if let Some(manifest) =
                unused.take_if(|_| pending.is_empty() && !self.code.gaps.is_empty())
            {
                for (path, folder) in manifest.folders() {
                    if !self.code.modules.contains_key(&path)
                        && !self.code.unread.contains_key(&path)
                    {
                        let called = self.download(&path, folder);
                        pending.extend(Some(path).zip(called));
                    }
                }
            }
        }
    }

    fn download(&mut self, path: &Module, folder: String) -> Option<FolderId> {
        let real = real_path(&self.code.folders[Codebase::ROOT].real_path.join(&folder));
        let missing = ErrorKind::Configuration
            .because(format!(
                "{path} is not downloaded, or its source is wrong: {folder} holds no configuration"
            ))
            .hint(GET);
        let found = self
            .folder_at(folder.clone(), real)
            .and_then(|it| it.ok_or(missing));
        self.follow_all(true);
        if found.is_err() {
            self.code.unread.insert(path.clone(), folder);
        }
        self.or_gap(found)
    }
}

fn too_many_modules() -> Error {
    ErrorKind::Configuration
        .because(format!(
            "the modules nest too deep, or number more than {MOST_MODULES}"
        ))
        .hint("look for a module that calls itself")
}
