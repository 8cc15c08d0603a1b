//! Follows chains of `moved` blocks, as Terraform would, to one destination for each instance.

use foldhash::{HashMap, HashSet};

use super::{Intent, Move};
use crate::addr::{Address, Endpoint, Key, Module, MovedBlock, Name};
use crate::error::{Error, ErrorKind, Result};
use crate::hint::Next;
use crate::state::State;

/// Blocks by the module that declares them, then by source and whether it means every instance.
pub struct MovedBlocks<'a>(HashMap<&'a Module, HashMap<(&'a Endpoint, bool), Vec<&'a MovedBlock>>>);

impl<'a> MovedBlocks<'a> {
    /// Indexes blocks, each of which comes with the path, without keys, of the module that declares
    /// it.
    pub fn new(blocks: impl IntoIterator<Item = (&'a Module, &'a MovedBlock)>) -> Self {
        let mut index = Self(HashMap::default());
        for (module, block) in blocks {
            index
                .0
                .entry(module)
                .or_default()
                .entry((&block.from, block.is_whole()))
                .or_default()
                .push(block);
        }
        index
    }

    /// Where the blocks lead, and the ones that were followed.
    pub fn follow(&self, stored: &Address) -> Result<(Address, Vec<&'a MovedBlock>)> {
        let (mut address, mut followed) = (stored.clone(), Vec::new());
        let mut visited: HashSet<Address> = HashSet::default();
        let mut used: HashSet<*const MovedBlock> = HashSet::default();
        while let Some((next, block)) = self.step(&address, &used)? {
            visited.insert(std::mem::replace(&mut address, next));
            if visited.contains(&address) {
                return Err(refuse(
                    block,
                    "the moved blocks form a cycle, and Terraform chains them",
                )
                .suggest(
                    "for a swap, give both moves at once",
                    Next::Move(["A", "B", "B", "A"].map(String::from).into()),
                ));
            }
            used.insert(block);
            followed.push(block);
        }
        Ok((address, followed))
    }

    /// The next address and the block that leads there. The block that names the address most
    /// exactly applies first.
    fn step(
        &self,
        address: &Address,
        used: &HashSet<*const MovedBlock>,
    ) -> Result<Option<(Address, &'a MovedBlock)>> {
        let (module, keyless) = (address.module(), address.module().keyless());
        let declaring = (0..=module.depth())
            .rev()
            .filter_map(|base| Some((base, self.0.get(&keyless.prefix(base))?)));
        let declaring: Vec<_> = declaring.collect();
        // `None` stands for the resource, and a number for the module step at that depth.
        let ends = [None]
            .into_iter()
            .chain((1..=module.depth()).rev().map(Some));
        for (end, is_whole) in ends.flat_map(|end| [(end, false), (end, true)]) {
            for &(base, blocks) in declaring
                .iter()
                .filter(|(base, _)| end.is_none_or(|end| *base < end))
            {
                let relative =
                    Module::joined(&module.steps()[base..end.unwrap_or(module.depth())], &[]);
                let instance = match end {
                    None => Endpoint::Resource(address.within(relative)),
                    Some(_) => Endpoint::Module(relative),
                };
                let source = if is_whole {
                    instance.with_last_key(Key::None)
                } else {
                    instance.clone()
                };
                let Some([block, rivals @ ..]) =
                    blocks.get(&(&source, is_whole)).map(Vec::as_slice)
                else {
                    continue;
                };
                if let Some(rival) = rivals.iter().find(|rival| rival.to != block.to) {
                    return Err(refuse(
                        block,
                        &format!("{} also moves {source}, to another address", rival.place),
                    )
                    .hint("delete one of the two blocks"));
                }
                if used.contains(&std::ptr::from_ref(*block)) {
                    continue;
                }
                let next = destination(address, block, base, end, instance.last_key());
                return Ok(Some((next, block)));
            }
        }
        Ok(None)
    }
}

/// Where a block that is declared at depth `base` takes an address. `end` is the depth of the module
/// that it moves, if it moves one, and `key` is the key that the address has there.
fn destination(
    address: &Address,
    block: &MovedBlock,
    base: usize,
    end: Option<usize>,
    key: &Key,
) -> Address {
    let outer = &address.module().steps()[..base];
    let to = if block.is_whole() {
        block.to.with_last_key(key.clone())
    } else {
        block.to.clone()
    };
    match to {
        Endpoint::Resource(to) => to.rebased(0, outer),
        Endpoint::Module(to) => {
            address.rebased(end.unwrap_or(0), Module::joined(outer, to.steps()).steps())
        }
    }
}

fn refuse(block: &MovedBlock, why: &str) -> Error {
    ErrorKind::Conflict.because(why).at(&block.place)
}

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
