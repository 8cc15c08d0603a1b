use super::*;
use crate::addr::{AttributePath, Key, Module};
use crate::text::NESTING_LIMIT;

pub fn directory(files: &[(&str, &str)]) -> (tempfile::TempDir, Directory) {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let directory = Directory {
        path: root.path().into(),
        data: root.path().join(".terraform"),
    };
    (root, directory)
}

pub fn config(files: &[(&str, &str)]) -> Codebase {
    Codebase::of_root(&directory(files).1, None)
}

fn instances<'a>(config: &'a Codebase, address: &str) -> &'a Instances {
    &config
        .declaration(&address.parse().unwrap())
        .unwrap()
        .instances
}

fn gap(files: &[(&str, &str)]) -> String {
    let error = config(files).refuse_gaps().unwrap_err();
    format!("{error} / {}", error.hints().join(" / "))
}

#[test]
fn json_tofu_and_override_files_are_read_as_the_tools_read_them() {
    let config = config(&[
        (
            "a.tf",
            "resource \"t\" \"a\" {}\nresource \"t\" \"shadowed\" {}",
        ),
        (
            "a.tofu",
            "resource \"t\" \"a\" {\n  for_each = toset([\"y\", \"x\"])\n}\nresource \"t\" \"o\" {}",
        ),
        (
            "b.tf.json",
            r#"{"module": {"m": {"source": "./m", "count": "${var.n}"}}, "module": [{"n": {"source": "./m"}}]}"#,
        ),
        (
            "o_override.tf",
            "resource \"t\" \"o\" {\r\n  count = 2\r\n}\r\n",
        ),
        (".hidden.tf", "not HCL"),
        (
            "m/main.tf.json",
            "{\"data\": {\"t\": {\"d\": {\n\"count\": 1}}}}",
        ),
    ]);
    config.refuse_gaps().unwrap();
    assert_eq!(
        instances(&config, "t.a").keys,
        Some(vec![Key::text("x"), Key::text("y")])
    );
    assert_eq!(instances(&config, "t.o").count, Some(2));
    let unknown = instances(&config, "module.m");
    assert_eq!((unknown.kind, &unknown.keys), (KeyKind::Count, &None));
    assert!(config.resource(&"t.shadowed".parse().unwrap()).is_none());
    let data = config
        .resource(&"module.n.data.t.d".parse().unwrap())
        .unwrap();
    assert_eq!(data.repeated_at.to_string(), "m/main.tf.json:2");
}

#[test]
fn a_provider_is_named_alike_in_both_syntaxes() {
    let native = "provider \"aws\" { alias = \"b\" }\nresource \"aws_t\" \"a\" { provider = aws.b[each.key] }";
    let json = r#"{"provider": {"aws": {"alias": "b"}}, "resource": {"aws_t": {"a": {"provider": "aws.b"}}}}"#;
    for file in [("main.tf", native), ("main.tf.json", json)] {
        let provider = config(&[file]).provider_of(&"aws_t.a".parse().unwrap());
        assert_eq!(provider.unwrap().alias.as_deref(), Some("b"));
    }
}

