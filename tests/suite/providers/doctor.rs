//! What `doctor` finds about providers, and that its commands mend it.

use super::*;

/// The one finding, which must be of this kind.
fn finding(sandbox: &Sandbox, flags: &str, code: i32, kind: &str) -> Value {
    let report = sandbox
        .tfs(&format!("doctor --json {flags}"))
        .exits(code)
        .json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report}");
    assert_eq!(report["findings"][0]["kind"], kind);
    report["findings"][0].clone()
}

fn run_its_command(sandbox: &Sandbox, finding: &Value) {
    let hint = text(&finding["hint"]);
    let command = &hint[hint.find("tfsurgeon ").unwrap()..];
    sandbox.shell(&format!("{command} -y")).ok();
}

#[test]
fn a_provider_configuration_that_is_gone_is_found_and_mended() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "root/m/main.tf",
        "provider \"random\" {}\n".to_owned() + &pet("db", ""),
    );
    sandbox.write(
        "root/main.tf",
        call("old", "./m", "") + &alias("eu") + &pet("keep", "provider = random.eu"),
    );
    sandbox.apply("terraform -chdir=root");
    sandbox.tfs("doctor -C root").ok().says("Nothing is wrong");

    sandbox.write("root/main.tf", call("old", "./m", "") + &pet("keep", ""));
    run_its_command(
        &sandbox,
        &finding(&sandbox, "-C root", 0, "provider_not_declared"),
    );

    sandbox.write("root/main.tf", pet("keep", ""));
    sandbox
        .run("terraform", "-chdir=root plan")
        .exits(1)
        .says("Provider configuration not present");
    run_its_command(
        &sandbox,
        &finding(&sandbox, "-C root", 1, "provider_not_declared"),
    );
    sandbox.terraform("-chdir=root plan").says("1 to destroy");
    sandbox.tfs("doctor -C root").ok().hides("advice");
}

#[test]
fn a_module_that_cannot_be_read_is_no_problem_but_is_not_called_healthy() {
    let sandbox = Sandbox::with_state(states::rewritten(
        &pets(&[("a", &format!("module.m.{RANDOM}"))]),
        |state| {
            state["resources"][0]["module"] = json!("module.m");
        },
    ));
    sandbox.tfs("doctor").ok().hides("advice");
    sandbox.write("main.tf", call("m", "acme/not-downloaded/random", ""));
    sandbox
        .tfs("doctor")
        .ok()
        .says("not everything could be checked")
        .hides("not declared");
}

#[test]
fn a_legacy_provider_is_found_and_mended() {
    for legacy in [
        "provider.random",
        r#"provider["registry.terraform.io/-/random"]"#,
    ] {
        let sandbox = Sandbox::with_state(pets(&[("a", legacy)]));
        sandbox.write("main.tf", pet("a", ""));
        sandbox
            .run("terraform", "init")
            .exits(1)
            .says("legacy provider");
        finding(&sandbox, "--state terraform.tfstate", 1, "legacy_provider");
        run_its_command(&sandbox, &finding(&sandbox, "", 1, "legacy_provider"));
        sandbox.terraform("init");
        sandbox.plans_nothing("terraform");
        sandbox.tfs("doctor").ok();
    }
}

#[test]
fn an_object_of_a_newer_provider_is_found() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.tf",
        "resource \"random_string\" \"a\" {\n length = 8\n}\n",
    );
    sandbox.apply("terraform");
    sandbox.tfs("doctor").ok();
    let newer = states::rewritten(&sandbox.state(), |state| {
        states::object(state, "a")["schema_version"] = json!(99);
    });
    sandbox.write("terraform.tfstate", newer);
    sandbox
        .run("terraform", "plan")
        .exits(1)
        .says("newer provider version");
    let found = finding(&sandbox, "", 1, "newer_provider");
    assert!(text(&found["message"]).contains("random_string.a (schema 99"));
    assert!(text(&found["hint"]).ends_with("terraform init -upgrade"));
}
