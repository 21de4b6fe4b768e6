//! One target under one host-pointer policy.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use tempfile::NamedTempFile;
use ur_api::Owner::{self, Adapter, Runtime};

use super::options::Options;
use super::process::Process;
use super::report::Results;
use super::targets::Target;
use super::{Scope, Test, worker};

/// The name under which a fault is reported that comes after a column's last test.
pub const EXIT: &str = "(process exit)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Policy {
    staging: Owner,
    write_back: Owner,
}

impl Policy {
    pub const ALL: [Self; 4] = [
        Self::new(Adapter, Adapter),
        Self::new(Runtime, Runtime),
        Self::new(Adapter, Runtime),
        Self::new(Runtime, Adapter),
    ];

    const fn new(staging: Owner, write_back: Owner) -> Self {
        Self {
            staging,
            write_back,
        }
    }

    /// The initials of who stages and who writes back.
    pub fn label(self) -> String {
        format!("{:.1}{:.1}", word(self.staging), word(self.write_back)).to_uppercase()
    }
}

fn word(owner: Owner) -> &'static str {
    match owner {
        Adapter => "adapter",
        Runtime => "runtime",
    }
}

pub struct Column<'a> {
    pub target: &'a Target,
    pub policy: Policy,
}

impl Target {
    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        (Policy::ALL.into_iter()).map(|policy| Column {
            target: self,
            policy,
        })
    }
}

impl Column<'_> {
    pub fn label(&self) -> String {
        format!("{} {}", self.target.name, self.policy.label())
    }

    pub fn runs(&self, test: &Test) -> bool {
        let is_first = self.policy == Policy::ALL[0];
        let in_scope = match test.scope {
            Scope::Usual => self.policy.staging == self.policy.write_back,
            Scope::EveryPolicy => true,
            Scope::Slow | Scope::Heavy | Scope::Stress | Scope::Alone | Scope::Long => {
                is_first && !self.target.is_light
            }
        };
        let is_about = |topic: &&str| test.name().starts_with(topic);
        in_scope && is_about(&self.target.topic) && !self.target.left_out.iter().any(is_about)
    }

    /// Runs the column's share of `tests`. They share a process until one of them fails.
    pub fn run(&self, tests: &[&Test], options: &Options) -> io::Result<Results<'_>> {
        static HEAVY: Mutex<()> = Mutex::new(());
        let config = self.write_config()?;
        let start = || Process::start(self.command(&config, options)?, options);

        let (mut outcomes, mut vendor) = (BTreeMap::new(), None);
        let mut shared = None;
        for test in tests.iter().filter(|test| self.runs(test)) {
            let _turn = matches!(test.scope, Scope::Heavy | Scope::Stress)
                .then(|| HEAVY.lock().unwrap_or_else(PoisonError::into_inner));
            let began = Instant::now();
            let is_alone = matches!(test.scope, Scope::Alone | Scope::Long);
            let mut process = shared.take_if(|_| !is_alone).map_or_else(start, Ok)?;
            let mut outcome = process.run(test);
            vendor = vendor.or(process.vendor.take());
            match (outcome.is_failure(), is_alone) {
                (true, _) => drop(process),
                (false, true) => outcome = process.end().unwrap_or(outcome),
                (false, false) => shared = Some(process),
            }
            if options.nocapture || outcome.is_failure() {
                let (column, word) = (self.label(), outcome.word());
                eprintln!("{column}: {} {word} ({:.2?})", test.name(), began.elapsed());
            }
            outcomes.insert(test.name(), outcome);
        }
        outcomes.extend(shared.and_then(Process::end).map(|failure| (EXIT, failure)));
        Ok(Results {
            column: self,
            skips_key: vendor.map(|vendor| self.target.skips_key(&vendor)),
            outcomes,
        })
    }

    fn write_config(&self) -> io::Result<NamedTempFile> {
        let (staging, write_back) = (word(self.policy.staging), word(self.policy.write_back));
        let mut adapter = toml::toml! {
            [host_pointers]
            staging = staging
            write_back = write_back
        };
        if let Some(library) = &self.target.library {
            adapter.insert("library".into(), library.display().to_string().into());
        }
        let adapters = toml::Table::from_iter([(self.target.adapter.clone(), adapter.into())]);
        let config = toml::toml! {
            version = 1
            adapters = adapters
        };
        let mut file = NamedTempFile::new()?;
        write!(file, "{config}")?;
        Ok(file)
    }

    fn command(&self, config: &NamedTempFile, options: &Options) -> io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg("--worker")
            .env("FERRULE_ADAPTERS", &self.target.adapter)
            .env("FERRULE_CONFIG", config.path())
            .env(worker::POLICY, self.policy.label())
            .env_remove("UR_ADAPTERS_FORCE_LOAD")
            .env_remove("ONEAPI_DEVICE_SELECTOR")
            .env_remove(hip_stand_in::ROCM_VARIABLE)
            .envs(self.target.variables.iter().cloned());
        if self.target.is_among(&options.require) {
            command.env(worker::REQUIRED, "1");
        }
        Ok(command)
    }
}
