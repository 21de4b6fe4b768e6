//! `ferrule run`: starts a program whose loader is told which adapters to use.

mod child;
mod libraries;
mod source;
mod summary;

use std::ffi::OsString;
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use ferrule_trace::{TOTALS_VARIABLE, Totals};
use tempfile::NamedTempFile;

use summary::Summary;

// These are the exit codes of `env` and `timeout`, which programs seldom use themselves.
const MALFORMED: u8 = 2;
const NOT_PREPARED: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Options {
    /// End with the bytes that took each route, and with advice
    #[arg(long)]
    summary: bool,

    /// The program, and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(adapters: &[String], options: &Options) -> ExitCode {
    let Some((program, arguments)) = options.command.split_first() else {
        crate::tell("no command was given; try `ferrule run -- python script.py`");
        return MALFORMED.into();
    };
    let mut command = Command::new(program);
    start(command.args(arguments), adapters, options.summary).unwrap_or_else(|error| {
        crate::tell(format_args!("{error:#}"));
        NOT_PREPARED.into()
    })
}

/// Without a summary, the program replaces this process, so no signal or exit status is forwarded.
fn start(command: &mut Command, adapters: &[String], summary: bool) -> Result<ExitCode> {
    let list = force_load(&libraries::of(adapters)?)?;
    // `FERRULE_ADAPTERS` has been applied already. Left set, it could hide an adapter whose own name
    // differs from that of its section in `adapters.toml`.
    command
        .env("UR_ADAPTERS_FORCE_LOAD", list)
        .env_remove("FERRULE_ADAPTERS");
    // The list that DPC++ installs would hide the very adapters that were asked for.
    if ferrule_config::allow_list_is_default() {
        command.env(ferrule_config::ALLOW_LIST_VARIABLE, "");
    }
    let outcome = if summary {
        let totals = NamedTempFile::new().context("cannot make a file for the summary")?;
        child::run(command.env(TOTALS_VARIABLE, totals.path())).inspect(|_| summarise(totals))
    } else {
        Err(command.exec())
    };
    Ok(outcome.unwrap_or_else(|error| not_started(command, &error)))
}

fn summarise(totals: NamedTempFile) {
    match Totals::read(BufReader::new(totals)) {
        Ok(totals) => _ = write!(io::stderr(), "\n{}", Summary(totals)),
        Err(error) => crate::tell(format_args!("cannot read the summary: {error}")),
    }
}

fn not_started(command: &Command, error: &io::Error) -> ExitCode {
    crate::tell(format_args!(
        "cannot run {:?}: {error}",
        command.get_program()
    ));
    ExitCode::from(match error.kind() {
        ErrorKind::NotFound => NOT_FOUND,
        _ => NOT_EXECUTABLE,
    })
}

/// Intel's loader refuses a colon or a semicolon outside quotes, and splits at every comma.
fn force_load(paths: &[PathBuf]) -> Result<OsString> {
    let mut list = OsString::new();
    for path in paths {
        ensure!(
            !path.as_os_str().as_bytes().contains(&b','),
            "{path:?} has a comma in its path, which no loader can be told; move it"
        );
        list.push(if list.is_empty() { "\"" } else { ",\"" });
        list.push(path);
        list.push("\"");
    }
    Ok(list)
}
