//! Finds "Cross-package move statement" errors in a log or a paste, however they were rendered.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::addr::{Mode, Module, Place, Resource};
use crate::code::in_folder;
use crate::error::{ErrorKind, Result};
use crate::hint::{Hint, Next};
use crate::text::without_colour;

const SUMMARY: &str = "Cross-package move statement";
/// How much of one error is read: enough for the summary, the location and the first line of the
/// snippet.
const LONGEST_ERROR: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub place: Place,
    pub cause: RefusedMove,
}

/// The move that an error is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RefusedMove {
    CountAdded(Resource),
    CountRemoved(Resource),
    /// A `moved` block, or something that the text does not show.
    InFile,
}

/// The cross-package errors in a log, each once.
pub fn read_diagnostics(log: &str) -> Result<Vec<Diagnostic>> {
    let log = without_colour(log);
    let lines: Vec<&str> = log
        .split(['\n', '\r'])
        .filter(|line| !line.trim().is_empty())
        .collect();
    let (mut found, mut unplaced) = (BTreeSet::new(), 0);
    for (at, line) in lines.iter().enumerate() {
        if let Some(message) = json_line(line) {
            found.extend(from_json(&message["diagnostic"]));
        } else if let Some(start) = line.find("Error:").or_else(|| line.find(SUMMARY)) {
            let text = unwrapped(&line[..start], &line[start..], &lines[at + 1..]);
            if let Some(rest) = Scanner(&text).past(SUMMARY) {
                match from_text(rest) {
                    Some(diagnostic) => {
                        found.insert(diagnostic);
                    }
                    None => unplaced += 1,
                }
            }
        }
    }
    let refuse = |why: String, hint: Hint| Err(ErrorKind::InvalidInput.because(why).hint(hint));
    match (found.is_empty(), unplaced) {
        (false, _) => Ok(found.into_iter().collect()),
        (true, 0) => refuse(
            format!("the text holds no \"{SUMMARY}\" error"),
            Hint::to(
                "give the output of `terraform plan 2>&1`; for other trouble, try",
                Next::Explain,
            ),
        ),
        (true, _) => refuse(
            format!("the \"{SUMMARY}\" error lacks its location"),
            "paste all of it, with the line \"on FILE line N\" and the line after that".into(),
        ),
    }
}

fn json_line(line: &str) -> Option<Value> {
    let json = line.get(line.find("{\"")?..)?;
    if !json.contains("\"diagnostic\"") {
        return None;
    }
    serde_json::Deserializer::from_str(json)
        .into_iter()
        .next()?
        .ok()
}

fn from_json(diagnostic: &Value) -> Option<Diagnostic> {
    let (range, snippet) = (&diagnostic["range"], &diagnostic["snippet"]);
    let (file, line) = (
        range["filename"].as_str()?,
        range["start"]["line"].as_u64()?,
    );
    let part = |name: &str| Scanner(snippet[name].as_str().unwrap_or_default());
    (diagnostic["summary"] == SUMMARY)
        .then(|| diagnose(file, line as usize, part("context"), part("code")))
}

/// The lines of one error, without the prefix or the box that each has.
fn unwrapped(prefix: &str, first: &str, later: &[&str]) -> String {
    let margin = |c: char| c.is_whitespace() || "│╷╵|>".contains(c);
    let prefix = prefix.trim_end_matches(margin);
    let mut text: String = first.chars().take(LONGEST_ERROR).collect();
    for line in later.iter().take_while(|line| {
        !["Error:", "Warning:", SUMMARY]
            .iter()
            .any(|word| line.contains(word))
    }) {
        if text.len() > LONGEST_ERROR {
            break;
        }
        let own = line
            .split_once('│')
            .map(|(_, own)| own)
            .or_else(|| after_prefix(line, prefix))
            .unwrap_or(line);
        text.push('\n');
        text.extend(own.trim_start_matches(margin).chars().take(LONGEST_ERROR));
    }
    text
}

