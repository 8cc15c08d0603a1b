//! Which instances a block can have, whatever values its module is given.

use super::symbol::Symbol;
use crate::addr::Key;
use crate::hcl::{Expression, Form};

/// The keys of a larger `count` are not listed.
const LARGEST_LISTED: i64 = 1024;
/// How many local values are followed, where each only names the next.
const MOST_ALIASES: usize = 8;

/// Gives the expression of a local value.
pub(super) type Locals<'a, 'b> = &'b dyn Fn(&Symbol) -> Option<&'a Expression>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum KeyKind {
    #[default]
    Single,
    Count,
    ForEach,
}

#[derive(Debug, PartialEq)]
pub struct Instances {
    pub kind: KeyKind,
    /// Every key that some user may have, sorted, if they can be listed.
    pub keys: Option<Vec<Key>>,
    /// Whether every user has all of those keys.
    pub is_certain: bool,
    /// The `count`, if it is the same for every user.
    pub count: Option<i64>,
    /// The text of `count`, `for_each` or `enabled`.
    pub expression: String,
}

impl KeyKind {
    /// The argument that decides whether a block has such keys.
    pub fn argument(self) -> &'static str {
        match self {
            Self::Single => "enabled",
            Self::Count => "count",
            Self::ForEach => "for_each",
        }
    }

    pub fn of(key: &Key) -> Self {
        match key {
            Key::None => Self::Single,
            Key::Index(_) => Self::Count,
            Key::Text(_) => Self::ForEach,
        }
    }
}

impl Instances {
    pub(super) fn single() -> Self {
        Self {
            kind: KeyKind::Single,
            keys: Some(vec![Key::None]),
            is_certain: true,
            count: None,
            expression: String::new(),
        }
    }

    /// OpenTofu's `lifecycle { enabled }` gives the one instance without a key, or none.
    pub(super) fn of_enabled<'a>(written: &'a Expression, locals: Locals<'a, '_>) -> Self {
        let written = behind_locals(written, locals);
        let value = written
            .name_or_text()
            .and_then(|it| it.parse::<bool>().ok());
        Self {
            keys: Some(Vec::from_iter((value != Some(false)).then_some(Key::None))),
            is_certain: value.is_some(),
            expression: written.to_string(),
            ..Self::single()
        }
    }

    pub(super) fn of_count<'a>(written: &'a Expression, locals: Locals<'a, '_>) -> Self {
        let written = behind_locals(written, locals);
        let largest = largest_value(written).filter(|largest| *largest <= LARGEST_LISTED);
        let count = written.integer();
        Self {
            kind: KeyKind::Count,
            keys: largest.map(|largest| (0..largest).map(Key::Index).collect()),
            is_certain: largest.is_some() && count.is_some(),
            count,
            expression: written.to_string(),
        }
    }

    pub(super) fn of_for_each<'a>(written: &'a Expression, locals: Locals<'a, '_>) -> Self {
        let written = behind_locals(written, locals);
        let keys = written_keys(written).map(|mut keys| {
            keys.sort();
            keys.dedup();
            keys
        });
        Self {
            kind: KeyKind::ForEach,
            is_certain: keys.is_some(),
            keys,
            count: None,
            expression: written.to_string(),
        }
    }

    /// Whether some user may have this instance.
    pub fn admits(&self, key: &Key) -> bool {
        match (self.count, key) {
            (Some(count), Key::Index(index)) => *index < count,
            _ => {
                let is_listed = |keys: &Vec<Key>| keys.binary_search(key).is_ok();
                self.kind == KeyKind::of(key) && self.keys.as_ref().is_none_or(is_listed)
            }
        }
    }

    /// Whether every user has this instance.
    pub fn declares(&self, key: &Key) -> bool {
        (self.is_certain || self.count.is_some()) && self.admits(key)
    }

    pub fn is_empty(&self) -> bool {
        self.keys.as_ref().is_some_and(Vec::is_empty)
    }

    /// The key, if there can be only one.
    pub fn only_key(&self) -> Option<&Key> {
        match self.keys.as_deref()? {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// What `toset` or `tomap` converts, or else the expression.
fn unconverted(value: &Expression) -> &Expression {
    match &value.unwrapped().form {
        Form::Call {
            function,
            arguments,
            expands_last: false,
        } if matches!(function.as_str(), "toset" | "tomap") => {
            arguments.first().map_or(value, unconverted)
        }
        _ => value.unwrapped(),
    }
}

/// The local value that an expression only names, or else the expression.
fn behind_locals<'a>(mut value: &'a Expression, locals: Locals<'a, '_>) -> &'a Expression {
    for _ in 0..MOST_ALIASES {
        match Symbol::named_by(unconverted(value)).and_then(|it| locals(&it)) {
            Some(local) => value = local,
            None => break,
        }
    }
    value.unwrapped()
}

fn written_keys(for_each: &Expression) -> Option<Vec<Key>> {
    match &unconverted(for_each).form {
        Form::Object(fields) => {
            let keys = fields.iter().map(|(key, _)| key.name_or_text());
            keys.map(|it| it.map(Key::text)).collect()
        }
        Form::List(items) => items.iter().map(|it| it.text().map(Key::text)).collect(),
        _ => None,
    }
}

/// The largest value of a whole number, or of conditionals whose results are all whole numbers.
fn largest_value(count: &Expression) -> Option<i64> {
    let count = count.unwrapped();
    match count.results() {
        Some(results) => results
            .into_iter()
            .try_fold(0, |largest, it| Some(largest_value(it)?.max(largest))),
        None => count.integer(),
    }
}
