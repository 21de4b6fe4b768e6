//! The `ferrule` command: lists, checks and measures devices.
//!
//! It is a client like any other, and reaches adapters only through the loader's C functions.
//! `compile` needs no adapter, and shares their compilers.

mod bench;
mod check;
mod compile;
mod data;
mod features;
mod info;
mod memory;
mod ur;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use serde::Serialize;

/// Lists, checks and measures the devices that Ferrule's adapters drive.
#[derive(Parser)]
#[command(name = "ferrule", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Use only these adapters
    #[arg(
        short,
        long = "adapter",
        value_name = "NAME",
        value_delimiter = ',',
        global = true
    )]
    adapters: Vec<String>,

    /// Print one JSON object instead of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List adapters, devices and host-pointer policies
    Info,
    /// Print a table of what each device can do
    Features,
    /// Round-trip misaligned data on every device and verify it
    Check,
    /// Measure transfers beside their baselines
    Bench(bench::Options),
    /// Translate SPIR-V to C, CUDA or HIP source, with no device
    Compile(compile::Options),
}

/// What a command found, as text or as JSON.
trait Report: Display + Serialize {
    fn is_success(&self) -> bool;
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    run(&arguments).unwrap_or_else(|error| {
        tell(format_args!("{error:#}"));
        if arguments.json {
            let object = serde_json::json!({ "error": format!("{error:#}") });
            _ = writeln!(io::stdout(), "{object:#}");
        }
        ExitCode::FAILURE
    })
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let loader = || ur::Loader::open(&arguments.adapters);
    match &arguments.command {
        Command::Info => print(&info::run(&loader()?), arguments.json),
        Command::Check => print(&check::run(&loader()?)?, arguments.json),
        Command::Bench(options) => print(&bench::run(&loader()?, options)?, arguments.json),
        Command::Compile(options) => print(&compile::run(options)?, arguments.json),
        Command::Features => print(&features::run(&loader()?)?, arguments.json),
    }
}

fn print(report: &impl Report, json: bool) -> Result<ExitCode> {
    let text = if json {
        serde_json::to_string_pretty(report)? + "\n"
    } else {
        report.to_string()
    };
    match io::stdout().write_all(text.as_bytes()) {
        // The reader has seen enough, which changes nothing about the result.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        written => written.context("cannot write the report")?,
    }
    Ok(ExitCode::from(u8::from(!report.is_success())))
}

/// Like `eprintln!`, but without its panic when standard error is closed.
fn tell(message: impl Display) {
    _ = writeln!(io::stderr(), "ferrule: {message}");
}
