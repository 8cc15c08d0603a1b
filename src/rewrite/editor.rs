//! Collects span edits, notes and refusals, and makes the changed files from the edits.

use std::collections::BTreeMap;

use super::layout::keep_formatted;
use super::note::Note;
use super::outcome::{ChangedFile, Rewrite};
use super::refusal::{Refusal, Refusals, Why};
use super::splice::{Edit, splice};
use super::twins::Twins;
use crate::addr::Place;
use crate::code::{Codebase, FileId, SourceFile, Use};
use crate::hcl::{self, Span};

pub struct Editor<'a> {
    sources: &'a Codebase,
    /// What happens to each file, by its path.
    changes: BTreeMap<String, Changes>,
    notes: Vec<Note>,
    refusals: Vec<Refusal>,
}

/// What one refactoring does to the code.
pub struct SourceChange {
    changes: BTreeMap<String, Changes>,
    notes: Vec<Note>,
}

#[derive(Default, PartialEq)]
struct Changes {
    edits: Vec<Edit>,
    appended: Vec<Vec<u8>>,
}

impl<'a> Editor<'a> {
    pub fn new(sources: &'a Codebase) -> Self {
        Self {
            sources,
            changes: BTreeMap::new(),
            notes: Vec::new(),
            refusals: Vec::new(),
        }
    }

    /// Replaces a span, or inserts at an empty one. A file that cannot be edited is refused.
    pub fn replace(&mut self, file: FileId, span: Span, text: impl Into<Vec<u8>>) {
        let file = &self.sources.files[file];
        if self.may_edit(file, span.start) {
            let text = text.into();
            let changes = self.changes.entry(file.path.clone()).or_default();
            changes.edits.push(Edit { span, text });
        }
    }

    /// Replaces a part of a reference. In a JSON file only the use knows its line.
    pub fn edit_use(&mut self, used: &Use, span: Span, text: impl Into<Vec<u8>>) {
        if self.may_edit(&self.sources.files[used.file], used.span.start) {
            self.replace(used.file, span, text);
        }
    }

    /// Adds whole lines at the end of a file, after a blank line. The file may be new.
    pub fn append(&mut self, path: &str, text: impl Into<Vec<u8>>) {
        if self.file_at(path).is_none_or(|file| self.may_edit(file, 0)) {
            let changes = self.changes.entry(path.to_owned()).or_default();
            changes.appended.push(text.into());
        }
    }

    pub fn refuse(&mut self, place: Place, why: impl Into<Why>) {
        self.refusals.push(Refusal::at(place, why.into()));
    }

    pub fn note(&mut self, note: Note) {
        self.notes.push(note);
    }

    /// The edits and the notes, or every refusal.
    pub fn finish(mut self) -> Result<SourceChange, Refusals> {
        self.check_links();
        Refusals::check(self.refusals)?;
        Ok(SourceChange {
            changes: self.changes,
            notes: self.notes,
        })
    }

    fn file_at(&self, path: &str) -> Option<&'a SourceFile> {
        Some(&self.sources.files[self.sources.file_at(path)?])
    }

    fn may_edit(&mut self, file: &SourceFile, offset: usize) -> bool {
        if !file.is_editable() {
            let why = if file.is_json {
                Why::JsonFile
            } else {
                Why::OverrideFile
            };
            self.refuse(file.place(offset), why);
        }
        file.is_editable()
    }

    /// A symbolic link takes an edit to whoever else reads the file, so it must be right for each of them.
    fn check_links(&mut self) {
        let (code, twins) = (self.sources, Twins::of(self.sources));
        let changed = self.changes.keys().filter_map(|path| self.file_at(path));
        for file in changed.collect::<Vec<_>>() {
            let names = twins.names_of(code, file.id);
            // Each name is compared with the first, so that many links cost no more than they must.
            let others = if names.first() == Some(&file.id) {
                names
            } else {
                &names[..names.len().min(1)]
            };
            for other in others
                .iter()
                .map(|it| code.files[*it].path.clone())
                .filter(|it| *it != file.path)
            {
                if self.changes.get(&other) != self.changes.get(&file.path) {
                    self.refuse(file.place(0), Why::LinkedFile { other });
                } else if names.first() == Some(&file.id) {
                    self.note(Note::LinkedFile {
                        path: file.path.clone(),
                        other,
                    });
                }
            }
        }
    }
}

impl SourceChange {
    pub fn applied_to(self, code: &Codebase) -> Result<Rewrite, Refusals> {
        let (mut files, mut refusals) = (Vec::new(), Vec::new());
        for (path, changes) in self.changes {
            let before = code
                .file_at(&path)
                .map(|file| code.files[file].bytes.clone());
            match changes.applied_to(before.as_deref().unwrap_or_default()) {
                Some(after) if before.as_ref() == Some(&after) => {}
                Some(after) => files.push(ChangedFile {
                    path,
                    before,
                    after,
                }),
                None => refusals.push(Why::Garbled { path }.into()),
            }
        }
        Refusals::check(refusals)?;
        Ok(Rewrite {
            files,
            moves: Vec::new(),
            notes: self.notes,
        })
    }
}

impl Changes {
    /// The file afterwards, unless the edits clash or the result is not HCL.
    fn applied_to(self, before: &[u8]) -> Option<Vec<u8>> {
        let mut after = splice(before, 0..before.len(), self.edits)?;
        for text in self.appended {
            let line_end: &[u8] = if text.ends_with(b"\r\n") {
                b"\r\n"
            } else {
                b"\n"
            };
            for _ in 0..line_ends_before_more(&after) {
                after.extend_from_slice(line_end);
            }
            after.extend_from_slice(&text);
        }
        let after = keep_formatted(before, after);
        hcl::parse(&after).is_ok().then_some(after)
    }
}

/// How many line ends the text lacks for one blank line to come before what is added to it.
fn line_ends_before_more(text: &[u8]) -> usize {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let content = text.trim_ascii_end();
    if content.is_empty() {
        return 0;
    }
    let present = memchr::memchr_iter(b'\n', &text[content.len()..]).count();
    2_usize.saturating_sub(present)
}
