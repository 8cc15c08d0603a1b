//! A folder of change files, each of which sees the result of those before it.

use super::STATE;
use crate::support::states::*;
use crate::support::*;

const APPLY_FOLDER: &str = "apply changes -y --json";

/// A state `a=A b=B`, a file that moves a to x, and a second file that moves x on to y.
fn chain() -> Sandbox {
    let sandbox = Sandbox::with_state(state_of("main", "a=A b=B"));
    sandbox.tfs(&format!("{RENAME} --out changes/1.json")).ok();
    sandbox.tfs(&format!("{RENAME} -y")).ok();
    sandbox
        .tfs("mv terraform_data.x terraform_data.y --out changes/2.json")
        .ok();
    sandbox.write(STATE, state_of("main", "a=A b=B"));
    std::fs::remove_dir_all(sandbox.journal()).unwrap();
    sandbox
}

#[test]
fn the_files_of_a_state_share_one_write_and_a_rerun_does_nothing() {
    let sandbox = chain();
    sandbox.write("changes/README.md", "Not a change file.");
    for outcome in ["applied", "nothing_to_do"] {
        sandbox.tfs_on_new_runner(APPLY_FOLDER).ends_as(outcome);
        assert_eq!(sandbox.ids(STATE), "b=B y=A");
        assert_eq!(serial(&sandbox.state()), 2);
    }
}

#[test]
fn a_rerun_with_no_record_does_nothing() {
    let sandbox = chain();
    for outcome in ["applied", "nothing_to_do"] {
        sandbox
            .tfs_on_new_runner(&format!("{APPLY_FOLDER} --no-record"))
            .ends_as(outcome);
        assert_eq!(sandbox.ids(STATE), "b=B y=A");
    }
}

#[test]
fn a_dry_run_shows_the_second_file_on_the_result_of_the_first() {
    let sandbox = chain();
    let report = sandbox
        .tfs("apply changes --dry-run --json")
        .ends_as("pending")
        .json();
    assert_eq!(report["results"][0]["moves"][0]["to"], "terraform_data.x");
    assert_eq!(report["results"][1]["moves"][0]["to"], "terraform_data.y");
    assert_eq!(sandbox.ids(STATE), "a=A b=B");
}

#[test]
fn the_second_file_alone_is_stale() {
    chain()
        .tfs("apply changes/2.json -y --json")
        .refuses_as("stale", "terraform_data.x");
}

#[test]
fn only_the_file_that_is_new_is_applied() {
    let sandbox = chain();
    sandbox.tfs("apply changes/1.json -y").ok();
    let report = sandbox
        .tfs_on_new_runner(APPLY_FOLDER)
        .ends_as("applied")
        .json();
    assert_eq!(pairs(&report["moves"]).len(), 1);
    assert_eq!(sandbox.ids(STATE), "b=B y=A");
}

#[test]
fn a_state_is_verified_once_after_the_last_file() {
    let sandbox = chain();
    // After the first file alone, this configuration would destroy x.
    sandbox.write(
        "main.tf",
        r#"
        resource "terraform_data" "b" {}
        resource "terraform_data" "y" {}
        "#,
    );
    let report = sandbox
        .tfs(&format!("{APPLY_FOLDER} --verify=empty"))
        .ends_as("applied")
        .json();
    assert!(report["results"][0]["verification"].is_null(), "{report}");
    assert!(report["results"][1]["verification"].is_array(), "{report}");
    sandbox.plans_nothing("terraform");
}

#[test]
fn a_failed_verification_stops_every_file_of_the_state() {
    let sandbox = chain();
    sandbox.write("main.tf", r#"resource "terraform_data" "b" {}"#);
    sandbox
        .tfs(&format!("{APPLY_FOLDER} --verify"))
        .exits(1)
        .says("would_destroy");
    assert_eq!(sandbox.ids(STATE), "a=A b=B");
}

#[test]
fn one_undo_takes_the_whole_run_back_on_either_machine() {
    for machine in ["runner", "laptop"] {
        let sandbox = chain();
        sandbox.tfs_on("runner", APPLY_FOLDER).ends_as("applied");
        sandbox.tfs_on(machine, "undo -y").ok();
        assert_eq!(sandbox.ids(STATE), "a=A b=B", "{machine}");
        sandbox
            .tfs_on_new_runner(APPLY_FOLDER)
            .ends_as("nothing_to_do");
    }
}

#[test]
fn a_stale_file_stops_its_state_and_the_other_states_go_on() {
    let sandbox = Sandbox::new();
    for root in ["dev", "prod"] {
        sandbox.write(&format!("{root}/{STATE}"), state_of(root, "a=A b=B"));
    }
    sandbox
        .tfs(&format!("{RENAME} -C dev -C prod --out changes/1.json"))
        .ok();
    sandbox
        .tfs("mv terraform_data.b terraform_data.y -C dev -C prod --out changes/2.json")
        .ok();
    sandbox.write("dev/terraform.tfstate", state_of("dev", "a=A b=new"));
    sandbox.tfs(APPLY_FOLDER).exits(3).says("stale");
    assert_eq!(sandbox.ids("dev/terraform.tfstate"), "a=A b=new");
    assert_eq!(sandbox.ids("prod/terraform.tfstate"), "x=A y=B");
}

#[test]
fn a_copy_of_a_file_is_not_a_second_swap() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A b=B"));
    sandbox.tfs(&format!("{SWAP} --out changes/1.json")).ok();
    sandbox.write("changes/2.json", sandbox.read("changes/1.json"));
    sandbox.tfs(APPLY_FOLDER).ends_as("applied");
    assert_eq!(sandbox.ids(STATE), "a=B b=A");
}

