//! The pairs that `refactor` is given.

use crate::addr::{Endpoint, is_name};
use crate::cli::requests;
use crate::edit::Pair;
use crate::error::{Error, ErrorKind, Result};
use crate::text::{printable, shell_word};

const KINDS_WITHOUT_OBJECTS: [&str; 9] = [
    "action",
    "check",
    "ephemeral",
    "local",
    "locals",
    "output",
    "provider",
    "var",
    "variable",
];

pub fn parse(addresses: &[String]) -> Result<Vec<Pair>> {
    let mut slips = addresses.as_chunks().0.iter();
    if let Some(error) = slips.find_map(|[from, to]| slip(from, to)) {
        return Err(error);
    }
    let pairs = requests::pairs(addresses)?;
    requests::refuse_identities(&pairs)?;
    Ok(pairs)
}

/// Whether the address, below any modules, is of something that has no object.
fn is_other_kind(address: &str) -> bool {
    let mut words = address.split('.');
    while let (Some(kind), Some(_name)) = (words.next(), words.next()) {
        if kind != "module" {
            return KINDS_WITHOUT_OBJECTS.contains(&kind);
        }
    }
    false
}

/// The error for a pair that is no pair of addresses, where it shows what the user meant.
fn slip(from: &str, to: &str) -> Option<Error> {
    if let Some(other) = [from, to].into_iter().find(|it| is_other_kind(it)) {
        let why = format!(
            "refactor renames resources, data sources and module calls, and {} is none",
            printable(other)
        );
        let hint = "rename it by hand; no object has its name, so it needs no moved block";
        return Some(ErrorKind::Address.because(why).hint(hint));
    }
    let is_keyless = from.parse::<Endpoint>().ok()?.last_key().is_none();
    let (start, _) = from
        .rsplit_once('.')
        .filter(|_| is_keyless && is_name(to))?;
    let whole = shell_word(format!("{start}.{to}"));
    let error = ErrorKind::Address.because(format!("{to} is a name, and not an address"));
    Some(error.hint(format!("write the destination in full: {whole}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_no_object_is_told_from_a_resource() {
        for other in ["output.a", "ephemeral.a.b", "module.m.var.a"] {
            let message = slip(other, "a.b").unwrap().to_string();
            assert!(message.contains(&format!("{other} is none")), "{message}");
        }
        for block in [
            "local_file.output",
            "module.output",
            "module.var.a.b",
            "data.local.a",
        ] {
            assert!(slip(block, block).is_none(), "{block}");
        }
    }
}
