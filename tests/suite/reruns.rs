//! Reruns and undos that must end right, whatever happened in between.

mod hints;

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::aws::{Bucket, KEY, Locks, workspace_key};
use crate::support::proxy::{Action, Proxy};
use crate::support::states::*;
use crate::support::*;

const STATE: &str = "terraform.tfstate";
const OTHER: &str = "other.tfstate";

/// Runs a command over the workspaces w1 and w2 while w2 is locked, and then releases that lock.
fn partial_run(command: &str) -> (Bucket, Sandbox) {
    let bucket = Bucket::new(Locks::Table);
    for workspace in ["w1", "w2"] {
        bucket.put_state(&workspace_key(workspace), &state_of(workspace, "a=A b=B"));
    }
    let sandbox = bucket.checkout();
    bucket.lock(&workspace_key("w2"), "theirs", "ana");
    sandbox.tfs(command).exits(3).says("same command again");
    bucket.unlock(&workspace_key("w2"));
    (bucket, sandbox)
}

fn both_workspaces(bucket: &Bucket) -> [String; 2] {
    ["w1", "w2"].map(|workspace| bucket.ids(&workspace_key(workspace)))
}

fn create_in_w1(bucket: &Bucket, name: &str) {
    let key = workspace_key("w1");
    bucket.put_state(&key, &with_created(&bucket.get(&key).unwrap(), name, "new"));
}

#[test]
fn a_rerun_of_rm_keeps_the_object_that_terraform_has_made_since() {
    let command = "rm terraform_data.a --all-workspaces -y";
    let (bucket, sandbox) = partial_run(command);
    create_in_w1(&bucket, "a");
    sandbox.tfs(command).ok();
    assert_eq!(both_workspaces(&bucket), ["a=new b=B", "b=B"]);
}

#[test]
fn a_rerun_after_an_apply_does_not_nest_a_module_twice() {
    let command = "mv '**' 'module.m.**' --all-workspaces -y";
    let (bucket, sandbox) = partial_run(command);
    create_in_w1(&bucket, "n");
    sandbox.tfs(command).ok();
    let moved = "module.m.a=A module.m.b=B";
    assert_eq!(both_workspaces(&bucket), [&format!("{moved} n=new"), moved]);
}

#[test]
fn a_rerun_on_another_machine_does_not_swap_a_finished_workspace_back() {
    let command = format!("{SWAP} --all-workspaces -y");
    let (bucket, sandbox) = partial_run(&command);
    sandbox.tfs_on_new_runner(&command).ok();
    assert_eq!(both_workspaces(&bucket), ["a=B b=A"; 2]);
}

#[test]
fn a_swap_with_skip_missing_is_made_once_by_any_number_of_runners() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A b=B"));
    sandbox.write(
        "moves",
        "terraform_data.a terraform_data.b\nterraform_data.b terraform_data.a\n",
    );
    for _ in 0..3 {
        sandbox
            .tfs_on_new_runner("mv --file moves --skip-missing --yes")
            .ok();
        assert_eq!(sandbox.ids(STATE), "a=B b=A");
    }
}

#[test]
fn a_script_for_another_state_is_refused() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A"));
    sandbox.write("prod/terraform.tfstate", state_of("prod", "a=P"));
    for start in [
        "terraform -chdir=prod state mv",
        "terraform state mv -state=prod/terraform.tfstate",
    ] {
        sandbox.write(
            "moves.sh",
            format!("{start} terraform_data.a terraform_data.b\n"),
        );
        sandbox.tfs("mv --file moves.sh --yes").refuses("prod");
        assert_eq!(
            [sandbox.ids(STATE), sandbox.ids("prod/terraform.tfstate")],
            ["a=A", "a=P"]
        );
    }
}

#[test]
fn a_script_for_the_state_that_is_being_changed_is_followed() {
    let sandbox = Sandbox::new();
    sandbox.write("prod/terraform.tfstate", state_of("prod", "a=P"));
    sandbox.write(
        "moves.sh",
        "terraform -chdir=prod state mv terraform_data.a terraform_data.b\n",
    );
    let script = sandbox.path("moves.sh");
    sandbox
        .tfs(&format!("mv -C prod --file {} --yes", script.display()))
        .ok();
    assert_eq!(sandbox.ids("prod/terraform.tfstate"), "b=P");
}

#[test]
fn a_deposed_object_never_ends_in_neither_state() {
    let sandbox = Sandbox::new();
    for (file, key) in [(STATE, "aaaa0000"), (OTHER, "bbbb0000")] {
        let deposed = json!({"deposed": key, "schema_version": 0, "attributes": {"id": format!("old-{key}")}});
        let state = rewritten(&state_of(file, "a=A"), |state| {
            state["resources"][0]["instances"]
                .as_array_mut()
                .unwrap()
                .push(deposed);
        });
        sandbox.write(file, state);
    }
    let run = sandbox.tfs(&format!(
        "mv terraform_data.a terraform_data.a --to-state {OTHER} -y"
    ));
    assert!(matches!(run.code, 0 | 1), "{}", run.all());
    let everything = sandbox.ids(STATE) + &sandbox.ids(OTHER);
    assert!(
        everything.contains("old-aaaa0000") && everything.contains("old-bbbb0000"),
        "{everything}"
    );
}

