//! Finds HCL that nests too deeply, before the recursive parser can overflow its stack on it.

use crate::text::NESTING_LIMIT;

/// Each operator of a chain is a level too, though a cheaper one than a bracket.
const MOST_OPERATORS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Inside<'a> {
    /// A line break ends an expression here.
    Braces,
    Brackets,
    Quotes,
    Heredoc(&'a str),
}

/// The offset at which the limit is first passed.
pub fn first_too_deep(source: &str) -> Option<usize> {
    // What is open, each with the operators that were pending outside it.
    let mut open: Vec<(Inside, usize)> = Vec::new();
    let (mut at, mut operators) = (0, 0);
    while at < source.len() {
        let (inside, outer_operators) = open.last().copied().unwrap_or((Inside::Braces, 0));
        let line_from = |start: usize| source[start..].split('\n').next().unwrap_or_default();
        let mut opens = None;
        let mut closes = false;
        match (inside, &source.as_bytes()[at..]) {
            (Inside::Quotes | Inside::Heredoc(_), [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => at += 2,
            (Inside::Quotes | Inside::Heredoc(_), [sign @ (b'$' | b'%'), b'{', ..]) => {
                at += 1;
                if *sign == b'%' {
                    let directive = source[at + 1..].trim_start_matches(['~', ' ', '\t', '\n']);
                    match directive {
                        _ if directive.starts_with("end") => operators = outer_operators.max(operators.saturating_sub(1)),
                        _ if directive.starts_with("else") => {}
                        _ => operators += 1,
                    }
                }
                opens = Some(Inside::Brackets);
            }
            (Inside::Quotes, [b'\\', ..]) => at += 1,
            (Inside::Quotes, [b'"', ..]) => closes = true,
            (Inside::Heredoc(marker), [b'\n', ..]) => closes = line_from(at + 1).trim() == marker,
            (Inside::Quotes | Inside::Heredoc(_), _) => {}
            (_, [b'#', ..] | [b'/', b'/', ..]) => at += line_from(at).len() - 1,
            (_, [b'/', b'*', ..]) => at += source[at + 2..].find("*/").map_or(source.len(), |end| end + 3),
            (_, [b'<', b'<', ..]) => {
                opens = Some(Inside::Heredoc(line_from(at + 2).trim_start_matches('-').trim()));
                at += line_from(at).len() - 1;
            }
            (_, [b'"', ..]) => opens = Some(Inside::Quotes),
            (_, [b'{', ..]) => opens = Some(Inside::Braces),
            (_, [b'(' | b'[', ..]) => opens = Some(Inside::Brackets),
            (_, [b')' | b']' | b'}', ..]) => closes = true,
            (_, [b',', ..]) => operators = outer_operators,
            (Inside::Braces, [b'\n', ..]) if !continues(source, at) => operators = outer_operators,
            (_, [byte, ..]) if OPERATORS.contains(byte) => operators += 1,
            _ => {}
        }
        if closes {
            open.pop();
            operators = outer_operators;
        }
        open.extend(opens.map(|inside| (inside, operators)));
        if open.len() > NESTING_LIMIT || operators > MOST_OPERATORS {
            return Some(at);
        }
        at += 1;
    }
    None
}

const OPERATORS: &[u8] = b"?:!-+*/%&|<>=";

/// Whether an operator stands next to the line break, so that the expression may go on.
fn continues(source: &str, at: usize) -> bool {
    let (before, after) = source.as_bytes().split_at(at);
    let is_operator = |byte: Option<&u8>| byte.is_some_and(|byte| OPERATORS.contains(byte) && *byte != b'/');
    let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t');
    let (last, next) = (before.iter().rfind(|byte| !is_blank(byte)), after[1..].iter().find(|byte| !is_blank(byte)));
    last == Some(&b'\n') || next == Some(&b'\n') || is_operator(last) || is_operator(next)
}
