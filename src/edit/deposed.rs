//! Deposed objects that go, or come back, while their instance stays.

use super::{Edits, Intent};
use crate::addr::Deposed;
use crate::error::{Error, ErrorKind};
use crate::hint::Next;
use crate::state::State;
use crate::text::{printable, shell_word, some_of};

fn not_found(state: &State, deposed: &Deposed) -> Error {
    let error = ErrorKind::NotFound.because(format!(
        "{} is not in the state",
        printable(&deposed.to_string())
    ));
    let Some(instance) = state.instance(&deposed.instance) else {
        return error.suggest("to see every address", Next::List);
    };
    let others = some_of(state.deposed_of(instance).map(shell_word), 4);
    if others.is_empty() {
        error.hint("that instance has no deposed object; an apply may have destroyed it")
    } else {
        error.hint(format!("that instance has {others}"))
    }
}

impl Intent {
    pub fn and_remove_deposed(mut self, state: &State, objects: &[Deposed]) -> Self {
        for deposed in objects {
            if state.position_of_deposed(deposed).is_some() {
                self.removed_deposed.push(deposed.clone());
            } else {
                self.missing.push(not_found(state, deposed));
            }
        }
        self
    }

    /// Turns the removal of an instance's last objects into the removal of the instance, and gives what cannot be removed.
    pub(super) fn settle_deposed(&mut self, state: &State) -> Vec<Error> {
        self.removed_deposed.sort();
        self.removed_deposed.dedup();
        let problems = self
            .removed_deposed
            .iter()
            .filter(|deposed| state.position_of_deposed(deposed).is_none())
            .map(|deposed| not_found(state, deposed))
            .collect();
        for group in self
            .removed_deposed
            .chunk_by(|a, b| a.instance == b.instance)
        {
            let instance = state.instance(&group[0].instance);
            if instance.is_some_and(|it| it.objects.len() == group.len()) {
                self.removed.push(group[0].instance.clone());
            }
        }
        self.removed.sort();
        self.removed_deposed
            .retain(|deposed| self.removed.binary_search(&deposed.instance).is_err());
        problems
    }
}

impl Edits {
    /// The deposed objects that leave the state, alone or with their instance.
    pub fn forgotten_deposed(&self, state: &State) -> Vec<Deposed> {
        let instances = self.removed.iter().filter_map(|it| state.instance(it));
        let mut forgotten: Vec<Deposed> = instances.flat_map(|it| state.deposed_of(it)).collect();
        forgotten.extend(self.removed_deposed.iter().cloned());
        forgotten.sort();
        forgotten
    }

    /// Sorts the arrivals into new instances, and deposed objects that join an instance which lacks them.
    pub(super) fn add(&mut self, state: &State, arrivals: &State) {
        for arrival in arrivals.instances() {
            let joins = !arrivals.has_current_object(arrival)
                && state.instance(&arrival.address).is_some()
                && arrivals
                    .deposed_of(arrival)
                    .all(|deposed| state.position_of_deposed(&deposed).is_none());
            if joins {
                self.added_deposed.extend(arrivals.deposed_of(arrival));
            } else {
                self.added.push(arrival.address.clone());
            }
        }
    }
}
