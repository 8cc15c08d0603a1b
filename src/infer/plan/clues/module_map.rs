//! Which old module instance became which new one, by the pairs so far.

use foldhash::{HashMap, HashSet};

use crate::addr::{Key, Module};
use crate::infer::plan::facts::Facts;

/// Where each module instance's matched objects went, and came from.
#[derive(Default)]
pub struct ModuleMap<'a> {
    /// These two hold `None` where the objects disagree.
    went_to: HashMap<&'a Module, Option<&'a Module>>,
    came_from: HashMap<&'a Module, Option<&'a Module>>,
    staying: HashSet<&'a Module>,
    /// The instances that have an old object.
    old: HashSet<&'a Module>,
}

impl<'a> ModuleMap<'a> {
    pub fn new(facts: &Facts<'a>) -> Self {
        let members = facts.pools.values().flat_map(|pool| &pool.members);
        Self {
            old: members.map(|it| facts.old(*it).address.module()).collect(),
            ..Self::default()
        }
    }

    pub fn note_pair(&mut self, from: &'a Module, to: &'a Module) {
        for (map, key, value) in [
            (&mut self.went_to, from, to),
            (&mut self.came_from, to, from),
        ] {
            let known = map.entry(key).or_insert(Some(value));
            if *known != Some(value) {
                *known = None;
            }
        }
        if from == to {
            self.staying.insert(from);
        }
    }

    /// The old module instance that has become this one. An index may have shifted, so an instance
    /// with one needs a matched object to show that it is still itself.
    pub fn became(&self, module: &'a Module) -> Option<&'a Module> {
        if module.is_root() {
            return None;
        }
        let can_shift = || {
            module
                .prefixes()
                .any(|it| matches!(it.last_key(), Key::Index(_)))
        };
        match self.came_from.get(module) {
            Some(&Some(from)) if from == module || self.went_to[from] == Some(module) => Some(from),
            Some(None) if self.staying.contains(module) && !can_shift() => Some(module),
            None if self.old.contains(module)
                && !self.went_to.contains_key(module)
                && !can_shift() =>
            {
                Some(module)
            }
            _ => None,
        }
    }

    pub(super) fn is_left_for_sibling(&self, from: &'a Module, to: &Module) -> bool {
        from != to
            && self.staying.contains(from)
            && self.became(from) == Some(from)
            && from.keyless() == to.keyless()
    }
}
