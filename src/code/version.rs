//! Whether a module's version fits a constraint, by the rules of HashiCorp's go-version.

use semver::{BuildMetadata, Version};

/// The longer of two operators that start alike comes first.
const OPERATORS: [&str; 7] = ["~>", ">=", "<=", "!=", ">", "<", "="];

/// Whether the version meets every part of the constraint. It is `None` if either cannot be read.
pub fn fits(version: &str, constraint: &str) -> Option<bool> {
    let (version, _) = parse(version)?;
    let mut parts = constraint
        .split(',')
        .map(|part| meets(&version, part.trim()));
    parts.try_fold(true, |all, this| Some(this? && all))
}

fn meets(version: &Version, part: &str) -> Option<bool> {
    let operator = OPERATORS.into_iter().find(|it| part.starts_with(it));
    let operator = operator.unwrap_or_default();
    let (bound, written) = parse(&part[operator.len()..])?;
    let numbers = |it: &Version| [it.major, it.minor, it.patch];
    // A range takes a pre-release only where it names one of the same release.
    let is_in_reach =
        version.pre.is_empty() || !bound.pre.is_empty() && numbers(version) == numbers(&bound);
    Some(match operator {
        "" | "=" => *version == bound,
        "!=" => *version != bound,
        ">" => is_in_reach && *version > bound,
        "<" => is_in_reach && *version < bound,
        ">=" => is_in_reach && *version >= bound,
        "<=" => is_in_reach && *version <= bound,
        // With `~>`, only the last number that is written may grow.
        _ => {
            is_in_reach
                && version.pre.is_empty() == bound.pre.is_empty()
                && *version >= bound
                && numbers(version)[..written - 1] == numbers(&bound)[..written - 1]
        }
    })
}

/// A version, with zeros for the numbers that it leaves out, and how many it has.
fn parse(text: &str) -> Option<(Version, usize)> {
    let text = text.trim().trim_start_matches('v');
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let written = numbers.split('.').count();
    let zeros = ".0".repeat(3usize.checked_sub(written)?);
    let mut version = Version::parse(&format!("{numbers}{zeros}{rest}")).ok()?;
    version.build = BuildMetadata::EMPTY;
    Some((version, written))
}
