//! The address of a deposed object: one that `create_before_destroy` has replaced, and not yet destroyed.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::address::Address;
use super::name::Name;
use crate::error::{Error, ErrorKind, Result};
use crate::text::printable;

const OPENING: &str = "(deposed object ";

/// It parses from, and displays as, a plan's notation: `aws_instance.web (deposed object 1a2b3c4d)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Deposed {
    pub instance: Address,
    pub key: Name,
}

impl Deposed {
    /// Whether the text is meant as one. No address or pattern ends with a parenthesis.
    pub fn is_meant_by(text: &str) -> bool {
        text.trim_end().ends_with(')') && text.contains("(deposed")
    }
}

/// How a plan names the current object at an address, or the deposed one with this key.
pub fn plan_name(instance: &Address, deposed: Option<&str>) -> String {
    match deposed {
        Some(key) => Deposed {
            instance: instance.clone(),
            key: key.into(),
        }
        .to_string(),
        None => instance.to_string(),
    }
}

impl Display for Deposed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {OPENING}{})", self.instance, self.key)
    }
}

impl FromStr for Deposed {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text
            .trim_end()
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once(OPENING));
        let Some((instance, key)) = parts.filter(|(_, key)| !key.is_empty()) else {
            return Err(ErrorKind::Address
                .because(format!("{} is not a deposed object", printable(text)))
                .hint("write it as the plan does: 'aws_instance.web (deposed object 1a2b3c4d)'"));
        };
        Ok(Self {
            instance: instance.trim().parse()?,
            key: key.into(),
        })
    }
}
