//! Packs the installed layout for C programs.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::command::output;
use crate::dist::{self, install};

/// The specification's header, which is Intel's and so is not in this repository.
const HEADER: &str = "unified-runtime/ur_api.h";

#[derive(clap::Args)]
pub struct Options {
    /// The folder that holds oneAPI 2026.2's `unified-runtime/ur_api.h`.
    include: PathBuf,
    /// The cargo profile to build with.
    #[arg(long, default_value = "release")]
    profile: String,
    /// The folder to write the archive to.
    #[arg(long, default_value = ".")]
    out: PathBuf,
}

pub fn run(
    Options {
        include,
        profile,
        out,
    }: Options,
) -> Result<PathBuf> {
    crate::codegen::run(&include, true).context("those are not the headers of oneAPI 2026.2")?;

    let name = format!("ferrule-{}-{}-linux", dist::VERSION, env::consts::ARCH);
    let staging = tempfile::tempdir()?;
    let layout = dist::run(dist::Options {
        profile,
        out: Some(staging.path().join(&name)),
    })?;
    install(&layout.join("include").join(HEADER), |to| {
        Ok(fs::copy(include.join(HEADER), to)?)
    })?;

    let archive = out.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--gzip",
        "--owner=0",
        "--group=0",
        "--directory",
    ]);
    tar.arg(staging.path()).arg(&name);
    install(&archive, |to| Ok(fs::write(to, output(&mut tar)?)?))?;
    Ok(archive)
}
