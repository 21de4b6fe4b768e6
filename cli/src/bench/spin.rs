//! A kernel that computes for as long as it is asked to, and leaves a result that can be verified.

use anyhow::{Result, bail};
use ur_api::ext;

use super::overlap::Job;
use super::timing::{self, Trial};
use crate::data::{MIB, compare};
use crate::memory::{DeviceMemory, Route};
use crate::ur::{Argument, Code, Device, Kernel, Queue};

const SHADER: &[u8] = include_bytes!("../../kernels/spin.spv");
pub const PORTABLE: &[u8] = include_bytes!("../../kernels/portable.spv");

/// The step that both kernels repeat. The increment is even, so an odd seed never reaches zero.
const STEP: Affine = Affine {
    multiplier: 69_069,
    increment: 12_346,
};
const WORD: usize = size_of::<u32>();
/// Every Vulkan device takes groups of this size.
const GROUP: usize = 128;
/// Enough work-items to occupy a large GPU.
const MOST_ITEMS: usize = 1 << 20;
/// This bounds the kernel's time if a timing is far off.
const MOST_ROUNDS: f64 = (1 << 24) as f64;

/// The form of the kernel that `device` runs, or the reason that it runs neither.
///
/// There is no PTX, because a native binary may use any memory, and so overlaps nothing in its queue.
pub fn code_for(device: &Device) -> Result<Code<'static>> {
    if device.adapter.name == "vulkan" {
        return Ok(Code::Native(SHADER));
    }
    if device.remark(ext::DEVICE_INFO_COMPILER).is_some() {
        return Ok(Code::Portable(PORTABLE));
    }
    match device.remark(ext::DEVICE_INFO_COMPILER_DIAGNOSIS) {
        Some(diagnosis) => bail!(diagnosis),
        None => bail!("the benchmark has no kernel for this adapter"),
    }
}

pub struct Spin<'a> {
    pub rounds: u32,
    queue: &'a Queue<'a>,
    kernel: Kernel<'a>,
    noise: &'a [u8],
    seeds: DeviceMemory<'a>,
    results: DeviceMemory<'a>,
}

impl<'a> Spin<'a> {
    /// It has a work-item for each 256 bytes of `noise`, so that it stays short beside a small copy.
    pub fn new(queue: &'a Queue<'a>, noise: &'a [u8]) -> Result<Self> {
        let items = (noise.len() / 256).next_multiple_of(GROUP).min(MOST_ITEMS);
        let noise = &noise[..items * WORD];
        let seeds = DeviceMemory::poisoned(queue, noise.len())?;
        seeds.upload(0, noise)?;
        Ok(Self {
            rounds: 1,
            queue,
            kernel: Kernel::new(queue, code_for(queue.device)?, c"spin")?,
            noise,
            seeds,
            results: DeviceMemory::poisoned(queue, noise.len())?,
        })
    }

    /// The rounds at which the kernel takes about as long as `other`, when each runs alone.
    pub fn rounds_to_match(&mut self, other: &mut dyn Trial) -> Result<u32> {
        calibrate(timing::quickest(other)?, |rounds| {
            self.rounds = rounds;
            timing::quickest(self)
        })
    }
}

impl Job for Spin<'_> {
    unsafe fn start(&mut self, queue: &Queue<'_>) -> Result<()> {
        let size = self.noise.len();
        let arguments = [
            Argument::Pointer(self.results.at(0, size)),
            Argument::Pointer(self.seeds.at(0, size)),
            Argument::Word(&self.rounds),
        ];
        // SAFETY: each work-item uses one word of each allocation, and the caller keeps both until
        // the queue has finished.
        unsafe { self.kernel.enqueue(queue, size / WORD, GROUP, arguments) }
    }
}

impl Trial for Spin<'_> {
    fn run(&mut self, times: u32) -> Result<()> {
        let queue = self.queue;
        // SAFETY: the memory belongs to this queue, so dropping it waits for the launches.
        (0..times).try_for_each(|_| unsafe { self.start(queue) })?;
        queue.finish()
    }

    fn poison(&mut self) -> Result<()> {
        self.results.poison()
    }

    fn verify(&self) -> Result<()> {
        let all_rounds = STEP.repeated(self.rounds);
        let (seeds, _) = self.noise.as_chunks();
        let expected: Vec<u8> = seeds
            .iter()
            .flat_map(|&seed| all_rounds.apply(u32::from_ne_bytes(seed)).to_ne_bytes())
            .collect();
        self.results.inspect(MIB, |at, bytes| {
            compare(at, bytes, &expected[at..][..bytes.len()])
        })
    }
}

/// The rounds for which `seconds_of` is near `wanted`. A launch also has a fixed cost, so scaling
/// the rounds once would fall short.
fn calibrate(wanted: f64, mut seconds_of: impl FnMut(u32) -> Result<f64>) -> Result<u32> {
    let mut rounds = 16;
    for _ in 0..16 {
        let shortfall = wanted / seconds_of(rounds)?;
        if (0.95..1.05).contains(&shortfall) {
            break;
        }
        rounds = (f64::from(rounds) * shortfall).clamp(1.0, MOST_ROUNDS) as u32;
    }
    Ok(rounds)
}

/// A multiplication and an addition, modulo 2³².
#[derive(Clone, Copy)]
struct Affine {
    multiplier: u32,
    increment: u32,
}

impl Affine {
    fn apply(self, value: u32) -> u32 {
        let product = value.wrapping_mul(self.multiplier);
        product.wrapping_add(self.increment)
    }

    /// One step that equals `times` of this, so that the host need not repeat a GPU's work.
    fn repeated(self, times: u32) -> Self {
        Self {
            multiplier: self.multiplier.wrapping_pow(times),
            increment: (0..times).fold(0, |value, _| self.apply(value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn calibration_allows_for_the_cost_of_a_launch() {
        // A large GPU, a CPU, and a driver whose launches cost half of the wanted time.
        for (wanted, launch, round) in [(5e-3, 1e-5, 4e-8), (3e-2, 1e-4, 1e-3), (2e-4, 1e-4, 1e-8)]
        {
            let seconds_of = |rounds| launch + round * f64::from(rounds);
            let rounds = calibrate(wanted, |rounds| Ok(seconds_of(rounds))).unwrap();
            let reached = seconds_of(rounds) / wanted;
            assert!((0.8..1.2).contains(&reached), "{rounds} reach {reached}");
        }
    }

    #[test]
    fn calibration_keeps_within_its_bounds() {
        assert_eq!(calibrate(1.0, |_| Ok(1e3)).unwrap(), 1);
        assert_eq!(calibrate(1.0, |_| Ok(0.0)).unwrap(), MOST_ROUNDS as u32);
    }

    #[test]
    #[ignore = "needs spirv-as"]
    fn the_portable_kernel_matches_its_text() {
        let text = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/portable.spvasm");
        let mut assembler = Command::new("spirv-as");
        assembler.args(["--target-env", "spv1.2", "-o", "-", text]);
        assert!(assembler.output().unwrap().stdout == PORTABLE);
    }
}
