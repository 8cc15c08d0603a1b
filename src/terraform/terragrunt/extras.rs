//! What a unit's `extra_arguments` blocks add. They often list `plan` and not `state` or `show`, so
//! our other commands are given what a plan gets, and run as the same identity.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Terragrunt;
use crate::error::{ErrorKind, Result};
use crate::terraform::arguments::Settings;
use crate::text::printable;

/// One block, as `terragrunt render` prints it.
#[derive(Clone, Deserialize)]
pub struct Extra {
    commands: Option<Vec<String>>,
    arguments: Option<Vec<String>>,
    env_vars: Option<BTreeMap<String, String>>,
    required_var_files: Option<Vec<String>>,
    optional_var_files: Option<Vec<String>>,
}

impl Extra {
    fn variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.env_vars.iter().flatten()
    }
}

impl Terragrunt {
    fn extras_for(&self, verb: &str) -> impl Iterator<Item = &Extra> {
        let extras = self.extras.iter();
        extras.filter(move |extra| extra.commands.iter().flatten().any(|it| it == verb))
    }

    /// Whether a block sets a variable that decides who signs for S3, or where the request goes.
    pub fn sets_aws_variables(&self) -> bool {
        let mut variables = self.extras.iter().flat_map(Extra::variables);
        variables.any(|(name, _)| {
            name.starts_with("AWS_") || name == "HOME" || name.to_uppercase().ends_with("_PROXY")
        })
    }

    /// The value that a block gives an environment variable in a plan.
    pub fn variable(&self, wanted: &str) -> Option<&str> {
        let mut variables = self.extras_for("plan").flat_map(Extra::variables);
        let (_, value) = variables.find(|(name, value)| *name == wanted && !value.is_empty())?;
        Some(value)
    }

    /// The environment variables that a plan gets, and that Terragrunt does not set for `verb`.
    pub(super) fn variables_missing_from(&self, verb: &str) -> Result<Settings> {
        let own: BTreeMap<_, _> = self.extras_for(verb).flat_map(Extra::variables).collect();
        let mut missing = BTreeMap::new();
        for (name, value) in self.extras_for("plan").flat_map(Extra::variables) {
            if own.contains_key(name) || name.starts_with("TF_CLI_ARGS") {
                continue;
            }
            // The later block wins, but `render` does not keep their order.
            if missing
                .insert(name, value)
                .is_some_and(|other| other != value)
            {
                let name = printable(name);
                return Err(ErrorKind::Configuration
                    .because(format!(
                        "two extra_arguments blocks give {name} different values"
                    ))
                    .hint(format!(
                        "add \"{verb}\" to the commands of the one that should count"
                    )));
            }
        }
        let setting = |(name, value): (&String, &String)| (name.clone(), Some(value.clone()));
        Ok(missing.into_iter().map(setting).collect())
    }

    /// The words that the blocks add to a plan.
    pub(super) fn plan_words(&self) -> Vec<String> {
        let mut words = Vec::new();
        for extra in self.extras_for("plan") {
            words.extend(extra.arguments.iter().flatten().cloned());
            let optional = extra.optional_var_files.iter().flatten();
            let present = optional.filter(|file| self.working_directory.join(file).exists());
            let files = extra.required_var_files.iter().flatten().chain(present);
            words.extend(files.map(|file| format!("-var-file={file}")));
        }
        words
    }
}
