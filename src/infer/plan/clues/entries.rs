//! The clues to a twin in a list that shifts, which only the rest of its entry can place.

use foldhash::{HashMap, HashSet};

use super::clue::Clue;
use crate::addr::{Declared, Key, Module};
use crate::infer::plan::facts::Facts;
use crate::infer::plan::ids::{SourceId, TargetId};
use crate::infer::plan::matching::Matching;
use crate::infer::plan::policy::Grade;
use crate::tfplan::{Action, PlannedChange};

/// An entry with more objects than this is judged by these first ones.
const MOST_FELLOWS: usize = 32;

pub struct Entries<'a> {
    /// The resources with an instance that is in play, though the plan leaves it alone.
    twins: HashSet<Declared>,
    /// The old objects that the plan changes or destroys, by their module instance and key.
    changing: HashMap<(&'a Module, &'a Key), Vec<SourceId>>,
}

impl<'a> Entries<'a> {
    pub fn new(facts: &Facts<'a>) -> Self {
        let mut entries = Self {
            twins: HashSet::default(),
            changing: HashMap::default(),
        };
        for &source in facts.pools.values().flat_map(|pool| &pool.sources) {
            let change = facts.old(source);
            if change.action == Action::Keep {
                entries.twins.insert(change.address.resource.declared());
                continue;
            }
            let entry = (change.address.module(), &change.address.key);
            let fellows = entries.changing.entry(entry).or_default();
            if fellows.len() < MOST_FELLOWS {
                fellows.push(source);
            }
        }
        entries
    }
}

pub fn add(matching: &Matching, source: SourceId, target: TargetId, clues: &mut Vec<Clue>) {
    let Matching {
        facts, progress, ..
    } = matching;
    let Entries { twins, changing } = &progress.entries;
    let (from, to) = (&facts.old(source).address, &facts.planned(target).address);
    if twins.is_empty()
        || [from, to]
            .iter()
            .all(|it| !twins.contains(&it.resource.declared()))
    {
        return;
    }
    clues.push(Clue::TwinInList);
    let is_twin_in_list = |change: &PlannedChange| {
        change.action == Action::Keep && change.address.list_index().is_some()
    };
    if from.resource.declared() != to.resource.declared()
        && (is_twin_in_list(facts.old(source)) || is_twin_in_list(facts.planned(target)))
    {
        clues.push(Clue::OtherList);
    }
    let is_in_an_entry = !from.module().is_root() || !from.key.is_none();
    if target == source.own_address() || !is_in_an_entry {
        return;
    }
    let (mut one_goes, mut one_lasts) = (false, false);
    for &fellow in changing
        .get(&(from.module(), &from.key))
        .into_iter()
        .flatten()
    {
        let prospect = progress.prospects[fellow];
        match progress.target_of[fellow] {
            Some(address) => {
                one_lasts |= address != fellow.own_address() || facts.old(fellow).is_kept()
            }
            None if prospect.grade == Grade::RuledOut => one_goes |= fellow != source,
            None => one_lasts |= prospect.is_firm,
        }
    }
    if one_goes && !one_lasts {
        clues.push(Clue::EntryGoes);
    }
}
