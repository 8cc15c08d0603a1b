//! The binary that runs Terraform's commands for a root module.

use super::Access;
use super::module::RootModule;
use crate::backend::DEFAULT_WORKSPACE;
use crate::code::Tool;
use crate::error::Result;
use crate::terraform::Terraform;

impl RootModule {
    /// The binaries to look for, best first. Each tool refuses a directory that the other initialised.
    pub fn programs(&self, access: &Access) -> &'static [&'static str] {
        let has_older_record = self
            .backend
            .as_ref()
            .is_ok_and(|backend| backend.has_older_record);
        match self.tool() {
            Some(Tool::Terraform) => &["terraform"],
            Some(Tool::OpenTofu) => &["tofu"],
            None if self.is_encrypted(access) => &["tofu"],
            None if has_older_record => &["tofu", "terraform"],
            None => &["terraform", "tofu"],
        }
    }

    /// The binary, set to work on this root. For a Terragrunt unit it runs through Terragrunt.
    pub fn terraform(&self, access: &Access) -> Result<Terraform> {
        let terraform = match &self.terragrunt {
            Some(terragrunt) => {
                let named = access.terraform.as_deref();
                // A mock output must not become the key that a state is encrypted with.
                let terragrunt = if self.is_encrypted(access) {
                    terragrunt.without_mocks()
                } else {
                    terragrunt.clone()
                };
                self.for_user(terragrunt.terraform(named, &access.environment)?, access)
            }
            None => self.bare_terraform(access)?,
        };
        Ok(terraform.with("TF_DATA_DIR", self.directory.data.to_string_lossy()))
    }

    /// The binary alone, without Terragrunt.
    pub fn bare_terraform(&self, access: &Access) -> Result<Terraform> {
        let terraform = match &access.terraform {
            Some(named) => Terraform::find(&[named], &self.directory.path)?,
            None => Terraform::find(self.programs(access), &self.directory.path)?,
        };
        Ok(self.for_user(terraform, access))
    }

    /// Gives the binary the user's environment and arguments, for the workspace that is named or selected.
    pub(super) fn for_user(&self, terraform: Terraform, access: &Access) -> Terraform {
        let named = self.named_workspace.clone();
        let workspace = named.or_else(|| self.selected_workspace(access).ok());
        terraform
            .for_user(&access.environment, &access.arguments)
            .for_workspace(workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE))
    }

    /// An environment variable as the binary gets it in a plan.
    pub fn variable<'a>(&'a self, access: &'a Access, name: &str) -> Option<&'a str> {
        let from_unit = self.terragrunt.as_ref().and_then(|it| it.variable(name));
        from_unit.or(access.environment.get(name))
    }

    /// Whether Terragrunt may give the binary other AWS credentials than ours.
    pub(super) fn brings_credentials(&self, access: &Access) -> bool {
        let terragrunt = self.terragrunt.as_ref();
        terragrunt.is_some_and(|it| it.brings_credentials(&access.environment))
    }
}
