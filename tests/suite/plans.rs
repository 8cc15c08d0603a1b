//! `fix --plan`, `fix --run-plan`, `--verify`, `explain` and `retype`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::aws::{Bucket, KEY, Locks};
use crate::support::proxy::Proxy;
use crate::support::*;

fn scenario(folder: &Path) -> Sandbox {
    let sandbox = Sandbox::with_state(fs::read(folder.join("terraform.tfstate")).unwrap());
    sandbox.copy(&folder.join("after"));
    sandbox.write("plan.json", fs::read(folder.join("plan.json")).unwrap());
    sandbox
}

fn set(list: &Value, field: &str) -> BTreeSet<String> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| text(item.get(field).unwrap_or(item)))
        .collect()
}

#[test]
fn each_scenario_is_solved_from_one_plan() {
    for folder in folders(fixture("scenarios")) {
        let (sandbox, expected) = (scenario(&folder), read_json(folder.join("expected.json")));
        let report = sandbox
            .tfs("fix --plan plan.json --dry-run --json")
            .ok()
            .json();
        assert_eq!(
            pairs(&report["moves"]),
            pairs(&expected["moves"]),
            "{folder:?}"
        );
        assert_eq!(
            set(&report["unresolved"], "address"),
            set(&expected["ambiguous"], ""),
            "{folder:?}"
        );
        assert_eq!(
            set(&report["parked"], "from"),
            set(&expected["evictions"], ""),
            "{folder:?}"
        );
        let changes = sandbox.tfs("explain --plan plan.json --json").ok().json()["changes"]
            .as_array()
            .unwrap()
            .clone();
        let forced = changes
            .iter()
            .filter(|it| it["forces_replacement"] != json!([]));
        let forced: serde_json::Map<_, _> = forced
            .map(|it| (text(&it["address"]), it["forces_replacement"].clone()))
            .collect();
        assert_eq!(json!(forced), expected["forces_replacement"], "{folder:?}");
        for secret in set(&expected["must_not_print"], "") {
            for command in [
                "fix --dry-run -v",
                "fix --dry-run -v --json",
                "explain -v",
                "explain --json",
            ] {
                sandbox
                    .tfs(&format!("{command} --plan plan.json"))
                    .ok()
                    .hides(&secret);
            }
        }
    }
}

/// The scenarios that need the AWS provider, and the rest. Each half has a test that runs its plans.
pub fn aws_and_other_scenarios() -> (Vec<PathBuf>, Vec<PathBuf>) {
    let is_aws = |it: &PathBuf| {
        it.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with("aws-")
    };
    let (aws, other): (Vec<_>, Vec<_>) =
        folders(fixture("scenarios")).into_iter().partition(is_aws);
    assert!(!aws.is_empty() && !other.is_empty());
    (aws, other)
}

