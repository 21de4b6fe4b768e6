//! Runs every test in every column, each column in a process of its own.

#[macro_use]
mod registry;
#[macro_use]
pub mod worker;
mod column;
mod options;
mod process;
mod report;
mod skips;
mod targets;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use column::Column;
use options::Options;
pub use registry::{Body, Scope, TESTS, Test};
use report::Results;
use skips::ExpectedSkips;
use targets::Target;
use worker::Skip;

enum Outcome {
    Passed,
    Failed(String),
    Skipped(Skip),
}

impl Outcome {
    fn is_failure(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    /// The reason if it was skipped for want of a power, or none if it passed. A failure, or a skip
    /// that depends on the machine, does not tell.
    fn want_of_power(&self) -> Option<Option<&str>> {
        match self {
            Self::Passed => Some(None),
            Self::Skipped(skip) if !skip.depends_on_machine => Some(Some(&skip.reason)),
            _ => None,
        }
    }

    fn word(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed(_) => "FAILED",
            Self::Skipped(_) => "skipped",
        }
    }
}

/// `peer` is what a test's second process runs.
pub fn main(peer: fn()) -> ExitCode {
    let mut options = Options::parse();
    if options.long {
        (options.nocapture, options.test_threads) = (true, Some(NonZeroUsize::MIN));
    }
    if options.worker || options.peer {
        worker::prepare();
        (if options.peer { peer } else { worker::serve })();
        return ExitCode::SUCCESS;
    }
    let mut tests = Test::all();
    tests.retain(|test| options.selects(test));
    if options.list {
        tests
            .iter()
            .for_each(|test| println!("{}: test", test.name()));
        return ExitCode::SUCCESS;
    }

    let ignored = tests.extract_if(.., |test| options.ignores(test)).count();
    let targets = chosen_targets(&options);
    let columns: Vec<_> = targets.iter().flat_map(Target::columns).collect();
    let mut results = run(&columns, &tests, &options);
    if let Some(path) = &options.update_skips {
        if let Err(error) = ExpectedSkips::update(path, &results) {
            eprintln!("error: {}: {error}", path.display());
            return ExitCode::FAILURE;
        }
    } else if !options.long {
        ExpectedSkips::built_in().enforce(&mut results);
    }
    if !options.quiet && !results.is_empty() {
        report::table(&results);
    }
    if targets.iter().any(|target| target.adapter == "vulkan") && !targets::has_validation_layer() {
        println!("\nvulkan: ran unvalidated, as the Khronos validation layer is not installed");
    }
    if ignored > 0 {
        println!("\nstress tests ignored: {ignored}; --include-ignored runs them");
    }
    match report::summary(&results) {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}

fn chosen_targets(options: &Options) -> Vec<Target> {
    let mut targets = targets::all(options);
    let insist_on = |names: &[String], targets: &[Target]| {
        let is_known = |name| {
            targets
                .iter()
                .any(|target| target.is_among(std::slice::from_ref(name)))
        };
        if let Some(name) = names.iter().find(|name| !is_known(name)) {
            let known: Vec<_> = targets.iter().map(|target| target.name.as_str()).collect();
            let message = format!("`{name}` is none of {}", known.join(", "));
            Options::command()
                .error(ErrorKind::InvalidValue, message)
                .exit();
        }
    };
    insist_on(&options.adapters, &targets);
    targets.retain(|target| options.adapters.is_empty() || target.is_among(&options.adapters));
    insist_on(&options.require, &targets);
    targets
}

fn run<'a>(columns: &'a [Column], tests: &[&Test], options: &Options) -> Vec<Results<'a>> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = options.test_threads.map_or(cores.min(4), usize::from);
    let slots: Vec<_> = columns.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(column) = columns.get(index) else {
                break;
            };
            slots[index].get_or_init(|| column.run(tests, options).expect("a worker starts"));
        }
    };
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));

    let results = slots.into_iter().filter_map(OnceLock::into_inner);
    results
        .filter(|results| !results.outcomes.is_empty())
        .collect()
}