/// The line without the log's prefix, which is the same on every line but for its numbers, which
/// are times.
fn after_prefix<'a>(line: &'a str, prefix: &str) -> Option<&'a str> {
    let varies = |c: char| c.is_ascii_digit() || c.is_whitespace();
    let mut rest = line;
    for piece in prefix.split(varies).filter(|piece| !piece.is_empty()) {
        rest = rest.trim_start_matches(varies).strip_prefix(piece)?;
    }
    if prefix.ends_with(|c: char| c.is_ascii_digit()) {
        rest = rest
            .trim_start()
            .trim_start_matches(|c: char| c.is_ascii_digit());
    }
    Some(rest)
}

fn from_text(after_summary: Scanner) -> Option<Diagnostic> {
    let text = after_summary.0;
    let mut starts = text
        .match_indices('o')
        .filter(|(at, _)| *at == 0 || text[..*at].ends_with(char::is_whitespace));
    starts
        .find_map(|(at, _)| Scanner(&text[at..]).word("on"))
        .and_then(|Scanner(located)| {
            located.match_indices('l').find_map(|(end, _)| {
                let (line, rest) = Scanner(&located[end..]).word("line")?.number()?;
                let file: String = located[..end].lines().map(str::trim).collect();
                let is_file = [".tf", ".tofu", ".json"]
                    .iter()
                    .any(|extension| file.ends_with(extension));
                let context = rest.word(",in").unwrap_or(Scanner(""));
                let snippet = rest
                    .past(":")
                    .and_then(|rest| rest.past(&format!("{line}:")))
                    .unwrap_or(Scanner(""));
                is_file.then(|| diagnose(&file, line, context, snippet))
            })
        })
}

fn diagnose(file: &str, line: usize, context: Scanner, snippet: Scanner) -> Diagnostic {
    let cause = match (context.block_header(), snippet.block_header()) {
        (_, Some((resource, rest))) if rest.word("{count=").is_none() => {
            RefusedMove::CountRemoved(resource)
        }
        (Some((resource, _)), _) | (_, Some((resource, _))) => RefusedMove::CountAdded(resource),
        (None, None) => RefusedMove::InFile,
    };
    Diagnostic {
        place: Place {
            file: in_folder(file, ""),
            line,
        },
        cause,
    }
}

/// Reads text in which a line may have been broken anywhere, so white space means nothing.
#[derive(Clone, Copy)]
struct Scanner<'a>(&'a str);

impl Scanner<'_> {
    fn word(self, word: &str) -> Option<Self> {
        let mut wanted = word.chars().filter(|c| !c.is_whitespace());
        wanted
            .try_fold(self.0, |rest, c| rest.trim_start().strip_prefix(c))
            .map(Self)
    }

    fn past(self, word: &str) -> Option<Self> {
        self.0
            .match_indices(word.chars().next()?)
            .find_map(|(at, _)| Self(&self.0[at..]).word(word))
    }

    fn run(self, belongs: impl Fn(char) -> bool) -> (String, Self) {
        let text = self.0.trim_start();
        let (run, rest) = text.split_at(
            text.find(|c| c != '\n' && !belongs(c))
                .unwrap_or(text.len()),
        );
        (run.replace('\n', ""), Self(rest))
    }

    fn number(self) -> Option<(usize, Self)> {
        let (digits, rest) = self.run(|c| c.is_ascii_digit());
        Some((digits.parse().ok()?, rest))
    }

    fn label(self) -> Option<(String, Self)> {
        let unquoted = |text: Self| {
            ["\"", "“", "”"]
                .into_iter()
                .find_map(|quote| text.word(quote))
                .unwrap_or(text)
        };
        let is_quoted = unquoted(self).0.len() < self.0.len();
        let (label, rest) = unquoted(self).run(|c| unicode_ident::is_xid_continue(c) || c == '-');
        (!label.is_empty()).then(|| (label, if is_quoted { unquoted(rest) } else { rest }))
    }

    fn block_header(self) -> Option<(Resource, Self)> {
        let modes = [("resource", Mode::Managed), ("data", Mode::Data)];
        let (mode, rest) = modes
            .into_iter()
            .find_map(|(word, mode)| Some((mode, self.word(word)?)))?;
        let (kind, rest) = rest.label()?;
        let (name, rest) = rest.label()?;
        Some((
            Resource {
                module: Module::default(),
                mode,
                kind: kind.into(),
                name: name.into(),
            },
            rest,
        ))
    }
}
