//! `modules.json`: where `init` put each module.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::declaration::Declaration;
use super::names::{Directory, in_folder};
use super::version;
use crate::addr::{Module, Name};
use crate::error::{ErrorKind, Result};
use crate::text::{self, NESTING_LIMIT};

pub(super) const GET: &str = "run `terraform get` (or `terraform init`), then run this again";

#[derive(Default)]
pub struct Manifest(pub BTreeMap<Module, InstalledModule>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    modules: Option<Vec<InstalledModule>>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct InstalledModule {
    pub key: String,
    #[serde(default)]
    pub source: String,
    pub version: Option<String>,
    pub dir: String,
}

impl Module {
    /// The module that a key names, which is its call names joined by dots.
    pub fn from_manifest_key(key: &str) -> Self {
        let names = key
            .split('.')
            .filter(|name| !name.is_empty())
            .take(NESTING_LIMIT + 1);
        names.fold(Self::default(), |outer, name| {
            outer.child(&Name::from(name))
        })
    }
}

impl Manifest {
    pub fn read(directory: &Directory) -> Result<Self> {
        let path = directory.data.join("modules/modules.json");
        if !path.exists() {
            return Ok(Self::default());
        }
        let listing: Listing = serde_json::from_str(&text::read_text(&path)?).map_err(|error| {
            ErrorKind::Configuration
                .because(format!("{}: {}", path.display(), text::json_fault(&error)))
                .hint(format!("delete it, {GET}"))
        })?;
        Ok(Self(
            listing
                .modules
                .into_iter()
                .flatten()
                .map(|it| (Module::from_manifest_key(&it.key), it))
                .collect(),
        ))
    }

    pub fn folders(&self) -> impl Iterator<Item = (Module, String)> {
        self.0
            .iter()
            .map(|(path, entry)| (path.clone(), in_folder(&entry.dir, "")))
    }

    /// The folder that `init` put a call's module in. A call with a local source has none.
    pub(super) fn download_for(&self, path: &Module, call: &Declaration) -> Result<Option<String>> {
        let refuse = |why: &str| {
            Err(ErrorKind::Configuration
                .because(format!("{path} {why}"))
                .at(&call.place)
                .hint(GET))
        };
        let is_computed = call
            .argument("source")
            .is_some_and(|it| it.text().is_none());
        match (self.0.get(path), &call.source) {
            (Some(entry), _) if entry.is_for(call) && call.is_fetched() => {
                Ok(Some(in_folder(&entry.dir, "")))
            }
            // Only `init` has seen the variables that were given on the command line.
            (Some(entry), Some(source))
                if is_computed && in_folder("", source) != in_folder("", &entry.source) =>
            {
                refuse("has another source than the one that `init` recorded")
            }
            _ if !call.is_fetched() => Ok(None),
            (Some(_), _) => {
                refuse("has another source or version than the one that was downloaded")
            }
            (None, _) => refuse("is not downloaded"),
        }
    }
}

impl InstalledModule {
    /// Whether this is what the call asks for. `init` rewrites sources in many ways, so only a
    /// plain difference counts.
    fn is_for(&self, call: &Declaration) -> bool {
        fn git_ref(source: &str) -> Option<String> {
            let mut query = form_urlencoded::parse(source.split_once('?')?.1.as_bytes());
            query
                .find(|(name, _)| name == "ref")
                .map(|(_, value)| value.into_owned())
        }
        let Some(source) = &call.source else {
            return true;
        };
        !self.source.starts_with('.')
            && git_ref(source) == git_ref(&self.source)
            && self.has_version_for(call)
            && (self.version().is_none() || is_same_in_registry(source, &self.source))
    }

    /// Only a module from a registry has a version.
    fn version(&self) -> Option<&str> {
        self.version.as_deref().filter(|it| !it.is_empty())
    }

    fn has_version_for(&self, call: &Declaration) -> bool {
        match (call.version(), self.version()) {
            (Some(constraint), Some(got)) => version::fits(got, constraint).unwrap_or(true),
            (Some(constraint), None) => constraint.is_empty(),
            (None, _) => true,
        }
    }
}

/// Whether a call's source is the registry address that `init` recorded, which may have gained a host.
fn is_same_in_registry(written: &str, recorded: &str) -> bool {
    let parts = |source: &str| {
        let (package, folder) = source.split_once("//").unwrap_or((source, ""));
        (format!("/{package}").to_lowercase(), in_folder("", folder))
    };
    let ((written, written_folder), (recorded, recorded_folder)) =
        (parts(written), parts(recorded));
    (recorded.ends_with(&written) || written.ends_with(&recorded))
        && written_folder == recorded_folder
}
