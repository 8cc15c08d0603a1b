//! Which changes to a `for_each` change its keys.

use crate::infer::upgrade::tests::{call, expect_of, moved, nested, resource};

const VARIABLES: &str = r#"
variable "list" { type = list(any) }
variable "set" { type = set(string) }
variable "map" {}
variable "other" {}
variable "on" {}
"#;
const NEW_VARIABLES: &str = r#"
variable "prefix" { default = "" }
variable "extra" { default = {} }
variable "by_index" { default = false }
"#;
const CHANGED: &[&str] = &["breaking KeysChanged t.a"];

/// Each version is a `for_each`, and after a semicolon the value of `local.x`.
#[track_caller]
fn expect(old: &str, new: &str, expected: &[&str]) {
    let version = |text: &str, more: &str| {
        let (for_each, local) = text.split_once(';').unwrap_or((text, "1"));
        let rest = format!("locals {{\nx = {local}\n}}{VARIABLES}{more}");
        nested(
            &[resource("a", &format!("for_each = {for_each}")), rest],
            &[],
        )
    };
    expect_of(&version(old, ""), &version(new, NEW_VARIABLES), expected);
}

#[test]
fn another_spelling_or_other_values_keep_the_keys() {
    let by_name = "{ for g in var.list : g.name => g }";
    let pairs =
        "{ for p in local.x : p.id => p };flatten([for k, v in var.map : [for r in v.roles :";
    expect(
        by_name,
        "{ for n, item in var.list : \"${item.name}\" => n }",
        &[],
    );
    expect(
        by_name,
        "local.x;{ for g in var.list : g[\"name\"] => g.size }",
        &[],
    );
    expect(by_name, "toset(var.list[*].name)", &[]);
    expect(
        by_name,
        "zipmap([for g in var.list : g.name], var.other)",
        &[],
    );
    expect(
        by_name,
        "{ for g in local.x : g.name => g };[for g in var.list : merge(g, { size = 1 })]",
        &[],
    );
    expect(
        by_name,
        "{ for n, g in var.list : (var.by_index ? n : \"${var.prefix}${g.name}\") => g }",
        &[],
    );
    expect("var.map", "{ for k, v in var.map : k => v.size }", &[]);
    expect("var.map", "toset(keys(var.map))", &[]);
    expect(
        "var.map",
        "{ for k, v in var.map : (var.prefix == \"\" ? k : v) => v }",
        &[],
    );
    expect("var.map", "merge(var.map, var.other, var.extra)", &[]);
    expect("var.other.names", "toset(var.other.names)", &[]);
    expect("var.set", "{ for name in var.set : name => 1 }", &[]);
    expect("var.on ? var.map : {}", "var.map", &[]);
    expect(
        "{ for k, v in var.map : lookup(v, \"name\", k) => v }",
        "{ for k, v in var.map : try(v.name, k) => v }",
        &[],
    );
    expect(
        &format!("{pairs} {{ id = \"${{k}}/${{r}}\", size = 1 }}]])"),
        &format!("{pairs} {{ id = \"${{k}}/${{r}}\", size = 2, more = v }}]])"),
        &[],
    );
    expect(
        &format!("{pairs} {{ id = \"${{k}}/${{r}}\" }}]])"),
        &format!("{pairs} {{ id = \"${{k}}-${{r}}\" }}]])"),
        CHANGED,
    );
}

#[test]
fn another_formula_breaks() {
    let by_name = "{ for g in var.list : g.name => g }";
    expect(by_name, "{ for n, g in var.list : n => g }", CHANGED);
    expect(
        by_name,
        "{ for g in var.list : lower(g.name) => g }",
        CHANGED,
    );
    expect(by_name, "{ for g in var.other : g.name => g }", CHANGED);
    expect(
        "{ for k, v in var.map : k => v }",
        "{ for v, k in var.map : k => v }",
        CHANGED,
    );
    expect("var.map", "toset(values(var.map))", CHANGED);
    expect(
        "var.map",
        "{ for n, v in values(var.map) : n => v }",
        CHANGED,
    );
    expect("var.map", "var.by_index ? var.map : {}", CHANGED);
    expect("merge(var.map, var.other)", "var.map", CHANGED);
    expect(
        "local.x;var.map",
        "local.x;{ for k, v in var.map : v.id => v }",
        CHANGED,
    );
    let by_place = "{ for n, g in local.x : n => g };";
    expect(
        &format!("{by_place}var.list"),
        &format!("{by_place}concat(var.list, var.other)"),
        &[],
    );
    expect(
        &format!("{by_place}var.list"),
        &format!("{by_place}concat(var.other, var.list)"),
        CHANGED,
    );
}

