//! The `optional(TYPE, DEFAULT)` attributes in the types of a module's variables.

use std::collections::{BTreeMap, BTreeSet};

use crate::code::{Class, Folder, Symbol};
use crate::hcl::Form;

/// The names of the attributes that have a default in the old version, and another in the new.
pub fn with_changed_default<'a>(old: &'a Folder, new: &'a Folder) -> BTreeSet<&'a str> {
    let (old, new) = (defaults(old), defaults(new));
    let changed = old
        .iter()
        .filter(|(at, was)| new.get(*at).is_some_and(|is| !was.is_subset(is)));
    changed.map(|((_, name), _)| *name).collect()
}

/// The defaults for each name in each variable. One name may stand at several depths.
fn defaults(folder: &Folder) -> BTreeMap<(&Symbol, &str), BTreeSet<String>> {
    let mut found: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for (variable, declaration) in folder.of_class(Class::Variable) {
        let mut pending = Vec::from_iter(declaration.argument("type"));
        while let Some(part) = pending.pop() {
            pending.extend(part.parts());
            for (key, value) in part.fields() {
                if let (
                    Some(name),
                    Form::Call {
                        function,
                        arguments,
                        ..
                    },
                ) = (key.name_or_text(), &value.form)
                    && function == "optional"
                {
                    found
                        .entry((variable, name))
                        .or_default()
                        .extend(arguments.get(1).map(ToString::to_string));
                }
            }
        }
    }
    found
}
