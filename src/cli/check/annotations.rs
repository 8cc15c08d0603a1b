//! Findings as the workflow commands of GitHub Actions, which shows them on their lines.

use std::path::Path;

use super::checked::Checked;
use super::page;
use crate::cli::terminal::Page;
use crate::code::in_folder;
use crate::git::Repository;
use crate::infer::upgrade::Finding;
use crate::paths::normalised;

pub fn page(here: &Path, all: &[Checked], is_verbose: bool) -> Page {
    let mut page = Page::default();
    for checked in all
        .iter()
        .filter(|it| it.shown(is_verbose).next().is_some())
    {
        // GitHub wants paths from the repository's root. Outside git, the current directory stands for it.
        let module = normalised(&here.join(&checked.folder));
        let repository = Repository::around(&module).ok().flatten();
        let folder = repository.and_then(|it| it.path_to(&module).ok());
        for finding in checked.shown(is_verbose) {
            page.line(annotation(
                checked,
                folder.as_ref().unwrap_or(&checked.folder),
                finding,
            ));
        }
    }
    page
}

fn annotation(checked: &Checked, folder: &Path, finding: &Finding) -> String {
    let level = if finding.is_breaking() {
        "error"
    } else {
        "notice"
    };
    let mut properties = String::new();
    if checked.folder.join(&finding.file).is_file() {
        let file = in_folder(&folder.to_string_lossy(), &finding.file);
        properties += &format!("file={},", escape_property(&file));
        if !finding.in_old_version {
            properties += &format!("line={},", finding.line);
        }
    }
    let mut lines = vec![finding.message.clone()];
    if finding.in_old_version {
        lines.extend(page::place(checked, finding).map(|place| format!("it was at {place}")));
    }
    lines.extend(page::candidates(finding));
    format!(
        "::{level} {properties}title=tfsurgeon check::{}",
        escape_message(&lines.join("\n"))
    )
}

fn escape_message(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}
