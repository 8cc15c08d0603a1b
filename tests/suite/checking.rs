//! The command `check`: where the old version comes from, what is printed, and bad input.

use serde_json::json;

use crate::support::*;

const A: &str = "resource \"terraform_data\" \"a\" {\n  input = \"first\"\n}\n";
const B: &str = "resource \"terraform_data\" \"b\" {\n  input = \"first\"\n}\n";
const CALL: &str = "module \"cdn\" {\n  source = \"./cdn\"\n}\n";
const COUNTED: &str = "module \"cdn\" {\n  source = \"./cdn\"\n  count  = 1\n}\n";

/// A repository with these files in one commit, which has the tag v1.0.0.
fn released(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, content) in files {
        sandbox.write(name, content);
    }
    sandbox
        .shell("git init -q; git config user.name Ana; git config user.email ana@example.com")
        .ok();
    release(&sandbox, "v1.0.0");
    sandbox
}

fn release(sandbox: &Sandbox, tag: &str) {
    sandbox
        .shell(&format!(
            "git add -A; git commit -qm Release --allow-empty; git tag -am Release {tag}"
        ))
        .ok();
}

#[test]
fn a_break_is_reported_and_the_appended_blocks_cure_it() {
    let sandbox = released(&[
        ("main.tf", CALL),
        ("cdn/main.tf", A),
        ("moved.tf", "locals {}"),
    ]);
    sandbox.write("main.tf", COUNTED);
    let index = sandbox.read(".git/index");
    assert_eq!(
        sandbox.tfs("check --against v1.0.0").exits(2).out,
        "breaking  main.tf:3  count was added to module.cdn, so its users' objects would be destroyed\n"
    );
    let finding = &sandbox.tfs("check --json").exits(2).json()["findings"][0];
    assert_eq!(
        json!(["kind", "severity", "address", "file", "line"].map(|field| &finding[field])),
        json!(["count_added", "breaking", "module.cdn", "main.tf", 3])
    );
    sandbox
        .tfs("check --allow module.cdn")
        .ok()
        .says("(allowed)");
    sandbox
        .shell("GITHUB_ACTIONS=true tfsurgeon check --emit moved >> moved.tf")
        .exits(2);
    assert_eq!(
        sandbox.read("moved.tf"),
        b"locals {}\nmoved {\n  from = module.cdn\n  to   = module.cdn[0]\n}\n"
    );
    sandbox.tfs("check").ok();
    assert_eq!(sandbox.read(".git/index"), index);
    assert!(!sandbox.journal().exists());
}

#[test]
fn a_tag_on_this_commit_counts_once_the_configuration_differs() {
    let sandbox = released(&[("main.tf", A)]);
    sandbox.tfs("check").refuses("no release tag");
    release(&sandbox, "v1.1.0-rc.1");
    sandbox.write("main.tf", B);
    release(&sandbox, "v1.1.0");
    for (name, content) in [
        ("README.md", "Words"),
        ("moved.tf", ""),
        (".terraform/modules/x/main.tf", A),
        ("examples/scratch.tf", A),
    ] {
        sandbox.write(name, content);
    }
    assert_eq!(
        sandbox.tfs("check --json").exits(2).json()["against"],
        "v1.0.0"
    );
    sandbox.write("more.tf", "locals {}");
    assert_eq!(sandbox.tfs("check --json").ok().json()["against"], "v1.1.0");
}

#[test]
fn a_glob_checks_each_module_against_its_own_release() {
    let sandbox = released(&[
        ("m/db/main.tf", A),
        ("m/vpc/main.tf", A),
        ("m/docs/x.md", ""),
    ]);
    sandbox.write("m/vpc/main.tf", B);
    release(&sandbox, "vpc/v0.1.0");
    sandbox.write("m/db/main.tf", B);
    sandbox.write("m/new/main.tf", A);
    let report = sandbox.tfs("check -C 'm/*' --json").exits(2).json();
    let results = report["results"].as_array().unwrap().iter();
    let results: Vec<_> = results
        .map(|it| ["module", "against", "new", "safe"].map(|field| &it[field]))
        .collect();
    assert_eq!(
        json!(results),
        json!([
            ["m/db", "v1.0.0", false, false],
            ["m/new", "v1.0.0", true, true],
            ["m/vpc", "vpc/v0.1.0", false, true]
        ])
    );
    sandbox.tfs("check -C 'm/*' --allow terraform_data.a").ok();
    sandbox
        .tfs("check -C 'm/*' --emit moved")
        .refuses("one module");
    sandbox.tfs("check -C 'x/*'").refuses("no module matches");
    sandbox
        .shell("GIT_DIR=$PWD/.git tfsurgeon check -C m/db")
        .exits(2);
    sandbox.shell("git tag -d v1.0.0").ok();
    sandbox.tfs("check -C m/new").ok().says("in no release yet");
    sandbox.tfs("check -C 'm/*'").refuses("1 of 3 modules");
}

