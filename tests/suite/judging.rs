//! What real plans and providers add to `fix`: schemas, and pairs that are tried on the scratch copy.

use std::fs;

use crate::plans::aws_and_other_scenarios;
use crate::support::aws::{Bucket, Locks};
use crate::support::*;

#[test]
fn a_plan_is_fresh_though_an_object_is_gone_and_its_address_changes() {
    let bucket = Bucket::new(Locks::File);
    let sandbox = bucket.sandbox();
    let config = |groups: [(&str, &str); 2], name: &str| {
        let mut hcl = format!(
            "provider \"aws\" {{\n skip_credentials_validation = true\n}}\nresource \"terraform_data\" \"{name}\" {{\n input = \"keep\"\n}}\n"
        );
        for (number, (label, extra)) in groups.iter().enumerate() {
            hcl += &format!(
                "resource \"aws_cloudwatch_log_group\" \"{label}\" {{\n name = \"{}-{number}\"\n {extra}\n}}\n",
                bucket.name
            );
        }
        hcl
    };
    sandbox.write("main.tf", config([("a", ""), ("b", "")], "old"));
    sandbox.apply("terraform");
    let with_the_groups = sandbox.state();
    sandbox.terraform("destroy -auto-approve");
    sandbox.write("terraform.tfstate", with_the_groups);
    let moved = "moved {\n from = aws_cloudwatch_log_group.b\n to = aws_cloudwatch_log_group.c\n}";
    sandbox.write(
        "main.tf",
        config([("a", "count = 1"), ("c", "")], "new") + moved,
    );
    sandbox.tfs("fix --run-plan -y").ok();
    assert!(addresses(&sandbox.state()).contains(&"terraform_data.new".to_owned()));
}

#[test]
fn running_plans_finds_the_moves_of_each_aws_scenario() {
    // One directory serves them all, since `init` is slow with this provider.
    let sandbox = Sandbox::new();
    let (scenarios, _) = aws_and_other_scenarios();
    sandbox.copy(&scenarios[0].join("after"));
    sandbox.terraform("init");
    for folder in scenarios {
        sandbox.shell("rm ./*.tf").ok();
        sandbox.copy(&folder.join("after"));
        let state = fs::read(folder.join("terraform.tfstate")).unwrap();
        sandbox.write("terraform.tfstate", state);
        let expected = read_json(folder.join("expected.json"));
        let run = sandbox.tfs("fix --run-plan --dry-run --json -- -refresh=false");
        let report = run.ok().json();
        assert_eq!(
            pairs(&report["moves"]),
            pairs(&expected["moves"]),
            "{folder:?}"
        );
        let after = &report["verification"][0]["after"];
        assert_eq!(*after, expected["plan_after"], "{folder:?}");
    }
}

/// A `random_string`, whose every argument forces a replacement.
fn token(name: &str, length: usize, owner: &str) -> String {
    format!(
        "resource \"random_string\" \"{name}\" {{\n length = {length}\n keepers = {{ name = \"{owner}\" }}\n}}\n"
    )
}

#[test]
fn the_schemas_are_read_once_and_never_from_the_backend() {
    let mut sandbox = Sandbox::new();
    let backend = "terraform {\n backend \"local\" {}\n}\n";
    sandbox.write("main.tf", token("old", 8, "billing") + backend);
    sandbox.apply("terraform");
    sandbox.write("main.tf", token("new", 8, "billing") + backend);
    let script = "#!/bin/sh\n[ \"$2\" = providers ] || exec terraform \"$@\"\n\
        ls -A \"${1#-chdir=}\" \"$TF_DATA_DIR\" >> seen\nterraform \"$@\" | tee -a schemas";
    sandbox.write("watched", script);
    sandbox.shell("chmod +x watched").ok();
    sandbox.set("TFSURGEON_TERRAFORM", "./watched");
    sandbox.tfs("fix --run-plan -y").ok().says("1 move");
    sandbox.tfs("explain").ok();
    // Two answers in the file would not parse.
    let schemas = read_json(sandbox.path("schemas"));
    let provider = &schemas["provider_schemas"]["registry.terraform.io/hashicorp/random"];
    assert!(provider["resource_schemas"]["random_string"].is_object());
    assert!(
        !String::from_utf8(sandbox.read("seen"))
            .unwrap()
            .contains("tfstate")
    );
}
#[test]
fn a_pair_that_the_plan_replaces_is_no_move() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.tf",
        token("old", 8, "billing") + &token("x", 9, "search"),
    );
    sandbox.apply("terraform");
    sandbox.write(
        "main.tf",
        token("new", 12, "billing") + &token("y", 9, "search"),
    );
    for flags in ["", "--ignore length"] {
        let run = sandbox.tfs(&format!("fix --run-plan --dry-run --json {flags}"));
        let report = run.ok().json();
        let kept = ("random_string.x".to_owned(), "random_string.y".to_owned());
        assert_eq!(pairs(&report["moves"]), [kept].into(), "{report}");
        assert_eq!(report["unresolved"], serde_json::json!([]), "{report}");
        assert_eq!(report["verification"][0]["after"]["replace"], 0);
    }
}
