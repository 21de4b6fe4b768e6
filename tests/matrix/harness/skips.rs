//! The skips that each target is expected to have. Any other fails, and so does one of these that runs.
//!
//! Only skips for want of a power count. Those that depend on the machine are never listed or checked.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::report::Results;
use super::{Outcome, Scope, Test};

const HEADER: &str = "\
# For each reason to skip, the tests and the targets that skip them. `a::*` is every test under `a`.
# `--update-skips` writes this file. See docs/internals/testing.md.

";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedSkips {
    /// The targets that are checked.
    targets: BTreeSet<String>,
    /// By reason and by test or pattern: the targets, or single columns such as `cpu AA`.
    skips: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
}

impl ExpectedSkips {
    /// The file is compiled in, so that a bundle carries it.
    pub fn built_in() -> Self {
        toml::from_str(include_str!("../expected_skips.toml")).expect("expected_skips.toml")
    }

    /// Turns each outcome that was not expected into a failure.
    pub fn enforce(&self, results: &mut [Results]) {
        let mut unlisted = BTreeSet::new();
        for results in results {
            let Some(target) = results.skips_key.clone() else {
                continue;
            };
            if !self.targets.contains(&target) {
                unlisted.insert(target);
                continue;
            }
            let policy = results.column.policy.label();
            for (test, outcome) in &mut results.outcomes {
                let expected = self.reason(&target, &policy, test);
                let surprise = match (outcome.want_of_power(), expected) {
                    (Some(Some(reason)), _) if Some(reason) != expected => {
                        format!("a skip that is not expected: {reason}")
                    }
                    (Some(None), Some(reason)) => {
                        format!("it ran, but is expected to skip: {reason}")
                    }
                    _ => continue,
                };
                *outcome = Outcome::Failed(format!(
                    "{surprise}\nIf that is right, run with --update-skips."
                ));
            }
        }
        for target in unlisted {
            println!("{target}: its skips are not checked, as none are listed for it");
        }
    }

    /// Writes what this run saw to `path`. The rest stays as it is there, or else as it is built in.
    pub fn update(path: &Path, results: &[Results]) -> io::Result<()> {
        let mut expected = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::built_in(),
            text => toml::from_str(&text?).map_err(io::Error::other)?,
        };
        for columns in results.chunk_by(|a, b| a.column.target.name == b.column.target.name) {
            if let Some(target) = columns
                .iter()
                .find_map(|results| results.skips_key.as_ref())
            {
                expected.learn(target, columns);
            }
        }
        let text = toml::to_string(&expected).map_err(io::Error::other)?;
        std::fs::write(path, format!("{HEADER}{text}"))
    }

    fn reason(&self, target: &str, policy: &str, test: &str) -> Option<&str> {
        let names = [target.to_owned(), format!("{target} {policy}")];
        let covers = |(pattern, skippers): (&String, &BTreeSet<String>)| {
            (pattern.strip_suffix('*')).map_or(pattern == test, |prefix| test.starts_with(prefix))
                && names.iter().any(|name| skippers.contains(name))
        };
        let mut skips = self.skips.iter();
        let (reason, _) = skips.find(|(_, tests)| tests.iter().any(covers))?;
        Some(reason)
    }

    /// Replaces the entries of one target.
    fn learn(&mut self, target: &str, columns: &[Results]) {
        // For each test, why each column that has it skips it.
        let mut reasons = BTreeMap::<_, Vec<_>>::new();
        for test in Test::all()
            .into_iter()
            .filter(|test| test.scope != Scope::Long)
        {
            for column in columns[0]
                .column
                .target
                .columns()
                .filter(|column| column.runs(test))
            {
                let results = columns
                    .iter()
                    .find(|results| results.column.policy == column.policy);
                let seen =
                    results.and_then(|results| results.outcomes.get(test.name())?.want_of_power());
                let policy = column.policy.label();
                let reason = seen.unwrap_or_else(|| self.reason(target, &policy, test.name()));
                (reasons.entry(test.name()).or_default()).push((policy, reason.map(str::to_owned)));
            }
        }

        self.forget(target);
        self.targets.insert(target.to_owned());
        for (test, columns) in &reasons {
            for (policy, reason) in columns {
                let Some(reason) = reason else { continue };
                let is_alike = |columns: &Vec<(String, Option<String>)>| {
                    (columns.iter()).all(|(_, other)| other.as_ref() == Some(reason))
                };
                let covers_all = |module: &&str| {
                    let mut tests = reasons.iter().filter(|(name, _)| name.starts_with(module));
                    tests.all(|(_, columns)| is_alike(columns))
                };
                let mut modules = test.match_indices("::").map(|(end, _)| &test[..end + 2]);
                let pattern = (modules.find(covers_all))
                    .map_or(test.to_string(), |module| format!("{module}*"));
                let skipper = match is_alike(columns) {
                    true => target.to_owned(),
                    false => format!("{target} {policy}"),
                };
                let tests = self.skips.entry(reason.clone()).or_default();
                tests.entry(pattern).or_default().insert(skipper);
            }
        }
    }

    fn forget(&mut self, target: &str) {
        self.skips.retain(|_, tests| {
            tests.retain(|_, skippers| {
                skippers.retain(|skipper| skipper.split(' ').next() != Some(target));
                !skippers.is_empty()
            });
            !tests.is_empty()
        });
    }
}
