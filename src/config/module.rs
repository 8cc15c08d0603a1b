//! What the files of one folder declare.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use super::providers::{ModuleProviders, ProviderArguments};
use super::syntax::{Attribute, Block};
use super::tree::{RemovedBlock, removed_block};
use super::{Reference, Tool, in_folder};
use crate::addr::{AttributePath, Endpoint, Key, Mode, Module, MovedBlock, Name, Place, Resource};
use crate::error::{Error, ErrorKind, Result};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Repetition {
    #[default]
    Single,
    /// `count`, with the number if it is written out.
    Count(Option<i64>),
    /// `for_each`, with the sorted keys if they are written out.
    ForEach(Option<Vec<Key>>),
}

/// A `resource`, `data` or `module` block.
#[derive(Clone, Default)]
pub struct Declaration {
    pub place: Place,
    pub repetition: Repetition,
    /// The line of `count` or `for_each`, or else of the block.
    pub repeated_at: Place,
    pub ignore_changes: Vec<AttributePath>,
    /// What each argument, field of an argument or nested block refers to.
    pub references: BTreeMap<AttributePath, Vec<Reference>>,
    pub source: Option<String>,
    pub version: Option<String>,
    pub(super) provider_arguments: ProviderArguments,
}

#[derive(Default)]
pub struct ModuleConfig {
    /// The resources and data sources, addressed as if they were in the root module.
    pub resources: BTreeMap<Resource, Declaration>,
    pub calls: BTreeMap<Name, Declaration>,
    pub moved: Vec<MovedBlock>,
    pub removed: Vec<RemovedBlock>,
    /// What each local value refers to.
    pub locals: BTreeMap<String, Vec<Reference>>,
    pub(super) providers: ModuleProviders,
}

pub struct SourceFile {
    pub name: String,
    pub is_json: bool,
    pub is_tofu: bool,
    pub overrides: bool,
}

/// The parts of a configuration file's name.
struct FileName<'a> {
    stem: &'a str,
    is_tofu: bool,
    is_json: bool,
}

impl<'a> FileName<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let without_json = name.strip_suffix(".json");
        let (stem, extension) = without_json.unwrap_or(name).rsplit_once('.')?;
        let is_read = !name.starts_with('.') && matches!(extension, "tf" | "tofu");
        is_read.then_some(Self {
            stem,
            is_tofu: extension == "tofu",
            is_json: without_json.is_some(),
        })
    }
}

/// Whether Terraform or OpenTofu reads a file of this name.
pub fn is_configuration_file(name: &OsStr) -> bool {
    FileName::parse(&name.to_string_lossy()).is_some()
}

/// Whether a module's source is a path from the folder of its caller.
pub fn is_local_source(source: &str) -> bool {
    let starts = ["./", "../", ".\\", "..\\"];
    starts.iter().any(|start| source.starts_with(start))
}

/// The files that Terraform would read, with override files last.
pub fn source_files(folder: &Path, tool: Option<Tool>) -> Result<Vec<SourceFile>> {
    let entries = std::fs::read_dir(folder).map_err(|cause| Error::io("list", folder, &cause))?;
    let mut files = BTreeMap::new();
    for name in entries
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
    {
        let Some(FileName {
            stem,
            is_tofu,
            is_json,
        }) = FileName::parse(&name)
        else {
            continue;
        };
        if is_tofu && tool == Some(Tool::Terraform) || folder.join(&name).is_dir() {
            continue;
        }
        let overrides = stem == "override" || stem.ends_with("_override");
        // OpenTofu reads x.tofu in place of x.tf.
        let key = (overrides, stem.to_owned(), is_json);
        if is_tofu || !files.contains_key(&key) {
            files.insert(
                key,
                SourceFile {
                    name,
                    is_json,
                    is_tofu,
                    overrides,
                },
            );
        }
    }
    Ok(files.into_values().collect())
}

