//! Moves as text: the files and scripts that users have, and the blocks and commands that we print.

mod aliases;
pub mod diff;
pub mod emit;
mod flags;
mod init;
mod move_file;
mod pairs;
mod script;
mod shell;
mod shown;
mod table;
#[cfg(test)]
mod tests;
mod wrappers;

pub use flags::NamedState;
pub use move_file::MoveFile;
pub use move_file::meaning_of_pairs;
pub use shown::LEFT_OUT;
