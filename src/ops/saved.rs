//! Saved changes: from a change plan to a file, and from a file's steps to what each state needs now.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::draft::Draft;
use super::{ChangePlan, Company, Job, Request};
use crate::change::{
    ChangeFile, FileState, FileStep, Fingerprinter, SavedChange, Sequel, Survey, deposed_among,
    lineage_digest,
};
use crate::error::{Error, ErrorKind, Result};
use crate::hint::{Hint, Next};
use crate::history::{History, Operation, Status};
use crate::locate::OpenState;
use crate::paths::relative;
use crate::sides::Sides;
use crate::state::State;
use crate::text::some_of;
use crate::txn::Reading;

/// A step of a change file, with its states.
pub struct Loaded {
    /// The file's name, as the user knows it.
    pub file: String,
    pub change: SavedChange,
    pub states: Sides<Arc<OpenState>>,
}

/// The request to apply one saved step.
#[derive(Clone)]
pub struct Saved {
    pub step: Arc<Loaded>,
    /// The later steps of this run that change the state in which its objects land.
    sequels: Vec<Arc<Loaded>>,
}

/// The pending steps of the plan, for a file in `folder`.
pub fn to_file(plan: &ChangePlan, folder: &Path) -> Result<ChangeFile> {
    let steps = plan.pending().map(|step| {
        FileStep::new(
            &step.job.states.map(|state| name_of(state, folder)),
            &step.change,
        )
    });
    Ok(ChangeFile::new(steps.collect::<Result<_>>()?))
}

fn name_of(state: &OpenState, folder: &Path) -> FileState {
    let locator = state.locator();
    let from_folder = |path: &Path| {
        relative(
            folder,
            &path.canonicalize().unwrap_or_else(|_| path.to_owned()),
        )
    };
    let name = FileState {
        root: from_folder(&locator.directory),
        workspace: locator.workspace.clone(),
        ..FileState::default()
    };
    if locator.state.is_none() {
        return name;
    }
    if locator.file().is_some() {
        return FileState {
            file: Some(from_folder(Path::new(state.location()))),
            workspace: None,
            ..name
        };
    }
    FileState {
        url: locator.state,
        lock_table: locator.lock_table,
        use_lockfile: locator.use_lockfile,
        region: locator.region,
        use_path_style: locator.use_path_style,
        ..name
    }
}

/// The error of opening or reading a state, for a step of this file.
pub fn of_step(error: Error, file: &str) -> Error {
    let lacks_state = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NoState);
    let error = error.at(file);
    if lacks_state {
        return error.hint(
            "if that state is gone for good, delete its step from the file, or the whole file",
        );
    }
    error
}

/// A job for each step, in the order given.
pub fn jobs(steps: Vec<Loaded>) -> Vec<Job> {
    let company = if steps.len() > 1 {
        Company::Named
    } else {
        Company::Alone
    };
    let mut later: HashMap<String, Vec<Arc<Loaded>>> = HashMap::default();
    let mut jobs = Vec::new();
    for step in steps.into_iter().rev().map(Arc::new) {
        let sequels = later
            .get(step.states.landing().identity())
            .into_iter()
            .flatten()
            .rev()
            .cloned()
            .collect();
        later
            .entry(step.states.source.identity().to_owned())
            .or_default()
            .push(step.clone());
        jobs.push(Job {
            states: step.states.clone(),
            request: Request::Saved(Saved { step, sequels }),
            company,
        });
    }
    jobs.reverse();
    jobs
}

impl Saved {
    /// Applies the step where every object is as the preview saw it, and does nothing where it was made before.
    pub(super) fn draft(&self, job: &Job, readings: &Sides<Reading>) -> Result<Draft> {
        let Loaded { file, change, .. } = &*self.step;
        let states = job
            .editable(readings)
            .map_err(|error| of_step(error, file))?;
        self.check_lineages(&states)?;
        let survey = Survey {
            edits: &change.edits,
            fingerprints: &change.fingerprints,
            fingerprinter: Fingerprinter {
                lineage: states.source.lineage(),
            },
        };
        if let Some(draft) = self.as_the_history_has_it(&survey, readings, &states) {
            return Ok(draft);
        }
        let mut differences = survey.differences_from_before(&states.source);
        // Only the undo of a change file says that a change is unwanted. Any other may have ended a trial.
        let undone = self.made_by(&readings.source.history, &states, |operation, is_undone| {
            is_undone && operation.header.saved_change.is_some()
        });
        if let Some(id) = undone {
            let why = format!(
                "{file} is left out, since operation {id} made the same change from another file, and was undone"
            );
            return Ok(Draft::nothing(&states, why));
        }
        for (address, keys) in deposed_among(&states.source, &change.edits.removed) {
            let seen = change.deposed.get(&address);
            if !keys
                .iter()
                .all(|key| seen.is_some_and(|seen| seen.contains(key)))
            {
                differences.push(format!(
                    "{address} has a deposed object that the preview did not see"
                ));
            }
        }
        let has_record = job
            .states
            .values()
            .all(|state| state.store.companions().is_some());
        let sequels = self.sequels.iter().map(|later| Sequel {
            edits: &later.change.edits,
            is_transfer: later.states.is_transfer(),
        });
        let mut draft = if differences.is_empty() {
            Draft::of_intent(change.edits.intent(), &states, false)
                .map_err(|error| self.stale(&error.to_string()))?
        } else if survey.is_made(&states.map(|state| &**state), sequels, has_record) {
            let mut draft = Draft::already_made(
                &states,
                format!("{file} is not needed: every object is already at its destination"),
            );
            draft.notes.found_made = Some(change.id.clone());
            draft
        } else if let Some(id) =
            self.made_by(&readings.source.history, &states, |_, is_undone| !is_undone)
        {
            let why = format!("{file} is not needed: operation {id} made the same change");
            let mut draft = Draft::already_made(&states, why);
            draft.notes.found_made = Some(change.id.clone());
            draft
        } else {
            return Err(self.stale(&some_of(differences, 8)));
        };
        if !has_record {
            draft.notes.warnings.push("this backend keeps no record, so only the objects' fingerprints show whether a change was applied elsewhere".to_owned());
        }
        Ok(draft)
    }

