//! Pure: a request and a state become one checked change set, which can be applied.

mod bring_back;
mod change;
mod check;
mod cycles;
mod dependencies;
mod deposed;
mod deposed_twins;
mod difference;
mod growth;
mod listing;
mod moved;
mod outputs;
mod pairs;
mod providers;
mod rekey;
mod restore;
mod select;
#[cfg(test)]
pub mod tests;
mod transfer;

use std::sync::Arc;

pub use change::{ChangeSet, Edits, ProviderChange, ReplacedList};
pub use check::{mixed_keys, unsound};
pub use deposed_twins::deposed_twins;
pub use difference::Difference;
pub use listing::Listing;
pub use outputs::{OutputAction, OutputChange};
pub use pairs::Pair;
pub use providers::{NewProviders, homeless_providers};
pub use rekey::Rekey;
pub use select::{MOST_SEARCHES, most_alike, not_found, select};
use serde::{Deserialize, Serialize};
pub use transfer::{Transfer, extraction};

use crate::addr::{Address, Deposed, Name, Resource};
use crate::error::Error;
use crate::state::State;

/// One instance, from its stored address to its final one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub from: Address,
    pub to: Address,
    /// The object is going away, and only makes room for another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub parked: bool,
    /// It travels as part of a module, and so does a provider configured there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub with_module: bool,
    #[serde(skip)]
    pub claim: Claim,
    #[serde(skip)]
    pub reason: Name,
}

/// How much of the destination must be free of objects that stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Claim {
    #[default]
    Instance,
    Resource,
    /// The module instance, apart from its descendants.
    Module,
    /// Every instance of the call at this depth.
    Call(usize),
}

impl Move {
    pub fn new(from: Address, to: Address, reason: &Name) -> Self {
        Self {
            from,
            to,
            parked: false,
            with_module: false,
            claim: Claim::Instance,
            reason: reason.clone(),
        }
    }

    pub fn reversed(&self, reason: &Name) -> Self {
        Self {
            with_module: self.with_module,
            ..Self::new(self.to.clone(), self.from.clone(), reason)
        }
    }
}

/// What was asked for, instance by instance, before anything is checked.
#[derive(Default)]
pub struct Intent {
    pub moves: Vec<Move>,
    pub removed: Vec<Address>,
    pub removed_deposed: Vec<Deposed>,
    /// Resources with no instance, which follow their module.
    pub empty_resources: Vec<(Resource, Resource)>,
    pub providers: NewProviders,
    /// A state whose instances are added, at the addresses that they have there.
    pub arrivals: Option<Arc<State>>,
    /// Dependency lists to put back, wherever the list is still the one that replaced them.
    pub lists: Vec<ReplacedList>,
    pub merge_repeats: bool,
    /// In a move between states, the sources that keep their object too.
    pub copied: Vec<Address>,
    pub problems: Vec<Error>,
    /// Sources that are not there. They are problems too, unless the user allows them.
    pub missing: Vec<Error>,
    pub warnings: Vec<String>,
}

impl Intent {
    pub fn of_moves(moves: Vec<Move>) -> Self {
        Self {
            moves,
            ..Self::default()
        }
    }

    pub fn skip_missing(&mut self) -> Vec<Error> {
        self.warnings.extend(
            self.missing
                .iter()
                .map(|missing| format!("skipped: {missing}")),
        );
        std::mem::take(&mut self.missing)
    }
}

impl State {
    /// The next revision, with these instances moved all at once and the dependencies on them rewritten.
    pub fn with_moves(
        &self,
        moves: impl IntoIterator<Item = (Address, Address)>,
    ) -> Result<State, Error> {
        let reason = Name::default();
        Intent::of_moves(
            moves
                .into_iter()
                .map(|(from, to)| Move::new(from, to, &reason))
                .collect(),
        )
        .check(self)?
        .result(self)
    }
}
