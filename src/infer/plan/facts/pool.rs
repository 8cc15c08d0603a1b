//! The objects of one type and provider.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::mentions::Tokens;
use crate::addr::AttributePath;
use crate::infer::plan::ids::{ClassId, SourceId};

/// The objects of one type and provider.
#[derive(Default)]
pub struct Pool {
    /// Every old object, those that the plan leaves alone included.
    pub members: Vec<SourceId>,
    /// The old objects that could take another address.
    pub sources: Vec<SourceId>,
    pub classes: Vec<ClassId>,
    /// The paths that the plan shows to force a replacement of this type.
    pub forcing: HashSet<AttributePath>,
    /// Attributes that some planned object does not know yet. Other objects may hold copies of these.
    pub(super) computed: HashSet<String>,
    pub(super) tokens: OnceCell<Tokens>,
}