#[test]
fn another_condition_is_a_note() {
    let note = &["note RepetitionChanged t.a"];
    expect(
        "var.map",
        "{ for k, v in var.map : k => v if var.on }",
        note,
    );
    expect(
        "var.on ? var.map : {}",
        "local.x ? var.map : {};var.on && var.other",
        note,
    );
}

#[test]
fn keys_are_followed_into_the_modules_that_are_called() {
    let version = |variable: &str, value: &str, more: &str| {
        let sub = [
            format!("variable \"{variable}\" {{}}\n"),
            resource("x", &format!("for_each = var.{variable}")),
        ];
        let calls = call("m", &format!("{variable} = {value}"))
            + &call("n", &format!("{variable} = var.map"));
        nested(&[calls, VARIABLES.to_owned(), more.to_owned()], &sub)
    };
    let old = version("items", "{ for g in var.list : g.name => g }", "");
    expect_of(
        &old,
        &version("renamed", "{ for g in var.list : g.name => 1 }", ""),
        &[],
    );
    expect_of(
        &old,
        &version("items", "{ for g in var.list : g.id => g }", ""),
        &["breaking KeysChanged module.m.t.x"],
    );
    let old = version("items", "{ a = 1, b = 1 }", "");
    let lost = ["breaking KeyRemoved module.m.t.x[\"b\"]"];
    expect_of(&old, &version("items", "{ a = 2, c = 1 }", ""), &lost);
    let block = moved("module.m.t.x[\"b\"]", "module.m.t.x[\"c\"]");
    expect_of(&old, &version("items", "{ a = 2, c = 1 }", &block), &[]);
}

#[test]
fn keys_that_come_from_a_renamed_block_stay() {
    let version = |name: &str, more: String| {
        let user = resource(
            "z",
            &format!("for_each = {{ for k, v in t.{name} : k => v.id }}"),
        );
        nested(
            &[
                resource(name, "for_each = var.map"),
                user,
                VARIABLES.to_owned(),
                more,
            ],
            &[],
        )
    };
    expect_of(
        &version("a", String::new()),
        &version("b", moved("t.a", "t.b")),
        &[],
    );
}

#[test]
fn locals_that_double_or_never_end_are_cut_short() {
    let local = |n: usize| format!("l{n} = merge(local.l{0}, local.l{0})\n", (n + 1) % 2000);
    let locals = format!("locals {{\n{}}}\n", String::from_iter((0..2000).map(local)));
    let version = |for_each: &str| nested(&[resource("a", for_each), locals.clone()], &[]);
    let old = version("for_each = local.l0");
    expect_of(&old, &version("for_each = (local.l0)"), &[]);
    expect_of(&old, &version("for_each = var.map"), CHANGED);
}

#[test]
fn a_fallback_keeps_the_keys_only_if_it_comes_last() {
    let keyed = |key: &str| format!("{{ for k, v in var.map : \"${{{key}}}/${{k}}\" => v }}");
    let note = &["note RepetitionChanged t.a"];
    expect(
        &keyed("v.region"),
        &keyed("coalesce(v.region, \"none\")"),
        note,
    );
    expect(
        &keyed("v.region"),
        &keyed("coalesce(v.zone, v.region)"),
        CHANGED,
    );
}

#[test]
fn a_default_that_gives_keys_must_keep_them() {
    let version = |default: &str| {
        let variable = format!("variable \"names\" {{ default = {default} }}\n");
        nested(
            &[resource("a", "for_each = toset(var.names)"), variable],
            &[],
        )
    };
    let old = version("[\"a\"]");
    expect_of(&old, &version("[\"b\", \"a\"]"), &[]);
    expect_of(
        &old,
        &version("[\"b\"]"),
        &["breaking KeyRemoved t.a[\"a\"]"],
    );
}
