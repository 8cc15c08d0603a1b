//! What a new version of a module would do to the objects of the old version's users.
//!
//! Every address that the old version can have is moved as Terraform would move it, and is then
//! looked up in the new version. Blocks that may cure a loss are added and the comparison is run
//! again, which both checks them and shows what the loss hid.

mod allowed;
mod bodies;
mod cures;
mod draft;
mod faults;
mod finding;
mod interface;
mod keys;
mod losses;
mod pairing;
mod published;
mod round;
mod rounds;
mod scope;
mod survey;
#[cfg(test)]
mod tests;
mod versions;

pub use allowed::Allowed;
pub use finding::{Finding, Kind, Proposal, Report, SUBMODULES, Subject, Submodule};
pub use published::{Part, join};
pub use rounds::compare;
