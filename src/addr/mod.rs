//! Typed addresses and patterns: parse, print, match.

mod address;
mod as_text;
mod attribute;
mod bounds;
mod deposed;
mod key;
mod lex;
mod moved;
mod name;
mod pattern;
mod provider;
mod syntax;
mod template;
#[cfg(test)]
pub mod tests;

pub use address::{Address, Declared, Endpoint, Mode, Module, ModuleStep, Resource};
pub use attribute::{AttributePath, Segment};
pub use deposed::Deposed;
pub(crate) use deposed::plan_name;
pub use key::{Key, Quoted};
pub use moved::{MovedBlock, Place};
pub use name::{Name, continues_name, is_name, starts_name};
pub use pattern::{Capture, Keyless, Pattern};
pub use provider::{Provider, ProviderName, ProviderSource};
pub use syntax::Reach;
pub use template::Template;
