//! Where states are stored: local files, S3, and anything else through `state pull` and `state push`.

mod local;
mod lock;
#[cfg(test)]
pub mod memory;
mod pull_push;
mod s3;
mod store;
#[cfg(test)]
mod tests;
mod wait;

pub use local::Local;
pub use lock::{Holder, LockInfo, Locks, who};
pub use pull_push::{Layout, PullPush};
pub use s3::{Bucket, ListedObject, LockKinds, S3};
pub use store::{
    Backend, Companions, DEFAULT_WORKSPACE, DEFAULT_WORKSPACE_PREFIX, Description, StateStore,
    Stored, Version, WriteError, Written,
};
pub use wait::retry_while_locked;
