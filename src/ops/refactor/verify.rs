//! `refactor --verify`: plans the old code and the edited code from one state, and compares the plans.

use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;

use super::{Refactoring, installing};
use crate::addr::Address;
use crate::code::Codebase;
use crate::code::moved::MovedBlocks;
use crate::error::{Error, ErrorKind, Result};
use crate::locate::OpenState;
use crate::ops::planning::run_plan_of;
use crate::ops::{Context, Verification, look};
use crate::state::State;
use crate::terraform::{CodeCopy, Replacements};
use crate::text::{count, some_of};
use crate::tfplan::{Action, Counts, Divergence, Plan, PlannedChange};

const BLANK_STATE: &[u8] = br#"{"version": 4, "serial": 0, "lineage": "", "resources": []}"#;
const MOST_LISTED: usize = 20;

/// What Terraform plans for one state, before and after the edits.
#[derive(Serialize)]
pub struct Comparison {
    pub workspace: Option<String>,
    pub before: Counts,
    pub after: Counts,
    pub differences: Vec<Difference>,
}

/// It names no value, since any could be a secret.
#[derive(PartialEq, Eq, Hash, Serialize)]
pub struct Difference {
    /// The object's address before the edits, if it had one.
    address: Option<Address>,
    attribute: Option<String>,
    output: Option<String>,
    message: String,
}

impl Refactoring {
    /// Adds a comparison for each state, and refuses at the first whose plans differ.
    pub fn verify(&mut self, context: &Context, states: &[Arc<OpenState>]) -> Result<()> {
        for open in states {
            let name = (states.len() > 1).then(|| open.location());
            context.progress.begin("Planning a scratch copy", None);
            let verified = self.verify_one(context, open, states.len() == 1);
            context.progress.end();
            verified.map_err(|error| error.at_some(name))?;
        }
        Ok(())
    }

    fn verify_one(&mut self, context: &Context, open: &OpenState, is_alone: bool) -> Result<()> {
        check_can_plan(context, open)?;
        let state = match look(context, open) {
            Err(error) if error.kind() == ErrorKind::NoState => {
                if !is_alone {
                    return Ok(());
                }
                let warning = "there is no state yet, so both plans create everything";
                self.warnings.push(warning.to_owned());
                Arc::new(State::parse(BLANK_STATE.to_vec())?)
            }
            state => state?,
        };
        let comparison = self.compare(context, open, &state)?;
        let refusal = refusal(&comparison.differences);
        self.comparisons.push(comparison);
        refusal.map_or(Ok(()), Err)
    }

    fn compare(
        &mut self,
        context: &Context,
        open: &OpenState,
        state: &State,
    ) -> Result<Comparison> {
        let (root, users) = (&self.sources.root, &open.root.module()?.directory);
        let folders = self.sources.folders.iter();
        let copy = CodeCopy::new(root, folders.map(|it| it.real_path.clone()))?;
        let plan = |files: &Replacements, what: &str| -> Result<(Plan, Codebase)> {
            copy.fill(files)?;
            let config = installing::install(&copy, users, open.root.config()?)?;
            let plan = run_plan_of(context, open, state, &copy).map_err(|error| error.at(what))?;
            Ok((plan, config))
        };
        let plan_old = || plan(&Replacements::new(), "the code does not plan as it is now");
        let edited = self
            .edits
            .iter()
            .map(|it| (it.real.clone(), it.after.clone()));

        let (before, _) = plan_old()?;
        let (after, config) = plan(&edited.collect(), "the edited code does not plan")?;
        let blocks = MovedBlocks::new(config.moved_blocks());
        let divergences = before.divergences(&after, |it| Ok(blocks.follow(it)?.0))?;
        let mut differences: Vec<Difference> = divergences.iter().map(Difference::of).collect();
        if !differences.is_empty() {
            // What reads the clock differs between any two plans, and says nothing of the edits.
            let (again, _) = plan_old()?;
            let unsteady = before.divergences(&again, |it| Ok(it.clone()))?;
            let unsteady: HashSet<Difference> = unsteady.iter().map(Difference::of).collect();
            let unchecked = differences.extract_if(.., |it| unsteady.contains(it));
            let names = some_of(unchecked.map(|it| it.subject()), 8);
            if !names.is_empty() {
                self.warnings.push(format!(
                    "not verified, since two plans of the unedited code differ there too: {names}"
                ));
            }
        }
        self.warnings.extend(Verification::caveats(&after));
        Ok(Comparison {
            workspace: open.workspace.clone(),
            before: before.counts(),
            after: after.counts(),
            differences,
        })
    }
}

fn check_can_plan(context: &Context, open: &OpenState) -> Result<()> {
    let module = open.root.module()?;
    let way = match module.backend.clone()?.kind.as_deref() {
        Some(kind @ ("cloud" | "remote" | "state_store")) => format!("with the {kind} backend"),
        _ if module.terraform(&context.access)?.is_terragrunt() => "through Terragrunt".to_owned(),
        _ => return Ok(()),
    };
    Err(ErrorKind::Usage
        .because(format!("a plan of a scratch copy does not work {way}"))
        .hint("leave out --verify, and make a plan yourself after the edit"))
}

fn refusal(differences: &[Difference]) -> Option<Error> {
    let number = count(differences.len(), "place");
    let mut why = format!("the edited code plans differently, in {number}:");
    for difference in differences.iter().take(MOST_LISTED) {
        why += &format!("\n  {}", difference.message);
    }
    (!differences.is_empty()).then(|| {
        ErrorKind::WouldDestroy
            .because(why)
            .hint("if that is meant, run this without --verify, and read the next plan")
    })
}

impl Difference {
    fn of(divergence: &Divergence) -> Self {
        let (mut address, mut attribute, mut output) = (None, None, None);
        let what = match divergence {
            Divergence::Action { first, second } => {
                address = first.or(*second).map(|it| it.address.clone());
                format!("would be {}, and not {}", fate(*second), fate(*first))
            }
            Divergence::Value { first, name } => {
                address = Some(first.address.clone());
                attribute = Some((*name).to_owned());
                "would have another value".to_owned()
            }
            Divergence::LateRead(read) => {
                address = Some((*read).clone());
                "would be read only during the apply".to_owned()
            }
            Divergence::EarlyRead(read) => {
                address = Some((*read).clone());
                "would no longer wait for the apply".to_owned()
            }
            Divergence::Output(name) => {
                output = Some((*name).to_owned());
                "would have another value".to_owned()
            }
        };
        let mut difference = Self {
            address,
            attribute,
            output,
            message: String::new(),
        };
        difference.message = format!("{} {what}", difference.subject());
        difference
    }

    fn subject(&self) -> String {
        match (&self.address, &self.attribute) {
            (Some(address), Some(attribute)) => format!("{address}.{attribute}"),
            (Some(address), None) => address.to_string(),
            (None, _) => format!("output.{}", self.output.as_deref().unwrap_or_default()),
        }
    }
}

fn fate(change: Option<&PlannedChange>) -> &'static str {
    match change.map(|it| it.action) {
        None => "left out of the plan",
        Some(_) if change.is_some_and(|it| it.is_import) => "imported",
        Some(Action::Keep) => "kept as it is",
        Some(Action::Create) => "created",
        Some(Action::Update) => "updated",
        Some(Action::Replace) => "replaced",
        Some(Action::Delete) => "destroyed",
        Some(Action::Forget) => "forgotten",
    }
}
