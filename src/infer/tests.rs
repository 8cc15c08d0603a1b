use proptest::prelude::*;

use super::*;
use crate::addr::Address;
use crate::code::tests::config;
use crate::edit::tests::state_of;
use crate::formats::MoveFile;
use crate::text::shell_word;

/// Each move as `from>to`, then each unresolved address as `address?`.
fn fix(files: &[(&str, &str)], addresses: &[&str]) -> String {
    let state = state_of(
        &addresses
            .iter()
            .map(|address| (*address, &[][..]))
            .collect::<Vec<_>>(),
    );
    let findings = from_config(&state, &config(files)).unwrap();
    let moves = findings
        .moves
        .iter()
        .map(|moved| format!("{}>{}", moved.from, moved.to));
    moves
        .chain(
            findings
                .unresolved
                .iter()
                .map(|it| format!("{}?", it.address)),
        )
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn only_a_certain_shape_moves() {
    let (single, counted) = (
        "resource \"t\" \"a\" {}",
        "resource \"t\" \"a\" {\n count = var.n\n}",
    );
    let keyed = "resource \"t\" \"a\" {\n for_each = var.m\n}";
    let off = "resource \"t\" \"a\" {\n lifecycle { enabled = false }\n}";
    let cases: [(&str, &[&str], &str); 9] = [
        (off, &["t.a[0]"], ""),
        (counted, &["t.a"], "t.a>t.a[0]"),
        (counted, &["t.a", "t.a[0]"], "t.a?"),
        (counted, &["t.a[\"k\"]"], "t.a[\"k\"]?"),
        (single, &["t.a[0]"], "t.a[0]>t.a"),
        (single, &["t.a[1]"], "t.a[1]?"),
        (single, &["t.a[0]", "t.a[1]"], "t.a[0]? t.a[1]?"),
        (single, &["t.old", "u.gone"], "t.old?"),
        (keyed, &["t.a"], "t.a?"),
    ];
    for (main, addresses, expected) in cases {
        assert_eq!(fix(&[("main.tf", main)], addresses), expected, "{main}");
    }
}

#[test]
fn a_moved_block_and_count_at_two_levels_make_one_move() {
    let root = "module \"new\" {\n source = \"./m\"\n count = 1\n}\nmoved {\n from = module.old\n to = module.new\n}";
    let files = [
        ("main.tf", root),
        ("m/main.tf", "resource \"t\" \"a\" {\n count = 1\n}"),
    ];
    assert_eq!(
        fix(&files, &["module.old.t.a"]),
        "module.old.t.a>module.new[0].t.a[0]"
    );
}

#[test]
fn a_block_that_terraform_would_reject_or_must_run_itself_is_not_followed() {
    let declared = "resource \"t\" \"a\" {}\nresource \"t\" \"b\" {}\nresource \"u\" \"c\" {}\n";
    let with = |block: &str| format!("{declared}{block}");
    assert_eq!(
        fix(
            &[("main.tf", &with("moved {\n from = t.a\n to = t.b\n}"))],
            &["t.a"]
        ),
        "t.a?"
    );
    assert_eq!(
        fix(
            &[("main.tf", &with("moved {\n from = t.c\n to = u.c\n}"))],
            &["t.c"]
        ),
        ""
    );
    assert_eq!(
        fix(&[("main.tf", &with("removed {\n from = t.c\n}"))], &["t.c"]),
        ""
    );
}

#[test]
fn a_candidate_in_a_renamed_module_keeps_its_key() {
    let root = "module \"new\" {\n source = \"./m\"\n for_each = toset([\"a\", \"b\"])\n}";
    let config = config(&[("main.tf", root), ("m/main.tf", "resource \"t\" \"x\" {}")]);
    let findings = from_config(&state_of(&[("module.old[\"b\"].t.x", &[])]), &config).unwrap();
    assert_eq!(
        findings.unresolved[0].candidates,
        ["module.new[\"b\"].t.x".parse().unwrap()]
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn an_error_reads_the_same_at_any_width_behind_any_prefix(width in 8..90_usize, prefix in r"([0-9:]{8}Z )?(\[[a-z]{1,5}\] )?(│ )?") {
        let error = "Error: Cross-package move statement\n\n  on .terraform/modules/a.b/main.tf line 108, in data \"t_1\" \"n-2\":\n 108:   count = 1";
        let lines = error.lines().flat_map(|line| line.as_bytes().chunks(width));
        let log: String = lines.map(|line| format!("{prefix}{}\r\n", str::from_utf8(line).unwrap())).collect();
        prop_assert_eq!(read_diagnostics(&log).unwrap(), read_diagnostics(error).unwrap());
    }

    #[test]
    fn any_key_survives_a_line_of_pairs_and_of_a_script(key in r"\PC{0,12}") {
        let to = "t.b".parse::<Address>().unwrap().resource.at(crate::addr::Key::text(&key));
        let state = state_of(&[("t.a", &[])]);
        for line in [format!("t.a -> {to} # why"), format!("tofu state mv t.a {}", shell_word(&to))] {
            prop_assert_eq!(&MoveFile::parse("f", &line).unwrap().intent(&state).unwrap().moves[0].to, &to);
        }
    }
}
