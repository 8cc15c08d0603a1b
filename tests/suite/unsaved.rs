//! The `errored.tfstate` that Terraform leaves when it cannot save a state.

use crate::support::aws::{Bucket, KEY, Locks};
use crate::support::proxy::Proxy;
use crate::support::states::*;
use crate::support::*;

const FILE: &str = "errored.tfstate";
const STATE: &str = "terraform.tfstate";

fn with_cluster(state: &[u8]) -> Vec<u8> {
    with_created(state, "cluster", SECRET)
}

#[test]
fn what_terraform_could_not_save_stops_other_writes_and_is_put_in() {
    let bucket = Bucket::new(Locks::Table);
    let mut sandbox = bucket.sandbox();
    let proxy = Proxy::new(&mut sandbox, bucket.port);
    let mut code = bucket.backend(KEY, "");
    // The first apply leaves no state at all, and the second an older one.
    for name in ["a", "cluster"] {
        code += &format!("resource \"terraform_data\" \"{name}\" {{}}\n");
        sandbox.write("main.tf", &code);
        proxy.deny(bucket.label("PUT", KEY));
        let apply =
            sandbox.shell("[ -d .terraform ] || terraform init; terraform apply -auto-approve");
        apply.exits(1).says(FILE);
        proxy.reset();
        let lacking = format!("1 object that the state lacks: terraform_data.{name}");
        sandbox.tfs("doctor").exits(1).says(&lacking);
        if name == "cluster" {
            for flags in [String::new(), bucket.flags()] {
                let run = sandbox.tfs(&format!("{RENAME} {flags} -y --json"));
                run.refuses_as("stale", FILE).says("doctor --repair");
            }
        }
        sandbox.tfs("doctor --repair -y").ok();
    }
    sandbox.plans_nothing("terraform");
    sandbox.tfs("doctor").ok().says("delete the file");
    sandbox.tfs(&format!("{RENAME} -y")).ok();
}

#[test]
fn opentofu_opens_a_file_that_it_encrypted() {
    let mut sandbox = Sandbox::new();
    sandbox.set("TF_VAR_phrase", "a passphrase of some length");
    let code = encryption_by("phrase", &["state"]) + "resource \"terraform_data\" \"a\" {}\n";
    sandbox.write("main.tf", &code);
    sandbox.apply("tofu");
    let older = sandbox.state();
    sandbox.write(
        "main.tf",
        code + "resource \"terraform_data\" \"cluster\" {}",
    );
    sandbox.run("tofu", "apply -auto-approve").ok();
    sandbox.write(FILE, sandbox.state());
    sandbox.write(STATE, older);
    sandbox
        .tfs("doctor --repair -y")
        .ok()
        .says("lacks: terraform_data.cluster");
    sandbox.plans_nothing("tofu");
}

#[test]
fn the_lineage_says_which_workspace_it_is_of() {
    let sandbox = Sandbox::with_state(state_of("default", "a=A"));
    let blue = state_of("blue", "a=A");
    sandbox.write(&workspace_file("blue"), &blue);
    sandbox.write(FILE, with_cluster(&blue));
    let doctor = sandbox.tfs("doctor");
    doctor
        .ok()
        .says("doctor --workspace blue")
        .hides("Nothing is wrong");
    assert_eq!(sandbox.tfs("doctor --json").json()["healthy"], false);
    let rename = format!("{RENAME} --all-workspaces");
    sandbox
        .tfs(&format!("{rename} --dry-run"))
        .ok()
        .says("would be refused");
    sandbox.tfs(&format!("{rename} -y")).exits(3).says(FILE);
    assert_eq!(sandbox.ids(STATE), "x=A");
    let repair = sandbox.tfs("doctor --all-workspaces --repair -y");
    repair.ok().hides(SECRET).hides("of the workspace blue");
    assert_eq!(
        sandbox.ids(&workspace_file("blue")),
        format!("a=A cluster={SECRET}")
    );
}

#[test]
fn it_is_found_in_any_folder_of_terragrunts_cache() {
    let state = state_of("main", "a=A");
    let sandbox = Sandbox::with_state(&state);
    let path = format!(".terragrunt-cache/older/hash/modules/app/{FILE}");
    sandbox.write(&path, with_cluster(&state));
    sandbox.tfs(&format!("{RENAME} -y")).refuses(&path);
    sandbox.tfs(&format!("restore {path} -y")).ok();
    sandbox.tfs(&format!("{RENAME} -y")).ok();
}

#[test]
fn a_repair_never_drops_what_only_the_state_holds() {
    let base = state_of("main", "a=A");
    let (once, later) = (with_cluster(&base), with_created(&base, "later", "L"));
    for file in [rewritten(&once, |_| {}), once] {
        let sandbox = Sandbox::with_state(&later);
        sandbox.write(FILE, file);
        let add = format!("restore {FILE} --only terraform_data.cluster");
        let run = sandbox.tfs("doctor --repair -y");
        run.exits(1).says("terraform_data.later").says(&add);
        assert_eq!(sandbox.state(), later);
        sandbox.tfs(&format!("{add} -y")).ok();
        sandbox.tfs("doctor").ok();
    }
}

#[test]
fn a_file_that_cannot_be_read_stops_writes_unless_it_shows_an_older_serial() {
    let sandbox = Sandbox::with_state(state_of("main", "a=A b=B"));
    let sealed = |serial: u64| {
        format!(
            r#"{{"serial":{serial},"lineage":"main","encrypted_data":"AA","encryption_version":"v0"}}"#
        )
    };
    for file in [sealed(2), "{".to_owned()] {
        sandbox.write(FILE, file);
        sandbox.tfs(&format!("{SWAP} -y")).refuses(FILE);
        sandbox.tfs("doctor").exits(1).says("cannot be read");
    }
    sandbox.write(FILE, sealed(1));
    sandbox.tfs(&format!("{SWAP} -y")).ok();
    sandbox.write(FILE, state_of("lost", "c=C"));
    sandbox.tfs(&format!("{SWAP} -y")).ok();
    sandbox.tfs("doctor").exits(1).says("found in no workspace");
}