#[test]
fn links_and_folders_outside_the_module_are_read_from_the_ref() {
    let call = "module \"s\" {\n  source = \"../link\"\n}\n";
    let attributes = ("m/.gitattributes", "* export-ignore filter=blank\n");
    let sandbox = released(&[
        ("m/main.tf", call),
        ("shared/main.tf", A),
        ("common.txt", B),
        attributes,
    ]);
    sandbox
        .shell("ln -s shared link; ln -s ../common.txt m/common.tf")
        .ok();
    release(&sandbox, "v2.0.0");
    sandbox.shell("git config filter.blank.smudge true").ok();
    sandbox.tfs("check -C m --against v2.0.0").ok();
    sandbox.write("shared/main.tf", "");
    sandbox.write("common.txt", "");
    let run = sandbox.tfs("check -C m --against v2.0.0");
    run.exits(2)
        .says("m/common.tf:1 in v2.0.0")
        .says("module.s.terraform_data.a");
}

#[test]
fn annotations_are_escaped_and_stay_out_of_json() {
    let mut sandbox = released(&[("a,b:%/main.tf", CALL), ("a,b:%/cdn/main.tf", A)]);
    sandbox.write("a,b:%/main.tf", COUNTED);
    sandbox.tfs("check -C a,b:%").exits(2).hides("::error");
    sandbox.set("GITHUB_ACTIONS", true);
    let annotation =
        "::error file=a%2Cb%3A%25/main.tf,line=3,title=tfsurgeon check::count was added";
    sandbox
        .shell("cd a,b:%; tfsurgeon check")
        .exits(2)
        .says(annotation);
    assert_eq!(
        sandbox.tfs("check -C a,b:% --json").says(annotation).json()["safe"],
        false
    );
}

#[test]
fn a_folder_is_read_however_its_files_were_saved() {
    let sandbox = Sandbox::new();
    for (old, new) in saved_forms(A).into_iter().zip(saved_forms(B)) {
        sandbox.write("old/m/main.tf", old);
        sandbox.write("m/main.tf", new);
        let run = sandbox.tfs("check -C m --against old/m --emit moved");
        assert_eq!(
            run.exits(2).out,
            "\nmoved {\n  from = terraform_data.a\n  to   = terraform_data.b\n}\n"
        );
    }
    sandbox.tfs("check -C 'm*' --against old").exits(2);
    sandbox
        .tfs("check -C m --against old")
        .refuses("old holds no Terraform configuration");
    sandbox.tfs("check -C m").refuses("not in a git repository");
    sandbox
        .tfs("check --against old/m")
        .refuses("holds no Terraform configuration");
}

#[test]
fn bad_input_gets_its_cause_and_the_next_step() {
    let sandbox = released(&[("main.tf", "resource {{")]);
    sandbox
        .tfs("check --against HEAD")
        .refuses("error: main.tf:1");
    sandbox.write("main.tf", A);
    sandbox.tfs("check").refuses("v1.0.0: main.tf:1");
    for name in [
        "v9",
        "--output=made",
        "$(touch made)",
        "^HEAD",
        "HEAD:main.tf",
    ] {
        let run = sandbox.tfs(&format!("check --json --against={}", quoted(name)));
        run.refuses_as("not_found", "neither a folder nor a tag");
    }
    assert!(!sandbox.path("made").exists());
    sandbox.tfs("check --against ''").refuses("--against");
    release(&sandbox, "old");
    sandbox.write("old/main.tf", A);
    sandbox
        .tfs("check --against old")
        .refuses("both a folder and a git ref");
    sandbox.tfs("check --against ./old").ok();
    sandbox.tfs("check --against old^0").ok();
    sandbox
        .shell("git clone -q --depth 1 file://$PWD clone")
        .ok();
    for line in ["check -C clone", "check -C clone --against v1.0.0"] {
        sandbox.tfs(line).refuses("shallow").says("fetch-depth: 0");
    }
}

#[test]
fn a_tofu_file_hides_no_break_from_the_users_of_terraform() {
    let moved = "moved {\n from = terraform_data.a\n to = terraform_data.b\n}\n";
    let sandbox = released(&[("main.tf", A), ("only/main.tofu", A)]);
    sandbox.write("main.tf", B);
    for (file, exit) in [("moved.tofu", 2), ("moved.tf", 0)] {
        sandbox.write(file, moved);
        let run = sandbox.tfs("check --against v1.0.0");
        assert_eq!(run.exits(exit).out.contains("with Terraform"), exit == 2);
    }
    sandbox.write("only/main.tofu", format!("{B}{moved}"));
    sandbox.tfs("check -C only --against v1.0.0").ok();
}

