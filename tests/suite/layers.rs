//! The shape of the code: the layers of `docs/architecture.md`, and circles of imports.

mod imports;

use std::collections::BTreeSet;
use std::fs;

use imports::Imports;

use crate::support::*;

/// The most files that may import one another in a circle.
fn circle_limit(folder: &str) -> usize {
    if folder == "cli" { 1 } else { 3 }
}

/// The folders in the order of the table.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(project("docs/architecture.md")).unwrap();
    let folder = |row: &str| Some(row.strip_prefix("| `src/")?.split_once("/`")?.0.to_owned());
    page.lines().filter_map(folder).collect()
}

/// Each import of a later layer. The files directly in `src` come before all layers.
fn breaches(imports: &Imports, layers: &[String]) -> Vec<String> {
    let layer = |file: &str| {
        let (folder, _) = file.split_once('/')?;
        layers.iter().position(|it| it == folder)
    };
    let mut found = Vec::new();
    for (user, used) in imports.0.iter().filter(|(user, _)| *user != "lib.rs") {
        // The items of `lib.rs` would be a way round the table.
        let later = used
            .iter()
            .filter(|it| *it == "lib.rs" || layer(it) > layer(user));
        found.extend(later.map(|used| format!("{user} uses {used}")));
    }
    found
}

#[test]
fn each_folder_uses_only_those_above_it_in_the_table() {
    let (src, layers) = (project("src"), layers());
    let listed: BTreeSet<_> = layers.iter().map(|name| src.join(name)).collect();
    assert_eq!(listed, BTreeSet::from_iter(folders(&src)));
    assert_eq!(breaches(&Imports::of(&src), &layers), [""; 0]);
}

#[test]
fn no_circle_of_imports_is_over_its_folders_limit() {
    let imports = Imports::of(&project("src"));
    for folder in layers() {
        let mut circles = imports.circles(&folder);
        circles.retain(|circle| circle.len() > circle_limit(&folder));
        assert!(circles.is_empty(), "{circles:#?}");
    }
}

#[test]
fn every_form_of_import_is_seen_and_no_comment_string_or_test() {
    let sandbox = Sandbox::new();
    let files = [
        ("lib.rs", "mod low; mod high; #[cfg(test)] mod absent;"),
        ("low/mod.rs", "use crate::{high::{self, c::C}};"),
        ("high/mod.rs", "mod a; mod b; mod c; fn f() { a::f() }"),
        ("high/a.rs", "mod inner { use super::super::b::*; }"),
        ("high/b.rs", "fn f() { format!(\"{}\", super::NAME); }"),
        (
            "high/c.rs",
            "// super::a\npub(in crate::high) const C: &str = \"super::a\";\n#[cfg(test)] mod tests { use crate::high::a; }",
        ),
    ];
    for (name, code) in files {
        sandbox.write(name, code);
    }
    let imports = Imports::of(&sandbox.path(""));
    assert_eq!(
        imports.circles("high"),
        [["high/a.rs", "high/b.rs", "high/mod.rs"]]
    );
    assert!(imports.0["high/c.rs"].is_empty());
    assert_eq!(
        breaches(&imports, &["low".into(), "high".into()]),
        ["low/mod.rs uses high/c.rs", "low/mod.rs uses high/mod.rs"]
    );
}
