//! Terraform's plan as typed data: reading it, checking that it is not stale, and showing it safely.

pub mod compare;
mod divergence;
mod graph;
mod orphans;
mod partial;
mod plan;
mod read;
mod redact;
mod schema;
mod staleness;

pub use divergence::Divergence;
pub use graph::Node;
pub use plan::{Action, Counts, Plan, PlannedChange, PlannedOutput};
pub use read::marked_paths;
pub use redact::Redactor;
pub use schema::{AttributeSchema, Schemas};