/// `judging::running_plans_finds_the_moves_of_each_aws_scenario` has the other half, whose plans are slow.
#[test]
fn running_plans_brings_each_scenario_without_aws_to_its_end_in_one_write() {
    let (_, scenarios) = aws_and_other_scenarios();
    for folder in &scenarios {
        let (sandbox, expected) = (scenario(folder), read_json(folder.join("expected.json")));
        sandbox.terraform("init");
        let (files, serial) = (
            tree(&sandbox.path("")),
            read_json(folder.join("terraform.tfstate"))["serial"]
                .as_u64()
                .unwrap(),
        );
        let run = sandbox.tfs("fix --run-plan -y --json");
        let report = run.json();
        run.exits(if report["unresolved"] == json!([]) {
            0
        } else {
            2
        });
        assert_eq!(
            pairs(&report["moves"]),
            pairs(&expected["moves"]),
            "{folder:?}"
        );
        assert_eq!(tree(&sandbox.path("")), files, "{folder:?}");
        assert_eq!(
            read_json(sandbox.path("terraform.tfstate"))["serial"],
            serial + u64::from(expected["moves"] != json!([]))
        );
        let plan = sandbox
            .shell("terraform plan -out=tfplan >&2; terraform show -json tfplan")
            .ok()
            .json();
        let actions = plan["resource_changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["change"]["actions"].as_array().unwrap());
        let actions: Vec<String> = actions
            .map(|it| {
                if it.len() == 2 {
                    "replace".to_owned()
                } else {
                    text(&it[0])
                }
            })
            .collect();
        for (action, count) in expected["plan_after"].as_object().unwrap() {
            assert_eq!(
                *count,
                actions.iter().filter(|it| *it == action).count(),
                "{folder:?} {action}"
            );
        }
        assert_eq!(
            report["verification"][0]["after"], expected["plan_after"],
            "{folder:?}"
        );
    }
}

#[test]
fn a_plan_that_is_stale_foreign_or_no_plan_is_refused() {
    let sandbox = scenario(&fixture("scenarios/swap"));
    sandbox
        .shell("terraform init; terraform plan -out=tfplan; terraform plan -json > log")
        .ok();
    for form in saved_forms(&String::from_utf8(sandbox.read("plan.json")).unwrap()) {
        sandbox
            .tfs_reading("fix --plan - --dry-run", form)
            .ok()
            .says("4 moves");
    }
    sandbox
        .tfs("fix --plan terraform.tfstate -y")
        .refuses("may be a state");
    sandbox.tfs("fix --plan log -y").refuses("plan -json");
    sandbox
        .tfs_reading("fix --plan - -y", "[".repeat(100_000))
        .refuses("not a usable plan");
    sandbox.tfs("fix --plan tfplan -y").ok().says("4 moves");
    sandbox.tfs("fix --plan tfplan -y").refuses("serial");
    sandbox.tfs("fix --plan plan.json -y").refuses("stale");
    sandbox.write("terraform.tfstate", small_state(&["a"]));
    sandbox
        .tfs("fix --plan plan.json -y")
        .refuses("another state");
}

#[test]
fn the_real_aws_provider_is_planned_with_no_lock_and_its_drift_is_told_apart() {
    let bucket = Bucket::new(Locks::Table);
    let mut sandbox = bucket.sandbox();
    let config = |sandbox: &Sandbox, name: &str| {
        let provider =
            "provider \"aws\" {\n skip_credentials_validation = true\n}\nvariable \"size\" {}\n";
        let group = format!(
            "resource \"aws_cloudwatch_log_group\" \"{name}\" {{\n name = \"{}\"\n retention_in_days = var.size\n}}\n",
            bucket.name
        );
        let stream = format!(
            "resource \"aws_cloudwatch_log_stream\" \"{name}\" {{\n name = \"s\"\n log_group_name = aws_cloudwatch_log_group.{name}.id\n}}"
        );
        sandbox.write(
            "main.tf",
            [bucket.backend(KEY, ""), provider.into(), group, stream].concat(),
        );
    };
    config(&sandbox, "old");
    sandbox
        .shell("terraform init && terraform apply -auto-approve -var size=7")
        .ok();
    config(&sandbox, "new");
    let proxy = Proxy::new(&mut sandbox, bucket.port);
    sandbox
        .tfs("fix --run-plan -y -- -var size=7")
        .ok()
        .says("2 moves")
        .says("Plan after:  0 to create, 0 to update, 0 to replace");
    let labels: Vec<String> = proxy
        .log()
        .into_iter()
        .map(|request| request.label)
        .collect();
    let first_lock = labels
        .iter()
        .position(|label| label.starts_with("PutItem"))
        .unwrap();
    assert!(
        labels[first_lock..].iter().all(|label| label.contains(KEY)),
        "{labels:?}"
    );
    assert_eq!(
        labels
            .iter()
            .filter(|label| label.starts_with("PUT") && label.ends_with(KEY))
            .count(),
        1
    );

    // Another state's apply stands for the pipeline that changes the object.
    let ours = bucket.get(KEY).unwrap();
    sandbox
        .terraform("apply -auto-approve -var size=14 -no-color")
        .says("0 added, 1 changed, 0 destroyed");
    bucket.put_state(KEY, &ours);
    sandbox
        .tfs("explain -- -var size=7")
        .ok()
        .says("outside Terraform")
        .says("ignore_changes = [retention_in_days]");
}

#[test]
fn verify_refuses_a_change_after_which_something_is_destroyed() {
    let sandbox = Sandbox::new();
    app(&sandbox, ".", "", "");
    sandbox.apply("terraform");
    app(&sandbox, ".", "", "count = 1");
    let original = sandbox.state();
    sandbox
        .tfs("mv module.app 'module.app[1]' --verify -y")
        .refuses("--allow-destroy")
        .says("Plan before: 2 to create");
    assert_eq!(sandbox.state(), original);
    sandbox
        .tfs("mv module.app 'module.app[1]' --verify --allow-destroy -y")
        .ok();
    sandbox
        .tfs("mv 'module.app[1]' 'module.app[0]' --verify -y")
        .ok()
        .says("Plan after:  0 to create");
    let parking = scenario(&fixture("scenarios/index-shift"));
    parking
        .shell("terraform init; tfsurgeon fix --plan plan.json --verify -y")
        .ok()
        .says("2 to destroy");
}

#[test]
fn a_cross_package_error_from_a_plan_goes_to_its_reader() {
    let mut sandbox = Sandbox::new();
    app(&sandbox, ".", "", "");
    sandbox.apply("terraform");
    sandbox.write("app/main.tf", "resource \"terraform_data\" \"db\" {\n count = 1\n}\nresource \"terraform_data\" \"web\" {\n input = terraform_data.db[0].id\n}");
    // Fails as Terraform 1.1 does, until the copy has the key.
    let error = r#"Error: Cross-package move statement\n on app/main.tf line 2, in resource "terraform_data" "db":\n"#;
    let script = format!(
        "#!/bin/sh\ngrep -q index_key \"$TF_DATA_DIR\"/../default.tfstate && exec terraform \"$@\"\nprintf '{error}' >&2\nexit 1"
    );
    sandbox.write("old-terraform", script);
    sandbox.shell("chmod +x old-terraform").ok();
    sandbox.set("TFSURGEON_TERRAFORM", "./old-terraform");
    sandbox
        .tfs("fix --run-plan -y")
        .ok()
        .says("count was added at app/main.tf:2");
    sandbox.plans_nothing("terraform");
}

#[test]
fn explain_names_a_taint_an_attribute_and_the_root_of_a_cascade() {
    let sandbox = Sandbox::new();
    let config = |engine: &str| {
        let resource = |name: &str, trigger: &str| {
            format!(
                "resource \"terraform_data\" \"{name}\" {{\n triggers_replace = {trigger}\n}}\n"
            )
        };
        let all = [
            ("db", engine),
            ("user", "terraform_data.db.id"),
            ("grant", "terraform_data.user.id"),
            ("sick", "1"),
        ];
        sandbox.write(
            "main.tf",
            all.map(|(name, trigger)| resource(name, trigger)).concat(),
        );
    };
    config("\"mysql\"");
    sandbox.apply("terraform");
    config("\"postgres\"");
    sandbox.terraform("taint terraform_data.sick");
    let changes = sandbox.tfs("explain --json").ok().json()["changes"].clone();
    let causes: Vec<String> = changes
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["cause"]))
        .collect();
    assert_eq!(causes, ["attribute", "cascade", "tainted", "cascade"]);
    assert_eq!(changes[1]["roots"], json!(["terraform_data.db"]));
    sandbox
        .tfs("explain")
        .says("triggers_replace: \"mysql\" → \"postgres\"")
        .says("no move helps");
}

