//! What a Terraform directory declares: its blocks, its modules and its backend.

mod backend;
pub mod hcl;
mod instances;
mod json;
mod keying;
mod manifest;
mod module;
mod native;
mod providers;
mod reference;
mod remote_states;
mod removed;
mod syntax;
#[cfg(test)]
pub mod tests;
mod tree;
mod unit;
mod version;
mod written;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

pub use backend::{BackendConfig, Doubt};
use foldhash::HashMap;
pub use instances::{Instances, KeyKind};
pub use json::json_body;
pub use manifest::{InstalledModule, Manifest};
pub use module::{
    Declaration, ModuleConfig, Repetition, is_configuration_file, is_local_source, source_files,
};
pub use providers::{Configured, LocalName as ProviderLocalName, Presence};
pub use reference::{Reference, Subject};
pub use remote_states::REMOTE_STATE;
pub use removed::Removed;
pub use syntax::Block;
pub use tree::{FolderId, Label, Member, ModuleTree, RemovedBlock};
pub use unit::is_terragrunt_unit;

use crate::addr::{Endpoint, Module, MovedBlock, Resource};
use crate::error::{Error, ErrorKind, Result};
use crate::text::NESTING_LIMIT;

pub const MOST_MODULES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Terraform,
    OpenTofu,
}

/// A root module, and the folder that `init` fills for it.
#[derive(Clone, Debug)]
pub struct Directory {
    pub path: PathBuf,
    pub data: PathBuf,
}

/// Every module that could be read, by its path without keys.
#[derive(Default)]
pub struct Config {
    pub modules: BTreeMap<Module, Arc<ModuleConfig>>,
    /// The folder of each module, read or not.
    pub folders: BTreeMap<Module, String>,
    /// Why some modules are missing. Whoever draws conclusions from absence must refuse on these.
    pub gaps: Vec<Error>,
    /// The tool that initialised the directory, where that shows.
    pub tool: Option<Tool>,
}

/// Joins and tidies paths that are written with either kind of slash.
pub fn in_folder(folder: &str, path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder
        .split(['/', '\\'])
        .chain(path.split(['/', '\\']))
        .filter(|part| !matches!(*part, "" | "."))
    {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    format!(
        "{}{}",
        if folder.starts_with('/') { "/" } else { "" },
        parts.join("/")
    )
}

impl Config {
    /// Reads the root module and every module that it calls. What cannot be read becomes a gap.
    pub fn load(directory: &Directory, tool: Option<Tool>) -> Self {
        let mut config = Self {
            tool,
            ..Self::default()
        };
        let manifest = Manifest::read(directory).unwrap_or_else(|gap| {
            config.gaps.push(gap);
            Manifest::default()
        });
        let mut read: HashMap<String, Result<Option<Arc<ModuleConfig>>>> = HashMap::default();
        let mut pending = VecDeque::from([(Module::default(), String::new())]);
        let mut has_used_manifest = false;
        while let Some((path, folder)) = pending.pop_front() {
            if path.depth() > NESTING_LIMIT || config.folders.len() + pending.len() > MOST_MODULES {
                config.gaps.push(too_many_modules());
                break;
            }
            if config
                .folders
                .insert(path.clone(), folder.clone())
                .is_some()
            {
                continue;
            }
            let module = read
                .entry(folder.clone())
                .or_insert_with(|| read_folder(directory, &path, &folder, tool));
            match module.clone() {
                Ok(Some(module)) => {
                    for (name, call) in &module.calls {
                        match manifest.folder_of(&path.child(name), call, &folder) {
                            Ok(inner) => pending.push_back((path.child(name), inner)),
                            Err(gap) => config.gaps.push(gap),
                        }
                    }
                    config.modules.insert(path, module);
                }
                Ok(None) => config.gaps.push(nothing_in(directory, &path, &folder)),
                Err(gap) => config.gaps.push(gap),
            }
            // A gap hides the calls behind it, but the manifest still knows their folders.
            if pending.is_empty() && !config.gaps.is_empty() && !has_used_manifest {
                has_used_manifest = true;
                pending.extend(manifest.folders());
            }
        }
        config
    }

    pub fn refuse_gaps(&self) -> Result<()> {
        let mut gaps = self.gaps.clone();
        gaps.sort_by_cached_key(Error::to_string);
        gaps.dedup_by_key(|gap| gap.to_string());
        Error::refuse_all(gaps)
    }

    pub fn module(&self, instance: &Module) -> Option<&ModuleConfig> {
        self.modules.get(&instance.keyless()).map(Arc::as_ref)
    }

    pub fn resource(&self, resource: &Resource) -> Option<&Declaration> {
        self.module(&resource.module)?.resource(resource)
    }

    pub fn call(&self, instance: &Module) -> Option<&Declaration> {
        let (last, outer) = instance.steps().split_last()?;
        self.module(&Module::joined(outer, &[]))?
            .calls
            .get(&last.name)
    }

    pub fn declaration(&self, endpoint: &Endpoint) -> Option<&Declaration> {
        match endpoint {
            Endpoint::Module(module) => self.call(module),
            Endpoint::Resource(address) => self.resource(&address.resource),
        }
    }

    pub fn moved_blocks(&self) -> impl Iterator<Item = (&Module, &MovedBlock)> {
        self.modules
            .iter()
            .flat_map(|(path, module)| module.moved.iter().map(move |block| (path, block)))
    }

    /// Whether the module, or one above it and below `depth`, comes from git or a registry.
    pub fn is_fetched(&self, module: &Module, depth: usize) -> bool {
        (depth + 1..=module.depth()).any(|end| {
            self.call(&module.prefix(end))
                .is_some_and(Declaration::is_fetched)
        })
    }
}

/// The module in a folder, or `None` if the folder is missing or has no configuration.
fn read_folder(
    directory: &Directory,
    path: &Module,
    folder: &str,
    tool: Option<Tool>,
) -> Result<Option<Arc<ModuleConfig>>> {
    if !path.is_root() && !directory.path.join(folder).is_dir() {
        return Ok(None);
    }
    Ok(ModuleConfig::read(&directory.path, folder, tool)?.map(Arc::new))
}

pub fn too_many_modules() -> Error {
    ErrorKind::Configuration
        .because(format!(
            "the modules nest deeper than {NESTING_LIMIT} or number more than {MOST_MODULES}"
        ))
        .hint("look for a module that calls itself")
}

fn nothing_in(directory: &Directory, path: &Module, folder: &str) -> Error {
    if path.is_root() {
        return ErrorKind::Configuration
            .because(format!(
                "{} holds no Terraform configuration",
                directory.path.display()
            ))
            .hint("run this in the root module's directory, or name it with -C DIR");
    }
    ErrorKind::Configuration
        .because(format!(
            "{path} is not downloaded, or its source is wrong: {folder} holds no configuration"
        ))
        .hint("run `terraform get` (or `terraform init`), then run this again")
}
