//! Takes a batch through its steps in turn, and joins those that are still to do into one draft.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::judge::{Judge, Verdict};
use super::{Loaded, Saved, of_step};
use crate::addr::{Address, Mode};
use crate::change::{Checked, Composition, Places};
use crate::edit::{Edits, Intent, select};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::draft::Draft;
use crate::ops::notes::StepNote;
use crate::ops::{Context, Job};
use crate::sides::Sides;
use crate::state::State;
use crate::txn::Reading;

/// The states as the steps so far leave them.
///
/// Rewriting a state for each step would cost its whole size each time. So a step's edits wait until a later step
/// touches one of the same addresses.
pub(super) struct View<'a> {
    pub states: Sides<Arc<State>>,
    /// The places of the objects in the state where they land.
    pub places: std::cell::OnceCell<Places>,
    /// The steps whose edits wait, each with its position in the batch.
    waiting: Vec<(usize, &'a Loaded)>,
    left: HashSet<&'a Address>,
    arrived: BTreeMap<Address, ()>,
}

impl<'a> View<'a> {
    fn of(states: Sides<Arc<State>>) -> Self {
        Self {
            states,
            places: std::cell::OnceCell::new(),
            waiting: Vec::new(),
            left: HashSet::default(),
            arrived: BTreeMap::new(),
        }
    }

    fn wait(&mut self, position: usize, step: &'a Loaded) {
        let edits = &step.change.edits;
        self.left.extend(edits.sources());
        let destinations = edits.moves.iter().map(|moved| (moved.to.clone(), ()));
        self.arrived.extend(destinations);
        self.waiting.push((position, step));
    }

    fn is_behind_for(&self, edits: &Edits) -> bool {
        let mut touched = edits.sources().chain(edits.moves.iter().map(|it| &it.to));
        touched.any(|it| self.left.contains(it) || self.arrived.contains_key(it))
    }

    /// Makes the edits that wait. A step that cannot be made is refused in `notes`.
    fn catch_up(&mut self, notes: &mut [StepNote]) {
        let result = |steps: &[(usize, &Loaded)], states: &Sides<Arc<State>>| {
            let checked = Checked::of(intent_of(steps.iter().map(|(_, it)| *it)), states)?;
            checked.sides.try_map(|side| side.result())
        };
        let states = result(&self.waiting, &self.states).unwrap_or_else(|_| {
            let mut states = self.states.clone();
            for &(position, step) in &self.waiting {
                match result(&[(position, step)], &states) {
                    Ok(next) => states = next,
                    Err(error) => notes[position].refusal = Some(step.stale(error)),
                }
            }
            states
        });
        *self = Self::of(states);
    }

    /// The objects inside the modules and resources that the step takes whole, which its preview did not see.
    pub fn newcomers<'b>(&'b self, step: &'b Loaded) -> Vec<&'b Address> {
        let (change, source) = (&step.change, &*self.states.source);
        let is_as_saved = change.states.source.serial == Some(source.serial());
        let mut newcomers = Vec::new();
        for whole in &change.wholes {
            let stored = select(source, whole).filter(|it| !is_as_saved && !self.left.contains(it));
            let arrived = select(&self.arrived, whole).filter(|_| !self.states.is_transfer());
            newcomers.extend(stored.chain(arrived).filter(|it| {
                it.resource.mode == Mode::Managed && !change.fingerprints.0.contains_key(it)
            }));
        }
        newcomers
    }
}

/// The edits of these steps as one intent.
fn intent_of<'a>(steps: impl ExactSizeIterator<Item = &'a Loaded>) -> Intent {
    let (is_alone, mut composition) = (steps.len() == 1, Composition::default());
    for step in steps {
        if is_alone {
            return step.change.edits.intent();
        }
        composition.add(&step.change.edits, step.states.is_transfer());
    }
    composition.intent()
}

impl Saved {
    /// The draft of the steps that are still to do. If one is refused, the draft has no edits.
    pub(in crate::ops) fn draft(
        &self,
        context: &Context,
        job: &Job,
        readings: &Sides<Reading>,
    ) -> Result<Draft> {
        let states = job.editable(readings);
        let states = states.map_err(|error| of_step(error, self.first_file()))?;
        let judge = Judge::new(context, job, readings, &states);
        let mut draft = Draft::new(Checked::nothing(&states));
        let (mut view, mut pending) = (View::of(states.clone()), Vec::new());
        let notes = &mut draft.notes;
        for (position, step) in self.steps.iter().enumerate() {
            if view.is_behind_for(&step.change.edits) {
                view.catch_up(&mut notes.steps);
            }
            let mut note = StepNote {
                file: step.file.clone(),
                id: step.change.id.clone(),
                ..StepNote::default()
            };
            match judge.verdict(step, self.sequels(position), &view) {
                Ok(Verdict::ToDo(proof)) => {
                    proof.note_in(notes);
                    note.edits = Some(step.change.edits.clone());
                    view.wait(position, step);
                    pending.push(&**step);
                }
                Ok(Verdict::Done(why)) => (note.is_done, note.remark) = (true, Some(why.into())),
                Ok(Verdict::FoundDone(why, proof)) => {
                    proof.note_in(notes);
                    (note.is_done, note.is_found_done) = (true, true);
                    note.remark = Some(why.into());
                }
                Ok(Verdict::LeftOut(why)) => note.remark = Some(why),
                Err(refusal) => {
                    (note.edits, note.refusal) = (Some(step.change.edits.clone()), Some(refusal))
                }
            }
            notes.steps.push(note);
        }
        if let Some(last) = pending.last().filter(|_| notes.refusal().is_none()) {
            match Checked::of(intent_of(pending.iter().copied()), &states) {
                Ok(checked) => draft.checked = checked,
                Err(error) => {
                    view.catch_up(&mut notes.steps);
                    if notes.refusal().is_none() {
                        return Err(last.stale(error));
                    }
                }
            }
        }
        // The preview saw this very revision, so a step that does not fit it was edited.
        let mut until_pending = (self.steps.iter().zip(&notes.steps))
            .take_while(|it| it.1.edits.is_none() || it.1.refusal.is_some());
        notes.is_of_damaged_file = until_pending.any(|(step, note)| {
            let is_stale = note.refusal.as_ref().map(Error::kind) == Some(ErrorKind::Stale);
            is_stale && step.run.is_none() && step.was_saved_for(&states.source)
        });
        Ok(draft)
    }
}
