//! How many work-items of a kernel may go in one submission, before a watchdog takes the GPU for hung.
//!
//! The work of a kernel with no loop is bounded by its length. Any other is timed as it runs, and
//! is launched in small parts until a time is known.

use parking_lot::Mutex;

use crate::stream::Stamp;

/// The shortest watchdogs allow about two seconds, and a kernel's time may depend on its data.
const TARGET_NANOSECONDS: f64 = 1e8;
/// The operations that a slow compute unit runs in that time.
const UNIT_OPERATIONS: usize = 1 << 31;
/// The work-items that a compute unit runs at once. Fewer would take as long.
const UNIT_ITEMS: usize = 2048;
/// A driver that does not tell its compute units is said to have one.
const FIRST_PART: usize = 1 << 16;
/// How far a time is trusted beyond the size that it was taken at.
const GROWTH: usize = 256;
/// Timing slows a short launch, so one that is far below its limit is timed
/// only once in this many launches.
const INTERVAL: usize = 64;

pub enum Pace {
    Fixed(usize),
    Timed { wave: usize, state: Mutex<State> },
}

pub struct State {
    items: usize,
    /// The launches since one was last timed.
    untimed: usize,
    /// The start and the end of a launch that may not have run yet, and its work-items.
    sample: Option<([Stamp; 2], usize)>,
}

impl Pace {
    /// For a device that has no watchdog.
    pub const UNLIMITED: Self = Self::Fixed(usize::MAX);

    pub fn new(operations: Option<u32>, units: u32) -> Self {
        let wave = units as usize * UNIT_ITEMS;
        match operations {
            Some(count) => {
                Self::Fixed(wave.max(units as usize * UNIT_OPERATIONS / count.max(1) as usize))
            }
            None => Self::Timed {
                wave,
                state: Mutex::new(State {
                    items: wave.max(FIRST_PART),
                    untimed: INTERVAL,
                    sample: None,
                }),
            },
        }
    }

    pub fn most_items(&self) -> usize {
        match self {
            Self::Fixed(items) => *items,
            Self::Timed { wave, state } => {
                let mut state = state.lock();
                state.learn(*wave);
                state.items
            }
        }
    }

    /// Whether a launch of this size would tell something new.
    pub fn wants_time(&self, items: usize) -> bool {
        let Self::Timed { wave, state } = self else {
            return false;
        };
        let mut state = state.lock();
        state.untimed += 1;
        let is_due = state.untimed > INTERVAL || items > state.items / 4;
        is_due && items >= *wave && state.sample.is_none()
    }

    pub fn note(&self, stamps: [Stamp; 2], items: usize) {
        if let Self::Timed { state, .. } = self {
            let mut state = state.lock();
            (state.sample, state.untimed) = (Some((stamps, items)), 0);
        }
    }
}

impl State {
    fn learn(&mut self, wave: usize) {
        if let Some(([start, end], items)) = &self.sample
            && let Some((start, end)) = start.get().zip(end.get())
        {
            let fitting = *items as f64 * TARGET_NANOSECONDS / end.saturating_sub(*start) as f64;
            let trusted = items.saturating_mul(GROWTH).max(self.items);
            (self.items, self.sample) = ((fitting as usize).clamp(wave, trusted), None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(pace: &Pace, items: usize, nanoseconds: u64) -> usize {
        assert!(pace.wants_time(items));
        let stamps: [Stamp; 2] = Default::default();
        pace.note(stamps.clone(), items);
        let before = pace.most_items();
        assert!(!pace.wants_time(items), "one sample is enough at a time");
        stamps[0].get_or_init(|| 500);
        assert_eq!(pace.most_items(), before, "the launch has not ended");
        stamps[1].get_or_init(|| 500 + nanoseconds);
        pace.most_items()
    }

    #[test]
    fn parts_follow_the_last_time() {
        let pace = Pace::new(None, 1);
        assert_eq!(pace.most_items(), FIRST_PART);
        assert_eq!(after(&pace, FIRST_PART, 0), FIRST_PART * GROWTH);
        assert_eq!(after(&pace, 1 << 23, 3_200_000_000), 1 << 18);
        assert_eq!(after(&pace, 1 << 18, u64::MAX / 2), UNIT_ITEMS);
        assert!(!pace.wants_time(UNIT_ITEMS - 1));
    }

    #[test]
    fn a_short_launch_is_timed_now_and_then() {
        let pace = Pace::new(None, 1);
        after(&pace, FIRST_PART, 1);
        assert_eq!(
            (0..).position(|_| pace.wants_time(FIRST_PART)),
            Some(INTERVAL - 1)
        );
    }

    #[test]
    fn a_kernel_with_no_loop_is_never_timed() {
        let pace = Pace::new(Some(1 << 10), 4);
        assert_eq!(pace.most_items(), 1 << 23);
        assert!(!pace.wants_time(1 << 30));
    }
}
