//! `--emit moved --write`: which module's `moved.tf` each block belongs in.

use std::path::Path;

use foldhash::HashMap;

use super::{Refactoring, read};
use crate::addr::{Endpoint, Key, Module, ModuleStep};
use crate::code::Codebase;
use crate::code::moved::MovedBlocks;
use crate::edit::Edits;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::emit::{Line, moved_blocks};
use crate::infer::upgrade::Proposal;
use crate::locate::OpenState;
use crate::ops::{Context, look};
use crate::rewrite::{self, NewMoved};

impl Refactoring {
    /// Adds the blocks that `check` proposes for the module in `folder`.
    pub fn of_proposals(folder: &Path, proposals: &[Proposal]) -> Result<Self> {
        let sources = read(folder, |_| true)?;
        let block = |Proposal { folder, from, to }: &Proposal| {
            let (from, to) = (from.clone(), to.clone());
            match sources.folder_named(folder) {
                Some(folder) => Ok(NewMoved { folder, from, to }),
                None => Err(not_ours(&from, &to)),
            }
        };
        let blocks: Vec<NewMoved> = proposals.iter().map(block).collect::<Result<_>>()?;
        Self::of_blocks(sources, &blocks)
    }

    /// Adds the blocks that make these moves in a root's state.
    pub fn of_moves(context: &Context, open: &OpenState, edits: &Edits) -> Result<Self> {
        let folder = &open.root.module()?.directory.path;
        let (sources, config) = (read(folder, |_| true)?, open.root.config()?);
        let (fresh, mut lines) = without_written(config, edits)?;
        lines.extend(moved_blocks(&*look(context, open)?, &fresh)?);
        let blocks = place_all(&sources, config, &lines)?;
        Self::of_blocks(sources, &blocks)
    }

    fn of_blocks(sources: Codebase, blocks: &[NewMoved]) -> Result<Self> {
        let rewrite = rewrite::write_moved(&sources, blocks)?;
        Self::new(sources, rewrite)
    }
}

/// The moves that no block of the code starts, and a block for the rest of each way that the code only starts.
fn without_written(config: &Codebase, edits: &Edits) -> Result<(Edits, Vec<Line>)> {
    let written = MovedBlocks::new(config.moved_blocks());
    let (mut fresh, mut rests) = (edits.clone(), Vec::new());
    fresh.moves.clear();
    for moved in &edits.moves {
        let (reached, _) = written.follow(&moved.from)?;
        if reached == moved.from || moved.parked {
            fresh.moves.push(moved.clone());
        } else if reached != moved.to {
            rests.push((
                Endpoint::Resource(reached),
                Endpoint::Resource(moved.to.clone()),
            ));
        }
    }
    Ok((fresh, rests))
}

/// A block goes into a module if it holds for every caller of that, and else into the root with full addresses.
fn place_all(sources: &Codebase, config: &Codebase, lines: &[Line]) -> Result<Vec<NewMoved>> {
    let (mut inner, mut problems) = (Vec::new(), Vec::new());
    for (from, to) in lines {
        let depth = shared_depth(from, to);
        match sources.modules.get(&from.module().prefix(depth).keyless()) {
            Some(&folder) => inner.push(NewMoved {
                folder,
                from: within(from, depth),
                to: within(to, depth),
            }),
            None => problems.push(not_ours(from, to)),
        }
    }
    Error::refuse_all(problems)?;
    // Instances of one module may disagree on where an object goes, or on what comes to an address.
    let (mut destinations, mut origins) = (HashMap::default(), HashMap::default());
    for NewMoved { folder, from, to } in &inner {
        for (partners, end, partner) in [(&mut destinations, from, to), (&mut origins, to, from)] {
            let only = partners.entry((*folder, end)).or_insert(Some(partner));
            only.take_if(|it| *it != partner);
        }
    }
    let mut blocks = Vec::new();
    for (block, line) in inner.iter().zip(lines) {
        let is_agreed = destinations[&(block.folder, &block.from)].is_some()
            && origins[&(block.folder, &block.to)].is_some();
        let (folder, from, to) = if is_agreed && holds_for_all(config, line, block) {
            (block.folder, block.from.clone(), block.to.clone())
        } else {
            (Codebase::ROOT, line.0.clone(), line.1.clone())
        };
        blocks.push(NewMoved { folder, from, to });
    }
    Ok(blocks)
}

/// The depth of the innermost module instance that has both ends inside it.
fn shared_depth(from: &Endpoint, to: &Endpoint) -> usize {
    let pairs = way_to(from).iter().zip(way_to(to));
    pairs.take_while(|(a, b)| a == b).count()
}

/// The module instances above an end.
fn way_to(end: &Endpoint) -> &[ModuleStep] {
    let steps = end.module().steps();
    match end {
        Endpoint::Module(_) => steps.split_last().map_or(steps, |(_, above)| above),
        Endpoint::Resource(_) => steps,
    }
}

/// An end as the module at `depth` writes it.
fn within(end: &Endpoint, depth: usize) -> Endpoint {
    match end {
        Endpoint::Module(module) => Endpoint::Module(Module::joined(&[], module.below(depth))),
        Endpoint::Resource(address) => Endpoint::Resource(address.rebased(depth, &[])),
    }
}

/// Whether the module's own code calls for the move. Other keys may come from what this root passes in.
fn holds_for_all(config: &Codebase, (from, to): &Line, block: &NewMoved) -> bool {
    let repetition = |end: &Endpoint| config.declaration(end).map(|it| &it.instances);
    let is_gone = repetition(from).is_none_or(|it| !it.admits(from.last_key()));
    let is_first = |key: &Key| matches!(key, Key::None | Key::Index(0));
    let is_fixed = match (from.last_key(), to.last_key()) {
        (Key::None, key) | (key, Key::None) if is_first(key) => true,
        (_, key) => repetition(to).is_some_and(|it| it.declares(key)),
    };
    let mut steps = way_to(&block.from).iter().chain(way_to(&block.to));
    is_gone && is_fixed && steps.all(|step| step.key.is_none())
}

fn not_ours(from: &Endpoint, to: &Endpoint) -> Error {
    ErrorKind::Configuration
        .because(format!(
            "the block for {from} → {to} belongs in a downloaded module"
        ))
        .hint("leave out --write to print the blocks; or leave out --emit too, and move the objects in the state")
}
