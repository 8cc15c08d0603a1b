use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::addr::{Address, Resource};
use crate::change::{Fingerprinter, Footprint, Inversion};
use crate::formats::emit::{Format, emit};
use crate::sides::Sides;
use crate::state::State;

/// Each instance is `(address, dependencies)`, and its id is its first address.
pub fn state_of(instances: &[(&str, &[&str])]) -> State {
    let mut parsed: Vec<(Address, &[&str])> = instances
        .iter()
        .map(|(at, list)| (at.parse().unwrap(), *list))
        .collect();
    parsed.sort_by_key(|(at, _)| (at.module().to_string(), at.clone()));
    let resources = parsed.chunk_by(|a, b| a.0.resource == b.0.resource).map(|group| {
        let objects = group.iter().map(|(at, list)| {
            let key = match &at.key {
                crate::addr::Key::None => String::new(),
                crate::addr::Key::Index(index) => format!(r#""index_key":{index},"#),
                text => format!(r#""index_key":{},"#, json!(text.bare())),
            };
            let list = if list.is_empty() { String::new() } else { format!(r#","dependencies":{}"#, json!(list)) };
            format!(r#"{{{key}"schema_version":0,"attributes":{{"id":{}}}{list}}}"#, json!(at))
        });
        let Resource { module, kind, name, .. } = &group[0].0.resource;
        let module = if module.is_root() { String::new() } else { format!(r#""module":{},"#, json!(module.to_string())) };
        format!(
            r#"{{{module}"mode":"managed","type":"{kind}","name":"{name}","provider":"provider[\"x/y/z\"]","instances":[{}]}}"#,
            objects.collect::<Vec<_>>().join(",")
        )
    });
    let resources = resources.collect::<Vec<_>>().join(",");
    State::parse(
        format!(r#"{{"version":4,"serial":1,"lineage":"l","resources":[{resources}]}}"#).into(),
    )
    .unwrap()
}

fn pairs(words: &[&str]) -> Vec<Pair> {
    words
        .chunks(2)
        .map(|pair| Pair::parse(pair[0], pair[1], None).unwrap())
        .collect()
}

fn mv(state: &State, words: &[&str]) -> crate::error::Result<ChangeSet> {
    Intent::pairs(state, &pairs(words), &"".into()).check(state)
}

fn inverse(edits: &Edits, before: &State, now: &State) -> Intent {
    let footprint = Footprint::new(&Sides::one(before), edits, Default::default(), usize::MAX);
    let fingerprinter = Fingerprinter {
        lineage: before.lineage(),
    };
    let inversion = Inversion {
        edits,
        footprint: &footprint,
        fingerprinter,
        now,
        before: Some(before),
        was_disturbed: &|_| false,
        reason: "".into(),
    };
    inversion.intent().unwrap()
}

fn lists(state: &State) -> Vec<String> {
    let list = |it: &crate::state::Instance| {
        state
            .dependencies(&state.objects()[it.objects.start])
            .join(" ")
    };
    state
        .instances()
        .iter()
        .map(|it| format!("{}: {}", it.address, list(it)))
        .collect()
}

fn ids(state: &State) -> Vec<(String, Value)> {
    state
        .instances()
        .iter()
        .map(|it| {
            (
                it.address.to_string(),
                state.attributes(it).values["id"].clone(),
            )
        })
        .collect()
}

#[test]
fn a_swap_swaps_the_dependencies_too() {
    let state = state_of(&[("t.a", &[]), ("t.b", &["t.a"]), ("t.c", &["t.b", "t.gone"])]);
    let result = mv(&state, &["t.a", "t.b", "t.b", "t.a"])
        .unwrap()
        .result(&state)
        .unwrap();
    assert_eq!(lists(&result), ["t.a: t.b", "t.b: ", "t.c: t.a t.gone"]);
}

#[test]
fn a_split_resource_is_named_at_each_new_address() {
    let state = state_of(&[("t.a[0]", &[]), ("t.a[1]", &[]), ("t.c", &["t.a"])]);
    let result = mv(&state, &["t.a[1]", "module.m[0].t.b"])
        .unwrap()
        .result(&state)
        .unwrap();
    assert_eq!(lists(&result)[1], "t.c: module.m.t.b t.a");
}

#[test]
fn a_dependent_ignores_its_modules_other_instances() {
    let list: &[&str] = &["module.m.t.a"];
    let state = state_of(&[
        ("module.m[0].t.a", &[]),
        ("module.m[0].t.b", list),
        ("module.m[1].t.a", &[]),
        ("module.m[1].t.b", list),
    ]);
    let result = mv(&state, &["module.m[1]", "module.n"])
        .unwrap()
        .result(&state)
        .unwrap();
    assert_eq!(
        [&lists(&result)[1], &lists(&result)[3]],
        [
            "module.m[0].t.b: module.m.t.a",
            "module.n.t.b: module.n.t.a"
        ]
    );
}

#[test]
fn a_merge_drops_the_entry_that_closes_a_cycle() {
    let state = state_of(&[("t.a", &[]), ("t.b", &["t.a"]), ("t.c", &["t.a", "t.b"])]);
    let change = mv(&state, &["t.a", "t.x[0]", "t.c", "t.x[1]"]).unwrap();
    assert_eq!(
        lists(&change.result(&state).unwrap()),
        ["t.b: ", "t.x[0]: ", "t.x[1]: t.b"]
    );
    assert_eq!(
        change.warnings,
        ["t.b no longer lists t.x as a dependency, since that would be a cycle"]
    );
}

#[test]
fn every_problem_is_listed_at_once() {
    let state = state_of(&[
        ("t.a", &[]),
        ("t.b", &[]),
        ("t.c", &[]),
        ("t.d", &[]),
        ("t.e", &[]),
    ]);
    let error = mv(
        &state,
        &[
            "t.a", "t.b", "t.c", "u.c", "t.d", "t.z", "t.e", "t.z", "t.nope", "t.y",
        ],
    )
    .err()
    .unwrap();
    for part in [
        "4 problems",
        "t.b is occupied",
        "cannot change the type",
        "t.d, t.e would all",
        "t.nope is not",
    ] {
        assert!(error.to_string().contains(part), "{part}: {error}");
    }
}

fn any_address() -> impl Strategy<Value = String> {
    r#"(module\.[mn](\[0\]|\["k"\])?\.){0,2}t\.[abc](\[[012]\]|\["k"\])?"#
}

/// A state, and a sound set of moves for it.
fn any_case() -> impl Strategy<Value = (State, Vec<Move>)> {
    let addresses = prop::collection::btree_set(any_address(), 2..12).prop_map(Vec::from_iter);
    let shuffled =
        addresses.prop_flat_map(|all| (Just(all.clone()).prop_shuffle(), Just(all).prop_shuffle()));
    let lists = prop::collection::vec(
        prop::collection::vec(r"(module\.[mn]\.)?t\.[abc]", 0..4),
        12,
    );
    (shuffled, lists, 1..12_usize).prop_map(|((sources, destinations), lists, size)| {
        // Entries point only to smaller names, since a real state has no cycle.
        let own = |at: &String| {
            at.parse::<Address>()
                .unwrap()
                .resource
                .declared()
                .to_string()
        };
        let lists: Vec<Vec<&str>> = (sources.iter().zip(&lists))
            .map(|(at, list)| {
                list.iter()
                    .filter(|name| **name < own(at))
                    .map(String::as_str)
                    .collect()
            })
            .collect();
        let stored = sources
            .iter()
            .take(size)
            .zip(&lists)
            .map(|(at, list)| (at.as_str(), list.as_slice()));
        let state = state_of(&stored.collect::<Vec<_>>());
        let ends = sources.iter().take(size).zip(&destinations);
        (
            state,
            ends.map(|(from, to)| {
                Move::new(from.parse().unwrap(), to.parse().unwrap(), &"".into())
            })
            .collect(),
        )
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn no_object_is_lost_or_duplicated((state, moves) in any_case()) {
        let mut expected: Vec<_> = moves.iter().map(|it| (it.to.clone(), json!(it.from))).collect();
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        let expected: Vec<_> = expected.into_iter().map(|(at, id)| (at.to_string(), id)).collect();
        let result = Intent::of_moves(moves).check(&state).unwrap().result(&state).unwrap();
        prop_assert_eq!(ids(&result), expected);
        prop_assert_eq!((result.serial(), result.objects().len()), (2, state.objects().len()));
    }

    #[test]
    fn a_change_and_its_inverse_restore_the_bytes((state, moves) in any_case()) {
        let change = Intent::of_moves(moves).check(&state).unwrap();
        let result = change.result(&state).unwrap();
        let edits: Edits = serde_json::from_value(json!(*change.edits)).unwrap();
        let back = inverse(&edits, &state, &result).check(&result).unwrap();
        let text = |state: &State| String::from_utf8(state.bytes().to_vec()).unwrap();
        prop_assert_eq!(text(&back.result(&result).unwrap()), text(&state).replace(r#""serial":1"#, r#""serial":3"#));
    }

    #[test]
    fn emitted_commands_compose_to_the_same_moves((state, moves) in any_case()) {
        let change = Intent::of_moves(moves).check(&state).unwrap();
        let script = emit(Format::Commands, &state, &change.edits, "terraform").unwrap();
        let words: Vec<String> = script.lines().skip(2).flat_map(|line| shlex::split(line).unwrap().split_off(3)).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let replayed = Intent::script(&state, &pairs(&words), &"".into()).check(&state).unwrap();
        prop_assert_eq!(&replayed.edits.moves, &change.edits.moves);
    }
}

#[test]
fn a_move_between_states_is_undone_with_the_dependency_that_it_dropped() {
    let source = state_of(&[("t.a", &["t.b"]), ("t.b", &[])]);
    let destination = state_of(&[("t.c", &[])]);
    let intent = Intent::pairs(&source, &pairs(&["t.a", "t.b"]), &"".into());
    let there = Transfer::new(intent, &source, &destination).unwrap();
    let left = there.source.result(&source).unwrap();
    let arrived = there.destination.result(&destination).unwrap();
    assert_eq!(lists(&arrived), ["t.b: ", "t.c: "]);
    let inverse = inverse(&there.edits, &source, &arrived);
    let back = Transfer::new(inverse, &arrived, &left).unwrap();
    assert_eq!(
        lists(&back.destination.result(&left).unwrap()),
        lists(&source)
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_bounded_search_finds_what_a_full_one_does(
        stored in prop::collection::btree_set(r"(module\.(a|ab|b)(\[[01]\])?\.){0,2}[st]\.(a|ab|b)(\[[01]\])?", 1..24),
        pattern in r"(module\.(a|ab|a\*|\*b|\*)(\[[0*]\])?\.|\*\*\.){0,2}([t*]\.(a|a\*|\*b|\*)(\[[0*]\])?|module\.(a|a\*)(\[[0*]\])?|module\.a\.\*\*)",
    ) {
        let instances: Vec<(&str, &[&str])> = stored.iter().map(|it| (it.as_str(), &[][..])).collect();
        let (state, pattern) = (state_of(&instances), pattern.parse().unwrap());
        let found: Vec<&Address> = select(&state, &pattern).collect();
        let all = state.instances().iter().map(|it| &it.address);
        let matching = all.filter(|it| pattern.find(it, crate::addr::Keyless::NoKey).is_some());
        prop_assert_eq!(found, matching.collect::<Vec<_>>());
    }
}

#[test]
fn a_wildcard_key_does_not_search_other_resources() {
    let state = state_of(&[
        ("t.a[0]", &[]),
        ("t.ab[0]", &[]),
        ("module.m[0].t.a", &[]),
        ("module.m[0].t.b", &[]),
        ("module.n[0].t.a", &[]),
    ]);
    for pattern in ["t.a[*]", "module.m[*].t.a", "module.n[*]"] {
        assert_eq!(
            state.around(&pattern.parse().unwrap()).count(),
            1,
            "{pattern}"
        );
    }
}

#[test]
fn a_split_that_swells_the_lists_is_announced_and_has_a_limit() {
    let split = |keys: usize| {
        let named = |name: &'static str| (0..keys).map(move |key| format!("t.{name}[{key}]"));
        let addresses: Vec<String> = named("a").chain(named("b")).collect();
        let lists = |at: &str| {
            if at.starts_with("t.b") {
                &["t.a"][..]
            } else {
                &[]
            }
        };
        let instances: Vec<_> = addresses
            .iter()
            .map(|at| (at.as_str(), lists(at)))
            .collect();
        mv(&state_of(&instances), &["t.a[*]", "t.a_*"]).map(|set| set.warnings)
    };
    assert_eq!(split(3).unwrap(), [""; 0]);
    assert!(split(100).unwrap()[0].contains("adds 9900 entries"));
    assert!(
        split(2001)
            .unwrap_err()
            .to_string()
            .contains("the limit is")
    );
}
