//! Writes that stop because the lock may not be the team's, and locks that stay behind.

use serde_json::json;

use crate::support::aws::{Bucket, KEY, Locks, md5};
use crate::support::proxy::{Action, DENY, Proxy};
use crate::support::states::{RENAME, state_of};
use crate::support::*;

const BACK: &str = "mv terraform_data.x terraform_data.a";

/// The one `doctor --repair` that a run offers, however often it does.
#[track_caller]
fn only_repair(run: &Run) -> String {
    let said = run.all();
    let commands = said
        .lines()
        .filter_map(|it| it.split_once("tfsurgeon doctor --repair"));
    let mut flags: Vec<&str> = commands.map(|(_, flags)| flags).collect();
    flags.dedup();
    assert_eq!(flags.len(), 1, "{said}");
    format!("doctor --repair -y{}", flags[0])
}

#[test]
fn a_table_without_the_states_digest_stops_the_write() {
    let bucket = Bucket::holding("a=A");
    let (sandbox, other) = (bucket.sandbox(), Bucket::new(Locks::Table).name);
    let rename = format!("{RENAME} --state {} --lock-table {other}", bucket.url(KEY));
    let cause = format!("table {other} has no digest");
    let preview = sandbox.tfs(&format!("{rename} --dry-run"));
    preview.ok().says("would be refused").says(&cause);
    for flags in ["-y", "-y --lock=false", ""] {
        let run = sandbox.tfs(&format!("{rename} {flags} --json"));
        run.refuses_as("digest", &cause).says("AWS account");
    }
    assert_eq!(bucket.ids(KEY), "a=A");

    // A new state has no digest yet, but an older destination must have one.
    let split = |key| {
        format!(
            "{RENAME} {} --to-state {} -y",
            bucket.flags(),
            bucket.url(key)
        )
    };
    bucket.put("old", &state_of("old", "b=B"));
    let repair = only_repair(sandbox.tfs(&split("old")).refuses("has no digest"));
    sandbox.tfs(&repair).ok();
    assert_eq!(bucket.digest("old"), Some(md5(&state_of("old", "b=B"))));
    sandbox.tfs(&split("new")).ok();
}

#[test]
fn one_repair_records_the_digests_of_a_whole_run() {
    for is_saved in [false, true] {
        let bucket = Bucket::new(Locks::Table);
        let (sandbox, keys) = (bucket.sandbox(), ["a", "b", "env:/blue/b"]);
        for key in keys {
            bucket.put(key, &state_of(key, "a=A"));
        }
        for root in ["a", "b"] {
            bucket.init_root(&sandbox, &format!("envs/{root}"), root, &json!({}));
        }
        let mut command = format!("{RENAME} -C 'envs/*' --all-workspaces -y");
        if is_saved {
            sandbox.tfs(&format!("{command} --out change.json")).ok();
            command = "apply change.json -y".to_owned();
        }
        let repair = only_repair(sandbox.tfs(&command).exits(1));
        sandbox.tfs(&repair).ok().says("Repaired 3 problems");
        sandbox.tfs(&command).ok();
        assert_eq!(keys.map(|key| bucket.ids(key)), ["x=A"; 3]);
    }
}

#[test]
fn a_url_is_held_to_the_locks_of_the_backend_and_of_the_history() {
    let bucket = Bucket::holding("a=A");
    let (checkout, elsewhere) = (bucket.checkout(), bucket.sandbox());
    let (url, table) = (bucket.url(KEY), format!("--lock-table {}", bucket.name));
    for flags in ["--use-lockfile", "--lock=false"] {
        let run = checkout.tfs(&format!("{RENAME} --state {url} {flags} -y"));
        run.refuses("this directory's backend").says(&table);
    }
    checkout.tfs(&format!("{RENAME} -y")).ok();
    for state in [url.clone(), bucket.url("")] {
        let run = elsewhere.tfs(&format!("{BACK} --state {state} --use-lockfile -y"));
        run.refuses("locked s3://").says(&table);
    }
    let doctor = elsewhere.tfs(&format!("doctor --state {url} --use-lockfile"));
    doctor.exits(1).says(&table);
    elsewhere
        .tfs(&format!("{BACK} --state {url} {table} -y"))
        .ok();

    // The team moves to the lock file, and its last digest stays in the table.
    let arguments = json!({"dynamodb_table": null, "use_lockfile": true});
    bucket.init_root(&checkout, ".", KEY, &arguments);
    checkout.tfs(&format!("{RENAME} -y")).ok();
    bucket.put_state(KEY, &bucket.get(KEY).unwrap());
    let back = |flags: &str| elsewhere.tfs(&format!("{BACK} --state {url} {flags} -y"));
    back(&table).refuses("give --use-lockfile");
    back("--use-lockfile").ok();
}

#[test]
fn a_held_lock_file_stops_a_url_that_names_only_the_table() {
    let bucket = Bucket::holding("a=A");
    let lock = json!({"ID": "theirs", "Who": "ana"}).to_string();
    bucket.put(&format!("{KEY}.tflock"), lock.as_bytes());
    let (sandbox, flags) = (bucket.sandbox(), bucket.flags());
    let run = sandbox.tfs(&format!("{RENAME} {flags} -y --json"));
    run.refuses_as("locked", "ana").says("add --use-lockfile");
    sandbox.tfs(&format!("doctor {flags}")).exits(1).says("ana");
    assert_eq!(bucket.ids(KEY), "a=A");
}

#[test]
fn a_lock_that_stays_is_exit_3_though_nothing_was_written() {
    let bucket = Bucket::holding("a=A");
    let mut sandbox = bucket.checkout();
    let proxy = Proxy::new(&mut sandbox, bucket.port);
    proxy.deny(format!("DeleteItem {}/{KEY}", bucket.name));
    for command in [
        "rm terraform_data.absent",
        "rm terraform_data.absent --skip-missing --json",
    ] {
        let run = sandbox.tfs(&format!("{command} -y"));
        run.exits(3).says("tfsurgeon unlock");
        bucket.unlock(KEY);
    }
    bucket.put(KEY, &state_of("main", "b=B"));
    let repair = sandbox.tfs("doctor --repair -y");
    repair.exits(3).says("tfsurgeon unlock");
}

#[test]
fn the_digest_of_a_deleted_state_is_removed_unasked_only_if_there_is_no_copy() {
    let bucket = Bucket::holding("a=A");
    bucket.delete(KEY);
    let sandbox = bucket.checkout();
    sandbox
        .tfs("doctor")
        .exits(1)
        .says("will remove the digest");
    sandbox.tfs("doctor --repair -y").ok();
    assert_eq!(bucket.digest(KEY), None);

    bucket.keep_versions();
    bucket.put_state(KEY, &state_of("main", "a=A"));
    bucket.delete(KEY);
    let run = sandbox.tfs("doctor --repair -y");
    run.exits(1).says("restore --version-id").says("on purpose");
    assert!(bucket.digest(KEY).is_some());

    let mut sandbox = bucket.checkout();
    let listing = bucket.label("GET", "");
    Proxy::new(&mut sandbox, bucket.port).on_request(move |request| {
        if request.label == listing {
            DENY
        } else {
            Action::Forward
        }
    });
    sandbox
        .tfs("doctor --repair -y")
        .exits(1)
        .says("s3:ListBucketVersions");
}