#[test]
fn a_difference_is_allowed_only_where_something_else_names_the_object() {
    let cases = [
        (
            json!({"name": "/a", "value": "1"}),
            json!({"name": "/a", "value": "2"}),
            "",
            "moves",
        ),
        (
            json!({"size": 8, "tags": null}),
            json!({"size": 8, "tags": {"Team": "web"}}),
            "",
            "moves",
        ),
        (
            json!({"ami": "ami-1", "size": 8}),
            json!({"ami": "ami-2", "size": 8}),
            "--ignore ami",
            "moves",
        ),
        (
            json!({"rules": [{"port": 1}, {"port": 2}]}),
            json!({"rules": [{"port": 2}, {"port": 1}]}),
            "",
            "moves",
        ),
        (
            json!({"domain": "vpc", "tags": {"Name": "bastion"}}),
            json!({"domain": "vpc", "tags": null}),
            "",
            "unresolved",
        ),
        (
            json!({"ami": "ami-1", "tags": {"App": "ftp"}}),
            json!({"ami": "ami-1", "tags": {"App": "search"}}),
            "",
            "unresolved",
        ),
        (
            json!({"name": "web", "region": "eu"}),
            json!({"name": "web", "region": "us"}),
            "",
            "unresolved",
        ),
        (
            json!({"ami": "ami-1", "size": 8}),
            json!({"ami": "ami-2", "size": 8}),
            "",
            "unresolved",
        ),
    ];
    for (before, after, flags, expected) in cases {
        let resource = json!({"mode": "managed", "type": "t", "name": "old", "instances": [{"attributes": before}]});
        let sandbox =
            Sandbox::with_state(json!({"version": 4, "resources": [resource]}).to_string());
        let plan = json!({"resource_changes": [
        {"address": "t.old", "change": {"actions": ["delete"], "before": before}},
        {"address": "t.new", "change": {"actions": ["create"], "after": after}},
        ]});
        let report = sandbox
            .tfs_reading(
                &format!("fix --plan - --dry-run --json {flags}"),
                plan.to_string(),
            )
            .ok()
            .json();
        let filled = ["moves", "unresolved"]
            .into_iter()
            .find(|list| report[list] != json!([]));
        assert_eq!(filled.unwrap_or_default(), expected, "{before} {after}");
    }
}
