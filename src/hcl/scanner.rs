//! The tokens of a file, read one at a time.

use super::tree::{Fault, NAME_LIMIT, Parsed, Span, Word};
use crate::addr::{continues_name, starts_name};
use crate::text::NESTING_LIMIT;

const BYTE_ORDER_MARK: &str = "\u{feff}";
const LONG_SYMBOLS: [&str; 11] = [
    "...", "==", "!=", "<=", ">=", "&&", "||", "::", "=>", "<<", "~}",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Name,
    Number,
    Symbol,
    LineBreak,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

/// What a line break does between two tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum LineBreaks {
    /// It ends an item, as in a block or an object.
    Separate,
    /// Nothing, as in parentheses, a list or a `for`.
    Ignored,
}

/// A place in a file. It reads bytes, since a comment need not be UTF-8.
pub struct Scanner<'a> {
    source: &'a [u8],
    at: usize,
    /// Where the text that was last taken ends. Looking ahead moves `at` past this.
    taken_to: usize,
    depth: usize,
    pub line_breaks: LineBreaks,
}

impl<'a> Scanner<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let mut scanner = Self::starting_at(source, 0);
        scanner.eat_raw(BYTE_ORDER_MARK);
        scanner
    }

    pub fn starting_at(source: &'a [u8], at: usize) -> Self {
        Self {
            source,
            at,
            taken_to: at,
            depth: 0,
            line_breaks: LineBreaks::Separate,
        }
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn span_from(&self, start: usize) -> Span {
        start..self.taken_to
    }

    pub fn fault(&self, why: impl Into<String>) -> Fault {
        Fault::new(self.at, why)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.source.get(self.at..).unwrap_or_default()
    }

    pub fn starts_line(&self) -> bool {
        self.source
            .get(..self.at)
            .is_some_and(|before| before.ends_with(b"\n"))
    }

    pub fn advance(&mut self, length: usize) {
        self.at += length;
        self.taken_to = self.at;
    }

    /// Steps over the text if it is next, with no space before it, and says whether it was.
    pub fn eat_raw(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text.as_bytes());
        if is_next {
            self.advance(text.len());
        }
        is_next
    }

    /// The next character, which must be there and be UTF-8.
    pub fn character(&self) -> Parsed<char> {
        first_character(self.rest()).ok_or_else(|| {
            self.fault(match self.rest() {
                [] => "the file ends early",
                _ => "the text is not UTF-8",
            })
        })
    }

    /// The next token, which is not taken.
    pub fn peek(&mut self) -> Parsed<Token<'a>> {
        self.skip_blanks()?;
        let rest = self.rest();
        let (kind, length) = match rest {
            [] => (Kind::End, 0),
            [b'\n', ..] => (Kind::LineBreak, 1),
            [b'\r', b'\n', ..] => (Kind::LineBreak, 2),
            [b'0'..=b'9', ..] => (Kind::Number, number_length(rest)),
            _ => match self.character()? {
                c if starts_name(c) => (Kind::Name, name_length(rest)),
                c if c.is_ascii_punctuation() => (Kind::Symbol, symbol_length(rest)),
                c => return Err(self.fault(stray(c))),
            },
        };
        Ok(Token {
            kind,
            text: str::from_utf8(&rest[..length]).unwrap_or_default(),
            start: self.at,
        })
    }

    pub fn take(&mut self) -> Parsed<Token<'a>> {
        let token = self.peek()?;
        self.advance(token.text.len());
        Ok(token)
    }

    /// Whether this symbol or keyword is next.
    pub fn sees(&mut self, text: &str) -> Parsed<bool> {
        Ok(self.peek()?.text == text)
    }

    /// Takes this symbol or keyword if it is next, and says whether it was.
    pub fn eat(&mut self, text: &str) -> Parsed<bool> {
        Ok(self.sees(text)? && self.eat_raw(text))
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text)? {
            Ok(())
        } else {
            Err(self.fault(format!("expected `{text}`")))
        }
    }

    /// Takes any line breaks that are next, and says whether there was one.
    pub fn eat_line_breaks(&mut self) -> Parsed<bool> {
        let mut has_eaten = false;
        while self.peek()?.kind == Kind::LineBreak {
            self.take()?;
            has_eaten = true;
        }
        Ok(has_eaten)
    }

    /// Takes a name. `wanted` says in a fault what it was to be.
    pub fn name(&mut self, wanted: &str) -> Parsed<Word> {
        let token = self.take()?;
        if token.kind != Kind::Name {
            return Err(Fault::new(token.start, format!("expected {wanted}")));
        }
        if token.text.len() > NAME_LIMIT {
            return Err(self.fault(format!(
                "a name is longer than the limit of {NAME_LIMIT} bytes"
            )));
        }
        Ok(Word {
            text: token.text.to_owned(),
            span: self.span_from(token.start),
        })
    }

    /// Reads the inside of whatever has just been opened, with its closing mark. Every recursion of
    /// the parser passes through here, so the nesting limit bounds the stack.
    pub fn nested<T>(
        &mut self,
        line_breaks: LineBreaks,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.depth == NESTING_LIMIT {
            return Err(self.fault(format!("it nests deeper than the limit of {NESTING_LIMIT}")));
        }
        let opened_at = self.taken_to.saturating_sub(1);
        let outer = std::mem::replace(&mut self.line_breaks, line_breaks);
        self.depth += 1;
        let inside = read(self);
        self.depth -= 1;
        self.line_breaks = outer;
        inside.map_err(|fault| {
            if fault.at == self.source.len() {
                Fault::new(opened_at, "what opens on this line is never closed")
            } else {
                fault
            }
        })
    }

    /// Steps over spaces, comments, and the line breaks that are ignored.
    fn skip_blanks(&mut self) -> Parsed<()> {
        let skips_line_breaks = self.line_breaks == LineBreaks::Ignored;
        loop {
            self.at += match self.rest() {
                [b' ' | b'\t', ..] => 1,
                [b'\n', ..] | [b'\r', b'\n', ..] if skips_line_breaks => 1,
                _ => match self.comment_length()? {
                    Some(length) => length,
                    None => return Ok(()),
                },
            };
        }
    }

    /// The length of the comment that is next, if one is. The line feed after it does not count.
    pub fn comment_length(&self) -> Parsed<Option<usize>> {
        let rest = self.rest();
        match rest {
            [b'#', ..] | [b'/', b'/', ..] => {
                Ok(Some(memchr::memchr(b'\n', rest).unwrap_or(rest.len())))
            }
            [b'/', b'*', inside @ ..] => match memchr::memmem::find(inside, b"*/") {
                Some(length) => Ok(Some(length + "/**/".len())),
                None => Err(self.fault("the comment is never closed")),
            },
            _ => Ok(None),
        }
    }
}

