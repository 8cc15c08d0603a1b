//! Old change files stay in the folder where no record knows of them. None is applied twice, and none blocks a new one.

use super::STATE;
use crate::doubts::{declare_in, denied};
use crate::support::aws::{Bucket, KEY};
use crate::support::states::*;
use crate::support::*;

const APPLY: &str = "apply changes -y --json";

/// Writes the state as a few applies of Terraform's would leave it.
fn terraform_leaves(bucket: &Bucket, lineage: &str, objects: &str) {
    let next = serial(&bucket.get(KEY).unwrap()) + 3;
    let state = at_serial(&state_of(lineage, objects), next);

    bucket.put_state(KEY, &state);
}

#[test]
fn whatever_terraform_has_done_since_an_old_file_is_passed_over() {
    let cases = [
        (RENAME, "x=new b=B"),
        (RENAME, "b=B"),
        (RENAME, "y=A b=B"),
        (RENAME, "a=new x=newer b=B"),
        (SWAP, "a=B b=new"),
        ("rm terraform_data.a", "a=new b=B"),
    ];
    for (command, later) in cases {
        let (bucket, sandbox, _proxy) = denied("a=A b=B c=C");
        sandbox.tfs(&format!("{command} --out changes/1.json")).ok();
        sandbox.tfs_on_new_runner(APPLY).ends_as("applied");
        terraform_leaves(&bucket, "main", &format!("{later} c=C"));
        let names = later.split(' ').map(|it| it.split('=').next().unwrap());
        declare_in(&bucket, &sandbox, &(Vec::from_iter(names).join(" ") + " d"));
        let new = "mv terraform_data.c terraform_data.d --out changes/2.json";
        sandbox.tfs(new).ok();
        sandbox.tfs_on_new_runner(APPLY).ends_as("applied");
        let expected = ids(&state_of("main", &format!("{later} d=C")));
        assert_eq!(bucket.ids(KEY), expected, "{command}");
        sandbox.tfs_on_new_runner(APPLY).ends_as("nothing_to_do");
    }
}

#[test]
fn a_file_whose_object_the_code_would_destroy_is_never_passed_over() {
    for later in ["a=new", "y=A"] {
        let (bucket, sandbox, _proxy) = denied("a=A");
        declare_in(&bucket, &sandbox, "x");
        sandbox.tfs(&format!("{RENAME} --out changes/1.json")).ok();
        terraform_leaves(&bucket, "main", later);
        sandbox.tfs(APPLY).refuses_as("stale", "no longer fits");
    }
}

#[test]
fn a_rename_that_the_code_has_taken_back_is_not_made_again() {
    let (bucket, sandbox, _proxy) = denied("a=A c=C");
    sandbox.tfs(&format!("{RENAME} --out changes/1.json")).ok();
    terraform_leaves(&bucket, "main", "a=A c=C");
    declare_in(&bucket, &sandbox, "a d");
    let cause = "still declares terraform_data.a, and not terraform_data.x";
    sandbox.tfs(APPLY).refuses_as("cannot_tell", cause);

    let new = "mv terraform_data.c terraform_data.d --out changes/2.json";
    sandbox.tfs(new).ok();
    sandbox
        .tfs(APPLY)
        .ends_as("applied")
        .says("1.json is left out");
    assert_eq!(bucket.ids(KEY), "a=A d=C");
}

#[test]
fn a_swap_that_may_have_been_undone_elsewhere_is_not_made_again() {
    let (bucket, sandbox, _proxy) = denied("a=A b=B");
    sandbox.tfs(&format!("{SWAP} --out changes/1.json")).ok();
    sandbox.tfs_on("first", APPLY).ends_as("applied");
    sandbox.tfs_on("first", "undo -y").ok();
    let run = sandbox.tfs_on_new_runner(APPLY);
    run.refuses_as("cannot_tell", "1.json was applied before");
    run.says("tfsurgeon*").says("--verify=empty");
    assert_eq!(bucket.ids(KEY), "a=A b=B");
}

#[test]
fn old_files_stay_done_under_the_lineage_that_a_migration_gives() {
    let bucket = Bucket::holding("a=A b=B c=C");
    let sandbox = bucket.checkout();
    sandbox.tfs(&format!("{SWAP} --out changes/1.json")).ok();
    sandbox.tfs(APPLY).ends_as("applied");
    bucket.delete(&record_of(KEY));
    terraform_leaves(&bucket, "migrated", "a=B b=A c=C");
    // Only this machine's journal has the old lineage, which is the key of the fingerprints.
    let run = sandbox.tfs_on_new_runner(APPLY);
    run.refuses_as("cannot_tell", "new lineage");
    let new = "mv terraform_data.c terraform_data.d --out changes/2.json";
    sandbox.tfs(new).ok();
    sandbox.tfs(APPLY).ends_as("applied");
    sandbox.tfs_on_new_runner(APPLY).ends_as("nothing_to_do");

    bucket.delete(&record_of(KEY));
    terraform_leaves(&bucket, "again", "a=B b=A d=new");
    let second = "apply changes/2.json -y --json";
    sandbox.tfs_on_new_runner(second).ends_as("nothing_to_do");
    assert_eq!(bucket.ids(KEY), "a=B b=A d=new");
}

#[test]
fn a_state_that_was_rolled_back_under_the_new_code_is_not_called_done() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A"));
    sandbox.write("main.tf", "resource \"terraform_data\" \"x\" {}\n");
    sandbox.tfs(&format!("{RENAME} --out changes/1.json")).ok();
    sandbox.tfs(APPLY).ends_as("applied");
    let back = at_serial(&state_of("main", "a=A"), 9);
    sandbox.write(STATE, back);
    sandbox.tfs(APPLY).refuses_as("stale", "would destroy them");
}