#[track_caller]
fn against(sandbox: &Sandbox, exit: i32) -> serde_json::Value {
    let report = sandbox.tfs("check --json").exits(exit).json();
    json!([report["against"], report["passed_over"]])
}

#[test]
fn a_release_beside_the_branch_counts_and_one_of_another_line_does_not() {
    let sandbox = released(&[("main.tf", "locals {}")]);
    sandbox
        .shell("git branch -M main; git branch behind; git checkout -qb 1.x")
        .ok();
    release(&sandbox, "v1.0.1");
    sandbox.shell("git checkout -q main").ok();
    sandbox.write("main.tf", A);
    release(&sandbox, "v1.1.0");
    sandbox.shell("git checkout -qb release/2").ok();
    sandbox.write("hotfix.tf", "output \"o\" { value = 1 }");
    release(&sandbox, "v2.0.0");
    let on = |branch: &str| {
        let commit = format!("git checkout -q {branch}; git commit -qm More --allow-empty");
        sandbox.shell(&commit).ok();
    };
    on("main");
    assert_eq!(against(&sandbox, 2), json!(["v2.0.0", []]));
    on("1.x");
    assert_eq!(against(&sandbox, 0), json!(["v1.0.1", ["v2.0.0"]]));
    on("behind");
    sandbox.tfs("check").ok().says("of v1.0.1").says("v2.0.0");
}

#[test]
fn a_date_outranks_a_version_only_if_it_came_later() {
    let sandbox = released(&[("main.tf", A)]);
    release(&sandbox, "2021.06.01");
    sandbox.write("more.tf", "locals {}");
    assert_eq!(against(&sandbox, 0), json!(["2021.06.01", ["v1.0.0"]]));
    release(&sandbox, "v1.1.0");
    sandbox.write("main.tf", B);
    assert_eq!(against(&sandbox, 2), json!(["v1.1.0", []]));
}

#[test]
fn a_hook_judges_what_is_being_committed() {
    let sandbox = released(&[("main.tf", A), ("README.md", "")]);
    sandbox.write(".git/hooks/pre-commit", "#!/bin/sh\nexec tfsurgeon check\n");
    sandbox.write("main.tf", B);
    sandbox.write("README.md", "Words");
    sandbox
        .shell("chmod +x .git/hooks/pre-commit; git commit -qm Words README.md")
        .ok();
    sandbox.tfs("check --emit moved --write").ok();
    sandbox
        .shell("git commit -qam Rename")
        .exits(1)
        .says("was renamed")
        .says("`git add`");
    sandbox
        .shell("git add main.tf; PRE_COMMIT=1 tfsurgeon check")
        .exits(2);
    sandbox
        .shell("git add moved.tf; rm moved.tf; git commit -qm Rename")
        .ok()
        .says("staged");
}

#[test]
fn a_file_that_git_stores_through_a_filter_is_read_through_it() {
    let sandbox = released(&[(".gitattributes", "*.tf filter=seal\n")]);
    let turn = "'tr a-z n-za-m'";
    let settings =
        format!("git config filter.seal.clean {turn}; git config filter.seal.smudge {turn}");
    sandbox.shell(&settings).ok();
    sandbox.write("main.tf", A);
    release(&sandbox, "v2.0.0");
    sandbox.write("main.tf", B);
    for line in [
        "tfsurgeon check",
        "git add main.tf; PRE_COMMIT=1 tfsurgeon check",
    ] {
        sandbox.shell(line).exits(2).says("was renamed");
    }
    sandbox.write("main.tf", "\0GITCRYPT\0");
    sandbox.tfs("check").refuses("git-crypt unlock");
}

