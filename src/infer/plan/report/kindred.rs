//! Finds, for an object that goes away, a new one of another type that may stand for the same thing.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde_json::Value;

use crate::addr::{Address, Module, Name};
use crate::infer::plan::ids::TargetId;
use crate::infer::plan::matching::Matching;
use crate::infer::plan::spelling;
use crate::tfplan::compare::{canonical, each_leaf};
use crate::tfplan::{Action, PlannedChange};

/// A value or a name leads to at most this many new objects.
const MOST_HOLDERS: usize = 16;

/// The addresses that are created and take no old object.
pub struct Newcomers<'a> {
    changes: &'a [PlannedChange],
    values: HashMap<TargetId, BTreeSet<String>>,
    by_value: HashMap<String, Vec<TargetId>>,
    by_name: HashMap<(&'a Module, &'a Name), Vec<TargetId>>,
}

/// The texts and numbers that say something of the object itself, whatever their attributes are called.
fn own_values(object: &Value) -> BTreeSet<String> {
    let mut values = BTreeSet::new();
    each_leaf(object, &mut Vec::new(), &mut |path, value| {
        let field = path.last().and_then(|it| it.field()).unwrap_or_default();
        let is_common = spelling::is_label(path) || spelling::is_place(field) || value.is_boolean();
        if !is_common && field != spelling::IDS[0] {
            values.insert(canonical(value).into_owned());
        }
    });
    values
}

/// Whether the types end in the same word and share half of their words, leaving out the provider
/// and any version.
fn are_named_alike(old: &str, new: &str) -> bool {
    let is_version = |word: &str| {
        word.strip_prefix('v')
            .is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    let words = |kind| -> Vec<&str> {
        str::split(kind, '_')
            .skip(1)
            .filter(|it| !is_version(it))
            .collect()
    };
    let (old, new) = (words(old), words(new));
    let shared = old.iter().filter(|it| new.contains(it)).count();
    old.last() == new.last() && 2 * shared >= old.len().max(new.len())
}

impl<'a> Newcomers<'a> {
    pub fn new(matching: &Matching<'a>) -> Self {
        let changes = &matching.facts.plan.changes;
        let mut newcomers = Self {
            changes,
            values: HashMap::default(),
            by_value: HashMap::default(),
            by_name: HashMap::default(),
        };
        for (at, change) in changes.iter().enumerate() {
            let target = TargetId(at);
            if change.action != Action::Create || matching.progress.source_of[target].is_some() {
                continue;
            }
            let values = own_values(&change.after);
            for value in &values {
                newcomers
                    .by_value
                    .entry(value.clone())
                    .or_default()
                    .push(target);
            }
            let resource = &change.address.resource;
            newcomers
                .by_name
                .entry((&resource.module, &resource.name))
                .or_default()
                .push(target);
            newcomers.values.insert(target, values);
        }
        newcomers
    }

    /// The new address of a kindred type that shares most values with the old object.
    pub fn kindred_of(&self, old: &'a PlannedChange) -> Option<&'a Address> {
        let (resource, values) = (&old.stored.resource, own_values(&old.before));
        let namesakes = self.by_name.get(&(&resource.module, &resource.name));
        let lists = values
            .iter()
            .filter_map(|it| self.by_value.get(it))
            .chain(namesakes);
        let targets: BTreeSet<TargetId> = lists
            .flat_map(|it| it.iter().take(MOST_HOLDERS))
            .copied()
            .collect();
        let kindred = targets.into_iter().filter_map(|target| {
            let (new, wanted) = (&self.changes[target.0].address, &self.values[&target]);
            let shared = wanted.intersection(&values).count();
            let is_namesake =
                new.module() == &resource.module && new.resource.name == resource.name;
            let is_kindred = if are_named_alike(&resource.kind, &new.resource.kind) {
                is_namesake || 2 * shared >= wanted.len()
            } else {
                let least = if is_namesake { 1 } else { 2 };
                *wanted == values || shared == wanted.len() && shared >= least
            };
            (is_kindred && new.resource.kind != resource.kind)
                .then_some(((shared, is_namesake, new.key == old.stored.key), new))
        });
        kindred
            .max_by_key(|(likeness, _)| *likeness)
            .map(|(_, address)| address)
    }
}
