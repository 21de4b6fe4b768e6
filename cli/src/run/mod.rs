//! `ferrule run`: starts a program whose loader is told which adapters to use.

mod libraries;
mod source;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};

// The codes of `env` and `timeout`, which keep clear of the program's own.
const MALFORMED: u8 = 2;
const NOT_PREPARED: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Options {
    /// The program, and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Becomes the program, whose signals and exit status therefore need no passing on. It returns
/// only if that fails.
pub fn run(adapters: &[String], options: &Options) -> ExitCode {
    let Some((program, arguments)) = options.command.split_first() else {
        crate::tell("no command was given; try `ferrule run -- python script.py`");
        return MALFORMED.into();
    };
    let mut command = Command::new(program);
    command.args(arguments);
    match libraries::of(adapters).and_then(|paths| force_load(&paths)) {
        // The choice is made, and an adapter may know itself by another name than its section's.
        Ok(list) => command
            .env("UR_ADAPTERS_FORCE_LOAD", list)
            .env_remove("FERRULE_ADAPTERS"),
        Err(error) => {
            crate::tell(format_args!("{error:#}"));
            return NOT_PREPARED.into();
        }
    };
    let error = command.exec();
    not_started(&command, &error)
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
