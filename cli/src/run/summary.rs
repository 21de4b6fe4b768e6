//! What `ferrule run --summary` prints: the bytes moved by each route, and what could be better.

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
                Duration::from_nanos(self.0.compilations.nanoseconds) >= LONG,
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
        let Total {
            count, nanoseconds, ..
        } = self.0.compilations;
        if count != 0 {
            writeln!(
                f,
                "Programs compiled: {count}, in {:.1?}.",
                Duration::from_nanos(nanoseconds)
            )?;
        }
        (self.0.advice.iter()).try_for_each(|cause| writeln!(f, "Slower route: {cause}."))?;
        self.advice()
            .try_for_each(|text| writeln!(f, "Advice: {text}"))
    }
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
