//! The exit codes.

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    /// The state is unchanged.
    Refused = 1,
    /// Changes are pending, or `check` found a break.
    Pending = 2,
    /// The state was written or may have been, or a lock was left behind.
    Attention = 3,
}