#[test]
fn a_bare_undo_takes_the_last_write_and_not_the_last_run_to_start() {
    let bucket = Bucket::holding("a=A b=B");
    let sandbox = bucket.checkout();
    bucket.lock(KEY, "theirs", "ana");
    let mut waiting = sandbox.start(
        BINARY,
        &format!("{RENAME} -y --no-record --lock-timeout 2m"),
    );
    let mut said = BufReader::new(waiting.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().starts_with("Waiting")));
    sandbox.operation("mv terraform_data.b terraform_data.y --no-record -lock=false");
    bucket.unlock(KEY);
    Run::of(waiting).ok();
    sandbox.operation("undo");
    assert_eq!(bucket.ids(KEY), "a=A y=B");
}

#[test]
fn an_undo_that_was_tried_on_a_copy_is_still_to_do_on_the_state() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A"));
    let id = sandbox.operation(RENAME);
    sandbox.write("copy.tfstate", sandbox.state());
    sandbox.operation(&format!("undo {id} --state copy.tfstate"));
    assert_eq!(
        [sandbox.ids("copy.tfstate"), sandbox.ids(STATE)],
        ["a=A", "x=A"]
    );
    sandbox.operation(&format!("undo {id}"));
    assert_eq!(sandbox.ids(STATE), "a=A");
}

#[test]
fn a_bare_undo_finishes_an_undo_that_stopped_between_two_states() {
    for machine in ["ana", "bo"] {
        let bucket = Bucket::holding("a=A b=B");
        bucket.put_state(OTHER, &state_of("other", "c=C"));
        let mut sandbox = bucket.sandbox();
        let proxy = Proxy::new(&mut sandbox, bucket.port);
        let flags = format!("-y {}", bucket.flags());
        sandbox
            .tfs_on(
                "ana",
                &format!("{RENAME} --to-state {} {flags}", bucket.url(OTHER)),
            )
            .ok();
        proxy.deny(bucket.label("PUT", OTHER));
        sandbox
            .tfs_on("ana", &format!("undo {flags}"))
            .exits(3)
            .says("same command again");
        proxy.reset();
        sandbox.tfs_on(machine, &format!("undo {flags}")).ok();
        assert_eq!(
            [bucket.ids(KEY), bucket.ids(OTHER)],
            ["a=A b=B", "c=C"],
            "{machine}"
        );
    }
}

#[test]
fn a_bare_undo_finishes_an_undo_that_missed_a_workspace() {
    for machine in ["ana", "bo"] {
        let bucket = Bucket::holding("a=A b=B");
        let blue = workspace_key("blue");
        bucket.put_state(&blue, &state_of("blue", "a=A b=B"));
        let sandbox = bucket.checkout();
        sandbox
            .tfs_on("ana", &format!("{SWAP} --all-workspaces -y"))
            .ok();
        bucket.lock(&blue, "theirs", "cy");
        sandbox.tfs_on("ana", "undo -y").exits(3).says("to finish");
        bucket.unlock(&blue);
        sandbox.tfs_on(machine, "undo -y").ok();
        assert_eq!(
            [bucket.ids(KEY), bucket.ids(&blue)],
            ["a=A b=B"; 2],
            "{machine}"
        );
    }
}

/// Runs a command, and signals it at the first request that `is_moment` picks. That request is still served.
fn signalled(
    sandbox: &Sandbox,
    proxy: &Proxy,
    line: &str,
    signal: Signal,
    is_moment: impl Fn(&str) -> bool + Send + Sync + 'static,
) -> Run {
    let pid = Arc::new(AtomicI32::new(0));
    let victim = pid.clone();
    proxy.on_request(move |request| {
        wait_for("the process id", || victim.load(SeqCst) != 0);
        if is_moment(&request.label) {
            let pid = victim.swap(-1, SeqCst);
            if pid > 0 {
                kill(Pid::from_raw(pid), signal).unwrap();
            }
        }
        Action::Forward
    });
    let child = sandbox.start(BINARY, line);
    pid.store(child.id().cast_signed(), SeqCst);
    let run = Run::of(child);
    wait_for("the last request", || proxy.is_idle());
    proxy.reset();
    run
}

