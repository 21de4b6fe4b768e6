//! Timestamps: the queries that take them, and their conversion to the host's clock.

use std::sync::Arc;

use ash::ext::calibrated_timestamps;
use ash::vk;
use parking_lot::Mutex;
use ur_api::{Result, clock};

use crate::gpu::Gpu;
use crate::physical::CLOCKS;
use crate::status::Checked;

/// The nanoseconds for which the two clocks are trusted not to drift apart.
const CALIBRATION_LIFE: u64 = 1_000_000_000;

pub struct Clock {
    calibration: Option<calibrated_timestamps::Device>,
    anchor: Mutex<Option<Anchor>>,
    tick: Tick,
}

/// One moment on both clocks.
#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    time: u64,
}

#[derive(Clone, Copy)]
struct Tick {
    nanoseconds: f64,
    /// The width of the counter, which wraps.
    bits: u32,
}

impl Tick {
    fn time(self, anchor: Anchor, ticks: u64) -> u64 {
        let unused = u64::BITS - self.bits;
        let since = (ticks.wrapping_sub(anchor.ticks) << unused) as i64 >> unused;
        anchor
            .time
            .saturating_add_signed((since as f64 * self.nanoseconds) as i64)
    }
}

impl Clock {
    /// None if the device takes no timestamps.
    pub fn new(gpu: &Gpu) -> Option<Self> {
        let physical = &gpu.physical;
        let calibration = || calibrated_timestamps::Device::new(&physical.instance.raw, gpu);
        (physical.compute.timestamp_bits > 0).then(|| Self {
            calibration: physical.calibrated.then(calibration),
            anchor: Mutex::new(None),
            tick: Tick {
                nanoseconds: physical.properties.limits.timestamp_period.into(),
                bits: physical.compute.timestamp_bits,
            },
        })
    }

    /// The host's time at `ticks`, which is known to lie between `earliest` and now.
    pub fn time(&self, ticks: u64, earliest: u64) -> Result<u64> {
        let now = clock::now();
        let mut anchor = self.anchor.lock();
        if let Some(calibration) = &self.calibration
            && anchor.is_none_or(|anchor| anchor.time + CALIBRATION_LIFE < now)
        {
            let clocks =
                CLOCKS.map(|clock| vk::CalibratedTimestampInfoEXT::default().time_domain(clock));
            // SAFETY: the extension is enabled, and offers both clocks.
            let (read, _) = unsafe { calibration.get_calibrated_timestamps(&clocks) }
                .of("vkGetCalibratedTimestampsEXT")?;
            *anchor = Some(Anchor {
                ticks: read[0],
                time: read[1],
            });
        }
        let estimate = anchor.map_or(0, |anchor| self.tick.time(anchor, ticks));
        let time = estimate.max(earliest).min(now);
        // With no calibration to go by, each estimate that proves impossible corrects the next.
        if time != estimate && self.calibration.is_none() {
            *anchor = Some(Anchor { ticks, time });
        }
        Ok(time)
    }
}

/// The timestamp queries of one batch.
pub struct Queries {
    pub raw: vk::QueryPool,
    gpu: Arc<Gpu>,
}

impl Queries {
    pub fn new(gpu: &Arc<Gpu>, count: u32) -> Result<Self> {
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::TIMESTAMP)
            .query_count(count);
        // SAFETY: the pool is new, so nothing uses the queries that are reset.
        let raw = unsafe {
            let raw = gpu.create_query_pool(&info, None).of("vkCreateQueryPool")?;
            gpu.reset_query_pool(raw, 0, count);
            raw
        };
        Ok(Self {
            raw,
            gpu: gpu.clone(),
        })
    }

    /// Reads the first `count` queries, and makes them ready for another use.
    ///
    /// # Safety
    /// A batch that has ended wrote them.
    pub unsafe fn take(&self, count: usize) -> Result<Vec<u64>> {
        let mut ticks = vec![0; count];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: as the caller promises.
        unsafe {
            self.gpu
                .get_query_pool_results(self.raw, 0, &mut ticks, flags)
                .of("vkGetQueryPoolResults")?;
            self.gpu.reset_query_pool(self.raw, 0, count as u32);
        }
        Ok(ticks)
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        // SAFETY: a batch is dropped only when the device is done with it.
        unsafe { self.gpu.destroy_query_pool(self.raw, None) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_counter_wraps_in_both_directions() {
        let tick = Tick {
            nanoseconds: 52.5,
            bits: 36,
        };
        let last = (1 << 36) - 1;
        assert_eq!(
            tick.time(
                Anchor {
                    ticks: last,
                    time: 1000
                },
                3
            ),
            1210
        );
        assert_eq!(
            tick.time(
                Anchor {
                    ticks: 3,
                    time: 1000
                },
                last
            ),
            790
        );
    }
}
