//! What one round of a comparison reads.

use foldhash::HashSet;

use super::finding::Proposal;
use crate::addr::{Endpoint, MovedBlock, Place};
use crate::code::moved::{Budget, Proposed, Statements};
use crate::code::{Codebase, FolderId, Symbol};
use crate::error::Result;

/// The two versions, with the blocks that are proposed for the new one.
pub struct Versions<'a> {
    pub old: &'a Codebase,
    pub new: &'a Codebase,

    /// The proposals for each folder, with their numbers.
    proposed: Proposed<'a>,
    old_blocks: HashSet<(&'a Endpoint, &'a Endpoint)>,
    new_blocks: HashSet<(FolderId, &'a Endpoint, &'a Endpoint)>,
    pub budget: Budget,
}

impl<'a> Versions<'a> {
    pub fn new(old: &'a Codebase, new: &'a Codebase, proposals: &'a [Proposal]) -> Self {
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
    pub fn statements(&self, folder: FolderId, also: &[Vec<Symbol>]) -> Result<Statements<'_>> {
        Statements::new(self.new, folder, also, &self.proposed, &self.budget)
    }

    pub fn was_released(&self, block: &MovedBlock) -> bool {
        self.old_blocks.contains(&(&block.from, &block.to))
    }

    pub fn has_block(&self, folder: FolderId, block: &MovedBlock) -> bool {
        self.new_blocks.contains(&(folder, &block.from, &block.to))
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        self.budget.spend(steps)
    }
}
