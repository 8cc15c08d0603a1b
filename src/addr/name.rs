//! The name of a module call, a resource or a type.

use std::sync::Arc;

pub type Name = Arc<str>;

pub fn starts_name(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

pub fn continues_name(c: char) -> bool {
    c == '-' || unicode_ident::is_xid_continue(c)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

pub(super) const RESERVED_TYPES: [&str; 10] = [
    "var",
    "count",
    "each",
    "local",
    "path",
    "self",
    "terraform",
    "template",
    "lazy",
    "arg",
];

pub fn is_keyword(name: &str) -> bool {
    matches!(name, "module" | "data" | "resource" | "ephemeral") || RESERVED_TYPES.contains(&name)
}
