//! What a write to S3 keeps of an object, and gives to a new one: its tags, ACL and encryption.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::aws::{Bucket, KEY, Locks};
use crate::support::proxy::{Action, DENY, Proxy};
use crate::support::states::{RENAME, SWAP, record_of, state_of};
use crate::support::*;

const KMS_KEY: &str = "x-amz-server-side-encryption-aws-kms-key-id";

/// A state that a root with these arguments has written, and a proxy in front of it.
fn written_with(arguments: &serde_json::Value) -> (Bucket, Sandbox, Proxy) {
    let bucket = Bucket::new(Locks::File);
    bucket.keep_versions();
    bucket.put(KEY, &state_of("main", "a=A b=B"));
    let mut sandbox = bucket.sandbox();
    bucket.init_root(&sandbox, ".", KEY, arguments);
    sandbox.tfs(&format!("{SWAP} -y")).ok();
    let proxy = Proxy::new(&mut sandbox, bucket.port);
    (bucket, sandbox, proxy)
}

#[test]
fn a_write_by_url_or_prefix_keeps_the_tags_and_the_acl() {
    let tags = json!({"team": "payments eu:1"});
    let (bucket, sandbox, _proxy) =
        written_with(&json!({"acl": "authenticated-read", "state_tags": tags}));
    let before = bucket.labels(KEY);
    assert!(
        before.contains("payments") && before.contains("AuthenticatedUsers"),
        "{before}"
    );
    for flags in [
        bucket.flags(),
        format!("--state {} --use-lockfile", bucket.url("")),
        format!("{} --lock=false", bucket.flags()),
    ] {
        sandbox
            .tfs(&format!("add-count 'terraform_data.*' {flags} -y"))
            .ok();
        sandbox.tfs(&format!("undo {flags} -y")).ok();
        assert_eq!(bucket.labels(KEY), before, "{flags}");
        assert_eq!(bucket.labels(&record_of(KEY)), before, "{flags}");
    }
}

#[test]
fn tags_and_an_acl_that_are_usual_or_out_of_reach_are_not_sent() {
    let (bucket, sandbox, proxy) = written_with(&json!({}));
    let unsupported = Action::Answer(501, "NotImplemented");
    for answer in [
        Action::Forward,
        DENY,
        unsupported,
        Action::Answer(200, "{}"),
    ] {
        proxy.on_request(move |it| {
            if it.label.contains('?') {
                answer
            } else {
                Action::Forward
            }
        });
        sandbox.tfs(&format!("{SWAP} {} -y", bucket.flags())).ok();
        let write = proxy.requests(&bucket.label("PUT", KEY)).remove(0);
        let is_label = |name: &String| name.contains("grant") || name.contains("tagging");
        assert!(!write.headers.keys().any(is_label), "{answer:?}");
    }
}

#[test]
fn a_new_state_gets_the_encryption_of_its_source() {
    let (bucket, sandbox, proxy) = written_with(&json!({"encrypt": true, "kms_key_id": "k"}));
    let key_of = |key: &str| {
        let write = proxy.requests(&bucket.label("PUT", key)).remove(0);
        write.headers.get(KMS_KEY).cloned()
    };
    bucket.init_root(&sandbox, "root", "of-root", &json!({}));
    bucket.put("old", &state_of("old", "c=C"));
    let to = |key| format!("--to-state {} --use-lockfile", bucket.url(key));
    for (key, flags, expected) in [
        ("new", to("new"), Some("k")),
        (
            "by-url",
            format!("--state {} {}", bucket.url(KEY), to("by-url")),
            Some("k"),
        ),
        ("of-root", "--to-dir root".to_owned(), Some("k")),
        ("old", to("old"), None),
    ] {
        let id = sandbox.operation(&format!("{RENAME} {flags}"));
        for object in [key.to_owned(), record_of(key)] {
            assert_eq!(key_of(&object).as_deref(), expected, "{object}");
        }
        sandbox.tfs(&format!("undo {id} -y")).ok();
    }
    assert_eq!(key_of("new.tflock").as_deref(), Some("k"));

    bucket.delete(KEY);
    proxy.reset();
    sandbox
        .tfs(&format!("restore --serial 2 {} -y", bucket.flags()))
        .ok();
    assert_eq!(key_of(KEY).as_deref(), Some("k"));
}

#[test]
fn a_split_does_not_drop_the_customers_own_key() {
    let key = BASE64_STANDARD.encode([7; 32]);
    let (bucket, sandbox, _proxy) =
        written_with(&json!({"encrypt": true, "sse_customer_key": key}));
    let split = format!(
        "{RENAME} --to-state {} --use-lockfile -y",
        bucket.url("new")
    );
    sandbox
        .tfs(&split)
        .refuses("AWS_SSE_CUSTOMER_KEY")
        .hides(&key);
    assert_eq!(bucket.get("new"), None);
}