#[test]
fn published_submodules_are_checked_for_their_own_users() {
    let calls = "module \"a\" { source = \"./modules/shared\" }\nmodule \"b\" { source = \"./modules/inner\" }\n";
    let output = "output \"o\" { value = 1 }";
    let sandbox = released(&[
        ("main.tf", calls),
        ("modules/alone/main.tf", A),
        ("modules/group/gone/main.tf", A),
        ("modules/inner/main.tf", output),
        ("modules/shared/README.md", ""),
        ("modules/shared/main.tf", A),
        (
            "modules/shared/outputs.tf.json",
            r#"{"output": {"o": {"value": 1}}, "variable": {"v": {"default": {}}}}"#,
        ),
    ]);
    sandbox.write("modules/alone/main.tf", B);
    sandbox.write("modules/inner/main.tf", "");
    sandbox.write("modules/shared/main.tf", B);
    sandbox.write(
        "modules/shared/outputs.tf.json",
        r#"{"variable": {"v": {"default": {}}, "w": {"default": null}}}"#,
    );
    sandbox.shell("rm -r modules/group").ok();
    let report = sandbox.tfs("check --json").exits(2).json();
    let findings = report["findings"].as_array().unwrap().iter();
    assert_eq!(
        json!(Vec::from_iter(findings.map(|it| [
            &it["kind"],
            &it["address"],
            &it["file"]
        ]))),
        json!([
            [
                "renamed",
                "module.a.terraform_data.a",
                "modules/shared/main.tf"
            ],
            ["renamed", "terraform_data.a", "modules/alone/main.tf"],
            [
                "submodule_removed",
                "modules/group/gone",
                "modules/group/gone/main.tf"
            ],
            [
                "output_removed",
                "output.o",
                "modules/shared/outputs.tf.json"
            ],
        ])
    );
    let check = "check --allow output.o --allow modules/group/gone";
    let report = sandbox
        .tfs(&format!("{check} --emit moved --write --json"))
        .ok()
        .json();
    let files = report["files"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(files.map(|it| &it["path"])),
        ["modules/shared/moved.tf", "modules/alone/moved.tf"]
    );
    for line in [check, "check -C 'modules/*' --allow output.o"] {
        assert_eq!(sandbox.tfs(line).ok().all().trim().lines().count(), 1);
        sandbox
            .tfs(&format!("{line} --verbose"))
            .ok()
            .says("output.o is gone");
    }
}

#[test]
fn a_folder_that_only_holds_modules_is_checked_by_their_releases() {
    let sandbox = released(&[("modules/db/main.tf", A)]);
    release(&sandbox, "db/v3.0.0");
    sandbox.shell("git tag -d v1.0.0").ok();
    sandbox.write("modules/db/main.tf", "");
    sandbox
        .tfs("check")
        .exits(2)
        .says("modules/db/main.tf:1 in db/v3.0.0");
}

#[test]
fn keys_are_followed_into_data_files_and_a_count_into_its_default() {
    let block =
        |argument: &str| format!("resource \"terraform_data\" \"a\" {{\n  {argument}\n}}\n");
    let from = |decode| {
        block(&format!(
            "for_each = {decode}(file(\"${{path.module}}/keys\"))"
        ))
    };
    let counted = |count| block(&format!("count = {count}"));
    let default = |value| format!("variable \"v\" {{ default = {value} }}\n");
    let typed = |n, size| {
        format!(
            "variable \"v\" {{ type = list(object({{ n = optional(number, {n}), size = optional(number, {size}) }})) }}\n"
        )
    };
    let by_attribute = block("for_each = { for it in var.v : it.n => it.size }");
    let both = r#"{"a": 1, "b": 2}"#;
    for (main, name, old, new, lost) in [
        (
            from("jsondecode"),
            "keys",
            both.to_owned(),
            r#"{"a": 3, "b": 2, "c": 1}"#.to_owned(),
            None,
        ),
        (
            from("jsondecode"),
            "keys",
            both.to_owned(),
            r#"{"a": 1}"#.to_owned(),
            Some("terraform_data.a[\"b\"]"),
        ),
        (
            from("yamldecode"),
            "keys",
            "a: 1\nb: 2\n".into(),
            "a: 1\n".into(),
            Some("terraform_data.a"),
        ),
        (
            counted("length(var.v)"),
            "v.tf",
            default("[1, 2]"),
            default("[1]"),
            Some("terraform_data.a[1]"),
        ),
        (
            counted("length(var.v)"),
            "v.tf",
            default("[1]"),
            default("[1, 2]"),
            None,
        ),
        (by_attribute.clone(), "v.tf", typed(1, 1), typed(1, 2), None),
        (
            by_attribute,
            "v.tf",
            typed(1, 1),
            typed(2, 1),
            Some("terraform_data.a"),
        ),
        (
            counted("var.v ? 1 : 0"),
            "v.tf",
            default("true"),
            default("false"),
            Some("terraform_data.a[0]"),
        ),
    ] {
        let sandbox = released(&[("main.tf", &main), (name, &old)]);
        sandbox.write(name, &new);
        let run = sandbox.tfs("check --against v1.0.0");
        match lost {
            Some(address) => run.exits(2).says(address),
            None => run.ok(),
        };
    }
}
