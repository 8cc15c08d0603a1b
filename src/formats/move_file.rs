//! Files of moves that people already have: pairs, a script, or `moved` blocks.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::NamedState;
use super::init::ChosenBackend;
use super::pairs::{FORMS, is_blank_or_comment, two_addresses};
use super::script::{self, Script};
use super::table::Header;
use crate::addr::{MovedBlock, Name};
use crate::code::{SourceFile, moved_blocks};
use crate::edit::{Intent, Pair};
use crate::error::{ErrorKind, Result};
use crate::state::State;
use crate::text::without_colour;

/// A file of moves that has been read, but not yet matched against a state.
#[derive(Clone)]
pub struct MoveFile {
    name: String,

    moves: Form,
    warnings: Vec<String>,
    /// The lines of a script that may be meant for another state than the one that the run changes.
    pub doubts: Vec<String>,
}

/// The moves of a file. Pairs happen at once, a script goes line by line, and blocks chain.
#[derive(Clone)]
enum Form {
    Pairs(Vec<Pair>),
    Script(Script),
    Blocks(Vec<MovedBlock>),
}

impl MoveFile {
    /// Reads a file in whichever form it has. `name` is what errors call it.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let text = without_colour(text)
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let text = without_fences(&text);
        let (mut warnings, mut doubts) = (Vec::new(), Vec::new());
        let moves = if is_json(&text) {
            Form::Blocks(json_blocks(name, &text)?)
        } else if content_lines(&text).any(|(_, line)| opens_moved_block(line)) {
            Form::Blocks(moved_blocks(&SourceFile::alone(
                name,
                text.as_bytes(),
                false,
            )?)?)
        } else if is_script(&text) {
            let script = Script::read(name, &text)?;
            doubts.extend(script.warning.clone());
            warnings.clone_from(&doubts);
            warnings.extend(script.backends.iter().map(ChosenBackend::warning));
            let unnamed = script.backends.iter().filter(|it| !it.names_its_state());
            doubts.extend(unnamed.map(ChosenBackend::warning));
            Form::Script(script)
        } else {
            Form::Pairs(pairs_in(name, &text)?)
        };
        let is_empty = match &moves {
            Form::Pairs(pairs) => pairs.is_empty(),
            Form::Script(script) => script.pairs.is_empty(),
            Form::Blocks(blocks) => blocks.is_empty(),
        };
        if is_empty {
            warnings.push(format!("{name} holds no moves"));
        }
        Ok(Self {
            name: name.to_owned(),
            moves,
            warnings,
            doubts,
        })
    }

    /// The state that a script's lines name with flags such as `-chdir`, if they name one.
    pub fn named_state(&self) -> Option<&NamedState> {
        match &self.moves {
            Form::Script(script) => script.named_state.as_ref(),
            Form::Pairs(_) | Form::Blocks(_) => None,
        }
    }

    /// Refuses a script whose `init` line names another state than the one at this location.
    pub fn check_backend_is_at(&self, location: &str) -> Result<()> {
        match &self.moves {
            Form::Script(script) => script
                .backends
                .iter()
                .try_for_each(|it| it.check_is_at(location)),
            Form::Pairs(_) | Form::Blocks(_) => Ok(()),
        }
    }

    /// The file's pairs. A file of `moved` blocks has none.
    pub fn pairs(&self) -> &[Pair] {
        match &self.moves {
            Form::Pairs(pairs) => pairs,
            Form::Script(script) => &script.pairs,
            Form::Blocks(_) => &[],
        }
    }

    /// A text for what the file asks for, which its comments, layout and quoting do not affect.
    pub fn meaning(&self) -> String {
        match &self.moves {
            Form::Pairs(pairs) => meaning_of_pairs(pairs),
            Form::Script(script) => {
                let lines = script.pairs.iter().map(|it| meaning_line(&it.from, &it.to));
                format!("script\n{}", lines.collect::<String>())
            }
            Form::Blocks(blocks) => {
                let lines = blocks.iter().map(|it| meaning_line(&it.from, &it.to));
                format!("moved\n{}", sorted_once(lines))
            }
        }
    }

    /// What the file asks of this state.
    pub fn intent(&self, state: &State) -> Result<Intent> {
        let reason = Name::from(format!("listed in {}", self.name));
        let mut intent = match &self.moves {
            Form::Pairs(pairs) => Intent::pairs(state, pairs, &reason),
            Form::Script(script) => Intent::script(state, &script.pairs, &reason),
            Form::Blocks(blocks) => Intent::moved_blocks(state, blocks, &reason)?,
        };
        intent.warnings.extend(self.warnings.iter().cloned());
        Ok(intent)
    }
}

