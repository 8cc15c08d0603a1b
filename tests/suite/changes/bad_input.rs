//! Change files that are damaged or edited. Each is refused by name before any state is written.

use serde_json::{Value, json};

use super::{APPLY, STATE, saved};
use crate::support::aws::Bucket;
use crate::support::states::*;
use crate::support::*;

/// A folder with a good file for one state and, after it, `2-bad.json` for another. Also that file's content.
fn folder() -> (Sandbox, Value) {
    let sandbox = Sandbox::with_state(state_of("main", "a=A"));
    sandbox.write("other/terraform.tfstate", state_of("other", "a=A b=B"));
    sandbox
        .tfs(&format!("{RENAME} --out changes/1-good.json"))
        .ok();
    sandbox
        .tfs(&format!(
            "{RENAME} terraform_data.b terraform_data.y -C other --out changes/2-bad.json"
        ))
        .ok();
    let file = read_json(sandbox.path("changes/2-bad.json"));
    (sandbox, file)
}

#[track_caller]
fn refused(sandbox: &Sandbox, content: impl AsRef<[u8]>, cause: &str) -> Run {
    sandbox.write("changes/2-bad.json", content);
    let run = sandbox.tfs("apply changes -y --json");
    run.refuses("2-bad.json").says(cause);
    assert_eq!(sandbox.ids(STATE), "a=A");
    assert_eq!(sandbox.ids("other/terraform.tfstate"), "a=A b=B");
    run
}

#[track_caller]
fn edit_is_invalid(cause: &str, edit: impl FnOnce(&mut Value)) {
    let (sandbox, mut file) = folder();
    edit(&mut file);
    refused(&sandbox, file.to_string(), cause).refuses_as("invalid_input", cause);
}

#[test]
fn a_damaged_file() {
    let (sandbox, file) = folder();
    let whole = file.to_string();
    let conflict = format!("<<<<<<< HEAD\n{whole}\n=======\n{whole}\n>>>>>>> theirs\n");
    let deep = "[".repeat(100_000);
    let other_json = "JSON, but not a change file";
    let contents: [(&[u8], &str); 8] = [
        (b"", "truncated"),
        (b"{}", other_json),
        (b"[]", other_json),
        (b"null", other_json),
        (&whole.as_bytes()[..whole.len() / 2], "truncated"),
        (conflict.as_bytes(), "not valid JSON at line 1"),
        (deep.as_bytes(), "truncated"),
        (b"\x80\xff\x00", "neither UTF-8 nor UTF-16"),
    ];
    for (content, cause) in contents {
        refused(&sandbox, content, cause).refuses_as("invalid_input", cause);
    }
}

#[test]
fn a_state_in_place_of_a_change_file() {
    let (sandbox, _) = folder();
    refused(&sandbox, Sandbox::rich().state(), "invalid_input").hides(SECRET);
}

#[test]
fn a_newer_format() {
    edit_is_invalid("format 99", |file| {
        file["format_version"] = json!(99);
        file["invented_later"] = json!(true);
    });
}

#[test]
fn a_root_that_is_not_there() {
    let (sandbox, mut file) = folder();
    file["steps"][0]["state"]["root"] = json!("../absent");
    refused(&sandbox, file.to_string(), "absent");
}

#[test]
fn two_moves_to_one_address() {
    edit_is_invalid("terraform_data.x", |file| {
        file["steps"][0]["moves"][1]["to"] = json!("terraform_data.x");
    });
}

#[test]
fn one_object_moved_twice() {
    edit_is_invalid("terraform_data.a", |file| {
        let moves = &mut file["steps"][0]["moves"];
        moves[1] = moves[0].clone();
        moves[1]["to"] = json!("terraform_data.y");
    });
}

#[test]
fn one_object_moved_and_removed() {
    edit_is_invalid("terraform_data.a", |file| {
        let step = &mut file["steps"][0];
        let fingerprint = step["moves"][0]["fingerprint"].clone();
        step["removed"] = json!([{"address": "terraform_data.a", "fingerprint": fingerprint}]);
    });
}

#[test]
fn a_move_to_another_type() {
    edit_is_invalid("null_resource", |file| {
        file["steps"][0]["moves"][0]["to"] = json!("null_resource.x");
    });
}

