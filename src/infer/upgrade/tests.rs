//! Each rule, on small modules.

use super::*;
use crate::code::tests::directory;
use crate::code::{Codebase, Disk, Tool};

const OPTIONAL: &str = "count = var.on ? 1 : 0";
const OPEN_COUNT: &str = "count = var.n";
const OPEN_KEYS: &str = "for_each = var.keys";

pub fn resource(name: &str, body: &str) -> String {
    format!("resource \"t\" \"{name}\" {{\n{body}\n}}\n")
}

pub fn call(name: &str, body: &str) -> String {
    format!("module \"{name}\" {{\nsource = \"./sub\"\n{body}\n}}\n")
}

pub fn moved(from: &str, to: &str) -> String {
    format!("moved {{\nfrom = {from}\nto = {to}\n}}\n")
}

/// A root module, and a submodule in `sub`.
pub fn nested(root: &[String], sub: &[String]) -> Codebase {
    let (root, sub) = (root.concat(), sub.concat());
    let (folder, _) = directory(&[("main.tf", &root), ("sub/main.tf", &sub)]);
    Codebase::of_module(&Disk, folder.path(), Tool::OpenTofu)
        .unwrap()
        .unwrap()
}

fn module(root: &[String]) -> Codebase {
    nested(root, &[resource("x", "")])
}

/// The findings, and then the moves.
fn summary(report: &Report) -> Vec<String> {
    let findings = report.findings.iter().map(|it| {
        let cure = if it.has_move { " cured" } else { "" };
        format!("{} {:?} {}{cure}", it.severity, it.kind, it.address)
    });
    let moves = report.moves.iter();
    let moves = moves.map(|it| format!("{}: {} > {}", it.folder, it.from, it.to));
    findings.chain(moves).collect()
}

#[track_caller]
pub fn expect_of(old: &Codebase, new: &Codebase, expected: &[&str]) {
    assert_eq!(
        summary(&compare(old, new, &mut Allowed::default()).unwrap()),
        expected
    );
}

#[track_caller]
fn expect(old: &[String], new: &[String], expected: &[&str]) {
    expect_of(&module(old), &module(new), expected);
}

#[test]
fn index_zero_is_implied_only_for_a_resource_that_no_block_names() {
    expect(&[resource("a", "")], &[resource("a", OPTIONAL)], &[]);
    expect(&[resource("a", OPTIONAL)], &[resource("a", "")], &[]);
    expect(
        &[resource("a", OPEN_COUNT)],
        &[resource("a", "")],
        &["note KeysNotMoved t.a"],
    );
    expect(
        &[resource("a", "count = 2")],
        &[resource("a", "")],
        &["breaking CountRemoved t.a[1]"],
    );
    expect(
        &[resource("a", "")],
        &[resource("a", OPTIONAL), moved("t.z", "t.a")],
        &["breaking CountAdded t.a cured", ": t.a > t.a[0]"],
    );
    expect(
        &[call("m", "")],
        &[call("m", OPTIONAL)],
        &[
            "breaking CountAdded module.m cured",
            ": module.m > module.m[0]",
        ],
    );
}

#[test]
fn nothing_is_implied_in_a_renamed_module() {
    expect_of(
        &module(&[call("m", "")]),
        &nested(
            &[call("n", ""), moved("module.m", "module.n")],
            &[resource("x", OPTIONAL)],
        ),
        &[
            "breaking CountAdded module.m.t.x cured",
            ": module.n.t.x > module.n.t.x[0]",
        ],
    );
}

#[test]
fn a_key_is_proposed_only_where_there_is_no_choice() {
    let one_key = resource("a", "for_each = toset([\"k\"])");
    expect(
        &[resource("a", "")],
        &[one_key],
        &["breaking ForEachAdded t.a cured", ": t.a > t.a[\"k\"]"],
    );
    let (old, new) = ([resource("a", OPEN_COUNT)], [resource("a", OPEN_KEYS)]);
    expect(&old, &new, &["breaking CountToForEach t.a"]);
    let report = compare(&module(&old), &module(&new), &mut Allowed::default()).unwrap();
    assert_eq!(report.findings[0].candidates, ["t.a[\"KEY\"]"]);
    expect(
        &old,
        &[resource("a", OPEN_KEYS), moved("t.a[0]", "t.a[\"k\"]")],
        &["note KeysNotMoved t.a"],
    );
}

