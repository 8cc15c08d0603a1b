//! Compares two versions again and again, each time with the blocks that the last round proposed.

use foldhash::{HashMap, HashSet};

use super::allowed::Allowed;
use super::finding::{Finding, Proposal, Report};
use super::interface;
use super::round::{self, Entry};
use super::survey::Survey;
use super::versions::Versions;
use crate::code::Codebase;
use crate::error::Result;

const MOST_ROUNDS: usize = 16;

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
