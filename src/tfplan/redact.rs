//! Values and paths from a plan, as they may be shown.

use serde_json::Value;

use super::plan::{Plan, PlannedChange};
use crate::addr::{AttributePath, Segment};
use crate::state::{Secrets, State};

const LONGEST_VALUE: usize = 120;

const SECRET_WORDS: [&str; 10] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "privatekey",
    "credential",
    "connectionstring",
    "apikey",
    "accesskey",
];

/// These mean a secret only as whole words.
const SHORT_SECRET_WORDS: [&str; 2] = ["pass", "pwd"];

/// Turns paths and values into text that holds no secret of the plan or the state.
pub struct Redactor(Secrets);

impl Plan {
    pub fn secrets(&self, state: &State) -> Secrets {
        Secrets::new(
            state
                .marked_values()
                .into_iter()
                .chain(self.marked_values.iter().cloned()),
        )
    }
}

impl Redactor {
    pub fn new(plan: &Plan, state: &State) -> Self {
        Self(plan.secrets(state))
    }

    /// The path, cut short where it enters something sensitive: the keys of a sensitive map are as
    /// secret as its values.
    pub fn path(&self, path: &AttributePath, owners: &[&PlannedChange]) -> String {
        let marks = owners
            .iter()
            .flat_map(|owner| &owner.sensitive)
            .filter(|marked| marked.covers(&path.0));
        let open = marks
            .map(|marked| marked.0.len().max(1))
            .min()
            .unwrap_or(path.0.len());
        let is_public =
            |step: &&Segment| step.field().is_none_or(|field| !self.0.are_in_text(field));
        let inner = path.0.iter().take(open).skip(1).take_while(is_public);
        AttributePath(path.0.iter().take(1).chain(inner).cloned().collect()).to_string()
    }

    /// The value as short JSON text, or a note that it is hidden.
    pub fn value(&self, value: &Value, path: &AttributePath, owners: &[&PlannedChange]) -> String {
        // A member of a set may sit at another index in the mirror.
        let any_index = |step: &Segment| {
            if step.field().is_some() {
                step.clone()
            } else {
                Segment::Any
            }
        };
        let anywhere = AttributePath(path.0.iter().map(any_index).collect());
        let is_marked = owners
            .iter()
            .flat_map(|owner| &owner.sensitive)
            .any(|marked| marked.overlaps(&anywhere));
        let text = value.to_string();
        if is_marked
            || self.0.are_in(value)
            || looks_secret(&path.to_string())
            || looks_secret(&text)
        {
            return Secrets::HIDDEN.to_owned();
        }
        let text = crate::text::mask_urls(&text);
        match text.char_indices().nth(LONGEST_VALUE) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }
}

/// Whether the text has a word that suggests a secret. Older states and careless providers leave
/// such values unmarked.
fn looks_secret(field: &str) -> bool {
    let field = field.to_lowercase();
    let joined = field.replace(['_', '-'], "");
    let mut words = field.split(|c: char| !c.is_alphanumeric());
    SECRET_WORDS.iter().any(|word| joined.contains(word))
        || words.any(|word| SHORT_SECRET_WORDS.contains(&word))
}
