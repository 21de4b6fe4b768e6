//! Ferrule's build chores, run as `cargo xtask`. Nothing here ships.
//!
//! This crate is internal to Ferrule, and may change in any release.

mod archive;
mod bundle;
mod codegen;
mod command;
mod dist;

use std::path::{Path, PathBuf};

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rewrite the generated sources from the oneAPI headers.
    ///
    /// Those of the other releases are downloaded once, with `python3 -m pip`.
    Codegen {
        /// The folder that holds `unified-runtime/ur_api.h` of 2026.2.
        include: PathBuf,
        /// Write nothing, and fail if a committed file differs.
        #[arg(long)]
        check: bool,
    },
    /// Build the loader, the adapters and the command, laid out as they are installed.
    Dist(dist::Options),
    /// Pack that layout for C programs, with the header that they need.
    Archive(archive::Options),
    /// Add the test matrix to that layout, for a GPU machine that has no Rust.
    Bundle(bundle::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Codegen { include, check } => codegen::run(&include, check),
        Task::Dist(options) => dist::run(options).map(show),
        Task::Archive(options) => archive::run(options).map(show),
        Task::Bundle(options) => bundle::run(options).map(show),
    }
}

fn show(written: PathBuf) {
    println!("{}", written.display());
}

fn workspace_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
