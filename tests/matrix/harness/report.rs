//! The table, the reasons and the totals.

use std::collections::{BTreeMap, BTreeSet};

use super::Outcome;
use super::column::Column;
use super::worker::Skip;

pub struct Results<'a> {
    pub column: &'a Column<'a>,
    /// The target's name among the expected skips, if a test found its device.
    pub skips_key: Option<String>,
    pub outcomes: BTreeMap<&'static str, Outcome>,
}

/// Prints a row for each test, and for each target one mark for each policy.
pub fn table(results: &[Results]) {
    let names: BTreeSet<_> = results
        .iter()
        .flat_map(|results| results.outcomes.keys())
        .collect();
    let name_width = names.iter().map(|name| name.len()).max().unwrap_or(0);
    let targets = || results.chunk_by(|a, b| a.column.target.name == b.column.target.name);
    let row = |name: &str, cell: &dyn Fn(&[Results]) -> String| {
        let mut line = format!("{name:name_width$}");
        for target in targets() {
            let width = (3 * target.len() - 1).max(target[0].column.target.name.len());
            line += &format!(" | {:width$}", cell(target));
        }
        println!("{}", line.trim_end());
    };
    let marks = |target: &[Results], mark: &dyn Fn(&Results) -> String| {
        let marks: Vec<_> = target
            .iter()
            .map(|results| format!("{:2}", mark(results)))
            .collect();
        marks.join(" ")
    };

    println!();
    row("", &|target| target[0].column.target.name.clone());
    row("", &|target| {
        marks(target, &|results| results.column.policy.label())
    });
    for name in names {
        let mark = |results: &Results| match results.outcomes.get(name) {
            Some(Outcome::Passed) => "ok".to_owned(),
            Some(Outcome::Failed(_)) => "XX".to_owned(),
            Some(Outcome::Skipped(_)) => "--".to_owned(),
            None => String::new(),
        };
        row(name, &|target| marks(target, &mark));
    }
    println!(
        "\nok passed, XX failed, -- skipped. AR: the Adapter stages, the Runtime writes back."
    );
}

/// Prints why tests were skipped or failed, and then the totals. Returns whether none failed.
pub fn summary(results: &[Results]) -> bool {
    let mut passed = 0;
    let mut skips = BTreeMap::<_, usize>::new();
    let mut failures = BTreeMap::<_, Vec<_>>::new();
    for Results {
        column, outcomes, ..
    } in results
    {
        for (name, outcome) in outcomes {
            match outcome {
                Outcome::Passed => passed += 1,
                Outcome::Skipped(Skip { reason, .. }) => {
                    *skips.entry((&column.target.name, reason)).or_default() += 1
                }
                Outcome::Failed(text) => failures
                    .entry((name, text))
                    .or_default()
                    .push(column.label()),
            }
        }
    }

    println!();
    for ((target, reason), count) in &skips {
        println!("{target}: skipped {count}: {reason}");
    }
    for ((name, text), columns) in &failures {
        println!("\n---- {name} on {} ----\n{text}", columns.join(", "));
    }
    let failed: usize = failures.values().map(Vec::len).sum();
    let skipped: usize = skips.values().sum();
    println!("\n{passed} passed, {failed} failed, {skipped} skipped");
    failed == 0
}
