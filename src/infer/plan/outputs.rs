//! The outputs of a plan that are true before its apply.

use super::facts::Resolver;
use crate::code::Codebase;
use crate::state::{NewOutputs, State};
use crate::tfplan::{Action, Plan, PlannedOutput};

/// The outputs that an apply would change.
#[derive(Clone, Default, PartialEq)]
pub struct Outputs {
    /// Those that can be written now.
    pub known: NewOutputs,
    /// The names of those that only an apply can give.
    pub awaited: Vec<String>,
}

impl Outputs {
    /// A value is awaited too if it speaks of an object that is yet to be made, or shows an update that is yet to come.
    pub fn of(plan: &Plan, state: &State, config: &Codebase) -> Self {
        let stored = state.outputs();
        let mut resolver = Resolver::new(plan, config);
        let mut is_ahead = |name: &str| {
            let referents = resolver.root_output(name);
            let mut targets = referents.groups.iter().flat_map(|group| group.iter());
            targets.any(|target| match plan.changes[target.0].action {
                Action::Create | Action::Replace => true,
                Action::Update => stored.contains_key(name),
                _ => false,
            })
        };
        let mut outputs = Self::default();
        for (name, planned) in &plan.outputs {
            match planned {
                PlannedOutput::Known(output) if !is_ahead(name) => {
                    outputs.known.insert(name.clone(), Some(output.clone()));
                }
                PlannedOutput::Removed if !stored.contains_key(name) => {}
                PlannedOutput::Removed => _ = outputs.known.insert(name.clone(), None),
                _ => outputs.awaited.push(name.clone()),
            }
        }
        outputs
    }

    /// Leaves in the state the outputs that its configuration has dropped.
    pub fn without_removals(mut self) -> Self {
        self.known.retain(|_, output| output.is_some());
        self
    }
}
