//! From "Cross-package move statement" errors to the moves that end them.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::diagnostics::{Diagnostic, RefusedMove};
use super::findings::{Findings, Unresolved};
use crate::addr::{Address, Endpoint, Key, Module, MovedBlock, Name, Place, Resource};
use crate::code::moved::MovedBlocks;
use crate::code::{Codebase, KeyKind};
use crate::edit::Move;
use crate::error::{Error, ErrorKind, Result};
use crate::state::State;

/// `count` came or went on one declared resource.
struct Recount {
    from: Key,
    to: Key,
    reason: String,
    /// Whether several modules could be the one that the error means.
    is_ambiguous: bool,
}

/// The moves that Terraform refused to make.
#[derive(Default)]
struct Refusals<'a> {
    /// Where the refused `moved` blocks are.
    blocks: HashSet<&'a Place>,
    recounts: HashMap<Resource, Recount>,
}

pub fn from_errors(
    state: &State,
    config: &Codebase,
    diagnostics: &[Diagnostic],
) -> Result<Findings> {
    let mut findings = Findings::default();
    let refusals = read_refusals(state, config, diagnostics, &mut findings.warnings)?;
    let blocks = if refusals.blocks.is_empty() {
        MovedBlocks::new([])
    } else {
        MovedBlocks::new(config.moved_blocks())
    };
    for instance in state.instances() {
        follow_refusals(&instance.address, &blocks, &refusals, &mut findings)?;
    }
    Ok(findings.set_aside_collisions(state))
}

/// Finds in the configuration what each error is about.
fn read_refusals<'a>(
    state: &State,
    config: &Codebase,
    diagnostics: &'a [Diagnostic],
    warnings: &mut Vec<String>,
) -> Result<Refusals<'a>> {
    let mut refusals = Refusals::default();
    let mut problems = Vec::new();
    for Diagnostic { place, cause } in diagnostics {
        if let Some((home, block)) = config
            .moved_blocks()
            .find(|(_, block)| block.place == *place)
        {
            refusals.blocks.insert(place);
            warnings.push(block_to_delete(config, home, block));
            continue;
        }
        let (resource, from, to, change) = match cause_in_file(config, place, cause) {
            RefusedMove::CountAdded(resource) => (resource, Key::None, Key::ZERO, "added"),
            RefusedMove::CountRemoved(resource) => (resource, Key::ZERO, Key::None, "removed"),
            RefusedMove::InFile => {
                problems.push(nothing_at(config, place));
                continue;
            }
        };
        match modules_of(state, config, place, &resource.at(from.clone())) {
            Ok((modules, is_ambiguous)) => {
                for module in modules {
                    let recount = Recount {
                        from: from.clone(),
                        to: to.clone(),
                        reason: format!("count was {change} at {place}"),
                        is_ambiguous,
                    };
                    refusals.recounts.insert(resource.within(module), recount);
                }
            }
            Err(problem) => problems.push(problem),
        }
    }
    Error::refuse_all(problems)?;
    Ok(refusals)
}

/// Adds to `findings` what the refused moves mean for one stored instance.
fn follow_refusals(
    stored: &Address,
    blocks: &MovedBlocks,
    refusals: &Refusals,
    findings: &mut Findings,
) -> Result<()> {
    // A block that Terraform accepts matters only as a link to one that must go.
    let (mut at, mut followed) = blocks.follow(stored)?;
    if !followed
        .iter()
        .any(|block| refusals.blocks.contains(&block.place))
    {
        (at, followed) = (stored.clone(), Vec::new());
    }
    let mut with_module = followed
        .iter()
        .all(|block| matches!(block.from, Endpoint::Module(_)));
    let mut reasons: Vec<String> = followed
        .iter()
        .map(|block| format!("moved block at {}", block.place))
        .collect();
    match refusals.recounts.get(at.resource.declared().resource()) {
        Some(recount) if recount.from == at.key && recount.is_ambiguous => {
            let reason = format!(
                "{}, but without modules.json that file could be in several modules",
                recount.reason
            );
            findings.unresolved.push(Unresolved::new(
                stored,
                reason,
                vec![at.resource.at(recount.to.clone())],
            ));
            return Ok(());
        }
        Some(recount) if recount.from == at.key => {
            (at.key, with_module) = (recount.to.clone(), false);
            reasons.push(recount.reason.clone());
        }
        Some(recount) if recount.to.is_none() && !at.key.is_none() && !recount.is_ambiguous => {
            findings.warnings.push(format!(
                "{}, so Terraform will destroy {stored}",
                recount.reason
            ));
        }
        _ => {}
    }
    if !reasons.is_empty() {
        findings.moves.push(Move {
            with_module,
            ..Move::new(stored.clone(), at, &Name::from(reasons.join("; ")))
        });
    }
    Ok(())
}

