//! The command line.

use std::num::NonZeroUsize;

use clap::{Args, Parser};

use super::{Scope, Test};

/// Runs Ferrule's tests on every adapter present.
#[derive(Parser)]
#[command(name = "matrix")]
pub struct Options {
    /// Run only the tests whose names contain one of these.
    filters: Vec<String>,
    /// Leave out the tests whose names contain this.
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Match whole names.
    #[arg(long)]
    exact: bool,
    /// Run only these adapters (`hip`) or targets (`hip-rocm5`).
    #[arg(
        long,
        env = "FERRULE_MATRIX_ADAPTERS",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    pub adapters: Vec<String>,
    /// Fail, rather than skip, if one of these has no device.
    #[arg(
        long,
        env = "FERRULE_MATRIX_REQUIRE",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    pub require: Vec<String>,
    /// Run the stress tests too.
    #[arg(long)]
    include_ignored: bool,
    /// Run only the stress tests.
    #[arg(long)]
    ignored: bool,
    /// Run the long runs in the stead of the tests, one at a time and with no validation layer.
    #[arg(long)]
    pub long: bool,
    /// Test `hip` on the installed ROCm, not on the stand-in.
    #[arg(long)]
    pub real_hip: bool,
    /// Test the adapter in this library, in place of any other of its name.
    #[arg(long, value_name = "NAME=PATH", value_parser = name_and_path)]
    pub library: Vec<(String, std::path::PathBuf)>,
    /// Record this run's skips in this file, in the stead of checking them.
    #[arg(long, value_name = "FILE", conflicts_with = "long")]
    pub update_skips: Option<std::path::PathBuf>,
    /// The seconds after which a test counts as hung.
    #[arg(long, default_value_t = 180, value_name = "SECONDS")]
    pub timeout: u64,
    /// How many columns run at once. The default is one for each core, up to 4.
    #[arg(long, value_name = "N")]
    pub test_threads: Option<NonZeroUsize>,
    /// Print each result with its time, and what the tests write, as they run.
    #[arg(long, alias = "no-capture", alias = "show-output")]
    pub nocapture: bool,
    /// Leave the table out.
    #[arg(long, short)]
    pub quiet: bool,
    /// Print the tests' names.
    #[arg(long)]
    pub list: bool,
    /// Run the tests that standard input names, in this process.
    #[arg(long, hide = true)]
    pub worker: bool,
    /// Be the other process of a test of sharing.
    #[arg(long, hide = true)]
    pub peer: bool,
    #[command(flatten)]
    libtest: Libtest,
}

/// What `cargo test` may pass to every test program of a workspace.
#[derive(Args)]
struct Libtest {
    #[arg(long, hide = true, aliases = ["bench", "report-time"], action = clap::ArgAction::Count)]
    test: u8,
    #[arg(long, hide = true, short = 'Z', aliases = ["format", "logfile"])]
    color: Vec<String>,
}

impl Options {
    pub fn selects(&self, test: &Test) -> bool {
        let name = test.name();
        let matches = |filter: &String| match self.exact {
            true => name == filter,
            false => name.contains(filter.as_str()),
        };
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skip.iter().any(matches)
            && self.long == (test.scope == Scope::Long)
            && (!self.ignored || test.scope == Scope::Stress)
    }

    pub fn ignores(&self, test: &Test) -> bool {
        test.scope == Scope::Stress && !self.ignored && !self.include_ignored
    }
}

fn name_and_path(text: &str) -> Result<(String, std::path::PathBuf), String> {
    let (name, path) = text.split_once('=').ok_or("there is no `=`")?;
    let path = std::fs::canonicalize(path).map_err(|error| error.to_string())?;
    Ok((name.to_owned(), path))
}