#[test]
fn a_move_to_what_is_no_address() {
    for (address, cause) in [
        ("terraform_data.x[", "expected a key"),
        ("module.m", "not the address of a resource"),
        ("terraform_data.*", "not an exact address"),
        ("", "expected a name"),
    ] {
        edit_is_invalid(cause, |file| {
            file["steps"][0]["moves"][0]["to"] = json!(address)
        });
    }
}

#[test]
fn a_move_without_a_usable_fingerprint() {
    for (fingerprint, cause) in [
        (Value::Null, "expected a string"),
        (json!(""), "not a fingerprint"),
        (json!("id:xyz"), "not a fingerprint"),
    ] {
        edit_is_invalid(cause, |file| {
            file["steps"][0]["moves"][0]["fingerprint"] = fingerprint
        });
    }
}

#[test]
fn a_destination_that_is_the_source() {
    let (sandbox, mut file) = folder();
    file["steps"][0]["destination"] = file["steps"][0]["state"].clone();
    refused(&sandbox, file.to_string(), "same state");
}

#[test]
fn a_program_an_endpoint_or_credentials() {
    let bucket = Bucket::holding("a=A");
    let sandbox = bucket.sandbox();
    sandbox
        .tfs(&format!("{RENAME} {} --out change.json", bucket.flags()))
        .ok();
    let good = read_json(sandbox.path("change.json"));
    for field in ["terraform", "endpoint", "profile", "access_key", "role_arn"] {
        for place in ["", "/steps/0", "/steps/0/state"] {
            let mut file = good.clone();
            file.pointer_mut(place).unwrap()[field] = json!("anything");
            sandbox.write("change.json", file.to_string());
            sandbox
                .tfs(APPLY)
                .refuses_as("invalid_input", "change.json")
                .says(field);
        }
    }
    assert_eq!(bucket.ids(aws::KEY), "a=A");
}

#[test]
fn a_url_that_is_not_of_s3() {
    edit_is_invalid("s3://", |file| {
        let state = file["steps"][0]["state"].as_object_mut().unwrap();
        state.remove("workspace");
        state.insert("url".to_owned(), json!("http://127.0.0.1:9/state"));
    });
}

#[test]
fn a_file_that_is_not_there() {
    let (sandbox, _) = folder();
    sandbox
        .tfs("apply changes absent.json -y")
        .refuses("absent.json");
    assert_eq!(sandbox.ids(STATE), "a=A");
}

#[test]
fn the_preview_shows_a_removal_that_was_edited_in() {
    let sandbox = saved("a=A victim=V", RENAME);
    sandbox
        .tfs("rm terraform_data.victim --out removal.json")
        .ok();
    let mut file = read_json(sandbox.path("change.json"));
    file["steps"][0]["removed"] =
        read_json(sandbox.path("removal.json"))["steps"][0]["removed"].clone();
    sandbox.write("change.json", file.to_string());
    sandbox
        .tfs("apply change.json --dry-run")
        .ok()
        .says("terraform_data.victim");
}

#[test]
fn control_characters_in_a_reason_reach_the_terminal_escaped() {
    let sandbox = saved("a=A", RENAME);
    let mut file = read_json(sandbox.path("change.json"));
    file["steps"][0]["moves"][0]["reason"] = json!("\x1b[2J\r\u{202e}");
    sandbox.write("change.json", file.to_string());
    sandbox
        .tfs("apply change.json --dry-run -v")
        .ok()
        .hides("\x1b")
        .hides("\r")
        .hides("\u{202e}");
}

#[test]
fn a_file_is_the_same_change_however_it_was_saved() {
    let original = saved("a=A b=B", SWAP).read("change.json");
    for form in saved_forms(std::str::from_utf8(&original).unwrap()) {
        let sandbox = Sandbox::with_state(state_of("main", "a=A b=B"));
        sandbox.write("change.json", form);
        sandbox.tfs(APPLY).ends_as("applied");
        assert_eq!(sandbox.ids(STATE), "a=B b=A");
        // With the objects swapped back, only the record can know the clean file.
        sandbox.tfs(&format!("{SWAP} -y")).ok();
        sandbox.write("change.json", &original);
        sandbox.tfs_on_new_runner(APPLY).ends_as("nothing_to_do");
    }
}
