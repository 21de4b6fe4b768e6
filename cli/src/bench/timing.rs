//! Times trials against each other.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Quick work is repeated until one timing lasts this long.
const SHORTEST_TIMING: Duration = Duration::from_millis(3);

/// Work whose memory is ready.
pub trait Trial {
    /// Does the work so many times. All of it has ended on the device when this returns.
    fn run(&mut self, times: u32) -> Result<()>;
    /// Spoils the destination, so that only a later run can make `verify` pass.
    fn poison(&mut self) -> Result<()>;
    fn verify(&self) -> Result<()>;
}

/// The median seconds that one run of each named trial takes.
///
/// The trials take turns, so that a noisy neighbour or a change of clock speed affects them all.
pub fn medians(
    trials: &mut [(&'static str, Box<dyn Trial + '_>)],
    repeats: usize,
) -> Result<Vec<f64>> {
    let mut series = Vec::new();
    for (name, trial) in trials.iter_mut() {
        series.push((warm_up(&mut **trial).context(*name)?, Vec::new()));
    }
    for repeat in 1..=repeats {
        for ((name, trial), (times, seconds)) in trials.iter_mut().zip(&mut series) {
            // Verifying costs more than the work and disturbs the caches, so it is done once.
            let measure = if repeat == repeats {
                time_and_verify
            } else {
                time
            };
            let elapsed = measure(&mut **trial, *times).context(*name)?;
            seconds.push(elapsed.as_secs_f64() / f64::from(*times));
        }
    }
    Ok(series
        .into_iter()
        .map(|(_, seconds)| median(seconds))
        .collect())
}

/// The least seconds that one run takes, of a few after a warm-up.
pub fn quickest(trial: &mut dyn Trial) -> Result<f64> {
    trial.run(1)?;
    (0..3).try_fold(f64::INFINITY, |least, _| {
        Ok(least.min(time(trial, 1)?.as_secs_f64()))
    })
}

/// Returns how many runs make one timing.
fn warm_up(trial: &mut dyn Trial) -> Result<u32> {
    // The first run starts threads and pins memory, so it is not timed.
    trial.run(1)?;
    let mut times = 1;
    // Take the better of two timings, so that one stall does not make quick work look slow.
    while time(trial, times)?.min(time(trial, times)?) < SHORTEST_TIMING && times < 1 << 20 {
        times *= 2;
    }
    Ok(times)
}

fn time(trial: &mut dyn Trial, times: u32) -> Result<Duration> {
    let start = Instant::now();
    trial.run(times)?;
    Ok(start.elapsed())
}

fn time_and_verify(trial: &mut dyn Trial, times: u32) -> Result<Duration> {
    trial.poison()?;
    let elapsed = time(trial, times)?;
    trial.verify()?;
    Ok(elapsed)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Does its work on the first run only, as a broken cache of commands would.
    #[derive(Default)]
    struct WorksOnce {
        has_run: bool,
        is_right: bool,
    }

    impl Trial for WorksOnce {
        fn run(&mut self, _: u32) -> Result<()> {
            self.is_right |= !std::mem::replace(&mut self.has_run, true);
            Ok(())
        }

        fn poison(&mut self) -> Result<()> {
            self.is_right = false;
            Ok(())
        }

        fn verify(&self) -> Result<()> {
            self.is_right.then_some(()).context("wrong bytes")
        }
    }

    #[test]
    fn bytes_left_by_the_warm_up_do_not_pass() {
        let error = medians(&mut [("lazy", Box::new(WorksOnce::default()))], 3).unwrap_err();
        assert_eq!(format!("{error:#}"), "lazy: wrong bytes");
    }

    #[test]
    fn the_median_ignores_an_outlier() {
        assert_eq!(median(vec![2.0, 900.0, 1.0]), 2.0);
        assert_eq!(median(vec![4.0, 900.0, 1.0, 2.0]), 3.0);
    }
}
