//! Makes `docs/commands.md` from the help texts, with each shared flag once.

use std::fmt::Write as _;

use crate::support::Sandbox;

const INTRODUCTION: &str = "\
# Commands

This page is generated from `--help`. Each command's section has its own flags, and those that several commands take are
under [Shared flags](#shared-flags).

A flag that takes one state, destination or file is refused if it is given two different values. For a setting such as
`--lock-timeout` or `--profile`, the last value counts.
";

#[derive(Clone, PartialEq)]
struct Flag {
    /// As in `-C, --chdir <DIR>`.
    spelling: String,
    meaning: String,
}

struct Help {
    command: String,
    summary: String,
    usage: String,
    /// The arguments too, in the order of the help.
    flags: Vec<Flag>,
    /// The examples and remarks at the end.
    rest: Vec<String>,
}

pub fn of(sandbox: &Sandbox) -> String {
    let overview = sandbox.tfs("--help").ok().out.clone();
    let mut page = INTRODUCTION.to_owned();
    let mut helps = Vec::new();
    let jobs = overview.split("\n\n").skip(2);
    for job in jobs.take_while(|part| !part.starts_with("Options:")) {
        let (title, commands) = job.split_once(":\n").unwrap();
        let mut links = Vec::new();
        for line in commands.lines() {
            let command = line.split_whitespace().next().unwrap();
            links.push(format!("[{command}](#{command})"));
            helps.push(Help::of(sandbox, command));
        }
        write!(page, "\n- {title}: {}", links.join(", ")).unwrap();
    }
    page += "\n";

    let takers = |flag: &Flag| -> Vec<&str> {
        let takers = helps.iter().filter(|help| help.flags.contains(flag));
        takers.map(|help| help.command.as_str()).collect()
    };
    // The flags that the same commands take, with those commands.
    let mut groups: Vec<(Vec<&str>, Vec<&Flag>)> = Vec::new();
    for help in &helps {
        let mut own = Vec::new();
        for flag in &help.flags {
            let commands = takers(flag);
            if commands.len() == 1 || flag.spelling.starts_with('<') {
                own.push(flag);
            } else if commands[0] == help.command {
                match groups.iter_mut().find(|(known, _)| *known == commands) {
                    Some((_, flags)) => flags.push(flag),
                    None => groups.push((commands, vec![flag])),
                }
            }
        }
        page += &help.section(&own);
    }

    page += "\n## Shared flags\n";
    groups.sort_by_key(|(commands, _)| std::cmp::Reverse(commands.len()));
    for (commands, flags) in groups {
        write!(
            page,
            "\nFor {}:\n{}",
            named(&commands, &helps),
            table(&flags)
        )
        .unwrap();
    }
    page
}

impl Help {
    fn of(sandbox: &Sandbox, command: &str) -> Self {
        let run = sandbox.tfs(&format!("{command} --help"));
        let mut parts = run.ok().says("Example").out.trim_end().split("\n\n");
        let (summary, usage) = (parts.next().unwrap(), parts.next().unwrap());
        let mut help = Self {
            command: command.to_owned(),
            summary: summary.to_owned(),
            usage: usage.replace("Usage: ", ""),
            flags: Vec::new(),
            rest: Vec::new(),
        };
        for part in parts {
            if part.starts_with("Example") || !help.rest.is_empty() {
                help.rest.push(part.to_owned());
            } else {
                help.flags.extend(flags_in(part));
            }
        }
        help
    }

    fn section(&self, own: &[&Flag]) -> String {
        let Self {
            command,
            summary,
            usage,
            rest,
            ..
        } = self;
        let (rest, table) = (rest.join("\n\n"), table(own));
        format!("\n## {command}\n\n{summary}.\n\n```text\n{usage}\n\n{rest}\n```\n{table}")
    }
}

/// The flags under one heading. A line that is indented further goes on with the meaning of the flag above it.
fn flags_in(part: &str) -> Vec<Flag> {
    let mut flags: Vec<Flag> = Vec::new();
    for line in part.lines().skip(1) {
        let text = line.trim();
        if line.starts_with("       ") {
            let flag = flags.last_mut().unwrap();
            flag.meaning = format!("{} {text}", flag.meaning).trim().to_owned();
        } else {
            let (spelling, meaning) = text.split_once("  ").unwrap_or((text, ""));
            flags.push(Flag {
                spelling: spelling.to_owned(),
                meaning: meaning.trim().to_owned(),
            });
        }
    }
    flags
}

fn table(flags: &[&Flag]) -> String {
    if flags.is_empty() {
        return String::new();
    }
    let mut table = "\n| Argument | Meaning |\n|---|---|\n".to_owned();
    for Flag { spelling, meaning } in flags {
        let meaning = meaning.replace('*', r"\*");
        writeln!(table, "| `{spelling}` | {meaning} |").unwrap();
    }
    table
}

/// Names these commands, or the others if that is much shorter.
fn named(commands: &[&str], helps: &[Help]) -> String {
    let list = |names: &[&str]| format!("`{}`", names.join("`, `"));
    let all = helps.iter().map(|help| help.command.as_str());
    let others: Vec<&str> = all.filter(|it| !commands.contains(it)).collect();
    match others.len() {
        0 => "every command".to_owned(),
        1..=5 => format!("every command but {}", list(&others)),
        _ => list(commands),
    }
}
