//! Sorted addresses, whether stored or part-way through a script.

use std::collections::BTreeMap;

use super::instance_move::Claim;
use crate::addr::{Address, Endpoint, Key, Module, Name, Pattern};
use crate::state::State;

pub trait Listing {
    /// The addresses that sort at or after `start`.
    fn starting_at(&self, start: &Address) -> impl Iterator<Item = &Address> + use<'_, Self>;

    fn holds(&self, address: &Address) -> bool {
        self.starting_at(address).next() == Some(address)
    }

    fn has_module(&self, module: &Module) -> bool {
        self.starting_at(&module.lower_bound())
            .next()
            .is_some_and(|first| module.contains(first.module()))
    }

    /// What lies in the way of a claim around `address`.
    fn claimed<'a>(
        &'a self,
        address: &Address,
        claim: Claim,
    ) -> impl Iterator<Item = &'a Address> + use<'a, Self> {
        let start = claim.start(address);
        self.starting_at(&start)
            .take_while(move |other| match claim {
                Claim::Instance => **other == start,
                Claim::Resource => other.resource == start.resource,
                Claim::Module => other.module() == start.module(),
                Claim::Call(_) => start.module().call_contains(other.module()),
            })
    }

    /// Few addresses that include every match of the pattern, where a keyless module step means no key.
    fn around<'a>(&'a self, pattern: &Pattern) -> Box<dyn Iterator<Item = &'a Address> + 'a> {
        match pattern.exact() {
            Some(Endpoint::Resource(address)) if address.key.is_none() => {
                Box::new(self.claimed(&address, Claim::Resource))
            }
            Some(Endpoint::Resource(address)) => Box::new(self.claimed(&address, Claim::Instance)),
            Some(Endpoint::Module(module)) if !module.last_key().is_none() => {
                let rest = self.starting_at(&module.lower_bound());
                Box::new(rest.take_while(move |other| module.contains(other.module())))
            }
            _ => within_bounds(self, pattern),
        }
    }
}

/// The addresses that agree with the pattern as far as its wildcards let a search tell.
fn within_bounds<'a>(
    listing: &'a (impl Listing + ?Sized),
    pattern: &Pattern,
) -> Box<dyn Iterator<Item = &'a Address> + 'a> {
    let modules = pattern.module_bounds();
    let start = modules.first().lower_bound();
    let Some(resources) = pattern.resource_bounds() else {
        let rest = listing.starting_at(&start);
        return Box::new(rest.take_while(move |other| modules.cover(other.module())));
    };
    let mut found = Vec::new();
    let mut next = listing.starting_at(&start).next();
    while let Some(module) = next.map(Address::module).filter(|it| modules.cover(it)) {
        let is_covered = |it: &&Address| it.module() == module && resources.cover(&it.resource);
        let rest = listing.starting_at(&resources.first_in(module));
        found.extend(rest.take_while(is_covered));
        // No module sorts between this one and a child that has no name.
        let after = module.child(&Name::default()).lower_bound();
        next = listing.starting_at(&after).next();
    }
    Box::new(found.into_iter())
}

impl Claim {
    /// An address that sorts before everything that is claimed, and is the same for equal claims.
    pub(super) fn start(self, address: &Address) -> Address {
        match self {
            Self::Instance => address.clone(),
            Self::Resource => address.resource.at(Key::None),
            Self::Module => address.module().lower_bound(),
            Self::Call(depth) => address.module().prefix(depth).call().lower_bound(),
        }
    }

    pub(super) fn describe(self, address: &Address) -> String {
        match self {
            Self::Instance => address.to_string(),
            Self::Resource => address.resource.to_string(),
            Self::Module | Self::Call(_) => self.start(address).module().to_string(),
        }
    }
}

impl Listing for State {
    fn starting_at(&self, start: &Address) -> impl Iterator<Item = &Address> + use<'_> {
        self.instances_from(start)
            .iter()
            .map(|instance| &instance.address)
    }
}

impl<T> Listing for BTreeMap<Address, T> {
    fn starting_at(&self, start: &Address) -> impl Iterator<Item = &Address> + use<'_, T> {
        self.range(start.clone()..).map(|(address, _)| address)
    }
}
