//! What `check` prints for people, and the blocks of `--emit moved`.

use super::checked::Checked;
use crate::cli::terminal::{CAUTION, FAINT, NEW, OLD, Page, STRONG};
use crate::code::in_folder;
use crate::error::Error;
use crate::infer::upgrade::{Finding, Proposal, Severity};
use crate::ops::check::Baseline;
use crate::text::{count, printable, some_of};

const MOST_CANDIDATES: usize = 8;

pub fn findings(all: &[Checked]) -> Page {
    let mut page = Page::default();
    for checked in all {
        for finding in checked.findings() {
            let style = if finding.severity == Severity::Breaking {
                OLD
            } else {
                CAUTION
            };
            page.put(style, format!("{:8}", finding.severity.to_string()))
                .text("  ");
            if let Some(place) = place(checked, finding) {
                page.put(STRONG, place).text("  ");
            }
            page.line(&finding.message);
            if let Some(candidates) = candidates(finding) {
                page.put(FAINT, format!("{:10}{candidates}", "")).end();
            }
        }
    }
    page
}

/// The finding's file, from the current directory, and its line.
pub fn place(checked: &Checked, finding: &Finding) -> Option<String> {
    if finding.file.is_empty() {
        return None;
    }
    let (folder, version) = match checked.baseline().filter(|_| finding.in_old_version) {
        Some(Baseline::Folder(old)) => (old, String::new()),
        Some(name) => (&checked.folder, format!(" in {name}")),
        None => (&checked.folder, String::new()),
    };
    let file = in_folder(&folder.to_string_lossy(), &finding.file);
    Some(format!("{file}:{}{version}", finding.line))
}

/// Where the objects may go, for a finding that no block cures.
pub fn candidates(finding: &Finding) -> Option<String> {
    let is_open = !finding.has_move && !finding.candidates.is_empty();
    is_open.then(|| {
        format!(
            "candidates: {}",
            some_of(&finding.candidates, MOST_CANDIDATES)
        )
    })
}

/// Each block follows a line feed, since the file that they are appended to may not end in one.
pub fn blocks(checked: &Checked) -> String {
    let moves = checked
        .report()
        .into_iter()
        .flat_map(|report| &report.moves);
    moves.map(block).collect()
}

fn block(Proposal { folder, from, to }: &Proposal) -> String {
    let block = format!("moved {{\n  from = {from}\n  to   = {to}\n}}\n");
    if folder.is_empty() {
        return format!("\n{block}");
    }
    let comments: String = block.lines().map(|line| format!("# {line}\n")).collect();
    format!("\n# Add this to {}:\n{comments}", printable(folder))
}

/// A verdict for each module, and then the next steps.
pub fn summary(all: &[Checked], is_many: bool, emits: bool, error: Option<&Error>) -> Page {
    let mut page = Page::default();
    for checked in all {
        if let Err(error) = &checked.result {
            page.error(&error.clone().at(checked.folder.display()));
            continue;
        }
        if checked.breaks() {
            page.put(OLD, "✗ ");
        } else {
            page.put(NEW, "✓ ");
        }
        if is_many {
            page.text(format!("{}: ", checked.folder.display()));
        }
        page.line(verdict(checked));
    }
    for hint in hints(all, emits) {
        page.put(STRONG, "hint: ").line(hint);
    }
    if let Some(error) = error {
        page.error(error);
    }
    page
}

fn verdict(checked: &Checked) -> String {
    let Some(baseline) = checked.baseline() else {
        return "The module is in no release yet, so it has no users to break.".to_owned();
    };
    if checked.report().is_none() {
        return format!("The module is new since {baseline}, so it has no users to break.");
    }
    let breaks = checked
        .findings()
        .iter()
        .filter(|it| it.severity == Severity::Breaking)
        .count();
    match (breaks, checked.findings().len() - breaks) {
        (0, 0) => format!("Every address of {baseline} is kept."),
        (0, notes) => format!(
            "{}, and nothing that fails the check against {baseline}.",
            count(notes, "note")
        ),
        (breaks, _) => format!("{} since {baseline}.", count(breaks, "breaking change")),
    }
}

fn hints(all: &[Checked], emits: bool) -> Vec<&'static str> {
    let breaks = || {
        all.iter()
            .flat_map(Checked::findings)
            .filter(|it| it.severity == Severity::Breaking)
    };
    let mut moves = all
        .iter()
        .filter_map(Checked::report)
        .flat_map(|it| &it.moves);
    let mut hints = Vec::new();
    if !emits && breaks().any(|it| it.has_move) {
        hints.push(
            "run this again with `--emit moved --write` to add the moved blocks that are known",
        );
    }
    if emits && moves.any(|it| !it.folder.is_empty()) {
        hints.push(
            "a block that is commented out works only in the submodule that it names: put it there, or add --write",
        );
    }
    if breaks().any(|it| !it.has_move) {
        hints.push("where no block is known, write one; or accept the break with a removed block or --allow ADDRESS");
    }
    hints
}
