//! The facts of a plan, the candidate pairs, and what is matched so far.

use super::candidates::Candidates;
use super::facts::Facts;
use super::progress::Progress;

/// The old objects of one plan, paired with its addresses.
pub struct Matching<'a> {
    pub(super) facts: Facts<'a>,
    pub(super) candidates: Candidates,
    pub(super) progress: Progress<'a>,
    /// The last pass that was allowed still learnt something.
    pub(super) is_cut_short: bool,
}