#[test]
fn an_undo_of_many_states_that_was_killed_finishes_with_exit_0() {
    let bucket = Bucket::new(Locks::Table);
    let keys = ["w1", "w2", "w3", "w4"].map(workspace_key);
    for key in &keys {
        bucket.put_state(key, &state_of(key, "a=A"));
    }
    let mut sandbox = bucket.checkout();
    let proxy = Proxy::new(&mut sandbox, bucket.port);
    let undo = format!(
        "undo {} -y",
        sandbox.operation(&format!("{RENAME} --all-workspaces"))
    );
    let is_a_write = |label: &str| label.starts_with("PUT") && label.ends_with(KEY);
    signalled(&sandbox, &proxy, &undo, Signal::SIGKILL, is_a_write).exits(-1);
    for key in &keys {
        bucket.unlock(key);
    }
    sandbox.tfs(&undo).ok();
    assert_eq!(keys.map(|key| bucket.ids(&key)), ["a=A"; 4]);
}

#[test]
fn the_undo_of_a_move_between_states_restores_dependencies() {
    let state = rewritten(&state_of("main", "a=A b=B d=D"), |state| {
        object(state, "a")["dependencies"] = json!(["terraform_data.b"]);
        object(state, "d")["dependencies"] = json!(["terraform_data.a", "terraform_data.b"]);
    });
    let resources =
        |state: &[u8]| serde_json::from_slice::<Value>(state).unwrap()["resources"].clone();
    for machine in ["ana", "bo"] {
        let sandbox = Sandbox::with_state(&state);
        sandbox.write(OTHER, state_of("other", "c=C"));
        let command =
            format!("mv terraform_data.a terraform_data.b --to-state {OTHER} --skip-missing -y");
        sandbox.tfs_on("ana", &command).ok();
        sandbox.tfs_on(machine, "undo -y").ok();
        assert_eq!(resources(&sandbox.state()), resources(&state), "{machine}");
        assert_eq!(sandbox.ids(OTHER), "c=C");
    }
}

#[test]
fn undo_knows_a_stranger_that_has_no_id() {
    let sandbox = Sandbox::with_state(state_without_ids("main", "a=A c=C"));
    let id = sandbox.operation(&format!("{RENAME} --skip-missing"));
    sandbox.operation("rm terraform_data.x");
    sandbox.operation("mv terraform_data.c terraform_data.x");
    let undo = format!("undo {id} -y");
    sandbox.tfs(&undo).refuses("terraform_data.x");
    sandbox.tfs_on_new_runner(&undo).refuses("terraform_data.x");
    assert_eq!(values(&sandbox.state(), "arn"), "x=C");
}

#[test]
fn a_swap_that_a_change_file_made_is_not_swapped_back_unless_it_was_undone() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A b=B"));
    sandbox.tfs(&format!("{SWAP} --out swap.json")).ok();
    sandbox.operation("apply swap.json");
    let rerun = format!("{SWAP} --all-workspaces -y --json");
    sandbox.tfs_on_new_runner(&rerun).ends_as("nothing_to_do");
    sandbox.operation("undo");
    sandbox.tfs_on_new_runner(&rerun).ends_as("applied");
    assert_eq!(sandbox.ids(STATE), "a=B b=A");
}

#[test]
fn the_undo_of_a_rerun_names_the_run_that_changed_the_other_states() {
    let command = format!("{SWAP} --all-workspaces -y");
    let (bucket, sandbox) = partial_run(&command);
    let first = text(&sandbox.recorded("--workspace w1")[0]["id"]);
    sandbox.tfs(&command).ok();
    let undo = sandbox.tfs("undo --all-workspaces -y");
    undo.ok().says(&format!("undo {first}"));
    let undo = sandbox.tfs(&format!("undo {first} --all-workspaces -y"));
    undo.ok().hides("Other states keep");
    assert_eq!(both_workspaces(&bucket), ["a=A b=B"; 2]);
}

#[test]
fn a_script_whose_init_chooses_another_state_is_refused() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A"));
    let run = |setting: &str| {
        let init = format!("terraform init -reconfigure -backend-config={setting}");
        sandbox.write("moves.sh", format!("{init}\nterraform state {RENAME}\n"));
        sandbox.tfs("mv --file moves.sh --dry-run")
    };
    run("path=dev.tfstate").refuses("moves.sh:1: this line chooses another state");
    for setting in ["path=./terraform.tfstate", "dev.hcl", "key=$ENV.tfstate"] {
        run(setting).ok().says("moves.sh:1: this `init` is not run");
    }
}

#[test]
fn a_script_that_may_be_for_another_state_is_not_applied_unseen() {
    for line in ["terraform init -backend-config=dev.hcl\nterraform", "$TF"] {
        let sandbox = Sandbox::with_state(state_of("main", "a=A"));
        sandbox.write("moves.sh", format!("{line} state {RENAME}\n"));
        let run = sandbox.tfs("mv --file moves.sh -y");
        run.refuses("cannot tell which state the script is for");
        sandbox.tfs("mv --file moves.sh -y -C .").ok();
    }
}
