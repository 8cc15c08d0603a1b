//! `--emit moved --write`, for `fix` and `check`.

use super::{document, page};
use crate::cli::json::File;
use crate::cli::session::Session;
use crate::cli::terminal::{NEW, Page};
use crate::error::Result;
use crate::ops::refactor::Refactoring;
use crate::text::some_of;

/// Shows the new blocks as a diff and, unless this is a dry run, writes them. It gives the files for `--json`.
pub fn write(session: &Session, blocks: &Refactoring, is_dry_run: bool) -> Result<Vec<File>> {
    session.preview(&page::diffs(blocks))?;
    let mut page = Page::default();
    page.warnings(&blocks.warnings, session.most(8));
    if blocks.edits.is_empty() {
        page.line("There is no moved block to add.");
    } else if !is_dry_run {
        blocks.write().map_err(|failure| failure.error)?;
        let names = some_of(blocks.edits.iter().map(|edit| &edit.name), 8);
        page.put(NEW, "✓ ").line(format!("Wrote {names}."));
    }
    if !session.common.json {
        session.terminal.say(&page);
    }
    Ok(document::files(blocks))
}