/// The advice to delete a `moved` block that Terraform refuses.
pub(super) fn block_to_delete(config: &Codebase, home: &Module, block: &MovedBlock) -> String {
    let is_downloaded =
        config.is_fetched(home, 0) || block.place.file.contains(".terraform/modules/");
    let whose = if is_downloaded {
        "it is in a downloaded module, so change that module's source or use a version without it"
    } else {
        "it is in your own code"
    };
    format!(
        "delete the moved block at {} once the moves are applied, or the plan will not run; {whose}",
        block.place
    )
}

/// The cause, looked up in the file where the error's text does not show what is at that line.
fn cause_in_file(config: &Codebase, place: &Place, cause: &RefusedMove) -> RefusedMove {
    if *cause != RefusedMove::InFile {
        return cause.clone();
    }
    let mut declared = config
        .all_modules()
        .flat_map(|(_, module)| module.resources());
    match declared.find(|(_, declaration)| declaration.repeated_at == *place) {
        Some((resource, it)) if it.instances.kind == KeyKind::Single => {
            RefusedMove::CountRemoved(resource.clone())
        }
        Some((resource, it)) if it.instances.kind == KeyKind::Count => {
            RefusedMove::CountAdded(resource.clone())
        }
        _ => cause.clone(),
    }
}

fn nothing_at(config: &Codebase, place: &Place) -> Error {
    let error = ErrorKind::NotFound
        .because(format!(
            "the error points to {place}, but no moved block can be read there"
        ))
        .hint("run this in the directory where the plan failed, with the files as they were then");
    match config.gaps.first() {
        Some(gap) => error.and(gap.clone()),
        None => error,
    }
}

/// The modules whose folder holds the file, and whether they are only candidates.
fn modules_of(
    state: &State,
    config: &Codebase,
    place: &Place,
    source: &Address,
) -> Result<(BTreeSet<Module>, bool)> {
    const DOWNLOADS: &str = "terraform/modules/";
    let folder = place.file.rsplit_once('/').map_or("", |(folder, _)| folder);
    // The error may come from another machine, with another path above the downloads.
    fn download(folder: &str) -> Option<&str> {
        folder.split_once(DOWNLOADS).map(|(_, below)| below)
    }
    let is_there = |known: &str| {
        known == folder || download(known).is_some_and(|it| Some(it) == download(folder))
    };
    let known: BTreeSet<Module> = config
        .modules
        .iter()
        .map(|(module, id)| (module, &config.folders[*id].name))
        .chain(&config.unread)
        .filter(|(_, known)| is_there(known))
        .map(|(module, _)| module.clone())
        .collect();
    if !known.is_empty() {
        return Ok((known, false));
    }
    let Some(below) = download(folder) else {
        return Err(ErrorKind::NotFound
            .because(format!(
                "the error points to {place}, but no module here has that folder"
            ))
            .hint("run this in the directory where the plan failed, after `terraform get`"));
    };
    let Some((key, _)) = below.split_once('/') else {
        return Ok(([Module::from_manifest_key(below)].into(), false));
    };
    let package = Module::from_manifest_key(key);
    let holders = state.instances().iter().map(|instance| &instance.address);
    let holders = holders.filter(|address| {
        address.key == source.key && address.within(Module::default()) == *source
    });
    let fitting: BTreeSet<Module> = holders
        .map(|address| address.module().keyless())
        .filter(|module| {
            package.contains(module)
                && !config.modules.contains_key(module)
                && !config.unread.contains_key(module)
        })
        .collect();
    let is_ambiguous = fitting.len() > 1;
    Ok((fitting, is_ambiguous))
}
