//! Whether a block that is still there works out its keys as it did.
//!
//! No user's values are known, so each `for_each` is reduced to the formulas of its keys, in terms of
//! the module's inputs. Two spellings of one formula become one term, and the values play no part.

mod comparison;
mod formulas;
mod optional;
mod terms;
#[cfg(test)]
mod tests;

pub use comparison::changes;
