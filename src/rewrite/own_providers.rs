//! Terraform allows no `count` on a call of a module that configures a provider, at any depth.

use foldhash::HashSet;

use super::editor::Editor;
use super::refusal::Why;
use super::request::{Count, Rename};
use crate::addr::{Module, Name, Place};
use crate::code::{Class, Codebase, Directory, Disk, FolderId, Manifest, Symbol, Tool, in_folder};
use crate::hcl::{Attribute, Block};

/// Refuses each provider block below a call that gains a `count`. A downloaded module is looked
/// at only if `init` has fetched it.
pub fn refuse_own_providers(sources: &Codebase, renames: &[Rename], editor: &mut Editor) {
    let counted: HashSet<(FolderId, &Name)> = renames
        .iter()
        .filter(|it| it.count == Count::Add && it.from.class == Class::Call)
        .map(|it| (it.folder, &it.from.name))
        .collect();
    if counted.is_empty() {
        return;
    }
    let counted_above = |module: &Module| {
        module.steps().iter().enumerate().find_map(|(depth, step)| {
            let caller = *sources.modules.get(&module.prefix(depth))?;
            counted
                .contains(&(caller, &step.name))
                .then(|| Symbol::call(&step.name))
        })
    };
    for (module, folder) in &sources.modules {
        if let Some(call) = counted_above(module) {
            for place in providers_in(sources, *folder) {
                editor.refuse(place, Why::OwnProvider { call: call.clone() });
            }
        }
    }
    let directory = Directory {
        path: sources.root.clone(),
        data: sources.root.join(".terraform"),
    };
    for (module, folder) in Manifest::read(&directory).unwrap_or_default().folders() {
        if !sources.modules.contains_key(&module)
            && let Some(call) = counted_above(&module)
            && let Ok(Some(download)) =
                Codebase::of_module(&Disk, &sources.root.join(&folder), Tool::OpenTofu)
        {
            for mut place in providers_in(&download, Codebase::ROOT) {
                place.file = in_folder(&folder, &place.file);
                editor.refuse(place, Why::OwnProvider { call: call.clone() });
            }
        }
    }
}

fn providers_in(sources: &Codebase, folder: FolderId) -> impl Iterator<Item = Place> {
    sources
        .blocks(folder)
        .filter(|(_, block)| configures_provider(block))
        .map(|(file, block)| sources.files[file].place(block.span.start))
}

/// A provider block without settings only says that the caller passes one in.
fn configures_provider(block: &Block) -> bool {
    let is_setting = |it: &Attribute| !matches!(it.name.text.as_str(), "alias" | "version");
    let body = &block.body;
    block.kind == "provider" && (!body.blocks.is_empty() || body.attributes.iter().any(is_setting))
}
