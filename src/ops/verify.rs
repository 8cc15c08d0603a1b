//! `--verify`: a real plan against the result, before anything is written.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::plan::{Preview, Rehearsal};
use super::planning::{Peer, Planner};
use super::{Context, Job, Report};
use crate::addr::{Address, plan_name};
use crate::edit::Move;
use crate::error::{Error, ErrorKind, Result};
use crate::hint::Next;
use crate::locate::OpenState;
use crate::sides::Role;
use crate::state::State;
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

    fn refusals(&self, context: &Context) -> Vec<Error> {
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

/// Verifies each state of the chain once, after its last step, even if that changes nothing.
pub(super) fn chain(context: &Context, rehearsal: &Rehearsal, previews: &mut [Preview]) {
    if !context.options.verify
        || previews
            .iter()
            .any(|preview| preview.report.error().is_some())
    {
        return;
    }
    let all_moves = previews
        .iter()
        .flat_map(|preview| &preview.report.edits.moves);
    let parked: Vec<Move> = all_moves.filter(|moved| moved.parked).cloned().collect();
    let mut peers = HashMap::default();
    for step in previews.iter().filter_map(|preview| preview.step.as_ref()) {
        let source = &step.job.states.source;
        if let Some(destination) = &step.job.states.destination {
            peers.insert(source.identity().to_owned(), destination.clone());
            peers.insert(destination.identity().to_owned(), source.clone());
        }
    }
    let mut verifier = Verifier {
        context,
        rehearsal,
        parked,
        peers,
        verified: HashSet::default(),
    };
    for Preview { step, report, .. } in previews.iter_mut().rev() {
        // A folder keeps its old files, and later changes to the code have nothing to do with those.
        let is_spent =
            report.file.is_some() && report.edits.is_empty() && !report.notes.needs_empty_plan;
        if let Some(step) = step
            && !is_spent
        {
            report.outcome.error = verifier.verify(&step.job, report).err();
        }
    }
}

/// Goes through the steps of a chain, from the last to the first.
struct Verifier<'a> {
    context: &'a Context,
    rehearsal: &'a Rehearsal,
    parked: Vec<Move>,
    /// The other state of the last move into or out of each state, by the identity of that one.
    peers: HashMap<String, Arc<OpenState>>,
    /// The identities of the states that a later step has verified.
    verified: HashSet<String>,
}

impl Verifier<'_> {
    fn verify(&mut self, job: &Job, report: &mut Report) -> Result<()> {
        let notes = &mut report.notes;
        // A draft that took plans has planned against its result already.
        let drafted = std::mem::take(&mut notes.verifications);
        let mut refusals = Vec::new();
        for (role, open) in job.states.iter() {
            if role == Role::Destination && open.is_named_outright() {
                notes.warnings.push("only the source was verified; name the destination with --to-dir to verify both".into());
                continue;
            }
            let Some((before, after)) = self.before_and_after(open) else {
                continue;
            };
            if !self.verified.insert(open.identity().to_owned()) {
                continue;
            }
            let name = job.states.is_transfer().then(|| open.location());
            let verification = match drafted.iter().find(|it| it.role == role) {
                Some(drafted) => drafted.clone(),
                None => self
                    .plan(role, open, &before, &after, &mut notes.warnings)
                    .map_err(|error| error.at_some(name).at("cannot verify the result"))?,
            };
            let own = verification.refusals(self.context).into_iter();
            refusals.extend(own.map(|error| error.at_some(name)));
            notes.verifications.push(verification);
        }
        Error::refuse_all(refusals)
    }

    /// A state before its first step and after its last.
    fn before_and_after(&self, open: &OpenState) -> Option<(Arc<State>, Arc<State>)> {
        let before = self.rehearsal.original.get(open.identity())?;
        let after = &self.rehearsal.current.get(open.identity())?.snapshot.state;
        Some((before.clone(), after.as_ref().unwrap_or(before).clone()))
    }

    fn plan(
        &self,
        role: Role,
        open: &OpenState,
        before: &Arc<State>,
        after: &Arc<State>,
        warnings: &mut Vec<String>,
    ) -> Result<Verification> {
        let (mut peer_before, mut peer_after) = (None, None);
        if let Some(peer) = self.peers.get(open.identity())
            && let Some((stored, coming)) = self.before_and_after(peer)
        {
            peer_before = Peer::new(peer, &stored, &stored);
            peer_after = Peer::new(peer, &stored, &coming);
        }
        let planner = Planner::new(self.context, open);
        let planned = planner.with_peer(peer_after.as_ref()).plan(after)?;
        let before = if Arc::ptr_eq(before, after) {
            Some(planned.counts())
        } else {
            // The plan before may fail for the very reason that the moves are needed.
            let plan = planner.with_peer(peer_before.as_ref()).plan(before);
            plan.ok().map(|plan| plan.counts())
        };
        warnings.extend(Verification::caveats(&planned));
        Ok(Verification::new(
            role,
            before,
            &planned,
            self.parked.iter(),
        ))
    }
}
