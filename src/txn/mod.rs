//! The only code that writes a state: lock, read, check, back up, write, unlock.

mod commit;
mod digests;
mod locking;
mod outcome;
mod pace;
mod recording;
mod recovery;
mod run;
mod snapshot;
mod write;
mod writing;

pub use commit::commit;
pub use digests::repair_digest;
pub use outcome::Outcome;
pub use pace::states_at_once;
pub use recovery::{recover_torn_file, torn_by};
pub use run::{Participant, Run};
pub use snapshot::{Reading, Snapshot};
pub use write::{Origin, Write};