#[test]
fn a_json_key_that_is_a_template_is_not_written_out() {
    for key in ["${var.a}", "%{if var.a}b%{endif}"] {
        let json = format!(r#"{{"resource": {{"t": {{"a": {{"for_each": {{"{key}": 1}}}}}}}}}}"#);
        assert_eq!(
            instances(&config(&[("main.tf.json", &json)]), "t.a").keys,
            None
        );
    }
}

#[test]
fn a_file_and_a_plan_give_the_same_typed_reference() {
    let declared = |class, kind, name| Subject::Declared(Symbol::new(class, kind, name));
    for (written, subject, steps) in [
        ("t.n[0].id", declared(Class::Managed, "t", "n"), "[0].id"),
        ("resource.t.n.id", declared(Class::Managed, "t", "n"), "id"),
        (
            "data.t.n[\"a.b\"]",
            declared(Class::Data, "t", "n"),
            "[\"a.b\"]",
        ),
        ("module.m.out", declared(Class::Call, "", "m"), "out"),
        ("var.v", declared(Class::Variable, "", "v"), ""),
        ("local.l[1]", declared(Class::Local, "", "l"), "[1]"),
        ("count.index", Subject::CountIndex, ""),
        ("each.key", Subject::EachKey, ""),
        ("each.value.id", Subject::EachValue, "id"),
        ("path.module", Subject::Other, "path.module"),
    ] {
        let planned = Reference::parse(written);
        assert_eq!(planned.subject, subject);
        assert_eq!(AttributePath(planned.steps.clone()).to_string(), steps);
        let config = config(&[("main.tf", &format!("locals {{ x = \"a${{{written}}}\" }}"))]);
        assert_eq!(
            config
                .module(&Module::default())
                .unwrap()
                .local_references("x")
                .unwrap(),
            [planned]
        );
    }
}

#[test]
fn a_syntax_error_names_its_line_and_does_not_quote_it() {
    let message = gap(&[(
        "main.tf",
        "\n\nresource \"t\" \"a\" {\n  password = \"hunter2\" oops\n}\n",
    )]);
    assert!(
        message.starts_with("main.tf:4:") && !message.contains("hunter2"),
        "{message}"
    );
}

#[test]
fn a_missing_stale_or_endless_module_is_a_gap() {
    let call = "module \"m\" {\n source = \"git::https://example.com/m?ref=v2\"\n}";
    assert!(gap(&[("main.tf", call)]).contains("terraform get"));
    let manifest =
        r#"{"Modules":[{"Key":"m","Source":"git::https://example.com/m?ref=v1","Dir":"m"}]}"#;
    let files = [
        ("main.tf", call),
        (".terraform/modules/modules.json", manifest),
        ("m/main.tf", ""),
    ];
    assert!(gap(&files).contains("another source or version"));
    assert!(gap(&[("main.tf", "module \"m\" {\n source = \"./\"\n}")]).contains("calls itself"));
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let native = |depth| format!("a = {}", nested(depth));
    config(&[("main.tf", &native(NESTING_LIMIT))])
        .refuse_gaps()
        .unwrap();
    assert!(gap(&[("main.tf", &native(100_000))]).contains("limit"));
    assert!(gap(&[("main.tf.json", &nested(100_000))]).contains("limit"));
}

#[test]
fn a_name_past_the_limit_is_refused() {
    let name = "n".repeat(1024 + 1);
    let json = format!(r#"{{"resource": {{"{name}": {{"a": {{}}}}}}}}"#);
    assert!(gap(&[("main.tf", &format!("{name} = 1"))]).contains("limit of 1024 bytes"));
    assert!(gap(&[("main.tf.json", &json)]).contains("limit of 1024 bytes"));
}

#[test]
fn a_file_that_was_pasted_or_saved_badly_is_refused_with_the_cause() {
    for (file, cause) in [
        ("\u{1b}[1ma = 1\n", "colour codes"),
        ("a = “b”\n", "curly"),
        ("a\u{a0}= 1\n", "U+00A0"),
        ("a = 1\r\r\n", "carriage return"),
        ("a = <<E \nE\n", "no spaces"),
    ] {
        assert!(gap(&[("main.tf", file)]).contains(cause), "{cause}");
    }
}

#[test]
fn a_backend_block_must_agree_with_what_init_recorded() {
    let block = |key: &str| {
        format!("terraform {{\n backend \"s3\" {{\n key = \"{key}\"\n encrypt = \"true\"\n }}\n}}")
    };
    let record =
        r#"{"version":3,"backend":{"type":"s3","config":{"key":"a","encrypt":true},"hash":1}}"#;
    let backend = |main: &str, trust| {
        directory(&[("main.tf", main), (".terraform/terraform.tfstate", record)])
            .1
            .backend(trust)
            .map(|it| it.kind)
    };
    assert_eq!(backend(&block("a"), false).unwrap().as_deref(), Some("s3"));
    assert!(backend(&block(""), false).is_ok());
    assert!(
        backend(&block("b"), false)
            .unwrap_err()
            .to_string()
            .ends_with("in: key")
    );
    assert!(backend(&block("b"), true).is_ok());
    assert!(
        backend("", false)
            .unwrap_err()
            .to_string()
            .contains("no backend block")
    );
    let never_initialised = directory(&[("main.tf", &block("a"))])
        .1
        .backend(false)
        .map(|_| ());
    assert!(
        never_initialised
            .unwrap_err()
            .to_string()
            .contains("not initialised")
    );
}

#[test]
fn the_readers_of_an_output_are_found_by_their_backend_or_their_dependency() {
    let reader = |key: &str| {
        format!(
            "data \"terraform_remote_state\" \"n\" {{\n backend = \"s3\"\n config = {{ bucket = var.b, key = \"{key}\" }}\n}}\nlocals {{ a = data.terraform_remote_state.n.outputs.id }}"
        )
    };
    let (root, _) = directory(&[
        (".git/HEAD", ""),
        (
            "net/main.tf",
            "terraform {\n backend \"s3\" {\n bucket = \"b\"\n key = \"prod/net\"\n }\n}",
        ),
        ("app/main.tf", &reader("${var.stage}/net")),
        ("other/main.tf", &reader("prod/db")),
        (
            "live/net/terragrunt.hcl",
            "terraform { source = \"../..//net\" }",
        ),
        (
            "live/db/terragrunt.hcl",
            "dependency \"n\" { config_path = \"../net\" }\ninclude {}\ninputs = { a = dependency.n.outputs.id }",
        ),
    ]);
    let code = Codebase::of_module(&Disk, &root.path().join("net"), Tool::Terraform);
    let readers = readers_of(&code.unwrap().unwrap()).unwrap();
    let places: Vec<String> = readers["id"].iter().map(ToString::to_string).collect();
    assert_eq!(places, ["../app/main.tf:5", "../live/db/terragrunt.hcl:3"]);
}
