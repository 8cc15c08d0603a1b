//! Moves blocks into a module that their own module calls.
//!
//! A [`Split`] says what goes where. [`Wiring`] rewrites each reference that then crosses a
//! boundary, which gives the variables and outputs. The providers are passed on, and last the
//! edited blocks are carried over.

mod carry;
mod crossing;
mod cycles;
mod edits;
mod ephemeral;
mod interface;
mod lines;
mod names;
mod ports;
mod providers;
mod requirements;
mod split;
mod surroundings;
mod target;
#[cfg(test)]
mod tests;
mod value;
pub(super) mod why;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};

use edits::Edits;
use ports::Ports;
use providers::{Needs, Providers};
use split::{Split, TargetId};
use target::Target;
use why::Why;
use wiring::Wiring;

use super::editor::{Editor, SourceChange};
use super::history::history_of_extraction;
use super::module_path::refuse_downloads;
use super::moved_file::append_moved;
use super::note::Note;
use super::refusal::Refusals;
use super::request::{Extraction, Request};
use crate::code::{Class, FolderId, Index, Position, Role, Symbol};
use crate::hcl::{Form, Step};

pub fn extract(index: &Index, request: &Request) -> Result<SourceChange, Refusals> {
    let mut editor = Editor::new(index.sources);
    let mut moved = Vec::new();
    for extraction in &request.extractions {
        moved.extend(history_of_extraction(index, extraction, &mut editor));
    }
    let extracted = request.extractions.iter().map(|it| (it.folder, &it.from));
    refuse_downloads(index.sources, extracted, &mut editor);
    split_folders(index, request, &mut editor);

    append_moved(index.sources, &moved, &mut editor);
    editor.finish()
}

fn split_folders(index: &Index, request: &Request, editor: &mut Editor) {
    let new_source = request.new_source.as_deref();
    let mut by_folder: BTreeMap<FolderId, Vec<&Extraction>> = BTreeMap::new();
    for extraction in &request.extractions {
        by_folder
            .entry(extraction.folder)
            .or_default()
            .push(extraction);
    }
    let mut paths = BTreeSet::new();
    for (folder, extractions) in &by_folder {
        let Some(split) = Split::new(index, *folder, extractions, new_source, editor) else {
            continue;
        };
        for target in &split.targets {
            let (call, place) = (&target.call, target.place.clone());
            let gives_blocks = target
                .existing()
                .is_some_and(|it| by_folder.contains_key(&it.folder));
            if gives_blocks || split.movers.contains_key(&Symbol::call(call)) {
                editor.refuse(place, Why::Busy(call.clone()));
            } else if !paths.insert(target.path.clone()) {
                editor.refuse(place, Why::FolderTaken(target.path.clone()));
            }
        }
        make(&split, editor);
    }
}

fn make(split: &Split, editor: &mut Editor) {
    let edits = &mut Edits::new(split, editor);
    let wiring = Wiring::new(split, edits);
    cycles::check(split, &wiring.widened, edits.editor);
    check_reads(split, edits);

    let providers = Providers::of(split);
    let mut calls = BTreeMap::new();
    let all_needs = Needs::of(split, edits);
    providers.keep_for_tests(&all_needs, edits);
    for (id, needs) in all_needs.iter().enumerate() {
        let (target, ports) = (&split.targets[id], &wiring.ports[id]);
        check_whole_uses(split, id, ports, edits);
        check_overrides(split, target, edits);
        note_other_users(split, target, ports, edits.editor);
        let passed = providers.pass(id, needs, edits);
        interface::declare(split, target, ports, edits);
        calls.extend(interface::call(split, target, ports, &passed, edits).map(|call| (id, call)));
    }
    carry::carry(split, calls, edits);
    edits.editor.note(Note::InitNeeded);
}

/// Tells of those who may use an existing module other than by a call that is in sight.
fn note_other_users(split: &Split, target: &Target, ports: &Ports, editor: &mut Editor) {
    let (sources, Some(module)) = (split.index.sources, target.existing()) else {
        return;
    };
    let folder = &sources.folders[module.folder];
    editor.note(Note::MayBeShared(folder.name.clone()));
    let has_tests = sources
        .files_in(module.folder)
        .any(|(_, file)| file.role == Role::Test);
    let mut tested = sources.folders.iter().flat_map(|it| it.tested.values());
    if !ports.variables.is_empty() && (has_tests || tested.any(|it| *it == module.folder)) {
        editor.note(Note::TestsNeedVariables {
            folder: folder.name.clone(),
            variables: ports
                .variables
                .iter()
                .map(|(port, _)| port.name.clone())
                .collect(),
        });
    }
}

/// The value of a whole module is an object of its outputs, so a new output changes it.
fn check_whole_uses(split: &Split, id: TargetId, ports: &Ports, edits: &mut Edits) {
    let call = &split.targets[id].call;
    for used in split.index.uses_of(split.folder, &Symbol::call(call)) {
        let is_whole = matches!(used.steps, [] | [Step::Splat(_)]);
        if is_whole && used.position == Position::Value && !ports.outputs.is_empty() {
            edits.refuse_use(used, Why::UsedWhole(call.clone()));
        }
    }
}

/// Terraform runs nothing of a module that a test overrides.
fn check_overrides(split: &Split, target: &Target, edits: &mut Edits) {
    for used in split
        .index
        .uses_of(split.folder, &Symbol::call(&target.call))
    {
        // A run's `plan_options` has a list of targets, and an override has just one.
        let is_listed = matches!(used.attribute.value.form, Form::List(_));
        if used.position == Position::Target && used.is_last() && !is_listed {
            edits.refuse_use(used, Why::Overridden(target.call.clone()));
        }
    }
}

/// A call's `depends_on` holds back each data source in it while anything that it names changes.
fn check_reads(split: &Split, edits: &mut Edits) {
    for (symbol, mover) in &split.movers {
        let target = &split.targets[mover.target];
        if let Some(call) = target.existing().map(|it| it.call)
            && let Some(depends_on) = call.block.body.attribute("depends_on")
            && may_read(split, symbol)
        {
            let place = split.file(call.file).place(depends_on.name.span.start);
            let (call, symbol) = (target.call.clone(), symbol.clone());
            edits.editor.refuse(place, Why::Deferred { call, symbol });
        }
    }
}

fn may_read(split: &Split, symbol: &Symbol) -> bool {
    let is_reader = |symbol: &Symbol| matches!(symbol.class, Class::Data | Class::Call);
    match split.index.sources.folders[split.folder]
        .calls
        .get(&symbol.name)
    {
        Some(called) if symbol.class == Class::Call => {
            split.index.declared(*called).keys().any(is_reader)
        }
        _ => is_reader(symbol),
    }
}
