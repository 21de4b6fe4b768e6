//! What `ferrule run --summary` prints: the bytes moved by each route, the costliest kernels and
//! compilations, and what could be better.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use ferrule_trace::{Route, Total, Totals};
use indicatif::HumanBytes;

use crate::data::{KIB, MIB};

/// Advice is given only on what a user would notice.
const MUCH: u64 = 64 * MIB as u64;
const MANY: u64 = 1000;
const SMALL: u64 = 64 * KIB as u64;
const LONG: Duration = Duration::from_secs(1);
/// How many kernels, and how many programs, are named.
const COSTLIEST: usize = 5;
const NAME_WIDTH: usize = 100;

pub struct Summary(pub Totals);

impl Summary {
    fn of(&self, route: Route) -> Total {
        self.0.routes.get(&route).copied().unwrap_or_default()
    }

    fn advice(&self) -> impl Iterator<Item = &'static str> {
        let is_piecemeal = |route| {
            let total = self.of(route);
            total.count >= MANY && total.bytes / total.count < SMALL
        };
        let advice = [
            (
                self.of(Route::Staged).bytes >= MUCH,
                "Staging keeps the host's cores busy. Memory that is sent more than once goes \
                 directly if it comes from sycl::malloc_host, or after prepare_for_device_copy.",
            ),
            (
                [Route::Pinned, Route::Staged, Route::Driver]
                    .into_iter()
                    .any(is_piecemeal),
                "Many transfers are under 64 KiB, where latency decides. Gather them into larger ones.",
            ),
            (
                self.of(Route::Shadowed).bytes >= MUCH,
                "Memory was copied that might have been used in place. Give buffers host memory \
                 with the alignment that `ferrule info` shows.",
            ),
            (
                self.of(Route::WrittenBack).bytes >= MUCH,
                "Buffers were written back. For those whose contents you do not need, use \
                 set_write_back(false), or a buffer with no host memory.",
            ),
            (
                Duration::from_nanos(sum(&self.0.programs).nanoseconds) >= LONG,
                "The next run will take these kernels from the cache, unless that is turned off.",
            ),
        ];
        advice
            .into_iter()
            .filter_map(|(applies, text)| applies.then_some(text))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.routes.is_empty() {
            writeln!(f, "Ferrule moved no bytes.")?;
        } else {
            columns(f, ["route", "times", "bytes", "time", "bandwidth"])?;
        }
        for (route, total) in &self.0.routes {
            let (mut time, mut bandwidth) = Default::default();
            if *route != Route::InPlace && total.nanoseconds != 0 {
                time = format!("{:.1?}", Duration::from_nanos(total.nanoseconds));
                bandwidth = format!("{:.2} GB/s", total.bytes as f64 / total.nanoseconds as f64);
            }
            let (count, bytes) = (total.count.to_string(), HumanBytes(total.bytes).to_string());
            columns(f, [route.name(), &count, &bytes, &time, &bandwidth])?;
        }
        for (route, count) in &self.0.routines {
            writeln!(f, "Routines: {count} {route}.")?;
        }
        costliest(f, "Kernels launched", &self.0.kernels)?;
        costliest(f, "Programs compiled", &self.0.programs)?;
        (self.0.advice.iter()).try_for_each(|cause| writeln!(f, "Slower route: {cause}."))?;
        self.advice()
            .try_for_each(|text| writeln!(f, "Advice: {text}"))
    }
}

fn sum(totals: &BTreeMap<String, Total>) -> Total {
    let mut sum = Total::default();
    totals.values().for_each(|&total| sum += total);
    sum
}

fn costliest(
    f: &mut fmt::Formatter,
    heading: &str,
    totals: &BTreeMap<String, Total>,
) -> fmt::Result {
    let (all, time) = (sum(totals), |total: &Total| {
        Duration::from_nanos(total.nanoseconds)
    });
    if all.count != 0 {
        writeln!(f, "{heading}: {}, in {:.1?}.", all.count, time(&all))?;
    }
    let mut sorted = Vec::from_iter(totals);
    sorted.sort_by_key(|(_, total)| Reverse(total.nanoseconds));
    sorted
        .into_iter()
        .take(COSTLIEST)
        .try_for_each(|(name, total)| {
            // A name may hold anything, and must not steer the terminal.
            let name = name.replace(char::is_control, "?");
            writeln!(
                f,
                "{:>10.1?}{:>8} x  {name:.NAME_WIDTH$}",
                time(total),
                total.count
            )
        })
}

fn columns(f: &mut fmt::Formatter, cells: [&str; 5]) -> fmt::Result {
    let [route, count, bytes, time, bandwidth] = cells;
    let line = format!("{route:<18}{count:>10}{bytes:>13}{time:>10}{bandwidth:>14}");
    writeln!(f, "{}", line.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(route: Route, count: u64, bytes: u64) -> String {
        let mut totals = Totals::default();
        let nanoseconds = bytes / 40;
        totals.routes.insert(
            route,
            Total {
                count,
                bytes,
                nanoseconds,
            },
        );
        Summary(totals).to_string()
    }

    #[test]
    fn a_route_shows_its_bandwidth_unless_nothing_moved() {
        assert!(summary(Route::Pinned, 2, 1 << 30).ends_with("1.00 GiB    26.8ms    40.00 GB/s\n"));
        assert!(summary(Route::InPlace, 2, 1 << 30).ends_with("1.00 GiB\n"));
    }

    #[test]
    fn routines_are_summed_by_route_and_each_cause_is_told_once() {
        let share = r#"{"routines": {"transforms on the host": 2}, "advice": ["no cuFFT"]}"#;
        let text = Summary(Totals::read(share.repeat(2).as_bytes()).unwrap()).to_string();
        assert!(text.ends_with("Routines: 4 transforms on the host.\nSlower route: no cuFFT.\n"));
    }

    #[test]
    fn the_costliest_kernels_come_first_and_the_cheapest_only_count() {
        let share = |(name, millions): (&str, u64)| {
            let total =
                serde_json::json!({"count": 2, "bytes": 0, "nanoseconds": millions * 1_000_000});
            serde_json::json!({"kernels": {name: total}}).to_string()
        };
        let shares = [
            ("a", 1),
            ("b\n", 6),
            ("c", 5),
            ("d", 4),
            ("e", 3),
            ("f", 2),
            ("c", 5),
        ]
        .map(share);
        let text = Summary(Totals::read(shares.concat().as_bytes()).unwrap()).to_string();
        let lines = Vec::from_iter(text.lines().skip(1).map(str::trim));
        assert_eq!(
            lines[..3],
            [
                "Kernels launched: 14, in 26.0ms.",
                "10.0ms       4 x  c",
                "6.0ms       2 x  b?"
            ]
        );
        assert_eq!(lines[5..], ["2.0ms       2 x  f"]);
    }

    #[test]
    fn advice_comes_only_where_it_would_be_felt() {
        for (route, count, bytes, advice) in [
            (Route::Staged, 1, MUCH, Some("malloc_host")),
            (Route::Staged, 1, MUCH - 1, None),
            (Route::Driver, MANY, MANY * 64, Some("Gather")),
            (Route::Host, MANY, MANY * 64, None),
            (Route::Shadowed, 1, MUCH, Some("alignment")),
            (Route::WrittenBack, 1, MUCH, Some("set_write_back")),
        ] {
            let text = summary(route, count, bytes);
            assert_eq!(
                text.matches("Advice").count(),
                advice.iter().count(),
                "{text}"
            );
            assert!(text.contains(advice.unwrap_or_default()), "{text}");
        }
    }
}