#[test]
fn a_changed_expression_is_a_note_unless_it_is_written_out() {
    let counted = |count: &str| [resource("a", &format!("count = {count}"))];
    expect(
        &counted("var.n"),
        &counted("var.m"),
        &["note RepetitionChanged t.a"],
    );
    expect(
        &counted("max(var.n,1)"),
        &counted("max( var.n, /* x */ 1 )"),
        &[],
    );
    expect(&counted("2"), &counted("3"), &[]);
    expect(
        &counted("3"),
        &counted("2"),
        &["breaking KeyRemoved t.a[2]"],
    );
}

#[test]
fn chained_and_nested_blocks_carry_objects() {
    expect(
        &[resource("a", "")],
        &[resource("c", ""), moved("t.b", "t.c"), moved("t.a", "t.b")],
        &[],
    );
    expect_of(
        &module(&[call("m", ""), resource("a", "")]),
        &nested(
            &[
                call("n", ""),
                moved("module.m", "module.n"),
                moved("t.a", "module.n.t.a"),
            ],
            &[resource("y", ""), resource("a", ""), moved("t.x", "t.y")],
        ),
        &[],
    );
    expect_of(
        &module(&[call("m", "")]),
        &nested(
            &[call("m", OPTIONAL), moved("module.m", "module.m[0]")],
            &[resource("y", ""), moved("t.x", "t.y")],
        ),
        &[],
    );
}

#[test]
fn what_holds_no_object_or_is_let_go_may_disappear() {
    let data = || "data \"t\" \"d\" {}\n".to_owned();
    expect_of(
        &nested(
            &[data(), call("m", ""), resource("a", "count = 0")],
            &[data()],
        ),
        &module(&[]),
        &[],
    );
    let removed = |rest: &str| format!("removed {{\nfrom = t.a\n{rest}\n}}\n");
    let old = [resource("a", OPEN_KEYS)];
    expect(&old, &[removed("lifecycle { destroy = false }")], &[]);
    expect(&old, &[removed("")], &["note DestroyedOnPurpose t.a"]);
    expect(
        &old,
        &[removed(""), old[0].clone()],
        &["breaking RemovedStillDeclared t.a"],
    );
}

#[test]
fn faulty_moved_blocks_are_found() {
    let a = || resource("a", "");
    expect(
        &[a()],
        &[moved("t.a", "t.typo")],
        &["breaking MovedToUndeclared t.a"],
    );
    expect(
        &[],
        &[moved("t.a", "t.typo")],
        &["note MovedToUndeclared t.a"],
    );
    expect(
        &[],
        &[a(), resource("b", ""), moved("t.a", "t.b")],
        &["breaking MovedFromDeclared t.a"],
    );
    expect(
        &[],
        &[moved("t.a", "t.b"), moved("t.b", "t.a")],
        &["breaking MovedCycle t.a"],
    );
    expect(
        &[],
        &[a(), moved("t.b", "t.a"), moved("t.c", "t.a")],
        &["breaking MovedAmbiguous t.c"],
    );
    expect(
        &[a(), resource("b", "")],
        &[a(), moved("t.b", "t.a")],
        &["breaking MovedToOccupied t.b"],
    );
}

#[test]
fn a_deleted_block_breaks_unless_terraform_implies_it() {
    expect(
        &[resource("b", ""), moved("t.a", "t.b")],
        &[resource("b", "")],
        &["breaking MovedBlockDeleted t.a cured", ": t.a > t.b"],
    );
    expect(
        &[resource("a", OPTIONAL), moved("t.a", "t.a[0]")],
        &[resource("a", OPTIONAL)],
        &[],
    );
}