    /// The draft of a step that was applied or undone before.
    fn as_the_history_has_it(
        &self,
        survey: &Survey,
        readings: &Sides<Reading>,
        states: &Sides<Arc<State>>,
    ) -> Option<Draft> {
        let Loaded { file, change, .. } = &*self.step;
        let in_each = readings
            .zip(states)
            .map(|(reading, state)| reading.history.standing_of(&change.id, state));
        let standing = in_each
            .values()
            .flatten()
            .max_by_key(|standing| standing.time)?;
        let id = &standing.operation;
        if standing.is_undone {
            let mut draft = Draft::new(crate::change::Checked::nothing(states));
            let advice = format!("{file} was undone by {id}, so it is left out; to make it again");
            draft
                .notes
                .hints
                .push(Hint::to(advice, Next::Undo(id.clone())));
            return Some(draft);
        }
        let is_of_this_step = |operation: &&Operation| {
            operation
                .header
                .standing()
                .is_some_and(|(own, _)| own == change.id)
        };
        let latest = readings
            .source
            .history
            .operations()
            .first()
            .filter(is_of_this_step);
        let applied = format!("{file} was applied by operation {id}");
        if let Some(latest) = latest
            && survey.differences_from_before(&states.source).is_empty()
        {
            if latest.was_overwritten(&states.source) {
                return None;
            }
            return Some(Draft::nothing(
                states,
                format!(
                    "{applied}, but its objects are where they were before; to make the change again, save a new file"
                ),
            ));
        }
        Some(Draft::already_made(states, applied))
    }

    /// The id of an operation since the step was saved that made its edits to its objects, and that `counts`.
    /// That test is also told whether the operation was undone.
    fn made_by<'a>(
        &self,
        history: &'a History,
        states: &'a Sides<Arc<State>>,
        counts: impl Fn(&Operation, bool) -> bool,
    ) -> Option<&'a str> {
        let change = &self.step.change;
        let saved_at = change
            .states
            .source
            .serial
            .filter(|_| !states.is_transfer())?;
        let undos = history.undos();
        let is_the_one = |operation: &&Operation| {
            let header = &operation.header;
            operation.status == Status::Applied
                && header.undoes.is_none()
                && !header.states.is_transfer()
                && header.states.source.serial_before >= saved_at
                && counts(operation, undos.of(&operation.name).is_some())
                // The edits are cheap to read, and the fingerprints may take a backup.
                && operation.edits().is_ok_and(|edits| change.has_edits_of(&edits))
                && operation.contents().is_ok_and(|(it, _)| it.footprint.touched == change.fingerprints)
        };
        let operation = history.leading_to(&states.source).find(is_the_one)?;
        Some(&operation.header.id)
    }

    fn check_lineages(&self, states: &Sides<Arc<State>>) -> Result<()> {
        let expected = self.step.change.states.zip(states);
        for (&(saved, state), open) in expected.zip(&self.step.states).values().copied() {
            if saved
                .lineage_digest
                .as_ref()
                .is_some_and(|digest| *digest != lineage_digest(state.lineage()))
            {
                return Err(self.stale(&format!(
                    "{} has another lineage than the state that it was saved for",
                    open.location()
                )));
            }
        }
        Ok(())
    }

    fn stale(&self, why: &str) -> Error {
        ErrorKind::Stale
            .because(format!("{} no longer fits the state: {why}", self.step.file))
            .hint("make the file again with --out, and review it again; or delete it, if it is not needed any more")
    }

    /// Whether a step that fails at this serial must have been edited, since its preview saw that very revision.
    pub(super) fn was_saved_at(&self, lineage: &str, serial: u64) -> bool {
        let saved = &self.step.change.states;
        !saved.is_transfer()
            && saved.source.serial == Some(serial)
            && saved.source.lineage_digest == Some(lineage_digest(lineage))
    }
}
