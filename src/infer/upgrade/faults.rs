//! What is wrong with the `moved` and `removed` blocks of a folder, whatever the old version had.

use super::Versions;
use super::draft::Draft;
use super::finding::{Kind, Severity};
use crate::code::FolderId;
use crate::code::moved::path::{Landing, Path, Slot, is_data, is_declared, labels, land, path_of};
use crate::code::moved::{Statement, Statements};
use crate::error::Result;

#[derive(Default)]
pub struct Faults {
    pub drafts: Vec<Draft>,
    /// The proposals that Terraform would refuse.
    pub refused: Vec<usize>,
}

struct Checker<'a> {
    versions: &'a Versions<'a>,
    folder: FolderId,
    statements: Statements<'a>,
    faults: Faults,
}

pub fn faults_in(versions: &Versions, folder: FolderId) -> Result<Faults> {
    let mut checker = Checker {
        versions,
        folder,
        statements: versions.statements(folder, &[])?,
        faults: Faults::default(),
    };
    for at in 0..checker.statements.all.len() {
        // The blocks of a module that is called are checked with their own folder.
        if checker.statements.all[at].home == 0 {
            checker.check_source(at);
            checker.check_destination(at);
            checker.check_rivals(at);
            checker.check_support(at);
        }
    }
    checker.check_cycles();
    checker.check_removed();
    Ok(checker.faults)
}

fn is_same_end(a: &Path, b: &Path) -> bool {
    let fit = |a: &Slot, b: &Slot| a == b || *a == Slot::Any || *b == Slot::Any;
    a.len() == b.len()
        && a.iter()
            .zip(b)
            .all(|(a, b)| a.label == b.label && fit(&a.slot, &b.slot))
}

impl Checker<'_> {
    /// Reports the first of the statements, unless a proposal is among them and so is to blame.
    fn report(&mut self, involved: &[usize], kind: Kind, severity: Severity, why: &str) {
        let all = &self.statements.all;
        let proposals: Vec<usize> = involved.iter().filter_map(|at| all[*at].proposal).collect();
        if proposals.is_empty() {
            let Statement { from, block, .. } = &all[involved[0]];
            let mut draft = Draft::breaking(kind, from.clone(), &block.place);
            draft.severity = severity;
            self.faults
                .drafts
                .push(draft.at(&block.place).saying("the moved block for ", why));
        } else if severity == Severity::Breaking {
            self.faults.refused.extend(proposals);
        }
    }

    fn refuse(&mut self, involved: &[usize], kind: Kind, why: &str) {
        let why = format!(" {why}, so Terraform would refuse to plan");
        self.report(involved, kind, Severity::Breaking, &why);
    }

    fn check_source(&mut self, at: usize) {
        let Statement { from, to, .. } = &self.statements.all[at];
        if from == to {
            self.refuse(&[at], Kind::MovedCycle, "leads to that same address");
        } else if is_declared(self.versions.new, self.folder, from) {
            self.refuse(
                &[at],
                Kind::MovedFromDeclared,
                "moves what is still declared",
            );
        }
    }

    fn check_destination(&mut self, at: usize) {
        let Statement { to, block, .. } = &self.statements.all[at];
        let levels = self.statements.index.along(to);
        let mut sources = levels.iter().flatten().flat_map(|node| &node.sources);
        let goes_on =
            sources.any(|other| *other != at) || self.statements.tapped.contains(&labels(to));
        let is_removed = self.statements.removal(&labels(to)).is_some();
        if !goes_on && !is_removed && land(self.versions.new, self.folder, to).failure().is_some() {
            let why = format!(" leads to {}, which nothing declares", block.to);
            self.report(&[at], Kind::MovedToUndeclared, Severity::Note, &why);
        }
    }

    fn check_rivals(&mut self, at: usize) {
        let Statements { all, index, .. } = &self.statements;
        let this = &all[at];
        let is_rival = |other: &usize| {
            let that = &all[*other];
            let is_repeat = is_same_end(&this.from, &that.from) && is_same_end(&this.to, &that.to);
            (*other < at || that.home > 0)
                && this.block.is_whole() == that.block.is_whole()
                && !is_repeat
        };
        let sources = index
            .at(&this.from)
            .into_iter()
            .flat_map(|node| &node.sources);
        let destinations = index
            .at(&this.to)
            .into_iter()
            .flat_map(|node| &node.destinations);
        if let Some(rival) = sources.chain(destinations).copied().find(is_rival) {
            let why = format!(
                "shares one end with the block at {}",
                all[rival].block.place
            );
            self.refuse(&[at, rival], Kind::MovedAmbiguous, &why);
        }
    }

    /// Notes a new block that not every Terraform or provider takes.
    fn check_support(&mut self, at: usize) {
        let Statement {
            from, to, block, ..
        } = &self.statements.all[at];
        if self.versions.was_released(block) {
            return;
        }
        let enters_package = |end: &Path| {
            let members = self.versions.new.members(self.folder, &labels(end));
            members.len() < end.len() && members.last().is_some_and(|last| last.folder.is_none())
        };
        let crosses = enters_package(from) || enters_package(to);
        let retypes = from.last().map(|it| &it.label.kind) != to.last().map(|it| &it.label.kind);
        if crosses {
            let why = " reaches into a fetched module, which Terraform 1.1 and 1.2 refuse";
            self.report(&[at], Kind::MovedAcrossPackages, Severity::Note, why);
        }
        if retypes {
            let why = " changes its type, which needs Terraform 1.8 and the provider's support";
            self.report(&[at], Kind::MovedTypeChanged, Severity::Note, why);
        }
    }

    fn check_cycles(&mut self) {
        for cycle in std::mem::take(&mut self.statements.cycles) {
            let all = &self.statements.all;
            if all[cycle[0]].home == 0 {
                let others =
                    crate::text::some_of(cycle[1..].iter().map(|at| &all[*at].block.place), 3);
                self.refuse(
                    &cycle,
                    Kind::MovedCycle,
                    &format!("forms a cycle with {others}"),
                );
            }
        }
    }

    fn check_removed(&mut self) {
        let tree = self.versions.new;
        for block in &tree.folders[self.folder].removed {
            let path = crate::code::moved::path::whole(&labels(&path_of(&block.from, true)));
            if !is_data(&block.from) && matches!(land(tree, self.folder, &path), Landing::At(_)) {
                let draft = Draft::breaking(Kind::RemovedStillDeclared, path, &block.place);
                self.faults.drafts.push(draft.at(&block.place).saying(
                    "the removed block for ",
                    " names what is still declared, so Terraform would refuse to plan",
                ));
            }
        }
    }
}