#[test]
fn fetched_modules_give_notes() {
    let fetched = |version: &str| {
        format!("module \"r\" {{\nsource = \"a/b/c\"\nversion = \"{version}\"\n}}\n")
    };
    expect(
        &[fetched("1"), resource("a", "")],
        &[fetched("2"), moved("t.a", "module.r.t.a")],
        &[
            "note VersionChanged module.r",
            "note MovedAcrossPackages t.a",
        ],
    );
}

#[test]
fn a_rename_is_proposed_only_where_one_body_fits() {
    expect(
        &[resource("a", "v = 1"), resource("b", "v = t.a.id")],
        &[resource("c", "v = 1"), resource("d", "v = t.c.id")],
        &[
            "breaking Renamed t.a cured",
            "breaking Renamed t.b cured",
            ": t.a > t.c",
            ": t.b > t.d",
        ],
    );
    let old = [resource("a", "v = 1")];
    expect(&old, &[resource("b", "v = 2")], &["breaking Deleted t.a"]);
    expect(
        &old,
        &[resource("b", "v = 1"), resource("c", "v = 1")],
        &["breaking Deleted t.a"],
    );
}

#[test]
fn a_move_into_or_out_of_a_submodule_is_seen_through_its_variables() {
    let flat = module(&[resource("a", "v = \"web-1\"")]);
    let split = nested(
        &[call("m", "name = \"web\"")],
        &[resource("b", "v = \"${var.name}-1\"")],
    );
    expect_of(
        &flat,
        &split,
        &["breaking MovedToModule t.a cured", ": t.a > module.m.t.b"],
    );
    expect_of(
        &split,
        &flat,
        &["breaking Deleted module.m cured", ": module.m.t.b > t.a"],
    );
}

#[test]
fn a_block_goes_in_the_submodule_whose_keys_are_not_known() {
    let version = |body: &str, name: &str| nested(&[call("m", body)], &[resource(name, "v = 1")]);
    let finding = "breaking Renamed module.m.t.a cured";
    expect_of(
        &version(OPEN_KEYS, "a"),
        &version(OPEN_KEYS, "b"),
        &[finding, "sub: t.a > t.b"],
    );
    expect_of(
        &version(OPTIONAL, "a"),
        &version(OPTIONAL, "b"),
        &[finding, ": module.m[0].t.a > module.m[0].t.b"],
    );
}

#[test]
fn an_allowed_address_covers_only_its_own_call() {
    let calls = [call("m", ""), call("n", "")];
    let (old, new) = (module(&calls), nested(&calls, &[]));
    let allowing = |addresses: &[&str]| {
        let mut allowed = Allowed::new(addresses.iter().map(|it| it.parse().unwrap()).collect());
        let mut report = compare(&old, &new, &mut allowed).unwrap();
        report.findings.extend(allowed.unused());
        summary(&report)
    };
    assert_eq!(allowing(&["module.m"]), ["breaking Deleted module.n.t.x"]);
    assert_eq!(
        allowing(&["module.m", "module.n.t.x", "t.z"]),
        ["note Deleted module.m.t.x", "note UnusedAllow t.z"]
    );
}

#[test]
fn a_folder_is_compared_once_however_many_calls_lead_to_it() {
    let version = |leaf: &str| {
        let twice = |depth: usize| {
            let call = |name| format!("module \"{name}\" {{ source = \"../{}\" }}\n", depth + 1);
            (format!("{depth}/main.tf"), call("a") + &call("b"))
        };
        let mut files: Vec<(String, String)> = (0..40).map(twice).collect();
        files.push(("40/main.tf".into(), resource(leaf, "v = 1")));
        let files: Vec<(&str, &str)> = files
            .iter()
            .map(|(a, b)| (a.as_str(), b.as_str()))
            .collect();
        Codebase::of_module(&Disk, &directory(&files).0.path().join("0"), Tool::OpenTofu)
            .unwrap()
            .unwrap()
    };
    let report = compare(&version("old"), &version("new"), &mut Allowed::default()).unwrap();
    assert_eq!(report.findings.len(), 1);
    assert_eq!(summary(&report)[1..], ["../40: t.old > t.new"]);
}

