//! The findings of `check` for people, and the blocks of `--emit moved`.

use super::checked::Checked;
use crate::cli::terminal::{CAUTION, FAINT, OLD, Page, STRONG};
use crate::code::in_folder;

use crate::infer::upgrade::{Finding, Proposal};
use crate::ops::check::Baseline;
use crate::text::{printable, some_of};

const MOST_CANDIDATES: usize = 8;

pub fn findings(all: &[Checked], is_verbose: bool) -> Page {
    let mut page = Page::default();
    for checked in all {
        for finding in checked.shown(is_verbose) {
            let style = if finding.is_breaking() { OLD } else { CAUTION };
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
    let own = finding.submodule.as_ref().map(|it| it.against.clone());
    let (folder, version) = match (checked.baseline(), own) {
        _ if !finding.in_old_version => (&checked.folder, None),
        (Some(Baseline::Folder(old)), _) => (old, None),
        (baseline, own) => (&checked.folder, own.or(baseline.map(ToString::to_string))),
    };
    let version = version.map(|it| format!(" in {it}")).unwrap_or_default();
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
