//! What Terraform does with `moved` blocks: their order, where they take an address, and which it refuses.

mod budget;
mod index;
pub mod path;
mod statements;

pub use budget::Budget;
pub use statements::{Proposed, Statement, Statements, Trace};
