//! What one module says of providers, and the names by which its blocks refer to them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::declaration::Declaration;
use crate::addr::{ProviderSource, is_name};
use crate::hcl::{Attribute, Block, Body, Expression};

/// A provider configuration as one module calls it: `aws` or `aws.eu`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalName {
    pub name: String,
    pub alias: Option<String>,
}

/// What one module says of providers.
#[derive(Default)]
pub(super) struct ModuleProviders {
    /// The sources that `required_providers` gives. `None` is one that cannot be read.
    pub sources: BTreeMap<String, Option<ProviderSource>>,
    pub blocks: BTreeMap<LocalName, ProviderBlock>,
    pub is_unreadable: bool,
}

#[derive(Default)]
pub(super) struct ProviderBlock {
    /// A block with no settings gives way to a provider that is passed in.
    pub has_settings: bool,
    pub has_for_each: bool,
}

impl LocalName {
    /// Reads `aws`, `aws.eu` or OpenTofu's `aws.by_region[KEY]`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.split('[').next()?;
        let (name, alias) = match text.split_once('.') {
            Some((name, alias)) => (name, Some(alias)),
            None => (text, None),
        };
        (is_name(name) && alias.is_none_or(is_name)).then(|| Self {
            name: name.to_owned(),
            alias: alias.map(str::to_owned),
        })
    }

    fn of_value(value: &Expression) -> Option<Self> {
        Self::parse(&value.path().or_else(|| value.path_before_key())?)
    }

    /// The name by which a resource of this type refers to its provider.
    pub(super) fn of_resource(kind: &str, resource: &Declaration) -> Option<Self> {
        match resource.argument("provider") {
            Some(named) => Self::of_value(named),
            None => Self::parse(kind.split('_').next()?),
        }
    }

    /// Each name in the called module, with the name in the caller, unless some cannot be read.
    pub(super) fn passed_by(call: &Declaration) -> Option<Vec<(Self, Self)>> {
        let fields = call
            .argument("providers")
            .map_or(&[][..], Expression::fields);
        let pair = |(inner, outer): &(_, _)| Self::of_value(inner).zip(Self::of_value(outer));
        fields.iter().map(pair).collect()
    }
}

impl Display for LocalName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.alias {
            Some(alias) => write!(f, "{}.{alias}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

impl ModuleProviders {
    pub fn add(&mut self, file: &Body) {
        let settings = file.blocks_of("terraform");
        let blocks = settings.flat_map(|it| it.body.blocks_of("required_providers"));
        for Attribute { name, value } in blocks.flat_map(|it| &it.body.attributes) {
            match value.field("source") {
                Some(source) => {
                    let source = source.text().and_then(|text| text.parse().ok());
                    self.sources.insert(name.text.clone(), source)
                }
                None => self.sources.remove(&name.text),
            };
        }
        file.blocks_of("provider").for_each(|it| self.add_block(it));
    }

    fn add_block(
        &mut self,
        Block {
            labels,
            body: block,
            ..
        }: &Block,
    ) {
        let alias = block.value_of("alias").map(Expression::text);
        let (Some(name), None | Some(Some(_))) = (labels.first(), alias) else {
            self.is_unreadable = true;
            return;
        };
        let name = LocalName {
            name: name.text.clone(),
            alias: alias.flatten().map(str::to_owned),
        };
        let is_setting =
            |it: &Attribute| !matches!(it.name.text.as_str(), "alias" | "version" | "for_each");
        let known = self.blocks.entry(name).or_default();
        known.has_settings |= !block.blocks.is_empty() || block.attributes.iter().any(is_setting);
        known.has_for_each |= block.attribute("for_each").is_some();
    }

    pub fn source_of(&self, name: &str) -> Option<ProviderSource> {
        match self.sources.get(name) {
            Some(written) => written.clone(),
            None => Some(ProviderSource::implied_by(name)),
        }
    }
}