impl Repetition {
    /// Whether such an instance can exist, as far as is known without evaluating anything.
    pub fn admits(&self, key: &Key) -> bool {
        match (self, key) {
            (Self::Single, Key::None) => true,
            (Self::Count(count), Key::Index(index)) => count.is_none_or(|count| *index < count),
            (Self::ForEach(keys), Key::Text(_)) => keys
                .as_ref()
                .is_none_or(|keys| keys.binary_search(key).is_ok()),
            _ => false,
        }
    }

    /// Whether such an instance is sure to exist.
    pub fn declares(&self, key: &Key) -> bool {
        !matches!(self, Self::Count(None) | Self::ForEach(None)) && self.admits(key)
    }
}

impl Declaration {
    /// Whether a module call has a source other than a local path.
    pub fn is_fetched(&self) -> bool {
        !self.source.as_deref().is_some_and(is_local_source)
    }

    /// Takes what a block gives and keeps the rest, since an override file changes only the
    /// arguments that it has.
    fn take_from(&mut self, block: &Block, file: &str) {
        for attribute in &block.attributes {
            let text = || attribute.literal.as_ref()?.as_str().map(str::to_owned);
            match attribute.name.as_str() {
                "count" => {
                    self.repetition =
                        Repetition::Count(attribute.literal.as_ref().and_then(|it| it.as_i64()))
                }
                "for_each" => self.repetition = Repetition::ForEach(sorted_keys(attribute)),
                "source" if block.kind == "module" => self.source = text(),
                "version" if block.kind == "module" => self.version = text(),
                _ => {}
            }
            if matches!(attribute.name.as_str(), "count" | "for_each") {
                self.repeated_at = Place {
                    file: file.to_owned(),
                    line: attribute.line,
                };
            }
        }
        self.provider_arguments.take_from(block);
        self.take_references(block, file);
        if let Some(ignored) = block
            .blocks_of("lifecycle")
            .find_map(|block| block.attribute("ignore_changes"))
        {
            let parse = |path: &String| {
                if path == "all" {
                    Some(AttributePath::default())
                } else {
                    path.parse().ok()
                }
            };
            self.ignore_changes = ignored.paths.iter().filter_map(parse).collect();
        }
    }

    fn take_references(&mut self, block: &Block, file: &str) {
        for attribute in &block.attributes {
            self.references.insert(
                AttributePath::of_fields(&[&attribute.name]),
                attribute.references.clone(),
            );
            // The references of a JSON file are not read, so its fields must not seem to have none.
            if file.ends_with(".json") {
                continue;
            }
            for entry in &attribute.entries {
                self.references.insert(
                    AttributePath::of_fields(&[&attribute.name, &entry.name]),
                    entry.references.clone(),
                );
            }
        }
        for nested in &block.blocks {
            let name = match nested.labels.first() {
                Some(label) if nested.kind == "dynamic" => label,
                _ => &nested.kind,
            };
            let references = self.references.entry(AttributePath::of_fields(&[name]));
            collect_references(nested, references.or_default());
        }
    }
}

fn sorted_keys(attribute: &Attribute) -> Option<Vec<Key>> {
    let mut keys: Vec<Key> = attribute
        .keys
        .as_ref()?
        .iter()
        .map(|key| Key::text(key))
        .collect();
    keys.sort();
    keys.dedup();
    Some(keys)
}

fn collect_references(block: &Block, references: &mut Vec<Reference>) {
    for attribute in &block.attributes {
        references.extend_from_slice(&attribute.references);
    }
    for nested in &block.blocks {
        collect_references(nested, references);
    }
}

impl ModuleConfig {
    /// Reads one folder. It gives `None` if the folder has no configuration file.
    pub fn read(root: &Path, folder: &str, tool: Option<Tool>) -> Result<Option<Self>> {
        let files = source_files(&root.join(folder), tool)?;
        let mut module = Self::default();
        for file in &files {
            let name = in_folder(folder, &file.name);
            let stored = text::read_file(&root.join(&name), text::TEXT_LIMIT)?;
            let tree = Block::parse_stored(&name, &stored, file.is_json)?;
            for block in &tree.blocks {
                module.add(block, &name, file.overrides)?;
            }
        }
        Ok((!files.is_empty()).then_some(module))
    }

