//! `list`, `history` and `doctor` over many states.

use serde_json::{Value, json};

use crate::support::aws::{Bucket, KEY, Locks, workspace_key};
use crate::support::proxy::{Action, Proxy};
use crate::support::states::*;
use crate::support::*;

fn workspaces(states: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, objects) in states {
        sandbox.write(&workspace_file(name), state_of(name, objects));
    }
    sandbox
}

/// The entry of `results` whose state is in this workspace.
fn result_of<'a>(report: &'a Value, workspace: &str) -> &'a Value {
    let mut results = report["results"].as_array().unwrap().iter();
    results
        .find(|it| it["state"]["workspace"] == workspace)
        .unwrap()
}

#[test]
fn an_id_selects_what_terraform_selects() {
    let sandbox = Sandbox::with_state(state_of("main", "a=i-1 b=i-2 c=i-1 d=i-11"));
    for flags in ["-id=i-1", "-id i-1 terraform_data.c", "-id=i-3"] {
        let line = format!("state list {flags}");
        assert_eq!(sandbox.tfs(&line).ok().out, sandbox.terraform(&line).out);
    }
    sandbox.tfs("list --id i-3").says("no object with that id");
    sandbox.tfs("list --id ''").refuses("--id is empty");
}

#[test]
fn each_match_follows_its_state_and_a_tab() {
    let sandbox = workspaces(&[("dev", "a=i-1 b=i-2"), ("prod", "b=i-3 c=i-1")]);
    let [dev, prod] = ["dev", "prod"].map(workspace_file);
    let by_id = sandbox.tfs("list --all-workspaces --id i-1");
    assert_eq!(
        by_id.ok().all(),
        format!("{dev}\tterraform_data.a\n{prod}\tterraform_data.c\n")
    );
    let by_pattern = sandbox.tfs("list --all-workspaces terraform_data.c --json");
    let report = by_pattern.ok().json();
    assert_eq!(result_of(&report, "dev")["addresses"], json!([]));
    assert_eq!(result_of(&report, "prod")["addresses"], report["addresses"]);
    assert_eq!(report["addresses"], json!(["terraform_data.c"]));
    sandbox
        .tfs("list --all-workspaces terraform_data.c terraform_data.typo")
        .refuses("terraform_data.typo matches nothing in");
}

#[test]
fn an_id_that_is_a_secret_is_never_printed() {
    let sandbox = Sandbox::new();
    let id = format!("{SECRET}-0a1b2c3d4e");
    for name in ["dev", "prod"] {
        let state = rewritten(&state_of(name, &format!("token={id}")), |state| {
            object(state, "token")["sensitive_attributes"] =
                json!([[{"type": "get_attr", "value": "id"}]]);
        });
        sandbox.write(&workspace_file(name), state);
    }
    for form in ["", "--json"] {
        let run = |command: &str| sandbox.tfs(&format!("{command} --all-workspaces {form}"));
        run(&format!("list --id {id}"))
            .ok()
            .says("token")
            .hides(SECRET);
        run(&format!("list --id {SECRET}")).ok().hides(SECRET);
        run("doctor").exits(1).says("manages too").hides(SECRET);
    }
}

#[test]
fn a_state_that_cannot_be_read_is_named_and_does_not_stop_the_rest() {
    let bucket = Bucket::new(Locks::Table);
    for name in ["denied", "good"] {
        bucket.put_state(&workspace_key(name), &state_of(name, "a=i-1"));
    }
    bucket.put_state(&workspace_key("damaged"), b"{\"version\": 4, \"resour");
    let mut sandbox = bucket.checkout();
    let operation = sandbox.operation(&format!("{RENAME} --workspace good"));
    let proxy = Proxy::new(&mut sandbox, bucket.port);
    proxy.deny(bucket.label("GET", &workspace_key("denied").replace(':', "%3A")));
    let run = |command: &str| sandbox.tfs(&format!("{command} --all-workspaces -C . -C absent"));

    let listed = run("list --id i-1");
    listed
        .refuses("could not be read")
        .says("truncated")
        .says("denied");
    let good = bucket.url(&workspace_key("good"));
    assert_eq!(listed.out, format!("{good}\tterraform_data.x\n"));
    run("history").refuses("3 of").says(&operation);
    for command in ["list --json", "history --json"] {
        let report = run(command).refuses_as("incomplete", "3 of").json();
        assert_eq!(
            result_of(&report, "denied")["error"]["kind"],
            "access_denied"
        );
        assert_eq!(
            result_of(&report, "damaged")["error"]["kind"],
            "invalid_state"
        );
        assert!(result_of(&report, "good")["error"].is_null());
    }
    let findings = run("doctor --json").exits(1).json()["findings"].clone();
    let kinds = findings.as_array().unwrap().iter().map(|it| &it["kind"]);
    assert_eq!(kinds.filter(|it| *it == "unreadable_state").count(), 3);
    let shown = run("doctor");
    shown.says("3 problems, in 3 of").hides("no state yet");
    assert_eq!(shown.out.matches("turn on bucket versioning").count(), 1);
}

#[test]
fn history_gives_each_state_its_own_operations() {
    let sandbox = workspaces(&[("dev", "a=1"), ("idle", "a=2"), ("prod", "a=3")]);
    let first = sandbox.operation(&format!("{RENAME} --workspace dev"));
    let second = sandbox.operation(&format!("{RENAME} --workspace prod"));
    let report = sandbox.tfs("history --all-workspaces --json").ok().json();
    let ids = |it: &Value| -> Vec<String> {
        let operations = it["operations"].as_array().unwrap().iter();
        operations.map(|it| text(&it["id"])).collect()
    };
    assert_eq!(ids(&report), [second, first.clone()]);
    assert_eq!(ids(result_of(&report, "dev")), [first]);
    assert!(ids(result_of(&report, "idle")).is_empty());
}

#[test]
fn a_repair_of_both_ends_finishes_an_interrupted_move_once() {
    let bucket = Bucket::holding("a=i-0a1b2c3d4e b=B");
    bucket.put_state("other.tfstate", &state_of("other", "c=C"));
    let mut sandbox = bucket.checkout();
    bucket.init_root(&sandbox, "other", "other.tfstate", &json!({}));
    let proxy = Proxy::new(&mut sandbox, bucket.port);
    let last_write = bucket.label("PUT", KEY);
    let hung = last_write.clone();
    proxy.on_request(move |it| {
        if it.label == hung {
            Action::Hang
        } else {
            Action::Forward
        }
    });
    let mut run = sandbox.start(BINARY, &format!("{RENAME} --to-dir other -y"));
    wait_for("the write", || !proxy.requests(&last_write).is_empty());
    run.kill().unwrap();
    run.wait().unwrap();
    proxy.reset();
    sandbox
        .tfs("doctor -C . -C other")
        .exits(1)
        .says("finish the interrupted move first");

    let report = sandbox
        .tfs("doctor -C . -C other --repair -y --json")
        .ok()
        .json();
    assert_eq!(
        report["repaired"],
        json!(["lock_held", "digest_missing", "lock_held", "interrupted"])
    );
    assert_eq!(bucket.ids(KEY), "b=B");
    assert_eq!(bucket.ids("other.tfstate"), "c=C x=i-0a1b2c3d4e");
}