/// A text for what pairs ask for. They happen at once, so order and repeats do not affect it.
pub fn meaning_of_pairs(pairs: &[Pair]) -> String {
    sorted_once(pairs.iter().map(|it| meaning_line(&it.from, &it.to)))
}

fn meaning_line(from: &impl Display, to: &impl Display) -> String {
    format!("{from} {to}\n")
}

/// Joins lines in sorted order, without repeats.
fn sorted_once(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The text with a blank line for each fence of a Markdown block, which comes along when a block is copied.
fn without_fences(text: &str) -> String {
    let is_fence = |line: &str| {
        let language = line.trim().strip_prefix("```");
        language.is_some_and(|it| it.chars().all(char::is_alphanumeric))
    };
    let lines = text.split_inclusive('\n');
    lines
        .map(|line| if is_fence(line) { "\n" } else { line })
        .collect()
}

/// The text with blank lines in place of each comment that starts a line with `<!--`.
fn without_markdown_comments(name: &str, text: &str) -> Result<String> {
    let (mut kept, mut opened_at) = (String::new(), None);
    for (number, line) in (1..).zip(text.lines()) {
        if line.trim_start().starts_with("<!--") {
            opened_at.get_or_insert(number);
        }
        if opened_at.is_none() {
            kept.push_str(line);
        } else if let Some((_, after)) = line.split_once("-->") {
            kept.push_str(after);
            opened_at = None;
        }
        kept.push('\n');
    }
    match opened_at {
        None => Ok(kept),
        Some(number) => Err(ErrorKind::InvalidInput
            .because(format!("{name}:{number}: this comment is not closed"))
            .hint("end it with -->")),
    }
}

/// The lines that are neither blank nor comments, trimmed and numbered from 1.
fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !is_blank_or_comment(line))
}

fn is_json(text: &str) -> bool {
    text.trim_start()
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with('"'))
}

fn opens_moved_block(line: &str) -> bool {
    line.strip_prefix("moved")
        .is_some_and(|rest| rest.trim_start().starts_with('{'))
}

fn is_script(text: &str) -> bool {
    text.starts_with("#!") || content_lines(text).any(|(_, line)| script::runs_terraform(line))
}

/// The `moved` blocks of a JSON file. One that has none is probably a plan or a state.
fn json_blocks(name: &str, text: &str) -> Result<Vec<MovedBlock>> {
    let blocks = moved_blocks(&SourceFile::alone(name, text.as_bytes(), true)?)?;
    if blocks.is_empty() {
        return Err(ErrorKind::InvalidInput
            .because(format!("{name} is JSON with no moved blocks"))
            .hint(FORMS));
    }
    Ok(blocks)
}

/// The pairs of a file, which may have a header.
fn pairs_in(name: &str, text: &str) -> Result<Vec<Pair>> {
    let text = &without_markdown_comments(name, text)?;
    if let Some(header) = Header::find(text) {
        return header.pairs(name, text);
    }
    let pair = |(number, line)| {
        let place = format!("{name}:{number}");
        let (from, to) = two_addresses(line).map_err(|error| error.at(&place))?;
        Pair::parse(&from, &to, Some(place))
    };
    content_lines(text).map(pair).collect()
}
