//! Provider configurations that a state names and the configuration does not declare.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::addr::{Address, Declared, Mode, Module, Name, Provider, ProviderSource, Resource};
use crate::code::moved::MovedBlocks;
use crate::code::{Codebase, Configured, Presence};
use crate::state::State;

/// A provider configuration that is gone, with the resources that still name it.
pub struct GoneProvider<'a> {
    pub provider: &'a Provider,
    /// The resources without a block, each with a configuration that could stand in. Terraform
    /// plans nothing while there are any. A stand-in may reach another account.
    pub orphans: Vec<(&'a Resource, Provider)>,
    /// The other resources, each with the provider of its block, where that is known.
    pub others: Vec<(&'a Resource, Option<Provider>)>,
}

pub fn gone_providers<'a>(state: &'a State, config: &Codebase) -> Vec<GoneProvider<'a>> {
    let mut presences: HashMap<&Provider, Presence> = HashMap::default();
    let mut gone: BTreeMap<String, GoneProvider> = BTreeMap::new();
    let blocks = MovedBlocks::new(config.moved_blocks());
    let stand_ins = std::cell::LazyCell::new(|| StandIns::new(state, config));
    for instances in state.resources() {
        let (resource, provider) = (
            &instances[0].address.resource,
            state.provider(&instances[0]),
        );
        let presence = presences
            .entry(provider)
            .or_insert_with(|| config.presence(provider));
        let (Presence::Gone, Some(source)) = (*presence, provider.source()) else {
            continue;
        };
        let users = gone
            .entry(provider.to_string())
            .or_insert_with(|| GoneProvider {
                provider,
                orphans: Vec::new(),
                others: Vec::new(),
            });
        let is_orphan = |stored: &Address| {
            let followed = blocks.follow(stored);
            followed.is_ok_and(|(at, _)| lacks_block(config, &at.resource))
        };
        // Terraform drops a data source without asking its provider.
        if resource.mode == Mode::Managed && instances.iter().any(|it| is_orphan(&it.address)) {
            let stand_in = stand_ins.choose(resource, provider.alias(), &source);
            users.orphans.push((resource, stand_in));
        } else {
            let configured = config.provider_of(resource);
            let address = configured.map(|it| it.address(source.default_host()));
            users.others.push((resource, address));
        }
    }
    gone.into_values().collect()
}

/// Whether the modules that could be read show that nothing declares the resource.
fn lacks_block(config: &Codebase, resource: &Resource) -> bool {
    let mut caller = Module::default();
    for module in resource.module.prefixes() {
        if config.call(&module).is_none() {
            return config.module(&caller).is_some();
        }
        caller = module;
    }
    config.module(&caller).is_some() && config.resource(resource).is_none()
}

/// Whether an object whose provider configuration is gone would get one with another alias. Only
/// the same alias suggests the same account and region.
pub fn loses_its_alias(config: &Codebase, stored: &Provider, destination: &Resource) -> bool {
    let has_another = |it: Configured| it.alias.as_deref() != stored.alias();
    config.presence(stored) == Presence::Gone
        && config.provider_of(destination).is_some_and(has_another)
}

/// The providers of the blocks that have no object yet, by the blocks' type and the alias, and
/// by their name too.
struct StandIns(HashMap<(Name, Option<String>, Option<Name>), Configured>);

impl StandIns {
    fn new(state: &State, config: &Codebase) -> Self {
        let stored: HashSet<Declared> = state.providers().map(|(it, _)| it.declared()).collect();
        let mut providers = HashMap::default();
        for (path, module) in config.all_modules() {
            for resource in module.resources().map(|(it, _)| it.within(path.clone())) {
                let configured = config.provider_of(&resource).filter(|it| !it.has_for_each);
                if let Some(configured) = configured
                    && !stored.contains(&resource.declared())
                {
                    for name in [Some(resource.name.clone()), None] {
                        let key = (resource.kind.clone(), configured.alias.clone(), name);
                        providers.entry(key).or_insert_with(|| configured.clone());
                    }
                }
            }
        }
        Self(providers)
    }

    /// The provider of the new block that is most like this resource, or else the root's default.
    fn choose(
        &self,
        resource: &Resource,
        alias: Option<&str>,
        source: &ProviderSource,
    ) -> Provider {
        let named = |name| (resource.kind.clone(), alias.map(str::to_owned), name);
        let likely = [named(Some(resource.name.clone())), named(None)];
        let mut found = likely.iter().filter_map(|key| self.0.get(key));
        match found.find(|it| it.source.names(source)) {
            Some(configured) => configured.address(source.host.as_deref()),
            None => Provider::new(Module::default(), source, None),
        }
    }
}
