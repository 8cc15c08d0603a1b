//! Instance keys, and strings quoted as Terraform quotes them.

use std::fmt::{self, Display, Write as _};

use unicode_general_category::get_general_category;
use unicode_normalization::UnicodeNormalization;

use super::name::Name;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    None,
    /// A `count` index. It is signed because Terraform loads a stored `-1`, though no address can
    /// name it.
    Index(i64),
    Text(Name),
}

impl Key {
    pub const ZERO: Key = Key::Index(0);

    /// A string key in normal form. Terraform normalises every string, so a key typed in another
    /// form is the same key.
    pub fn text(text: &str) -> Self {
        Self::Text(if text.is_ascii() {
            text.into()
        } else {
            text.nfc().collect::<String>().into()
        })
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn same_kind(&self, other: &Key) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// The key without brackets or quotes.
    pub fn bare(&self) -> String {
        match self {
            Self::None => String::new(),
            Self::Index(index) => index.to_string(),
            Self::Text(text) => text.to_string(),
        }
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Text(text) => write!(f, "[{}]", Quoted(text)),
        }
    }
}

/// Displays as an HCL string literal that holds exactly this text.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut chars = self.0.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\n' => f.write_str("\\n")?,
                '\r' => f.write_str("\\r")?,
                '\t' => f.write_str("\\t")?,
                '"' | '\\' => write!(f, "\\{c}")?,
                '$' | '%' if chars.peek() == Some(&'{') => write!(f, "{c}{c}")?,
                _ if prints_raw(c) => f.write_char(c)?,
                '\0'..='\u{ffff}' => write!(f, "\\u{:04x}", u32::from(c))?,
                _ => write!(f, "\\U{:08x}", u32::from(c))?,
            }
        }
        f.write_char('"')
    }
}

/// Whether the character needs no escape: letters, marks, numbers, punctuation, symbols and the
/// ASCII space.
fn prints_raw(c: char) -> bool {
    matches!(c, ' '..='~')
        || get_general_category(c)
            .abbreviation()
            .starts_with(['L', 'M', 'N', 'P', 'S'])
}
