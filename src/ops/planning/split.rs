//! `fix --run-plan --to-dir`: which objects go to the other root, and which move within their own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::guests::{self, Placement};
use super::peer::Peer;
use super::planner::Planner;
use super::rounds::{self, Searched};
use crate::addr::Address;
use crate::backend::DEFAULT_WORKSPACE;
use crate::error::{ErrorKind, Result};
use crate::hint::StateFlags;
use crate::infer::plan::Outputs;
use crate::infer::{Findings, Unresolved, undeclared_objects};
use crate::locate::OpenState;
use crate::ops::context::Context;
use crate::paths::relative;
use crate::sides::Sides;
use crate::state::State;
use crate::text::{shell_word, some_of};

/// How often the destination is asked, while the source's plan keeps letting go of other objects.
const MOST_OFFERS: usize = 3;

pub struct Split {
    /// The moves to the destination, and all that is going.
    pub between: Findings,
    /// The moves within the source, which are made after those.
    pub within: Findings,
}

/// The source's plan says which objects leave it, and the destination's where they go.
///
/// A source that reads the destination's outputs cannot plan until those objects have arrived. Then its
/// configuration says which leave, and its plan is asked again afterwards.
pub fn split(
    context: &Context,
    opens: &Sides<Arc<OpenState>>,
    states: &Sides<Arc<State>>,
) -> Result<Split> {
    let (from, to) = (&*opens.source, &**opens.landing());
    let (source, destination) = (&*states.source, &**states.landing());
    let config = from.root.config()?;
    let mut placement = Placement::default();
    let mut offers: Vec<BTreeSet<Address>> = Vec::new();
    let searched = loop {
        let peer = Peer::with_outputs(to, destination, &placement.outputs.known)?;
        let searched = rounds::search(Planner::new(context, from).with_peer(peer.as_ref()), source);
        let leaving = match &searched {
            Ok(searched) => searched.leaving(),
            Err(error) if error.kind() == ErrorKind::Terraform && config.reads_remote_state() => {
                undeclared_objects(config, source).into_iter().collect()
            }
            Err(error) => return Err(error.clone().at(from.location())),
        };
        if offers.last() == Some(&leaving) || offers.len() == MOST_OFFERS {
            break searched;
        }
        let plan = searched.as_ref().ok().and_then(Searched::last_plan);
        let outputs = plan.map(|plan| Outputs::of(plan, source, config));
        let peer = Peer::with_outputs(from, source, &outputs.unwrap_or_default().known)?;
        let planner = Planner::new(context, to).with_peer(peer.as_ref());
        placement = guests::place(planner, source, destination, &leaving)
            .map_err(|error| error.at(to.location()))?;
        offers.push(leaving);
        if !config.reads_remote_state() || placement.outputs.known.is_empty() {
            break searched;
        }
    };
    let within = match searched {
        Ok(searched) => searched.findings,
        Err(error) if placement.outputs.awaited.is_empty() => return Err(error.at(from.location())),
        Err(_) => Findings {
            going: placement.findings.going.clone(),
            warnings: vec![format!(
                "{} cannot plan without outputs that {} still lacks ({}), so moves may be missing",
                from.location(),
                to.location(),
                some_of(&placement.outputs.awaited, 4)
            )],
            ..Findings::default()
        },
    };
    let mut split = Split::of(placement.findings, within);
    let flags = flags_of(context, from, to);
    for unresolved in &mut split.between.unresolved {
        unresolved.command.add_flags(&flags);
    }
    // The first move creates the workspace, but `mv --to-workspace` does not.
    let needs_workspace = split.between.moves.is_empty() && !split.between.unresolved.is_empty();
    if let Some(name) = to.workspace.as_ref().filter(|_| needs_workspace)
        && !to.root.has_workspace(name)?
    {
        split.between.warnings.push(format!(
            "the destination lacks this workspace, so before you settle a move, run there: terraform workspace new {}",
            shell_word(name)
        ));
    }
    Ok(split)
}

/// What `mv` needs to reach the destination from the current directory.
fn flags_of(context: &Context, from: &OpenState, to: &OpenState) -> StateFlags {
    let directory = relative(context.run.directory.as_ref(), &to.locator().directory);
    let flags = StateFlags::default().with("--to-dir", Some(directory.display().to_string()));
    let is_in_default = |state: &OpenState| {
        state.workspace.as_deref() == Some(DEFAULT_WORKSPACE) && state.is_selected(&context.access)
    };
    if is_in_default(from) && is_in_default(to) {
        return flags;
    }
    flags
        .with("--workspace", from.workspace.clone())
        .with("--to-workspace", to.workspace.clone())
}

impl Split {
    /// Gives each object one fate, of the two that the roots have for it.
    fn of(between: Findings, within: Findings) -> Self {
        let mut split = Self { between, within };
        split.set_aside_contested();
        let Self { between, within } = &mut split;
        let leaving: BTreeSet<&Address> = between.moves.iter().map(|it| &it.from).collect();
        within.moves.retain(|it| !leaving.contains(&it.from));
        let open: BTreeSet<&Address> = between.unresolved.iter().map(|it| &it.address).collect();
        if within
            .moves
            .iter()
            .any(|it| it.parked && open.contains(&it.from))
        {
            within.moves.clear();
            let warning = "the moves within the source wait for what is unresolved; run this again afterwards";
            within.warnings.push(warning.to_owned());
        }
        let is_elsewhere = |at: &Address| leaving.contains(at) || open.contains(at);
        within.unresolved.retain(|it| !is_elsewhere(&it.address));
        within.evidence.retain(|it| !is_elsewhere(&it.from));

        // A near miss in the destination says more than that nothing was like it in the source.
        let near_misses = between.going.drain(..).filter(|it| it.nearest.is_some());
        let mut near_misses: BTreeMap<Address, _> =
            near_misses.map(|it| (it.address.clone(), it)).collect();
        let going = within
            .going
            .drain(..)
            .filter(|it| !is_elsewhere(&it.address));
        between.going = going
            .map(|it| near_misses.remove(&it.address).unwrap_or(it))
            .collect();
        between.warnings.append(&mut within.warnings);
        split
    }

    /// An object that has a match in both roots is a question. A match in one beats a doubt in the other.
    fn set_aside_contested(&mut self) {
        let Self { between, within } = self;
        let accepted = within.evidence.iter().filter(|it| it.accepted);
        let at_home: BTreeMap<&Address, &Address> = accepted.map(|it| (&it.from, &it.to)).collect();
        between
            .unresolved
            .retain(|it| !at_home.contains_key(&it.address));
        let mut contested = BTreeSet::new();
        for moved in between
            .moves
            .extract_if(.., |it| at_home.contains_key(&it.from))
        {
            let reason = format!("it fits {} in its own root as well", at_home[&moved.from]);
            between
                .unresolved
                .push(Unresolved::new(&moved.from, reason, vec![moved.to]));
            contested.insert(moved.from);
        }
        for evidence in &mut between.evidence {
            evidence.accepted &= !contested.contains(&evidence.from);
        }
        within.moves.retain(|it| !contested.contains(&it.from));
    }
}
