//! The clues in what surrounds a pair: its users, its module instance, and what shares its key.

use foldhash::HashMap;

use super::clue::Clue;
use crate::addr::{Address, Key};
use crate::infer::plan::ids::{PoolId, SourceId, TargetId};
use crate::infer::plan::matching::Matching;
use crate::infer::plan::policy::Grade;
use crate::infer::plan::roles::forces_replacement;
use crate::tfplan::Action;

pub fn add(matching: &Matching, source: SourceId, target: TargetId, clues: &mut Vec<Clue>) {
    let Matching {
        facts, progress, ..
    } = matching;
    let vouchers = progress.vouchers.get(&(source, target));
    clues.extend(vouchers.map(|count| Clue::Vouched(*count)));
    let (from, to) = (&facts.old(source).address, &facts.planned(target).address);
    if from.resource.name == to.resource.name {
        clues.push(Clue::Namesake);
    }
    if progress.modules.became(to.module()) == Some(from.module()) {
        clues.push(Clue::FollowsModule);
        if from.module() != to.module() && from.within(to.module().clone()) == *to {
            clues.push(Clue::Counterpart);
        }
    } else if progress
        .modules
        .is_left_for_sibling(from.module(), to.module())
    {
        clues.push(Clue::LeavesModule);
    }
    if target == source.own_address() {
        return;
    }
    let is_open_rival = |other: &SourceId| {
        *other != target.occupant()
            && progress.target_of[*other].is_none()
            && matching.live_rank(*other, target).is_some()
    };
    if vouchers.is_none()
        && progress
            .claims
            .get(&target)
            .is_some_and(|it| it.iter().any(is_open_rival))
    {
        clues.push(Clue::VouchedForAnother);
    }
    if is_other_key(from, to) {
        clues.push(Clue::OtherKey);
    }
    clues.extend(users(matching, source, target));
    clues.extend(progress.cohorts.clue(from, to));
    if progress
        .cohorts
        .call_names
        .differ(from.module(), to.module())
    {
        clues.push(Clue::OtherCallName);
    }
}

fn is_other_key(from: &Address, to: &Address) -> bool {
    let differ =
        |old: &Key, new: &Key| matches!((old, new), (Key::Text(old), Key::Text(new)) if old != new);
    (differ(&from.key, &to.key) || differ(from.module().last_key(), to.module().last_key()))
        && from.resource.declared() == to.resource.declared()
}

/// A password that served a deleted service is not the one that will serve an unrelated new one.
fn users(matching: &Matching, source: SourceId, target: TargetId) -> Option<Clue> {
    let Matching {
        facts, progress, ..
    } = matching;
    let (old_users, new_users) = (
        &facts.dependencies.needed_by[source],
        &facts.used_by[target],
    );
    let mut going: HashMap<PoolId, SourceId> = HashMap::default();
    let mut one_stays = false;
    for &user in old_users {
        let prospect = progress.prospects[user];
        match progress.target_of[user] {
            Some(address) if address == user.own_address() => one_stays = true,
            Some(_) => return None,
            None if prospect.is_firm => return None,
            None if prospect.grade >= Grade::Doubt && facts.old(user).action == Action::Delete => {
                going.entry(facts.pool_of[user]).or_insert(user);
            }
            None => {}
        }
    }
    if going.is_empty() && !one_stays {
        return None;
    }
    let is_new = |user: &TargetId| matching.is_new(*user, Grade::Possible);
    let mut arriving = new_users.iter().filter(|it| is_new(it));
    if let Some((old, new)) =
        arriving.find_map(|&new| Some((*going.get(&facts.pool_of_target(new))?, new)))
    {
        let wanted = facts.wanted(new)?;
        let differences = facts
            .compare(old, &wanted.values, &wanted.unknown)
            .differences;
        let is_certain = !one_stays
            && differences
                .iter()
                .any(|it| forces_replacement(facts, old, &it.path.0));
        return Some(Clue::RivalUsers { is_certain });
    }
    let has_only_new_users = !new_users.is_empty() && new_users.iter().all(is_new);
    (!one_stays || has_only_new_users).then_some(Clue::NoSharedUser)
}
