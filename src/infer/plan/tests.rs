//! What must hold for every recorded scenario, however its plan is disguised.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Knowledge, Matching};
use crate::code::Codebase;
use crate::infer::Findings;
use crate::state::State;
use crate::tfplan::{Action, Plan, PlannedChange};

const SEEDS: [u64; 3] = [1, 2, 3];
/// The fields of a plan or a state that hold addresses.
const ADDRESS_FIELDS: [&str; 8] = [
    "address",
    "dependencies",
    "depends_on",
    "module",
    "module_address",
    "previous_address",
    "references",
    "resource",
];

#[derive(Clone)]
struct Scenario {
    folder: PathBuf,
    plan: Value,
    state: Value,
}

fn scenarios() -> Vec<Scenario> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/scenarios");
    let read = |path: PathBuf| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let mut all = Vec::new();
    for entry in fs::read_dir(root).unwrap() {
        let folder = entry.unwrap().path();
        if folder.is_dir() {
            let (plan, state) = (
                read(folder.join("plan.json")),
                read(folder.join("terraform.tfstate")),
            );
            all.push(Scenario {
                folder,
                plan,
                state,
            });
        }
    }
    assert!(!all.is_empty());
    all
}

impl Scenario {
    fn parsed_plan(&self) -> Plan {
        Plan::parse(self.plan.to_string().as_bytes()).unwrap()
    }

    fn findings(&self) -> Findings {
        let state = State::parse(self.state.to_string().into_bytes()).unwrap();
        let (plan, config) = (self.parsed_plan(), Codebase::default());
        Matching::new(&plan, &state, &config, &Knowledge::default())
            .unwrap()
            .findings()
    }

    fn pairs(&self) -> BTreeSet<(String, String)> {
        let moves = self.findings().moves.into_iter().filter(|it| !it.parked);
        moves
            .map(|it| (it.from.to_string(), it.to.to_string()))
            .collect()
    }

    fn changes(&self) -> &[Value] {
        self.plan["resource_changes"].as_array().unwrap()
    }

    /// Adds an object of the model's type, with values that no other has. It is created or deleted.
    fn with_stranger(&self, model: &Value, is_created: bool) -> Self {
        let mut grown = self.clone();
        let kind = model["type"].as_str().unwrap();
        let mut values = model["change"]["before"].clone();
        estrange(&mut values);
        values["name"] = json!("unheard-of");
        let change = if is_created {
            json!({"actions": ["create"], "after": values})
        } else {
            let provider = format!("provider[{}]", model["provider_name"]);
            grown.state["resources"]
                .as_array_mut()
                .unwrap()
                .push(json!({
                    "mode": "managed", "type": kind, "name": "stranger", "provider": provider,
                    "instances": [{"attributes": values}],
                }));
            json!({"actions": ["delete"], "before": values})
        };
        grown.plan["resource_changes"]
            .as_array_mut()
            .unwrap()
            .push(json!({
                "address": format!("{kind}.stranger"), "mode": "managed",
                "provider_name": model["provider_name"], "change": change,
            }));
        grown
    }
}

