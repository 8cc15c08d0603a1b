//! What a user should know before accepting a rewrite.

use std::fmt::{self, Display};

use crate::addr::{Endpoint, Module, Place};
use crate::text::{printable, some_of};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// The `moved` block at this place is deleted, since its chain is laid again.
    Reversed {
        place: Place,
        from: Endpoint,
        to: Endpoint,
    },
    SharedFolder {
        folder: String,
        calls: Vec<Module>,
    },
    LinkedFile {
        path: String,
        other: String,
    },
    /// A module that exists takes blocks.
    MayBeShared(String),
    /// A module that tests run directly gains variables without a default.
    TestsNeedVariables {
        folder: String,
        variables: Vec<String>,
    },
    /// A folder was given for a new module, and there is none.
    SourceUnused,
    InitNeeded,
}

impl Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sentence = match self {
            Self::Reversed { place, from, to } => format!(
                "The older moved block for {from} → {to} ({place}) is deleted, since Terraform \
                 refuses a chain that returns to an earlier address. The new blocks keep the \
                 objects, whether or not it was applied."
            ),
            Self::SharedFolder { folder, calls } => format!(
                "{folder} is the source of {}, so the change applies to each of them.",
                some_of(calls, 5)
            ),
            Self::LinkedFile { path, other } => {
                format!("{path} and {other} are one file, so the change is made in both folders.")
            }
            Self::MayBeShared(folder) => format!(
                "The repository has no other call of {folder}. A root elsewhere that calls it would \
                 get the blocks too, and must set its new variables."
            ),
            Self::TestsNeedVariables { folder, variables } => format!(
                "The tests that run {folder} must now set {}.",
                some_of(variables, 5)
            ),
            Self::SourceUnused => {
                "--source has no effect, since no block moves into a module.".into()
            }
            Self::InitNeeded => {
                "Run `terraform init` before the next plan, since the module calls change.".into()
            }
        };
        f.write_str(&printable(&sentence))
    }
}
