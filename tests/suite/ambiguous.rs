//! Command lines that could mean two things. Each is refused before anything is written.

use crate::support::states::*;
use crate::support::*;

const LEAVE: &str = "mv terraform_data.a terraform_data.a -C envs/app -y";

/// The roots `envs/app`, `envs/db` and `db`.
fn roots() -> Sandbox {
    let sandbox = Sandbox::new();
    for (root, objects) in [("envs/app", "a=A"), ("envs/db", "b=B"), ("db", "c=C")] {
        sandbox.write(
            &format!("{root}/terraform.tfstate"),
            state_of(root, objects),
        );
    }
    sandbox
}

#[test]
fn a_second_destination_is_not_dropped() {
    let sandbox = roots();
    sandbox
        .tfs(&format!("{LEAVE} --to-dir envs/db --to-dir db --json"))
        .refuses_as("usage", "--to-dir takes one value");
    assert_eq!(sandbox.ids("envs/app/terraform.tfstate"), "a=A");
}

#[test]
fn a_destination_must_be_one_folder_from_here_and_from_the_root() {
    let sandbox = roots();
    for command in [LEAVE, "fix --run-plan -C envs/app -y"] {
        let both = format!(
            "cd db; tfsurgeon {} --to-dir ../db",
            command.replace("envs", "../envs")
        );
        let run = sandbox.shell(&both);
        run.refuses("../db names two folders");
        for folder in ["db", "envs/db"] {
            run.says(&sandbox.path(folder).display().to_string());
        }
    }
    assert_eq!(sandbox.ids("envs/app/terraform.tfstate"), "a=A");
    // From the sibling, both readings lead to the same folder.
    sandbox
        .shell("cd envs/db; tfsurgeon mv terraform_data.a terraform_data.a -C ../app --to-dir ../db -y")
        .ok();
    assert_eq!(sandbox.ids("envs/db/terraform.tfstate"), "a=A b=B");
}

#[test]
fn an_input_must_be_one_file_from_here_and_from_the_root() {
    let sandbox = roots();
    sandbox.write("input", "terraform_data.a terraform_data.here");
    sandbox.write("envs/app/input", "terraform_data.a terraform_data.there");
    for command in [
        "mv -y -f",
        "restore -y",
        "apply -y",
        "fix -y --plan",
        "fix -y --error",
        "explain --plan",
    ] {
        sandbox
            .tfs(&format!("{command} input -C envs/app"))
            .refuses("input names two files");
    }
    sandbox
        .shell("cd db; tfsurgeon check --against ../db -C ../envs/app")
        .refuses("../db names two folders");
    sandbox.tfs("mv -f envs/app/input -C envs/app -y").ok();
    assert_eq!(sandbox.ids("envs/app/terraform.tfstate"), "there=A");
}
