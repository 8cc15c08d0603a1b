//! Saved changes: from a change plan to a file, and from the steps of files to one write for each state.

mod batch;
mod judge;
mod past;
mod saving;
mod wholes;
mod workspaces;

use std::ops::Range;
use std::sync::Arc;

pub use batch::StepNote;
use foldhash::{HashMap, HashSet};
pub use saving::{check_replaces, to_file};
pub(super) use wholes::wholes_of;
pub use workspaces::WorkspaceRun;

use super::{Company, Job, Request};
use crate::addr::Address;
use crate::change::{Composition, SavedChange};
use crate::edit::OutputChange;
use crate::error::{Error, ErrorKind};
use crate::locate::OpenState;
use crate::sides::Sides;

/// A step of a change file, with its states.
pub struct Loaded {
    /// The file's name, as the user knows it.
    pub file: String,
    pub change: SavedChange,
    pub states: Sides<Arc<OpenState>>,
    /// The run over all the workspaces of a root that the step was saved by.
    pub run: Option<Arc<WorkspaceRun>>,
}

/// The request to apply a batch: steps that follow each other on the same states, and so share one write.
#[derive(Clone)]
pub struct Saved {
    steps: Vec<Arc<Loaded>>,
    /// Every step of this run that changes the state in which the batch's objects land.
    on_landing: Arc<[Arc<Loaded>]>,
    /// Where the batch is among those. A batch of moves between states is not among them, and has an empty range.
    place: Range<usize>,
}

impl Saved {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub(super) fn first_file(&self) -> &str {
        self.steps.first().map_or("", |step| &step.file)
    }

    /// The outputs that are written with the batch. A step that has any is a batch of its own.
    pub(super) fn outputs(&self) -> &[OutputChange] {
        self.steps.first().map_or(&[], |step| &step.change.outputs)
    }

    /// The later steps that change the state in which the objects of the step at this position land.
    fn sequels(&self, position: usize) -> &[Arc<Loaded>] {
        let next = (self.place.start + position + 1).min(self.place.end);
        self.on_landing.get(next..).unwrap_or_default()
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

/// A batch while it is gathered.
#[derive(Default)]
struct Gathering {
    steps: Vec<Arc<Loaded>>,
    place: Range<usize>,
    sources: HashSet<Address>,
    destinations: HashSet<Address>,
}

impl Gathering {
    fn admits(&self, step: &Loaded) -> bool {
        let is_plain =
            |it: &Loaded| Composition::takes(&it.change.edits) && it.change.outputs.is_empty();
        // Steps that cancel each other would leave nothing to write, and so no history of either.
        let edits = &step.change.edits;
        let goes_back = edits.removed.is_empty()
            && !step.states.is_transfer()
            && (edits.moves.iter())
                .all(|it| self.destinations.contains(&it.from) && self.sources.contains(&it.to));
        self.steps.first().is_some_and(|first| {
            identities(first) == identities(step) && is_plain(first) && is_plain(step) && !goes_back
        })
    }

    fn add(&mut self, step: Arc<Loaded>) {
        for moved in &step.change.edits.moves {
            self.sources.insert(moved.from.clone());
            self.destinations.insert(moved.to.clone());
        }
        self.place.end += usize::from(!step.states.is_transfer());
        self.steps.push(step);
    }
}

fn identities(step: &Loaded) -> Sides<&str> {
    step.states.map(|state| state.identity())
}

/// A job for each batch, in the order of the steps.
pub fn jobs(steps: Vec<Loaded>) -> Vec<Job> {
    let company = if steps.len() > 1 {
        Company::Named
    } else {
        Company::Alone
    };
    let steps: Vec<Arc<Loaded>> = steps.into_iter().map(Arc::new).collect();
    let mut batches: Vec<Gathering> = Vec::new();
    let mut last_batch_on: HashMap<&str, usize> = HashMap::default();
    let mut steps_on: HashMap<&str, Vec<Arc<Loaded>>> = HashMap::default();
    for step in &steps {
        let states = identities(step);
        let last = states.values().filter_map(|it| last_batch_on.get(it)).max();
        let open = last.copied().filter(|at| batches[*at].admits(step));
        let position = open.unwrap_or_else(|| {
            let start = steps_on.get(states.landing()).map_or(0, Vec::len);
            batches.push(Gathering {
                place: start..start,
                ..Gathering::default()
            });
            batches.len() - 1
        });
        batches[position].add(step.clone());
        last_batch_on.extend(states.values().map(|identity| (*identity, position)));
        steps_on
            .entry(states.source)
            .or_default()
            .push(step.clone());
    }
    let steps_on: HashMap<&str, Arc<[Arc<Loaded>]>> = (steps_on.into_iter())
        .map(|(identity, steps)| (identity, steps.into()))
        .collect();
    let job = |Gathering { steps, place, .. }| {
        let states = steps.first()?.states.clone();
        let on_landing = steps_on.get(states.landing().identity()).cloned();
        let saved = Saved {
            steps,
            on_landing: on_landing.unwrap_or_default(),
            place,
        };
        Some(Job {
            states,
            request: Request::Saved(saved),
            company,
        })
    };
    batches.into_iter().filter_map(job).collect()
}
