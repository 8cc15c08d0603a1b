//! Several runs on one journal, and pruning.

use serde_json::json;

use super::prune::Bounds;
use super::*;
use crate::history::{Conclusion, Status};
use crate::sides::{Role, Sides};

/// Adds an operation of a run over many states, with a backup of 10,000 bytes, and gives its name.
fn add(journal: &Journal, run: &str, undoes: Option<&str>, status: Status) -> String {
    add_with(journal, run, undoes, status, true)
}

fn add_with(
    journal: &Journal,
    run: &str,
    undoes: Option<&str>,
    status: Status,
    is_of_many: bool,
) -> String {
    let draft = journal.draft(run).unwrap();
    draft.back_up(Role::Source, &[0; 10_000]).unwrap();
    let state = json!({"location": "s", "lineage": "l", "serial_before": 1, "serial_after": 2, "locator": {}});
    let header = json!({
        "format_version": 1, "id": run, "time": "2026-01-01T00:00:00Z", "who": "", "command": [], "directory": "",
        "summary": "", "undoes": undoes, "one_of_many": is_of_many, "states": [state],
    });
    draft
        .publish(&serde_json::from_str(&header.to_string()).unwrap())
        .unwrap();
    draft
        .entry
        .conclude(&Conclusion::new(status, &Sides::one(None)))
        .unwrap();
    draft.entry.name().to_owned()
}

fn runs_within(journal: &Journal, runs: usize, bytes: u64, current: &str) -> String {
    journal.prune_to(Bounds { runs, bytes }, current);
    journal
        .entries()
        .iter()
        .map(Entry::run)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn the_oldest_runs_go_whole_but_not_the_current_or_an_interrupted_one() {
    let home = tempfile::tempdir().unwrap();
    let journal = Journal::new(Some(home.path().into()));
    add(&journal, "open", None, Status::Unknown);
    for run in ["a", "b", "b", "c", "d"] {
        add(&journal, run, None, Status::Applied);
    }
    assert_eq!(runs_within(&journal, 3, 1 << 20, "d"), "d c b b open");
    assert_eq!(runs_within(&journal, 3, 35_000, "d"), "d c open");
    assert_eq!(runs_within(&journal, 3, 1, "d"), "d open");
}

#[test]
fn a_run_stays_until_its_undo_is_finished() {
    let home = tempfile::tempdir().unwrap();
    let journal = Journal::new(Some(home.path().into()));
    let [first, second] = ["a", "a"].map(|run| add(&journal, run, None, Status::Applied));
    add(&journal, "undo", Some(&first), Status::Applied);
    add(&journal, "b", None, Status::Applied);
    assert_eq!(runs_within(&journal, 1, 1, "b"), "b undo a a");
    add(&journal, "rest", Some(&second), Status::Applied);
    assert_eq!(runs_within(&journal, 1, 1, "rest"), "rest");
}

#[test]
fn a_run_that_is_undone_one_state_at_a_time_stays_to_the_last() {
    let home = tempfile::tempdir().unwrap();
    let journal = Journal::new(Some(home.path().into()));
    let parts = ["a"; 5].map(|run| add(&journal, run, None, Status::Applied));
    for (number, part) in parts.iter().enumerate().skip(1) {
        let undo = format!("undo{number}");
        add_with(&journal, &undo, Some(part), Status::Applied, false);
        assert_eq!(
            runs_within(&journal, 1, 1, &undo),
            format!("{undo} a a a a a")
        );
    }
    add(&journal, "b", None, Status::Applied);
    assert_eq!(runs_within(&journal, 1, 1, "b"), "b");
}

/// The journal as two runs see it.
fn two_runs(home: &tempfile::TempDir) -> [Journal; 2] {
    [(); 2].map(|()| Journal::new(Some(home.path().into())))
}

fn runs_on_the_state(journal: &Journal) -> String {
    let operations = journal.operations_on("s");
    let mut ids: Vec<&str> = operations.iter().map(|it| it.header.id.as_str()).collect();
    ids.sort();
    ids.join(" ")
}

#[test]
fn nothing_is_pruned_while_another_run_is_between_two_states() {
    let home = tempfile::tempdir().unwrap();
    let [long, short] = two_runs(&home);
    add(&long, "long", None, Status::Applied);
    add(&short, "short", None, Status::Applied);
    assert_eq!(runs_within(&short, 1, 1, "short"), "short long");
    add(&long, "long", None, Status::Applied);
    assert_eq!(runs_within(&long, 1, 1, "long"), "long long");
}

#[test]
fn a_run_sees_what_another_adds_and_removes_whatever_becomes_of_the_log() {
    let home = tempfile::tempdir().unwrap();
    let log = home.path().join("journal.log");
    let [ours, theirs] = two_runs(&home);
    assert_eq!(runs_on_the_state(&ours), "");
    add(&theirs, "a", None, Status::Applied);
    assert_eq!(runs_on_the_state(&ours), "a");
    add(&theirs, "b", None, Status::Applied);
    assert_eq!(runs_on_the_state(&ours), "a b");

    log::append(&home.path().join("journal"), &"x".repeat(100_000)).unwrap();
    theirs.prune("b");
    assert_eq!(log.metadata().unwrap().len(), 0);
    add(&theirs, "c", None, Status::Applied);
    assert_eq!(runs_on_the_state(&ours), "a b c");

    add(&theirs, "d", None, Status::Applied);
    fs::remove_file(&log).unwrap();
    assert_eq!(runs_on_the_state(&ours), "a b c d");
    assert_eq!(runs_within(&theirs, 2, 1 << 20, "d"), "d c");
    assert_eq!(runs_on_the_state(&ours), "c d");
}

#[test]
fn a_run_lists_the_journal_once_however_many_states_it_writes() {
    let home = tempfile::tempdir().unwrap();
    let [ours, theirs] = two_runs(&home);
    let name = add(&theirs, "a", None, Status::Applied);
    assert_eq!(runs_on_the_state(&ours), "a");
    // Only a listing would find an entry that is not in the log.
    let folder = home.path().join("journal");
    let unlogged = folder.join(name.replace("-a-", "-unlogged-"));
    fs::create_dir(&unlogged).unwrap();
    let header = entry::HEADER;
    fs::copy(folder.join(&name).join(header), unlogged.join(header)).unwrap();
    add(&ours, "b", None, Status::Applied);
    add(&theirs, "c", None, Status::Applied);
    assert_eq!(runs_on_the_state(&ours), "a b c");
    let [later, _] = two_runs(&home);
    assert_eq!(runs_on_the_state(&later), "a a b c");
}