    /// The `moved` blocks of a file that belongs to no module.
    pub fn moved_blocks(name: &str, source: &str, is_json: bool) -> Result<Vec<MovedBlock>> {
        Block::parse(name, source, is_json)?
            .blocks_of("moved")
            .map(|block| moved_block(block, name))
            .collect()
    }

    pub fn resource(&self, resource: &Resource) -> Option<&Declaration> {
        self.resources.get(&resource.within(Module::default()))
    }

    pub(super) fn add(&mut self, block: &Block, file: &str, overrides: bool) -> Result<()> {
        match block.kind.as_str() {
            "resource" | "data" | "module" => self.declare(block, file, overrides)?,
            "moved" => self.moved.push(moved_block(block, file)?),
            "removed" => self.removed.push(removed_block(block, file)?),
            "terraform" => self.providers.add_requirements(block),
            "provider" => self.providers.add_block(block),
            "locals" => {
                for local in &block.attributes {
                    self.locals
                        .insert(local.name.clone(), local.references.clone());
                }
            }
            "check" => {
                for data in block.blocks_of("data") {
                    self.declare(data, file, overrides)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds a `resource`, `data` or `module` block. One with the wrong number of labels is passed over.
    fn declare(&mut self, block: &Block, file: &str, overrides: bool) -> Result<()> {
        let place = Place {
            file: file.to_owned(),
            line: block.line,
        };
        let declaration = match (block.kind.as_str(), block.labels.as_slice()) {
            (mode @ ("resource" | "data"), [kind, name]) => {
                let mode = if mode == "data" {
                    Mode::Data
                } else {
                    Mode::Managed
                };
                let (kind, name) = (kind.as_str().into(), name.as_str().into());
                self.resources
                    .entry(Resource {
                        module: Module::default(),
                        mode,
                        kind,
                        name,
                    })
                    .or_default()
            }
            ("module", [name]) => self.calls.entry(name.as_str().into()).or_default(),
            _ => return Ok(()),
        };
        if declaration.place == Place::default() {
            (declaration.place, declaration.repeated_at) = (place.clone(), place);
        } else if !overrides {
            return Err(ErrorKind::Configuration
                .because(format!(
                    "{place}: {} is already declared at {}",
                    block.labels.join("."),
                    declaration.place
                ))
                .hint("delete or rename one of the two blocks"));
        }
        declaration.take_from(block, file);
        Ok(())
    }
}

fn moved_block(block: &Block, file: &str) -> Result<MovedBlock> {
    let (from, to) = (endpoint(block, "from", file)?, endpoint(block, "to", file)?);
    let place = Place {
        file: file.to_owned(),
        line: block.line,
    };
    if std::mem::discriminant(&from) != std::mem::discriminant(&to) {
        return Err(ErrorKind::Configuration
            .because(format!(
                "{place}: one end of the moved block is a resource and the other a module"
            ))
            .hint("spell out the resource at both ends"));
    }
    Ok(MovedBlock { from, to, place })
}

pub(super) fn endpoint(block: &Block, name: &str, file: &str) -> Result<Endpoint> {
    let attribute = block.attribute(name);
    let place = Place {
        file: file.to_owned(),
        line: attribute.map_or(block.line, |attribute| attribute.line),
    };
    match attribute.map(|attribute| attribute.paths.as_slice()) {
        Some([path]) => path.parse().map_err(|error: Error| error.at(&place)),
        _ => Err(ErrorKind::Configuration
            .because(format!(
                "{place}: the {} block needs `{name}`, with a fixed address",
                block.kind
            ))
            .hint(format!("write it as in: {name} = aws_instance.web[0]"))),
    }
}
