//! Packs the matrix with the installed layout, for a GPU machine that has no Rust.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::{build, output};
use crate::dist::{self, install};

/// The libraries that the matrix loads from its own folder.
const COMPANIONS: [&str; 2] = ["libhip_stand_in.so", "libur_adapter_example.so"];

#[derive(clap::Args)]
pub struct Options {
    /// The cargo profile to build with.
    #[arg(long, default_value = "release")]
    profile: String,
    /// Where to write it, instead of `target/bundle`.
    #[arg(long)]
    out: Option<PathBuf>,
}

pub fn run(Options { profile, out }: Options) -> Result<PathBuf> {
    let matrix = build(
        &profile,
        &["--package", "ferrule-tests", "--test", "matrix"],
    )?;
    // It lies in `target/PROFILE/deps`.
    let target = matrix
        .ancestors()
        .nth(3)
        .context("the matrix is in no target folder")?;
    let out = out.unwrap_or_else(|| target.join("bundle"));

    let companions = COMPANIONS.map(|name| (matrix.with_file_name(name), name));
    for (built, name) in companions.into_iter().chain([(matrix, "matrix")]) {
        install(&out.join(name), |to| {
            output(Command::new("strip").arg(built).arg("-o").arg(to))
        })?;
    }
    dist::run(dist::Options {
        profile,
        out: Some(out),
    })
}
