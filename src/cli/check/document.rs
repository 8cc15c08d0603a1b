//! The JSON of `check`.

use std::borrow::Cow;

use serde::Serialize;

use super::checked::Checked;
use super::page;
use crate::cli::json::{self, File};
use crate::cli::terminal::Terminal;
use crate::error::{Error, Result};
use crate::infer::upgrade::{Finding, Submodule};

#[derive(Serialize)]
struct OfModule<'a> {
    module: Cow<'a, str>,
    against: Option<String>,
    passed_over: Vec<&'a String>,
    submodules: &'a [Submodule],
    staged: bool,
    new: bool,
    safe: bool,
    findings: &'a [Finding],
    moves: Vec<Move<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    emitted: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<&'a [File]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
}

#[derive(Serialize)]
struct Move<'a> {
    folder: &'a str,
    from: String,
    to: String,
}

#[derive(Serialize)]
struct OfMany<'a> {
    safe: bool,
    findings: Vec<FindingInModule<'a>>,
    results: &'a [OfModule<'a>],
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
}

#[derive(Serialize)]
struct FindingInModule<'a> {
    module: &'a str,
    #[serde(flatten)]
    finding: &'a Finding,
}

pub fn print(
    terminal: &Terminal,
    all: &[Checked],
    is_many: bool,
    emits: bool,
    error: Option<&Error>,
) -> Result<()> {
    let results: Vec<OfModule> = all.iter().map(|it| of_module(it, emits)).collect();
    if let ([only], false) = (results.as_slice(), is_many) {
        return json::print(terminal, only);
    }
    let findings = results.iter().flat_map(|result| {
        let module = &result.module;
        result
            .findings
            .iter()
            .map(move |finding| FindingInModule { module, finding })
    });
    let document = OfMany {
        safe: results.iter().all(|it| it.safe),
        findings: findings.collect(),
        results: &results,
        error,
    };
    json::print(terminal, document)
}

fn of_module(checked: &Checked, emits: bool) -> OfModule<'_> {
    let moves = checked
        .report()
        .into_iter()
        .flat_map(|report| &report.moves);
    let moves = moves.map(|it| Move {
        folder: &it.folder,
        from: it.from.to_string(),
        to: it.to.to_string(),
    });
    let comparison = checked.result.as_ref().ok();
    OfModule {
        module: checked.folder.to_string_lossy(),
        against: checked.baseline().map(ToString::to_string),
        passed_over: comparison
            .into_iter()
            .flat_map(|it| &it.passed_over)
            .collect(),
        submodules: comparison.map_or(&[], |it| &it.submodules),
        staged: comparison.is_some_and(|it| it.is_staged),
        new: checked.result.is_ok() && checked.report().is_none(),
        safe: checked.result.is_ok() && !checked.breaks(),
        findings: checked.findings(),
        moves: moves.collect(),
        emitted: emits.then(|| page::blocks(checked)),
        files: checked.written.as_deref(),
        error: checked.result.as_ref().err(),
    }
}
