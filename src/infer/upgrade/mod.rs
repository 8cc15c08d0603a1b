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

pub use allowed::Allowed;
pub use finding::{Finding, Kind, Proposal, Report, SUBMODULES, Subject, Submodule};
use foldhash::{HashMap, HashSet};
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

/// The findings of all rounds.
#[derive(Default)]
struct Ledger(Vec<Entry>);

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
    let entries = ledger.0.into_iter();
    let mut findings: Vec<Finding> = entries
        .map(|it| it.finding)
        .chain(interface::breaks(old, new, allowed))
        .collect();
    findings.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
    findings.dedup_by(|a, b| (&a.message, &a.file, a.line) == (&b.message, &b.file, b.line));
    moves.sort();
    Ok(Report { findings, moves })
}

impl Ledger {
    /// Takes a round's entries. A later round adds the losses that were hidden or not understood.
    fn add(&mut self, mut entries: Vec<Entry>, is_first: bool) {
        if is_first {
            self.0 = entries;
            return;
        }
        entries.retain(|it| it.finding.is_breaking());
        // For each old block that still breaks, whether this round has a cure for it.
        let mut has_cure = HashMap::<_, bool>::default();
        for entry in &entries {
            *has_cure.entry(entry.about.clone()).or_default() |= !entry.proposals.is_empty();
        }
        let mut is_known = HashSet::default();
        for entry in self.0.iter_mut().filter(|it| it.finding.is_breaking()) {
            let later = has_cure.get(&entry.about);
            entry.finding.has_move = later.is_none();
            if later.is_some_and(|has_cure| !has_cure || !entry.proposals.is_empty()) {
                is_known.insert(entry.about.clone());
            }
        }
        entries.retain(|it| !is_known.contains(&it.about));
        let is_replaced =
            |it: &Entry| has_cure.contains_key(&it.about) && !is_known.contains(&it.about);
        self.0
            .retain(|it| !it.finding.is_breaking() || !is_replaced(it));
        self.0.extend(entries);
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
