//! Which variables of a module decide what instances it has.

use std::collections::BTreeSet;

use crate::addr::{AttributePath, Name};
use crate::code::{Class, Codebase, Declaration, Reference};

/// The defaults with which a variable usually turns a block off.
const OFF: [&str; 6] = ["false", "0", "null", "\"\"", "[]", "{}"];

/// For each folder, the variables that feed a `count` or a `for_each`, there or in a local module below.
pub fn variables(code: &Codebase) -> Vec<BTreeSet<&Name>> {
    let mut keying = vec![BTreeSet::<&Name>::new(); code.folders.len()];
    for id in code.callers_first().into_iter().rev() {
        let mut references = Vec::new();
        for (_, member) in code.folders[id].members() {
            let passed = member
                .folder
                .into_iter()
                .flat_map(|it| &keying[it])
                .map(|it| &***it);
            for argument in passed.chain(["count", "for_each"]) {
                references.extend(references_of(member, argument));
            }
        }
        keying[id] = code.folders[id].variables_behind(references);
    }
    keying
}

/// Whether a block's `count` names a variable whose default is false or empty.
pub fn may_be_off_by_default(code: &Codebase, block: &Declaration) -> bool {
    let Some((file, _)) = block.last_of(&["count"]) else {
        return false;
    };
    let named = references_of(block, "count")
        .iter()
        .filter_map(Reference::symbol);
    let variables = named.filter(|it| it.class == Class::Variable);
    let mut defaults = variables.filter_map(|it| {
        code.folders[file.folder]
            .declared
            .get(it)?
            .argument("default")
    });
    defaults.any(|it| OFF.contains(&it.to_string().as_str()))
}

fn references_of<'a>(block: &'a Declaration, argument: &str) -> &'a [Reference] {
    let references = block.argument(argument).and_then(|_| {
        block
            .references()
            .get(&AttributePath::of_fields(&[argument]))
    });
    references.map_or(&[], Vec::as_slice)
}
