//! The values that a configuration file writes out, and which of them its names and marks call secret.

use foldhash::HashSet;

use crate::hcl::{Block, Body, Expression, Form, Span, Step};
use crate::tfplan::looks_secret;

/// The arguments that hold the value of a block or an object which something else names.
const PAYLOADS: [&str; 6] = ["default", "value", "input", "content", "data", "plaintext"];
/// The arguments that name or classify such a value.
const NAMES: [&str; 3] = ["name", "key", "type"];
/// The fewest digits of a secret. A shorter number is a length or a lifetime.
const SHORTEST_NUMBER: usize = 4;

/// A number, or plain text of a string or a heredoc.
pub struct Literal {
    pub span: Span,
    pub is_secret: bool,
}

/// The file's literals in order. `sensitive` has more names that mean a secret.
pub fn literals(source: &str, body: &Body, sensitive: &HashSet<String>) -> Vec<Literal> {
    let mut finder = Finder {
        source,
        sensitive,
        found: Vec::new(),
    };
    finder.body(body, false, false);
    finder.found.sort_by_key(|it| it.span.start);
    finder.found
}

pub fn sensitive_variables(file: &Body) -> impl Iterator<Item = String> {
    let variables = file.blocks.iter().filter(|it| it.kind == "variable");
    let marked = variables.filter(|it| is_marked(it));
    marked.filter_map(|it| Some(it.labels.first()?.text.clone()))
}

fn is_marked(block: &Block) -> bool {
    block.body.attributes.iter().any(|it| {
        matches!(it.name.text.as_str(), "sensitive" | "ephemeral")
            && it.value.name() != Some("false")
    })
}

struct Finder<'a> {
    source: &'a str,
    sensitive: &'a HashSet<String>,
    found: Vec<Literal>,
}

/// An argument, or a field of an object.
type Entry<'a> = (&'a str, &'a Expression);

impl Finder<'_> {
    fn body(&mut self, body: &Body, is_secret: bool, has_secret_payload: bool) {
        let attributes = body.attributes.iter();
        let entries: Vec<Entry> = attributes.map(|it| (&*it.name.text, &it.value)).collect();
        self.entries(&entries, is_secret, has_secret_payload);
        for block in &body.blocks {
            let has_secret_label = block.labels.iter().any(|it| looks_secret(&it.text));
            self.body(
                &block.body,
                is_secret || looks_secret(&block.kind),
                has_secret_label || is_marked(block),
            );
        }
    }

    fn entries(&mut self, entries: &[Entry], is_secret: bool, has_secret_payload: bool) {
        let names_a_secret = |(name, value): &Entry| {
            let text = self.text(&value.span);
            NAMES.contains(name) && (looks_secret(text) || text.contains("Secure"))
        };
        let has_secret_payload = has_secret_payload || entries.iter().any(names_a_secret);
        for &(name, value) in entries {
            let is_secret = is_secret
                || looks_secret(name)
                || self.sensitive.contains(name)
                || has_secret_payload && PAYLOADS.contains(&name);
            self.expression(value, is_secret);
        }
    }

    fn expression(&mut self, expression: &Expression, is_secret: bool) {
        let span = &expression.span;
        match &expression.form {
            Form::Name(_) => {}
            Form::Number(digits) => self.found.push(Literal {
                span: span.clone(),
                is_secret: is_secret && digits.len() >= SHORTEST_NUMBER,
            }),
            Form::Text(_) => self.parts(span, &[], is_secret),
            Form::List(items) => self.each(items, is_secret),
            Form::Object(fields) => {
                let mut entries = Vec::new();
                for (key, value) in fields {
                    self.expression(key, false);
                    entries.push((key.name_or_text().unwrap_or_default(), value));
                }
                self.entries(&entries, is_secret, false);
            }
            Form::Call {
                function,
                arguments,
                ..
            } => self.each(arguments, is_secret || function == "sensitive"),
            Form::Traversal { root, steps } => {
                self.expression(root, is_secret);
                for step in steps {
                    if let Step::Index(key, _) = step {
                        self.expression(key, false);
                    }
                }
            }
            Form::For(each) => {
                let parts: Vec<_> = [&each.collection].into_iter().chain(&each.body).collect();
                self.parts(span, &parts, is_secret);
            }
            Form::Compound(_, parts) => self.parts(span, &Vec::from_iter(parts), is_secret),
        }
    }

    fn each(&mut self, expressions: &[Expression], is_secret: bool) {
        for expression in expressions {
            self.expression(expression, is_secret);
        }
    }

    /// Looks into the parts of an expression and, if it is a template, at the text between them.
    fn parts(&mut self, whole: &Span, parts: &[&Expression], is_secret: bool) {
        for part in parts {
            self.expression(part, is_secret);
        }
        let text = self.text(whole);
        let starts_with_part = parts.first().is_some_and(|it| it.span.start == whole.start);
        let inside = match text.as_bytes() {
            _ if starts_with_part => return,
            [b'"', ..] => 1..text.len() - 1,
            [b'%', b'{', ..] => 0..text.len(),
            [b'<', b'<', ..] => {
                let after = |line_feed: Option<usize>| line_feed.map_or(0, |at| at + 1);
                after(text.find('\n'))..after(text.rfind('\n'))
            }
            _ => return,
        };
        let (mut start, mut is_in_braces) = (whole.start + inside.start, false);
        for part in parts {
            self.plain_text(start..part.span.start, is_in_braces, is_secret);
            // A loop's span takes in its own braces.
            (start, is_in_braces) = (part.span.end, !self.text(&part.span).starts_with("%{"));
        }
        self.plain_text(start..whole.start + inside.end, is_in_braces, is_secret);
    }

    /// Adds what a stretch of a template has outside `${…}` and `%{…}`.
    fn plain_text(&mut self, stretch: Span, mut is_in_braces: bool, is_secret: bool) {
        let bytes = self.source.as_bytes();
        let (mut start, mut at) = (stretch.start, stretch.start);
        while let Some(rest @ [_, ..]) = bytes.get(at..stretch.end) {
            match rest {
                [b'}', ..] if is_in_braces => (start, is_in_braces) = (at + 1, false),
                _ if is_in_braces => {}
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => at += 2,
                [b'$' | b'%', b'{', ..] => {
                    let span = start..at;
                    self.found.push(Literal { span, is_secret });
                    is_in_braces = true;
                }
                _ => {}
            }
            at += 1;
        }
        if !is_in_braces {
            let span = start..stretch.end;
            self.found.push(Literal { span, is_secret });
        }
    }

    fn text(&self, span: &Span) -> &str {
        self.source.get(span.clone()).unwrap_or_default()
    }
}
