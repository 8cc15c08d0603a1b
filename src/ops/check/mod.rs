//! `check`: reads two versions of a module and of the submodules that it publishes, and compares them.

mod checker;
mod versions;

pub use checker::{Checker, Comparison, no_module_in};
pub use versions::{Baseline, Hook};
