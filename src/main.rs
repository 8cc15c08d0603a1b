//! The `tfsurgeon` command.

use std::process::ExitCode;

use anyhow::Context;

fn main() -> anyhow::Result<ExitCode> {
    tfsurgeon::run(std::env::args_os()).context("cannot start")
}
