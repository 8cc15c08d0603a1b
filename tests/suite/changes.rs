//! Change files: `--out` saves one, and `apply` applies it once, from any machine.

mod bad_input;
mod finding;
mod folders;
mod old_files;
mod reviewed;
mod saving;

use crate::support::aws::{Bucket, KEY, Locks};
use crate::support::proxy::Proxy;
use crate::support::states::*;
use crate::support::*;

const STATE: &str = "terraform.tfstate";
const APPLY: &str = "apply change.json -y --json";

/// A local state of these objects, with the command's change saved in `change.json`.
fn saved(objects: &str, command: &str) -> Sandbox {
    saved_from(&state_of("main", objects), command)
}

fn saved_from(state: &[u8], command: &str) -> Sandbox {
    let sandbox = Sandbox::with_state(state);
    sandbox.tfs(&format!("{command} --out change.json")).ok();
    assert!(sandbox.state() == state, "--out wrote the state");
    sandbox
}

#[test]
fn a_swap_is_saved_in_one_checkout_applied_once_in_another_and_undone_in_a_third() {
    let bucket = Bucket::new(Locks::Table);
    let configure = |sandbox: &Sandbox, root: &str, [a, b]: [&str; 2], more: &str| {
        let resources = format!(
            r#"
            resource "terraform_data" "a" {{ triggers_replace = "{a}" }}
            resource "terraform_data" "b" {{ triggers_replace = "{b}" }}
            {more}
            "#
        );
        sandbox.write(
            &format!("{root}/main.tf"),
            bucket.backend(KEY, "") + &resources,
        );
    };
    let unrelated = r#"resource "terraform_data" "unrelated" {}"#;
    let stored = || bucket.get(KEY).unwrap();

    let author = bucket.sandbox();
    configure(&author, "app", ["one", "two"], "");
    author.apply("terraform -chdir=app");
    author
        .tfs(&format!("{SWAP} -C app --out changes/0001-swap.json"))
        .ok();
    configure(&author, "app", ["one", "two"], unrelated);
    author.terraform("-chdir=app apply -auto-approve");
    let before = stored();

    let runner = bucket.sandbox();
    configure(&runner, "ci/repo/app", ["two", "one"], unrelated);
    runner.write(
        "ci/repo/changes/0001-swap.json",
        author.read("changes/0001-swap.json"),
    );
    runner.terraform("-chdir=ci/repo/app init");
    let apply = "apply ci/repo/changes --yes --verify=empty --json";
    let id = runner.tfs(apply).ends_as("applied").json()["operation"].clone();
    runner.plans_nothing("terraform -chdir=ci/repo/app");
    let after = stored();
    assert_eq!(serial(&after), serial(&before) + 1);
    runner.tfs(apply).ends_as("nothing_to_do");
    runner.tfs_on_new_runner(apply).ends_as("nothing_to_do");
    assert!(stored() == after);

    let teammate = bucket.sandbox();
    configure(&teammate, ".", ["one", "two"], unrelated);
    teammate.terraform("init");
    teammate.tfs("history").ok().says(&text(&id));
    teammate.tfs("undo -y").ok();
    assert_eq!(bucket.ids(KEY), ids(&before));
    teammate.plans_nothing("terraform");
}

#[test]
fn two_runners_that_apply_one_file_at_once_write_once() {
    let bucket = Bucket::holding("a=A b=B");
    let mut runners = [bucket.checkout(), bucket.checkout()];
    runners[0].tfs(&format!("{SWAP} --out change.json")).ok();
    runners[1].write("change.json", runners[0].read("change.json"));
    let proxy = Proxy::new(&mut runners[0], bucket.port);
    let endpoint = runners[0].variables["AWS_ENDPOINT_URL"].clone();
    runners[1].set("AWS_ENDPOINT_URL", endpoint);

    // The lock is held until both have seen the change as still to be made.
    bucket.lock(KEY, "theirs", "ana");
    let line = format!("{APPLY} --lock-timeout 2m");
    let children = runners.each_ref().map(|runner| runner.start(BINARY, &line));
    wait_for("both to ask for the lock", || {
        let asks = proxy.requests(&format!("PutItem {}/{KEY}", bucket.name));
        asks.iter().any(|ask| ask.body != asks[0].body)
    });
    bucket.unlock(KEY);

    let mut outcomes = children.map(|child| text(&Run::of(child).ok().json()["outcome"]));
    outcomes.sort();
    assert_eq!(outcomes, ["applied", "nothing_to_do"]);
    assert_eq!(proxy.requests(&bucket.label("PUT", KEY)).len(), 1);
    assert_eq!(bucket.ids(KEY), "a=B b=A");
    assert_eq!(runners[0].recorded("").len(), 1);
}

#[test]
fn apply_writes_nothing_without_yes_or_in_a_dry_run() {
    let sandbox = saved("a=A", RENAME);
    let files = tree(&sandbox.path(""));
    sandbox.tfs("apply change.json").refuses("--yes");
    sandbox
        .tfs("apply change.json --dry-run")
        .ok()
        .says("terraform_data.");
    sandbox
        .tfs("apply change.json --dry-run --detailed-exitcode")
        .exits(2);
    assert_eq!(sandbox.ids(STATE), "a=A");
    assert_eq!(tree(&sandbox.path("")), files);
}

#[test]
fn verify_empty_refuses_a_create_that_verify_allows() {
    let sandbox = saved("a=A", RENAME);
    sandbox.write(
        "main.tf",
        r#"
        resource "terraform_data" "x" {}
        resource "terraform_data" "extra" {}
        "#,
    );
    sandbox
        .tfs(&format!("{APPLY} --verify=empty"))
        .refuses_as("would_destroy", "")
        .says("terraform_data.extra");
    assert_eq!(sandbox.ids(STATE), "a=A");
    sandbox.tfs(&format!("{APPLY} --verify")).ends_as("applied");
}

#[test]
fn verify_empty_refuses_an_update() {
    let sandbox = saved("a=A", RENAME);
    sandbox.write(
        "main.tf",
        r#"resource "terraform_data" "x" { input = "new" }"#,
    );
    sandbox
        .tfs(&format!("{APPLY} --verify=empty"))
        .refuses_as("would_destroy", "")
        .says("terraform_data.x");
    assert_eq!(sandbox.ids(STATE), "a=A");
}

#[test]
fn a_backend_without_a_record_goes_by_fingerprints() {
    let sandbox = Sandbox::new();
    sandbox.write("main.tf", crate::backends::postgres());
    sandbox.write("seed", state_of("main", "a=A b=B"));
    sandbox.terraform("init");
    sandbox.terraform("state push -force seed");
    sandbox.tfs(&format!("{SWAP} --out change.json")).ok();
    sandbox.tfs("apply change.json --dry-run").ok();
    sandbox.tfs_on_new_runner(APPLY).ends_as("applied");
    sandbox.tfs_on_new_runner(APPLY).ends_as("nothing_to_do");
    assert_eq!(
        ids(sandbox.terraform("state pull").out.as_bytes()),
        "a=B b=A"
    );
}
