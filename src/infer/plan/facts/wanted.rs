//! What is known of the object that belongs at a planned address.

use serde_json::Value;

use crate::addr::{AttributePath, Segment};
use crate::code::Codebase;
use crate::infer::plan::spelling;
use crate::tfplan::{Plan, PlannedChange};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub values: Value,
    /// A mirror of `values`, with `true` where the value is not known.
    pub unknown: Value,
    /// The paths in the block's `ignore_changes`.
    pub unmanaged: Vec<AttributePath>,
}

impl Wanted {
    /// The values at the `outdated` paths count as unknown.
    pub fn of(
        plan: &Plan,
        config: &Codebase,
        change: &PlannedChange,
        outdated: &[AttributePath],
    ) -> Self {
        let declaration = config.resource(&change.address.resource);
        let mut wanted = Self {
            values: change.after.clone(),
            unknown: change.unknown.clone(),
            unmanaged: declaration
                .map(|it| with_repeats(&it.ignore_changes()))
                .unwrap_or_default(),
        };
        if !change.is_kept() && outdated.is_empty() {
            return wanted;
        }
        let node = plan.graph.resource(&change.address.resource);
        let mut arguments: Vec<&AttributePath> = node
            .into_iter()
            .flat_map(|it| it.arguments.keys())
            .collect();
        let written = declaration
            .into_iter()
            .flat_map(|it| it.references().keys());
        let dynamic: Vec<&AttributePath> = written
            .filter(|it| !arguments.iter().any(|other| other.overlaps(it)))
            .collect();
        arguments.extend(dynamic);
        // The plan for an update keeps the id and other computed values of whichever object is there now.
        let is_inherited = |path: &AttributePath| {
            change.is_kept()
                && !arguments.iter().any(|argument| argument.overlaps(path))
                && path.find(&change.before) == path.find(&change.after)
        };
        let is_unknown = |path: &[Segment]| {
            outdated.iter().any(|it| it.covers(path)) || is_inherited(&AttributePath(path.to_vec()))
        };
        forget(
            &mut wanted.values,
            &mut wanted.unknown,
            &mut Vec::new(),
            &is_unknown,
        );
        wanted
    }
}

/// The paths, and those at which a provider repeats their values. The path of the whole object is
/// left out, since anything would fit with `ignore_changes = all`.
pub fn with_repeats(paths: &[AttributePath]) -> Vec<AttributePath> {
    let written = paths.iter().filter(|it| !it.0.is_empty()).cloned();
    written
        .chain(paths.iter().filter_map(spelling::repeated_tags))
        .collect()
}

/// Turns the chosen values into unknown ones.
fn forget(
    value: &mut Value,
    unknown: &mut Value,
    path: &mut Vec<Segment>,
    chosen: &impl Fn(&[Segment]) -> bool,
) {
    if *unknown == true || !path.is_empty() && chosen(path) {
        (*value, *unknown) = (Value::Null, true.into());
        return;
    }
    let mut descend = |segment, inner: &mut Value, mut mirror: Value| {
        path.push(segment);
        forget(inner, &mut mirror, path, chosen);
        path.pop();
        mirror
    };
    match value {
        Value::Object(fields) => {
            let mut mirrors = unknown.as_object().cloned().unwrap_or_default();
            for (name, inner) in fields {
                mirrors.insert(
                    name.clone(),
                    descend(Segment::Field(name.clone()), inner, unknown[name].clone()),
                );
            }
            *unknown = mirrors.into();
        }
        Value::Array(items) => {
            let items = items.iter_mut().enumerate();
            *unknown = items
                .map(|(at, inner)| descend(Segment::Index(at), inner, unknown[at].clone()))
                .collect();
        }
        _ => {}
    }
}
