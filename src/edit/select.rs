//! Patterns as `state list` and `state rm` read them, and what to say when one matches nothing.

use std::collections::BTreeSet;

use super::intent::Intent;
use super::listing::Listing;
use crate::addr::{Address, Keyless, Pattern, Reach};
use crate::error::{Error, ErrorKind};
use crate::hint::Next;
use crate::state::State;
use crate::text::shell_word;

/// How many missing patterns get a search for near misses, which reads the whole state.
pub const MOST_SEARCHES: usize = 3;

/// How many near misses are named.
const SHOWN: usize = 4;

pub fn select<'a>(
    listing: &'a impl Listing,
    pattern: &'a Pattern,
) -> impl Iterator<Item = &'a Address> {
    listing
        .around(pattern)
        .filter(|address| pattern.find(address, Keyless::NoKey).is_some())
}

fn no_match(pattern: &Pattern) -> Error {
    let verb = if pattern.exact().is_some() {
        "is not"
    } else {
        "matches nothing"
    };
    ErrorKind::NotFound.because(format!("{pattern} {verb} in the state"))
}

pub fn not_found(state: &State, pattern: &Pattern) -> Error {
    let error = no_match(pattern);
    let nearest = nearest(state, pattern);
    if nearest.is_empty() {
        return error
            .hint("the state holds nothing of that kind; check the directory and the workspace");
    }
    error
        .hint(format!(
            "the nearest are {}",
            nearest
                .iter()
                .map(shell_word)
                .collect::<Vec<_>>()
                .join(", ")
        ))
        .suggest("to see every address", Next::List)
}

/// The few addresses that the user may have meant.
fn nearest(state: &State, pattern: &Pattern) -> Vec<String> {
    let addresses = state.instances().iter().map(|instance| &instance.address);
    // A forgotten module key is the commonest slip, and edit distance would not find it.
    let in_any_instance = addresses
        .clone()
        .filter(|address| pattern.find(address, Keyless::EveryInstance).is_some());
    let keyed: Vec<String> = in_any_instance
        .take(SHOWN)
        .map(Address::to_string)
        .collect();
    if !keyed.is_empty() {
        return keyed;
    }
    let known: BTreeSet<String> = match pattern.reach() {
        Reach::Resource => addresses.map(Address::to_string).collect(),
        _ => addresses
            .flat_map(|address| address.module().prefixes().map(|module| module.to_string()))
            .collect(),
    };
    most_alike(pattern, known)
}

/// The few addresses that are spelt most like the pattern.
pub fn most_alike(pattern: &Pattern, known: BTreeSet<String>) -> Vec<String> {
    const COMPARED_CHARACTERS: usize = 200;
    let tail = |text: &str| {
        text.chars()
            .rev()
            .take(COMPARED_CHARACTERS)
            .collect::<Vec<char>>()
    };
    let typed = pattern.to_string();
    let wanted = tail(&typed);
    let mut ranked: Vec<(bool, usize, String)> = known
        .into_iter()
        .map(|text| {
            (
                !text.contains(&typed),
                strsim::generic_levenshtein(&wanted, &tail(&text)),
                text,
            )
        })
        .collect();
    ranked.sort_unstable();
    ranked
        .into_iter()
        .take(SHOWN)
        .map(|(.., text)| text)
        .collect()
}

impl Intent {
    pub(super) fn note_missing(&mut self, state: &State, pattern: &Pattern, place: Option<&str>) {
        let error = if self.missing.len() < MOST_SEARCHES {
            not_found(state, pattern)
        } else {
            no_match(pattern)
        };
        self.missing.push(error.at_some(place));
    }

    pub fn remove(state: &State, patterns: &[Pattern]) -> Self {
        let mut intent = Self::default();
        for pattern in patterns {
            let before = intent.removed.len();
            intent.removed.extend(select(state, pattern).cloned());
            if intent.removed.len() == before {
                intent.note_missing(state, pattern, None);
            }
        }
        intent
    }
}