#[test]
fn a_module_that_calls_itself_is_refused() {
    let (folder, _) = directory(&[("main.tf", "module \"m\" { source = \"./\" }")]);
    let error = Codebase::of_module(&Disk, folder.path(), Tool::OpenTofu)
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .starts_with("main.tf:1: the module calls itself")
    );
}

#[test]
fn a_key_that_only_users_know_is_not_taken_as_declared() {
    let block = moved("module.m[\"old\"].t.x", "module.m[\"new\"].t.x");
    expect(&[call("m", OPEN_KEYS)], &[call("m", OPEN_KEYS), block], &[]);
}

#[test]
fn no_move_is_proposed_to_a_block_without_instances() {
    expect(
        &[call("m", "")],
        &[call("m", "count = 0")],
        &["breaking CountAdded module.m"],
    );
}

#[test]
fn a_new_count_is_a_note_if_its_variable_is_off_by_default() {
    let with_default = |value: &str| {
        [
            format!("variable \"on\" {{ default = {value} }}\n"),
            resource("a", OPTIONAL),
        ]
    };
    expect(&[resource("a", "")], &with_default("true"), &[]);
    expect(
        &[resource("a", "")],
        &with_default("false"),
        &["note RepetitionChanged t.a"],
    );
    expect(&with_default("false"), &with_default("false"), &[]);
}

#[test]
fn a_deleted_block_that_led_nowhere_is_no_finding() {
    let dead = moved("t.x", "module.m.t.x");
    expect(&[call("m", OPEN_KEYS), dead], &[call("m", OPEN_KEYS)], &[]);
    expect(
        &[resource("b", OPEN_KEYS), moved("t.a", "t.b")],
        &[resource("b", OPEN_KEYS)],
        &["breaking MovedBlockDeleted t.a cured", ": t.a > t.b"],
    );
}

#[test]
fn enabled_is_a_count_without_a_key() {
    let enabled = |value: &str| format!("lifecycle {{ enabled = {value} }}");
    let (plain, off, optional) = (String::new(), enabled("false"), enabled("var.on"));
    expect(
        &[resource("a", &plain)],
        &[resource("a", &off)],
        &["breaking KeyRemoved t.a"],
    );
    expect(
        &[call("m", OPTIONAL)],
        &[call("m", &off)],
        &["breaking KeyRemoved module.m"],
    );
    expect(
        &[resource("a", &plain)],
        &[resource("a", &optional)],
        &["note RepetitionChanged t.a"],
    );
    expect(&[resource("a", &off)], &[], &[]);
    expect(&[call("m", OPTIONAL)], &[call("m", &optional)], &[]);
    expect(&[call("m", &optional)], &[call("m", OPTIONAL)], &[]);
}

#[test]
fn a_removed_block_without_lifecycle_forgets_in_a_tofu_file() {
    let (folder, _) = directory(&[("main.tofu", "removed { from = t.a }")]);
    let new = Codebase::of_module(&Disk, folder.path(), Tool::OpenTofu);
    expect_of(&module(&[resource("a", "")]), &new.unwrap().unwrap(), &[]);
}

#[test]
fn the_interface_of_the_module_itself_must_stay() {
    let variable = |name: &str, body: &str| format!("variable \"{name}\" {{ {body} }}\n");
    let output = "output \"o\" { value = 1 }\n".to_owned();
    let optional = "default = null";
    let old = [
        variable("a", ""),
        variable("b", optional),
        variable("c", ""),
        output,
    ];
    let new = [
        variable("b", ""),
        variable("c", ""),
        variable("d", ""),
        variable("e", optional),
    ];
    expect(
        &old,
        &new,
        &[
            "breaking VariableRemoved var.a",
            "breaking VariableRequired var.b",
            "breaking VariableRequired var.d",
            "breaking OutputRemoved output.o",
        ],
    );
    let calls = [call("m", "")];
    expect_of(&nested(&calls, &old), &nested(&calls, &new), &[]);
}
