//! What a real plan says of the result of a change.

use std::collections::BTreeSet;

use serde::Serialize;

use super::context::Context;
use crate::addr::{Address, plan_name};
use crate::edit::Move;
use crate::error::{Error, ErrorKind};
use crate::hint::Next;
use crate::sides::Role;
use crate::text::{count, some_of};
use crate::tfplan::{Counts, Plan};

/// What Terraform plans for one state, before and after a change.
#[derive(Clone, PartialEq, Serialize)]
pub struct Verification {
    #[serde(skip)]
    pub role: Role,
    /// The plan before the change, unless that fails.
    pub before: Option<Counts>,
    pub after: Counts,
    /// What is destroyed or replaced afterwards, apart from parked objects.
    pub destroyed: Vec<Address>,
    /// The same objects as the plan names them, apart from the orphans.
    #[serde(skip)]
    lost: Vec<String>,
    /// Those that `destroy = false` leaves behind unmanaged.
    #[serde(skip)]
    orphaned: Vec<String>,
    /// What is created or updated afterwards.
    #[serde(skip)]
    changed: Vec<Address>,
}

impl Verification {
    pub(super) fn new<'a>(
        role: Role,
        before: Option<Counts>,
        plan: &Plan,
        moves: impl Iterator<Item = &'a Move>,
    ) -> Self {
        let parked: BTreeSet<&Address> = moves
            .filter(|moved| moved.parked)
            .map(|moved| &moved.to)
            .collect();
        let destroyed = || plan.doomed().filter(|it| !parked.contains(&it.stored));
        let names = |are_orphans: bool| {
            let objects = destroyed().filter(|it| it.is_forgotten == are_orphans);
            objects
                .map(|it| plan_name(&it.stored, it.deposed.as_deref()))
                .collect()
        };
        Self {
            role,
            before,
            after: plan.counts(),
            destroyed: destroyed().map(|it| it.stored.clone()).collect(),
            lost: names(false),
            orphaned: names(true),
            changed: plan.created_or_updated().cloned().collect(),
        }
    }

    /// The warnings about what a plan cannot vouch for.
    pub(super) fn caveats(plan: &Plan) -> impl Iterator<Item = String> {
        let partial =
            "the plan is partial (-target, or deferred changes), so it verifies only a part";
        let partial = plan.is_partial.then(|| partial.to_owned());
        partial.into_iter().chain(plan.doubt.clone())
    }

    pub(super) fn refusals(&self, context: &Context) -> Vec<Error> {
        let mut refusals = Vec::new();
        let losses = [
            (&self.lost, "destroy or replace"),
            (
                &self.orphaned,
                "forget, and with `destroy = false` leave unmanaged,",
            ),
        ];
        for (lost, verb) in losses {
            if lost.is_empty() || context.options.allow_destroy {
                continue;
            }
            let (objects, names) = (count(lost.len(), "object"), some_of(lost, 8));
            let why = format!("after this change the plan would {verb} {objects}: {names}");
            let error = ErrorKind::WouldDestroy
                .because(why)
                .suggest("to see why", Next::Explain);
            refusals.push(error.hint("if that is meant, add --allow-destroy"));
        }
        if !self.changed.is_empty() && context.options.wants_empty_plan {
            let (objects, names) = (
                count(self.changed.len(), "object"),
                some_of(&self.changed, 8),
            );
            let why = format!(
                "after this change the plan would not be empty: it would create or update {objects}: {names}"
            );
            refusals.push(
                ErrorKind::WouldDestroy
                    .because(why)
                    .hint("if that is meant, use --verify without =empty"),
            );
        }
        refusals
    }
}
