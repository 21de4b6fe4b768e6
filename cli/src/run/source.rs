//! Builds an adapter's library where only the command was installed, as `cargo install` does it.
//!
//! The adapters that are linked into the command are of no use to another process. But cargo keeps
//! the sources that it installed from, and knows when what it has built from them is up to date.

use std::io::BufReader;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

const SOURCES: &str = env!("CARGO_MANIFEST_DIR");
const PROFILE: &str = if cfg!(debug_assertions) {
    "dev"
} else {
    "release"
};

/// One line of what cargo says as it builds.
#[derive(Deserialize)]
struct Message {
    fresh: Option<bool>,
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

pub fn build(adapter: &str) -> Result<PathBuf> {
    ensure!(
        sources_are_ours(),
        "the library of {adapter} is not installed, and its sources are gone; install Ferrule again"
    );
    let mut cargo = Command::new("cargo")
        .args(["build", "--quiet", "--locked", "--profile", PROFILE])
        .arg("--message-format=json-render-diagnostics")
        .arg(format!("--package=ferrule-{adapter}-dylib"))
        .current_dir(SOURCES)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run cargo to build the library of {adapter}"))?;

    let messages = BufReader::new(cargo.stdout.take().context("cargo has no output")?);
    let (mut library, mut has_told) = (None, false);
    for message in serde_json::Deserializer::from_reader(messages).into_iter() {
        let Message { fresh, filenames } = message?;
        if fresh == Some(false) && !has_told {
            crate::tell(format_args!("building the library of {adapter}, once"));
            has_told = true;
        }
        // Cargo builds the requested package after its dependencies.
        library = filenames.into_iter().next().or(library);
    }
    let succeeded = cargo.wait()?.success();
    library
        .filter(|_| succeeded)
        .with_context(|| format!("cargo could not build the library of {adapter}"))
}

/// Whether the sources have the command's owner. They may have been in a temporary folder, which
/// another user could have created again since.
fn sources_are_ours() -> bool {
    let owner = |path: &Path| fs::metadata(path).ok().map(|metadata| metadata.uid());
    let command = env::current_exe().ok().and_then(|path| owner(&path));
    command.is_some() && owner(SOURCES.as_ref()) == command
}
