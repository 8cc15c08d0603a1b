//! `check`: which modules to compare with what, and how the run ends.

mod annotations;
mod checked;
mod document;
mod page;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use checked::Checked;
use foldhash::HashMap;

use super::args::Checking;
use super::exit::Exit;
use super::refactor;
use super::requests::parse_all;
use super::session::{Session, usage};
use super::terminal::Page;
use crate::addr::Endpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Repository;
use crate::infer::upgrade::{Finding, Kind, Report};
use crate::interrupt;
use crate::locate::{is_glob, modules_matching};
use crate::ops::check::{Baseline, Checker, Comparison, no_module_in};
use crate::ops::refactor::Refactoring;
use crate::paths::{normalised, relative};
use crate::text::{count, shell_word};

impl Checked {
    /// Adds the known blocks to the code. The result is then that of the code as it has become.
    fn write_blocks(
        &mut self,
        session: &Session,
        module: &Path,
        check_again: impl FnOnce() -> Result<Comparison>,
    ) {
        let Some(report) = self.report().filter(|it| !it.moves.is_empty()) else {
            self.written = Some(Vec::new());
            return;
        };
        let written = Refactoring::of_proposals(module, &report.moves)
            .and_then(|blocks| refactor::blocks::write(session, &blocks, false));
        self.result = written.and_then(|files| {
            self.written = Some(files);
            check_again()
        });
    }
}

pub fn run(session: &Session, checking: &Checking) -> Result<Exit> {
    let modules = modules(session)?;
    let emits = checking.emit.is_some() && !checking.write;
    check_flags(session, emits && modules.len() > 1)?;
    let is_many = session.has_glob || session.common.chdir.len() > 1;
    let against = checking.against.as_deref();
    let baseline = against
        .map(|name| baseline(session, name, &modules))
        .transpose()?;
    let mut all = check_each(session, &modules, baseline.as_ref(), is_many, checking)?;
    refuse_if_nothing_was_compared(&all, baseline.as_ref(), is_many)?;
    keep_unused_allows_once(&mut all);
    let error = incomplete(&all);
    print(session, &all, is_many, emits, error.as_ref())?;
    Ok(if error.is_some() {
        Exit::Refused
    } else if all.iter().any(Checked::breaks) {
        Exit::Pending
    } else {
        Exit::Done
    })
}

/// The absolute path of each module that `-C` names, or else the current directory.
fn modules(session: &Session) -> Result<BTreeSet<PathBuf>> {
    let here = &session.here;
    let mut modules = Vec::new();
    for path in &session.common.chdir {
        if is_glob(here, path) {
            modules.extend(modules_matching(here, path)?);
        } else {
            modules.push(here.join(path));
        }
    }
    if modules.is_empty() {
        modules.push(here.clone());
    }
    Ok(modules.iter().map(|path| normalised(path)).collect())
}

fn check_flags(session: &Session, emits_for_many: bool) -> Result<()> {
    if session.common.state.is_some() || session.common.workspace.is_some() {
        return Err(usage(
            "check reads code, and no state",
            "leave out --state and --workspace",
        ));
    }
    if emits_for_many && !session.common.json {
        return Err(usage(
            "--emit moved prints the blocks of one module, and -C names several",
            "name one module, or add --json to get the blocks of each",
        ));
    }
    Ok(())
}

/// What the value of `--against` names.
fn baseline(session: &Session, name: &str, modules: &BTreeSet<PathBuf>) -> Result<Baseline> {
    let folder = session.input_path(Path::new(name));
    if !folder.is_dir() {
        return Ok(Baseline::Ref(name.to_owned()));
    }
    // A folder needs no git, so a failure to ask it means that the name is no ref.
    let repository = modules.first().and_then(|it| Repository::around(it).ok()?);
    let path = relative(&session.here, &folder);
    match repository.and_then(|it| it.find_commit(name).ok()?) {
        None if Path::new(name).is_dir() => Ok(Baseline::Folder(name.into())),
        None => Ok(Baseline::Folder(path)),
        Some(_) => Err(usage(
            format!("{} is both a folder and a git ref", shell_word(name)),
            format!(
                "write {} for the folder, or {} for the ref",
                shell_word(Path::new(".").join(path).display()),
                shell_word(format!("{name}^0"))
            ),
        )),
    }
}

