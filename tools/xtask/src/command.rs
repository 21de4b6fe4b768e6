//! Runs cargo and other programs.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// One line of what cargo says as it builds.
#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
}

pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(crate::workspace_root());
    cargo
}

pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("starting {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(output.stdout)
}

/// Gives the program that cargo built last, or else the last library. The user's settings decide
/// where that is.
pub fn build(profile: &str, arguments: &[&str]) -> Result<PathBuf> {
    let format = "--message-format=json-render-diagnostics";
    let messages = output(
        cargo()
            .args(["build", format, "--profile", profile])
            .args(arguments),
    )?;
    let (mut program, mut library) = (None, None);
    for message in serde_json::Deserializer::from_slice(&messages).into_iter() {
        let Message {
            filenames,
            executable,
        } = message?;
        program = executable.or(program);
        library = filenames.into_iter().next().or(library);
    }
    program.or(library).context("cargo built nothing")
}
