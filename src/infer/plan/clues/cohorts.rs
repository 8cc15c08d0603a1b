//! What becomes of the objects that share a key or a module instance.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::call_names::CallNames;
use super::clue::Clue;
use crate::addr::{Address, Key, Module};
use crate::infer::plan::candidates::Candidates;
use crate::infer::plan::facts::Facts;
use crate::infer::plan::ids::{PoolId, SourceId, Table, TargetId};
use crate::infer::plan::policy::Grade;
use crate::tfplan::Action;

/// What happens to the objects of one module instance, or of one key within it.
#[derive(Default)]
struct Fates {
    going: BTreeSet<PoolId>,
    arriving: BTreeSet<PoolId>,
    one_lasts: bool,
}

/// The fates of each cohort, going by known values alone.
pub struct Cohorts<'a> {
    fates: HashMap<(&'a Module, &'a Key), Fates>,
    has_strangers: bool,
    pub(super) call_names: CallNames,
}

impl<'a> Cohorts<'a> {
    pub fn new(facts: &Facts<'a>, candidates: &Candidates) -> Self {
        let size = facts.plan.changes.len();
        let mut is_wanted: Table<SourceId, bool> = Table::of_defaults(size);
        let mut is_firm: Table<SourceId, bool> = Table::of_defaults(size);
        let mut is_offered: Table<TargetId, bool> = Table::of_defaults(size);
        for (class, offers) in facts.classes.values().zip(candidates.of_class.values()) {
            let mut has_offer = false;
            for (&source, offer) in offers
                .iter()
                .filter(|(_, it)| it.outlook.rank.grade < Grade::Doubt)
            {
                has_offer = true;
                is_wanted[source] = true;
                is_firm[source] |= offer.outlook.is_firm;
            }
            for &target in &class.targets {
                is_offered[target] = has_offer;
            }
        }
        let mut fates: HashMap<_, Fates> = HashMap::default();
        let mut overall = Fates::default();
        for (at, change) in facts.plan.changes.iter().enumerate() {
            let (source, target) = (SourceId(at), TargetId(at));
            let cohort = fates
                .entry((change.address.module(), &change.address.key))
                .or_default();
            cohort.one_lasts |= is_firm[source] || change.is_kept();
            for fates in [cohort, &mut overall] {
                if change.action == Action::Delete && change.deposed.is_none() && !is_wanted[source]
                {
                    fates.going.insert(facts.pool_of[source]);
                } else if change.action == Action::Create && !is_offered[target] {
                    fates.arriving.insert(facts.pool_of[source]);
                }
            }
        }
        Self {
            fates,
            has_strangers: !overall.going.is_disjoint(&overall.arriving),
            call_names: CallNames::new(facts.plan),
        }
    }

    /// One user leaves and another joins: the password of the first is not meant for the second.
    pub(super) fn clue(&self, from: &'a Address, to: &'a Address) -> Option<Clue> {
        let cohorts = [from, to].map(|it| (it.module(), &it.key));
        let are_apart = cohorts[0] != cohorts[1]
            && cohorts
                .iter()
                .all(|(module, key)| !module.is_root() || !key.is_none());
        let (old, new) = (self.fates.get(&cohorts[0])?, self.fates.get(&cohorts[1])?);
        if are_apart && !old.one_lasts && !old.going.is_empty() && !new.arriving.is_empty() {
            return Some(Clue::UnrelatedCohort {
                has_rivals: !old.going.is_disjoint(&new.arriving),
            });
        }
        self.has_strangers.then_some(Clue::StrangersInPlan)
    }
}