fn check_each(
    session: &Session,
    modules: &BTreeSet<PathBuf>,
    baseline: Option<&Baseline>,
    is_many: bool,
    checking: &Checking,
) -> Result<Vec<Checked>> {
    let mut checker = Checker::new(parse_all(&checking.allow)?);
    let mut all = Vec::new();
    for module in modules {
        let folder = relative(&session.here, module);
        let own = match baseline {
            // For many modules, a folder is the old version of the current directory.
            Some(Baseline::Folder(old)) if is_many => Some(Baseline::Folder(old.join(&folder))),
            other => other.cloned(),
        };
        let mut checked = Checked {
            folder,
            result: checker.check(module, own.clone()),
            written: None,
        };
        if checking.write {
            checked.write_blocks(session, module, || checker.check(module, own));
        }
        interrupt::check()?;
        all.push(checked);
    }
    Ok(all)
}

/// Fails with the cause that stopped every module, or if a folder that was named is the old version of none.
fn refuse_if_nothing_was_compared(
    all: &[Checked],
    baseline: Option<&Baseline>,
    is_many: bool,
) -> Result<()> {
    let errors: Vec<&Error> = all
        .iter()
        .filter_map(|it| it.result.as_ref().err())
        .collect();
    let has_one_cause = errors.len() == all.len()
        && errors
            .windows(2)
            .all(|it| it[0].to_string() == it[1].to_string());
    match (errors.first(), baseline) {
        (Some(error), _) if has_one_cause => Err((*error).clone()),
        (None, Some(Baseline::Folder(old))) if all.iter().all(|it| it.report().is_none()) => {
            Err(if is_many {
                usage(
                    format!("{} holds none of these modules", old.display()),
                    "for many modules, name the old version of the current directory",
                )
            } else {
                no_module_in(old).hint("name the folder of the old module itself")
            })
        }
        _ => Ok(()),
    }
}

/// An `--allow` is unused only if no module uses it, and then one note says so.
fn keep_unused_allows_once(all: &mut [Checked]) {
    let is_unused = |finding: &Finding| matches!(finding.kind, Kind::UnusedAllow);
    let mut reports: Vec<&mut Report> = all
        .iter_mut()
        .filter_map(|it| it.result.as_mut().ok()?.report.as_mut())
        .collect();
    let mut unused_in: HashMap<Endpoint, usize> = HashMap::default();
    for finding in reports
        .iter()
        .flat_map(|it| &it.findings)
        .filter(|it| is_unused(it))
    {
        *unused_in.entry(finding.address.clone()).or_default() += 1;
    }
    let modules = reports.len();
    for report in &mut reports {
        report
            .findings
            .retain(|it| !is_unused(it) || unused_in.remove(&it.address) >= Some(modules));
    }
}

fn incomplete(all: &[Checked]) -> Option<Error> {
    let failed = all.iter().filter(|it| it.result.is_err()).count();
    (failed > 0).then(|| {
        ErrorKind::Incomplete
            .because(format!(
                "{failed} of {} could not be checked",
                count(all.len(), "module")
            ))
            .hint("mend each cause, and run this again")
    })
}

/// Standard output has one of the JSON, the blocks and the findings. All else goes to standard error.
fn print(
    session: &Session,
    all: &[Checked],
    is_many: bool,
    emits: bool,
    error: Option<&Error>,
) -> Result<()> {
    let terminal = &session.terminal;
    let mut annotations = Page::default();
    if session.context.access.environment.get("GITHUB_ACTIONS") == Some("true") {
        annotations = annotations::page(&session.here, all);
    }
    if session.common.json {
        terminal.say(&annotations);
        return document::print(terminal, all, is_many, emits, error);
    }
    let mut findings = page::findings(all);
    findings.append(annotations);
    if emits {
        let blocks: String = all.iter().map(page::blocks).collect();
        terminal.output(|out| out.write_all(blocks.as_bytes()))?;
        terminal.say(&findings);
    } else {
        terminal.show(&findings)?;
    }
    terminal.say(&page::summary(all, is_many, emits, error));
    Ok(())
}