fn first_character(bytes: &[u8]) -> Option<char> {
    match bytes {
        [byte, ..] if byte.is_ascii() => Some(char::from(*byte)),
        _ => {
            let longest = &bytes[..bytes.len().min(char::MAX_LEN_UTF8)];
            longest.utf8_chunks().next()?.valid().chars().next()
        }
    }
}

fn name_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    while let Some(c) = first_character(&bytes[length..]).filter(|c| continues_name(*c)) {
        length += c.len_utf8();
    }
    length
}

/// Digits, dots and exponents, up to the last digit. Whether they make a number is checked later.
fn number_length(bytes: &[u8]) -> usize {
    let (mut at, mut length) = (0, 0);
    loop {
        match bytes[at..] {
            [b'0'..=b'9', ..] => {
                at += 1;
                length = at;
            }
            [b'.', ..] | [b'e' | b'E', b'0'..=b'9', ..] => at += 1,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => at += 2,
            _ => return length,
        }
    }
}

fn symbol_length(bytes: &[u8]) -> usize {
    LONG_SYMBOLS
        .iter()
        .find(|symbol| bytes.starts_with(symbol.as_bytes()))
        .map_or(1, |symbol| symbol.len())
}

/// Names a character that starts no token. Most are invisible or look like another, so it gives the code.
pub fn stray(c: char) -> String {
    match c {
        '\r' => "a carriage return has no line feed after it".to_owned(),
        '\u{1b}' => "it holds a terminal's colour codes".to_owned(),
        '“' | '”' | '‘' | '’' => {
            "a string takes straight double quotes, not curly ones".to_owned()
        }
        _ => format!(
            "U+{:04X} may stand only in a string or a comment",
            u32::from(c)
        ),
    }
}
