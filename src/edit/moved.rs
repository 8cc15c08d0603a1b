//! The `moved` blocks of a moves file, as moves of the instances in a state.

use foldhash::{HashMap, HashSet};

use super::{Intent, Move};
use crate::addr::{Endpoint, Module, MovedBlock, Name};
use crate::code::moved::MovedBlocks;
use crate::error::Result;
use crate::state::State;

impl Intent {
    /// The moves of blocks in a file of their own, which are relative to the root.
    pub fn moved_blocks(state: &State, blocks: &[MovedBlock], reason: &Name) -> Result<Self> {
        let root = Module::default();
        let index = MovedBlocks::new(blocks.iter().map(|block| (&root, block)));
        let mut intent = Self::default();
        let mut used: HashSet<(&Endpoint, &Endpoint)> = HashSet::default();
        for instance in state.instances() {
            let (to, followed) = index.follow(&instance.address)?;
            used.extend(followed.iter().map(|block| (&block.from, &block.to)));
            if !followed.is_empty() {
                let with_module = followed
                    .iter()
                    .all(|block| matches!(block.from, Endpoint::Module(_)));
                intent.moves.push(Move {
                    with_module,
                    ..Move::new(instance.address.clone(), to, reason)
                });
            }
        }
        // The early links of a chain are history, not mistakes, as long as a later one applies.
        let mut feeding: HashMap<&Endpoint, Vec<&MovedBlock>> = HashMap::default();
        for block in blocks {
            feeding.entry(&block.to).or_default().push(block);
        }
        let mut sources: Vec<&Endpoint> = used.iter().map(|(from, _)| *from).collect();
        while let Some(source) = sources.pop() {
            for block in feeding.remove(source).unwrap_or_default() {
                used.insert((&block.from, &block.to));
                sources.push(&block.from);
            }
        }
        for block in blocks
            .iter()
            .filter(|block| !used.contains(&(&block.from, &block.to)))
        {
            intent.note_missing(
                state,
                &block.from.to_string().parse()?,
                Some(&block.place.to_string()),
            );
        }
        Ok(intent)
    }
}