fn scrambled(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Replaces every text with one that nothing else holds.
fn estrange(value: &mut Value) {
    match value {
        Value::String(text) if !text.is_empty() => *text = format!("{:x}", scrambled(&*text)),
        Value::Array(items) => items.iter_mut().for_each(estrange),
        Value::Object(fields) => fields.values_mut().for_each(estrange),
        _ => {}
    }
}

/// Gives every resource and module call another name, which also changes their order.
struct Renaming {
    seed: u64,
    /// The words that a block's name follows in an address.
    kinds: BTreeSet<String>,
}

impl Renaming {
    fn name(&self, old: &str) -> String {
        format!("b{:x}", scrambled((self.seed, old)))
    }

    fn address(&self, old: &str) -> String {
        let mut steps = Vec::new();
        let mut is_name = false;
        for step in old.split('.') {
            if is_name {
                let (name, key) = step.split_at(step.find('[').unwrap_or(step.len()));
                steps.push(self.name(name) + key);
            } else {
                steps.push(step.to_owned());
            }
            is_name = !is_name && self.kinds.contains(step);
        }
        steps.join(".")
    }

    fn apply(&self, value: &mut Value, field: &str) {
        match value {
            Value::String(text) if ADDRESS_FIELDS.contains(&field) => *text = self.address(text),
            Value::Array(items) => {
                for item in items {
                    self.apply(item, field);
                }
            }
            Value::Object(fields) => {
                let is_resource = fields.get("mode").is_some_and(|it| it == "managed");
                for (mut key, mut inner) in std::mem::take(fields) {
                    self.apply(&mut inner, &key);
                    if field == "module_calls" {
                        key = self.name(&key);
                    } else if is_resource && key == "name" {
                        inner = json!(self.name(inner.as_str().unwrap()));
                    }
                    fields.insert(key, inner);
                }
            }
            _ => {}
        }
    }
}

#[test]
fn renaming_every_block_changes_no_pairing() {
    for scenario in scenarios() {
        let pairs = scenario.pairs();
        let kinds = scenario
            .changes()
            .iter()
            .map(|it| it["type"].as_str().unwrap());
        let kinds: BTreeSet<String> = kinds.chain(["module"]).map(str::to_owned).collect();
        for seed in SEEDS {
            let renaming = Renaming {
                seed,
                kinds: kinds.clone(),
            };
            let mut renamed = scenario.clone();
            renaming.apply(&mut renamed.plan, "");
            renaming.apply(&mut renamed.state, "");
            let expected = pairs
                .iter()
                .map(|(from, to)| (renaming.address(from), renaming.address(to)));
            assert_eq!(
                renamed.pairs(),
                expected.collect(),
                "{:?}, seed {seed}",
                scenario.folder
            );
        }
    }
}

#[test]
fn an_unrelated_object_adds_no_move() {
    for scenario in scenarios() {
        let pairs = scenario.pairs();
        let is_old = |it: &&Value| it["mode"] == "managed" && it["change"]["before"].is_object();
        let models: Vec<&Value> = scenario.changes().iter().filter(is_old).collect();
        for seed in SEEDS {
            let model = models[scrambled(seed) as usize % models.len()];
            for is_created in [true, false] {
                let found = scenario.with_stranger(model, is_created).pairs();
                let added: Vec<_> = found.difference(&pairs).collect();
                assert!(
                    added.is_empty(),
                    "{:?}, seed {seed}: {added:?}",
                    scenario.folder
                );
            }
        }
    }
}

#[test]
fn no_object_is_both_parked_and_unresolved() {
    for scenario in scenarios() {
        let found = scenario.findings();
        for parked in found.moves.iter().filter(|it| it.parked) {
            let is_unresolved = found.unresolved.iter().any(|it| it.address == parked.from);
            assert!(!is_unresolved, "{:?}: {}", scenario.folder, parked.from);
        }
    }
}

#[test]
fn every_destroyed_object_is_moved_unresolved_or_going() {
    for scenario in scenarios() {
        let found = scenario.findings();
        // A replacement may only follow from another object's move, and end with it.
        let can_end = |it: &PlannedChange| it.action == Action::Replace && !found.moves.is_empty();
        let plan = scenario.parsed_plan();
        let destroyed = plan
            .changes
            .iter()
            .filter(|it| matches!(it.action, Action::Delete | Action::Replace) && !can_end(it));
        for address in destroyed.map(|it| &it.stored) {
            let is_told = found
                .moves
                .iter()
                .any(|it| it.from == *address && !it.parked)
                || found.unresolved.iter().any(|it| it.address == *address)
                || found.going.iter().any(|it| it.address == *address);
            assert!(is_told, "{:?}: {address}", scenario.folder);
        }
    }
}
