//! The `ferrule` command: lists, checks and measures devices, and runs programs on them.
//!
//! It is a client like any other, and reaches adapters only through the loader's C functions.
//! `compile` needs no adapter, and shares their compilers.

mod arguments;
mod bench;
mod check;
mod compile;
mod data;
mod features;
mod info;
mod memory;
mod run;
mod ur;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ferrule_config::Config;
use serde::Serialize;

use arguments::{Arguments, Command};

/// What a command found, as text or as JSON.
trait Report: Display + Serialize {
    fn is_success(&self) -> bool;
}

fn main() -> ExitCode {
    let mut arguments = Arguments::parse();
    // Each command reports a broken configuration in its own way.
    let config = Config::load().unwrap_or_default();
    for name in &mut arguments.adapters {
        *name = config.name_of(name);
    }
    arguments.adapters.retain(|name| !name.is_empty());
    dispatch(&arguments).unwrap_or_else(|error| {
        tell(format_args!("{error:#}"));
        if arguments.json {
            let object = serde_json::json!({ "error": format!("{error:#}") });
            _ = writeln!(io::stdout(), "{object:#}");
        }
        ExitCode::FAILURE
    })
}

fn dispatch(arguments: &Arguments) -> Result<ExitCode> {
    let loader = || ur::Loader::open(&arguments.adapters);
    match &arguments.command {
        Command::Info { report: false } => print(&info::run(&loader()?), arguments.json),
        Command::Info { report: true } => {
            let report = info::bug_report::run(&arguments.adapters, arguments.json)?;
            print(&report, arguments.json)
        }
        Command::Check => print(&check::run(&loader()?)?, arguments.json),
        Command::Bench(options) => match bench::redraw(options) {
            Some(drawn) => print(&drawn?, arguments.json),
            None => print(&bench::run(&loader()?, options)?, arguments.json),
        },
        Command::Compile(options) => print(&compile::run(options)?, arguments.json),
        Command::Features => print(&features::run(&loader()?)?, arguments.json),
        Command::Run(options) => Ok(run::run(&arguments.adapters, options)),
        Command::Completions { shell } => {
            write(&arguments::completions(*shell)).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn print(report: &impl Report, json: bool) -> Result<ExitCode> {
    let text = if json {
        serde_json::to_string_pretty(report)? + "\n"
    } else {
        report.to_string()
    };
    write(text.as_bytes())?;
    Ok(ExitCode::from(u8::from(!report.is_success())))
}

fn write(output: &[u8]) -> Result<()> {
    match io::stdout().write_all(output) {
        // A reader such as `head` closed the pipe, which does not change the exit code.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

fn ensure_known(adapter: &str, known: &[&str]) -> Result<()> {
    ensure!(
        known.contains(&adapter),
        "no adapter is named {adapter:?}; there are {}",
        known.join(", ")
    );
    Ok(())
}

/// Like `eprintln!`, but without its panic when standard error is closed.
fn tell(message: impl Display) {
    _ = writeln!(io::stderr(), "ferrule: {message}");
}
