//! The clues in the known values of a pair, which do not depend on any other pair.

use serde_json::Value;

use super::clue::{Clue, Mismatch, Shift};
use crate::addr::AttributePath;
use crate::infer::plan::facts::{Facts, Wanted};
use crate::infer::plan::ids::SourceId;
use crate::infer::plan::role::Role;
use crate::infer::plan::roles::{forces_replacement, role_of};
use crate::infer::plan::spelling;
use crate::infer::plan::value_index::ValueIndex;
use crate::tfplan::compare::{Difference, is_empty};

/// How an old object compares with what is known of a class of targets.
pub struct Likeness {
    pub clues: Vec<Clue>,
    /// The parts of the identity that are unknown, so that only references can show them to agree.
    pub unknown_identity: Vec<String>,
}

impl Likeness {
    /// `is_only_twin` says that no other old object has just the same known values.
    pub fn of(
        facts: &Facts,
        index: &ValueIndex,
        source: SourceId,
        wanted: &Wanted,
        is_only_twin: bool,
    ) -> Self {
        let comparison = facts.compare(source, &wanted.values, &wanted.unknown);
        let mut clues = Vec::new();
        let mut count = 0;
        for (path, value) in &comparison.equal {
            let role = role_of(facts, source, &path.0);
            if matches!(role, Role::Place | Role::Inert) && !spelling::is_free_form(&path.0) {
                continue;
            }
            count += 1;
            let agrees = Clue::Agrees {
                role,
                is_unique: value.is_string() && index.is_unique(path, value),
            };
            if !value.is_boolean() && !clues.contains(&agrees) {
                clues.push(agrees);
            }
        }
        clues.push(Clue::EqualValues(count));
        for difference in &comparison.differences {
            clues.push(weigh(facts, source, wanted, difference));
        }
        if is_only_twin || index.singles_out(facts, source, &comparison.equal) {
            clues.push(Clue::SingledOut);
        }

        let profile = facts.profile(source);
        let agrees = |field: &&String| {
            comparison
                .equal
                .iter()
                .any(|(path, _)| path.root() == *field)
        };
        let unknown_identity: Vec<String> = profile
            .identity
            .iter()
            .filter(|it| !agrees(it))
            .cloned()
            .collect();
        if !profile.identity.is_empty()
            && unknown_identity.is_empty()
            && !profile.is_identity_partial
        {
            clues.push(Clue::SameIdentity { is_awaited: false });
        }
        Self {
            clues,
            unknown_identity,
        }
    }
}

/// Whether a difference at the path does not count. `ignore_changes` hides a change from Terraform,
/// but cannot make one object of two that have other names or parents.
pub fn is_ignored(facts: &Facts, wanted: &Wanted, path: &AttributePath, role: Role) -> bool {
    let is_in = |paths: &[AttributePath]| paths.iter().any(|it| it.covers(&path.0));
    let identifies = matches!(
        role,
        Role::Name | Role::Prefix | Role::Parent | Role::NameTag
    );
    is_in(&facts.ignored) || is_in(&wanted.unmanaged) && !identifies
}

fn weigh(facts: &Facts, source: SourceId, wanted: &Wanted, difference: &Difference) -> Clue {
    let path = &difference.path;
    let role = role_of(facts, source, &path.0);
    if role == Role::Inert
        || is_ignored(facts, wanted, path, role)
        || facts.has_drifted(source, difference)
    {
        return Clue::Excused;
    }
    Clue::Differs(Mismatch {
        path: path.clone(),
        role,
        change: shift(difference.before, difference.after),
        forces_replacement: forces_replacement(facts, source, &path.0),
    })
}

fn shift(before: &Value, after: &Value) -> Shift {
    // A flag that flips may be all that tells two objects apart, as with the direction of a rule.
    let is_flip = before.is_boolean() && after.is_boolean();
    match (before.as_str(), after.as_str()) {
        _ if is_empty(before) && !is_flip => Shift::Added,
        _ if is_empty(after) && !is_flip => Shift::Dropped,
        (Some(old), Some(new)) if old.contains(new) || new.contains(old) => Shift::Extended,
        _ => Shift::Changed,
    }
}
