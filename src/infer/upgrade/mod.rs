//! What a new version of a module would do to the objects of the old version's users.
//!
//! Every address that the old version can have is moved as Terraform would move it, and is then
//! looked up in the new version. Blocks that may cure a loss are added and the comparison is run
//! again, which both checks them and shows what the loss hid.

mod allowed;
mod bodies;
mod cures;
mod draft;
mod faults;
mod finding;
mod interface;
mod keys;
mod losses;
mod pairing;
mod published;
mod round;
mod scope;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use allowed::Allowed;
pub use finding::{Finding, Kind, Proposal, Report, SUBMODULES, Severity, Subject, Submodule};
use foldhash::HashSet;
pub use published::{Part, join};
use round::Entry;
use survey::Survey;

use crate::addr::{Endpoint, MovedBlock, Place};
use crate::code::moved::{Budget, Proposed, Statements};
use crate::code::{Codebase, FolderId, Symbol};
use crate::error::Result;

const MOST_ROUNDS: usize = 16;

/// The two versions, with the blocks that are proposed for the new one.
struct Versions<'a> {
    old: &'a Codebase,
    new: &'a Codebase,

    /// The proposals for each folder, with their numbers.
    proposed: Proposed<'a>,
    old_blocks: HashSet<(&'a Endpoint, &'a Endpoint)>,
    new_blocks: HashSet<(FolderId, &'a Endpoint, &'a Endpoint)>,
    budget: Budget,
}

/// The findings of all rounds, by the old block that they are about.
#[derive(Default)]
struct Ledger(BTreeMap<(Place, Option<Symbol>), Vec<Entry>>);

pub fn compare(old: &Codebase, new: &Codebase, allowed: &mut Allowed) -> Result<Report> {
    let mut ledger = Ledger::default();
    let (mut moves, mut trial) = (Vec::new(), Vec::new());
    let mut tried: HashSet<Proposal> = HashSet::default();
    for round in 0..MOST_ROUNDS {
        let versions = Versions::new(old, new, &trial);
        let survey = match Survey::new(&versions) {
            Ok(survey) => survey,
            // Only the proposals went past the limit, so the findings stand without the last of them.
            Err(_) if round > 0 => break,
            Err(error) => return Err(error),
        };
        if !survey.refused.is_empty() {
            let refused: HashSet<usize> = survey.refused.into_iter().collect();
            let kept = trial
                .iter()
                .enumerate()
                .filter(|(at, _)| !refused.contains(at));
            trial = kept.map(|(_, proposal)| proposal.clone()).collect();
            continue;
        }
        let entries = round::entries(&versions, &survey, allowed);
        moves.clone_from(&trial);
        let proposals = entries.iter().flat_map(|entry| &entry.proposals);
        trial.extend(proposals.filter(|it| tried.insert((*it).clone())).cloned());
        ledger.add(entries, round == 0);
        if trial.len() == moves.len() {
            break;
        }
    }
    let entries = ledger.0.into_values().flatten();
    let mut findings: Vec<Finding> = entries
        .map(|it| it.finding)
        .chain(interface::breaks(old, new, allowed))
        .collect();
    findings.sort_by_cached_key(|it| {
        (
            it.severity,
            it.file.clone(),
            it.line,
            it.address.clone(),
            it.kind,
        )
    });
    findings.dedup_by(|a, b| (&a.message, &a.file, a.line) == (&b.message, &b.file, b.line));
    moves.sort();
    Ok(Report { findings, moves })
}

impl Ledger {
    /// Takes a round's entries. A later round adds the losses that were hidden or not understood.
    fn add(&mut self, entries: Vec<Entry>, is_first: bool) {
        let is_breaking = |entry: &Entry| entry.finding.severity == Severity::Breaking;
        let mut round = Self::default();
        for entry in entries.into_iter().filter(|it| is_first || is_breaking(it)) {
            round.0.entry(entry.about.clone()).or_default().push(entry);
        }
        for (about, entries) in &mut self.0 {
            for entry in entries {
                entry.finding.has_move = is_breaking(entry) && !round.0.contains_key(about);
            }
        }
        let has_cure = |entries: &[Entry]| entries.iter().any(|it| !it.proposals.is_empty());
        for (about, entries) in round.0 {
            let known = self.0.entry(about).or_default();
            if !known.iter().any(is_breaking) || !has_cure(known) && has_cure(&entries) {
                known.retain(|it| !is_breaking(it));
                known.extend(entries);
            }
        }
    }
}

impl<'a> Versions<'a> {
    fn new(old: &'a Codebase, new: &'a Codebase, proposals: &'a [Proposal]) -> Self {
        let mut proposed = Proposed::default();
        for (number, Proposal { folder, from, to }) in proposals.iter().enumerate() {
            let block = MovedBlock {
                from: from.clone(),
                to: to.clone(),
                place: Place::default(),
            };
            proposed.entry(folder).or_default().push((block, number));
        }
        let old_blocks = old.folders.iter().flat_map(|folder| &folder.moved);
        let mut new_blocks = HashSet::default();
        for (id, folder) in new.folders.iter().enumerate() {
            new_blocks.extend(folder.moved.iter().map(|it| (id, &it.from, &it.to)));
        }
        Self {
            old,
            new,

            proposed,
            old_blocks: old_blocks.map(|it| (&it.from, &it.to)).collect(),
            new_blocks,
            budget: Budget::new("check its submodules one by one, with -C DIR"),
        }
    }

    /// The blocks that act in a new folder, with the calls in `also` opened in any case.
    fn statements(&self, folder: FolderId, also: &[Vec<Symbol>]) -> Result<Statements<'_>> {
        Statements::new(self.new, folder, also, &self.proposed, &self.budget)
    }

    fn was_released(&self, block: &MovedBlock) -> bool {
        self.old_blocks.contains(&(&block.from, &block.to))
    }

    fn has_block(&self, folder: FolderId, block: &MovedBlock) -> bool {
        self.new_blocks.contains(&(folder, &block.from, &block.to))
    }

    fn spend(&self, steps: usize) -> Result<()> {
        self.budget.spend(steps)
    }
}
