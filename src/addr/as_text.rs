//! Reads exact addresses from text, and stores them as text.

use std::str::FromStr;

use super::deposed::Deposed;
use super::provider::Provider;
use super::{Address, Endpoint, Module, Resource, syntax};
use crate::error::{Error, ErrorKind, Result};
use crate::hint::Next;

fn not_a(what: &str, text: &str) -> Error {
    ErrorKind::Address
        .because(format!("{} is not {what}", crate::text::printable(text)))
        .suggest("to see the addresses in the state", Next::List)
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        syntax::Syntax::parse(text)?
            .exact()
            .ok_or_else(|| not_a("an exact address: wildcards do not work here", text))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse()? {
            Endpoint::Resource(address) => Ok(address),
            Endpoint::Module(_) => Err(not_a("the address of a resource", text)),
        }
    }
}

impl FromStr for Module {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        match text.parse()? {
            Endpoint::Module(module) => Ok(module),
            Endpoint::Resource(_) => Err(not_a("the address of a module", text)),
        }
    }
}

impl FromStr for Resource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<Address>().map(|address| address.resource)
    }
}

macro_rules! serde_as_text {
    ($($type:ty),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.to_string())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

serde_as_text!(Address, Deposed, Endpoint, Resource, Provider);
