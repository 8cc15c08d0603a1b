//! The journal's entries by state and by lock, so that a run over many states lists the journal only once.

use std::collections::BTreeSet;
use std::sync::{MutexGuard, PoisonError};

use foldhash::HashMap;

use super::Journal;
use super::entry::Entry;
use super::log::Follower;

/// The entries that this run knows of. Another run may have removed some of them since.
#[derive(Default)]
pub(super) struct Index {
    follower: Follower,
    by_location: HashMap<String, BTreeSet<Entry>>,
    by_lock_id: HashMap<String, Entry>,
    latest_time: i64,
}

impl Index {
    /// The entries with a header that names the state at this location, newest first.
    pub fn on(&self, location: &str) -> Vec<Entry> {
        let entries = self.by_location.get(location).into_iter().flatten();
        entries.rev().cloned().collect()
    }

    pub fn with_lock_id(&self, id: &str) -> Option<Entry> {
        self.by_lock_id.get(id).cloned()
    }

    /// The time for a new entry. The order of the entries must survive a clock that is set back.
    pub fn next_time(&self) -> i64 {
        let now = jiff::Timestamp::now().as_millisecond();
        now.max(self.latest_time.saturating_add(1))
    }

    /// Takes in what the entry's name says.
    pub fn note(&mut self, entry: Entry) {
        self.latest_time = self.latest_time.max(entry.time);
        self.by_lock_id.insert(entry.lock_id().to_owned(), entry);
    }
}

impl Journal {
    /// The index, with every entry that any run has published up to this moment.
    pub(super) fn index(&self) -> MutexGuard<'_, Index> {
        let mut index = self.index.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(folder) = &self.folder else {
            return index;
        };
        let entries = match index.follower.news(folder) {
            Some(names) => names.iter().filter_map(|name| self.entry(name)).collect(),
            None => self.entries(),
        };
        for entry in entries {
            if let Some(Ok(header)) = self.header(&entry) {
                for state in header.states.values() {
                    let on_it = index.by_location.entry(state.location.clone());
                    on_it.or_default().insert(entry.clone());
                }
            }
            index.note(entry);
        }
        index
    }
}
