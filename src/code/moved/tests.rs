use super::*;
use crate::addr::{Module, MovedBlock, Place};
use crate::code::Codebase;
use crate::code::tests::config;

/// Blocks written as `HOME: FROM > TO`, or as `FROM > TO` in the root.
fn blocks(lines: &[impl AsRef<str>]) -> Vec<(Module, MovedBlock)> {
    let block = |(at, line): (usize, &str)| {
        let (home, ends) = line.split_once(": ").unwrap_or(("", line));
        let (from, to) = ends.split_once(" > ").unwrap();
        let block = MovedBlock {
            from: from.parse().unwrap(),
            to: to.parse().unwrap(),
            place: Place {
                file: "m.tf".into(),
                line: at + 1,
            },
        };
        (home.parse().unwrap(), block)
    };
    lines
        .iter()
        .map(AsRef::as_ref)
        .enumerate()
        .map(block)
        .collect()
}

fn followed(lines: &[impl AsRef<str>], stored: &str) -> String {
    let blocks = blocks(lines);
    let index = MovedBlocks::new(blocks.iter().map(|(home, block)| (home, block)));
    match index.follow(&stored.parse().unwrap()) {
        Ok((end, _)) => end.to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn blocks_chain_in_any_written_order_and_across_modules() {
    let mut lines = [
        "module.n: t.b[0] > t.c",
        "module.m > module.n",
        "module.n: t.a > t.b",
        "module.n[1].t.c > t.out",
        "module.n: t.a > t.b",
    ];
    for _ in 0..lines.len() {
        assert_eq!(followed(&lines, "module.m[1].t.a[0]"), "t.out");
        assert_eq!(followed(&lines, "module.m[2].t.a[0]"), "module.n[2].t.c");
        assert_eq!(followed(&lines, "module.m[1].t.a[1]"), "module.n[1].t.b[1]");
        lines.rotate_left(1);
    }
}

#[test]
fn a_module_can_be_wrapped_in_itself_and_a_data_source_moves() {
    let wrapped = followed(&["module.a > module.a.module.b"], "module.a.t.x");
    assert_eq!(wrapped, "module.a.module.b.t.x");
    assert_eq!(followed(&["data.t.a > data.t.b"], "data.t.a"), "data.t.b");
}

#[test]
fn a_callers_block_for_one_instance_leaves_the_others_to_the_module() {
    let lines = ["module.m[2].t.a > t.kept", "module.m: t.a > t.b"];
    assert_eq!(followed(&lines, "module.m[0].t.a"), "module.m[0].t.b");
}

#[test]
fn a_cycle_or_two_destinations_stop_only_the_addresses_that_reach_them() {
    let lines = [
        "t.a > t.b",
        "t.b > t.a",
        "t.c > t.d",
        "t.c > t.e",
        "t.f > t.f",
        "t.g > t.h",
    ];
    assert!(followed(&lines, "t.a").starts_with("m.tf:2: the moved blocks form a cycle"));
    assert!(followed(&lines, "t.f").starts_with("m.tf:5: the moved blocks form a cycle"));
    assert_eq!(
        followed(&lines, "t.c[1]"),
        "m.tf:3: m.tf:4 also moves t.c, to another address"
    );
    assert_eq!(followed(&lines, "t.g"), "t.h");
}

#[test]
fn many_blocks_stay_within_the_budget_unless_each_waits_for_each() {
    let rekeyed = Vec::from_iter((0..5_000).map(|n| format!("t.a[{n}] > t.a[\"{n}\"]")));
    assert_eq!(followed(&rekeyed, "t.a[7]"), "t.a[\"7\"]");
    let through_one = |n| [format!("t.x{n} > t.a"), format!("t.a > t.y{n}")];
    let tangled = Vec::from_iter((0..1_600).flat_map(through_one));
    assert!(followed(&tangled, "t.z").contains("addresses and moves to follow"));
}

#[test]
fn each_kind_of_fault_is_found() {
    let moved = |from, to| format!("moved {{\n from = t.{from}\n to = t.{to}\n}}\n");
    let kept = "resource \"t\" \"kept\" {}\n";
    let kinds = |text: String| {
        let code = config(&[("main.tf", &(text + kept))]);
        Vec::from_iter(
            faults(&code, Codebase::ROOT)
                .unwrap()
                .iter()
                .map(|it| it.kind),
        )
    };
    assert_eq!(kinds(moved("a", "b") + &moved("b", "kept")), []);
    assert_eq!(
        kinds(moved("a", "b") + &moved("b", "a")),
        [FaultKind::Cycle]
    );
    assert_eq!(
        kinds(moved("a", "kept") + &moved("b", "kept")),
        [FaultKind::Ambiguous]
    );
    assert_eq!(kinds(moved("kept", "b")), [FaultKind::StillDeclared]);
    assert_eq!(
        kinds("removed {\n from = t.kept\n}\n".into()),
        [FaultKind::RemovedStillDeclared]
    );
}