#[test]
fn a_file_sees_an_object_that_an_earlier_one_brought_from_another_state() {
    let sandbox = Sandbox::new();
    let reset = || {
        sandbox.write(STATE, state_of("main", "a=A"));
        sandbox.write("other", state_of("other", "c=C"));
    };
    reset();
    sandbox
        .tfs(&format!("{RENAME} --to-state other --out changes/1.json"))
        .ok();
    sandbox.tfs("apply changes -y --no-record").ok();
    sandbox
        .tfs("mv terraform_data.x terraform_data.y --state other --out changes/2.json")
        .ok();
    reset();
    sandbox
        .tfs_on_new_runner("apply changes --dry-run --json")
        .ends_as("pending");
    for outcome in ["applied", "nothing_to_do"] {
        sandbox.tfs_on_new_runner(APPLY_FOLDER).ends_as(outcome);
        assert_eq!([sandbox.ids(STATE), sandbox.ids("other")], ["", "c=C y=A"]);
    }
}

#[test]
fn the_undo_of_a_change_holds_for_each_file_that_saved_it() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A b=B"));
    sandbox.tfs(&format!("{SWAP} --out changes/1.json")).ok();
    sandbox.write(STATE, with_created(&sandbox.state(), "c", "C"));
    sandbox.tfs(&format!("{SWAP} --out changes/2.json")).ok();
    sandbox.tfs(APPLY_FOLDER).ends_as("applied");
    sandbox.operation("undo");
    for machine in ["ana", "bo"] {
        let run = sandbox.tfs_on(machine, APPLY_FOLDER);
        run.ends_as("nothing_to_do").says("from another file");
    }
    assert_eq!(sandbox.ids(STATE), "a=A b=B c=C");

    sandbox.tfs(&format!("{SWAP} --out changes/3.json")).ok();
    sandbox.tfs(APPLY_FOLDER).ends_as("applied");
    assert_eq!(sandbox.ids(STATE), "a=B b=A c=C");
}

#[test]
fn a_step_that_was_made_by_hand_does_not_go_stale() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A"));
    sandbox.tfs(&format!("{RENAME} --out changes/1.json")).ok();
    sandbox.operation(&format!("{RENAME} --skip-missing"));
    let replaced = rewritten(&sandbox.state(), |state| {
        object(state, "x")["attributes"]["id"] = "new".into();
    });
    sandbox.write(STATE, replaced);
    sandbox.tfs(APPLY_FOLDER).ends_as("nothing_to_do");
    sandbox
        .tfs_on_new_runner(APPLY_FOLDER)
        .ends_as("nothing_to_do");
}

#[test]
fn a_trial_by_hand_that_was_undone_does_not_stop_a_step() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A"));
    sandbox.tfs(&format!("{RENAME} --out changes/1.json")).ok();
    sandbox.operation(RENAME);
    sandbox.operation("undo");
    sandbox.tfs(APPLY_FOLDER).ends_as("applied");
    assert_eq!(sandbox.ids(STATE), "x=A");
}

#[test]
fn the_step_of_a_deleted_workspace_is_refused_until_it_is_deleted_too() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A b=B"));
    sandbox.write(&workspace_file("pr1"), state_of("pr1", "a=C b=D"));
    let save = format!("{SWAP} --all-workspaces --out changes/1.json");
    sandbox.tfs(&save).ok();
    sandbox.tfs(APPLY_FOLDER).ends_as("applied");
    std::fs::remove_dir_all(sandbox.path("terraform.tfstate.d")).unwrap();
    sandbox.tfs(APPLY_FOLDER).refuses("delete its step");

    let mut file = read_json(sandbox.path("changes/1.json"));
    file["steps"].as_array_mut().unwrap().pop();
    sandbox.write("changes/1.json", file.to_string());
    sandbox.tfs(APPLY_FOLDER).ends_as("nothing_to_do");
    assert_eq!(sandbox.ids(STATE), "a=B b=A");
}
