//! Bringing a mapped file to the device, beside the CUDA driver's plain upload.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, ensure};
use cudarc::driver::CudaContext;
use ferrule::{Buffer, Device, Queue};
use memmap2::Mmap;

use crate::{ROUNDS, is_first_cuda_device, kernel, median, seconds};

/// The bytes are taken from here on, so that they miss every alignment, as a model's tensors do.
const START: usize = 24;

struct Misaligned(Mmap);

impl AsRef<[u8]> for Misaligned {
    fn as_ref(&self) -> &[u8] {
        self.0.get(START..).unwrap_or_default()
    }
}

/// Each round maps the file afresh and allocates its memory.
pub fn run(device: Device, path: &Path) -> Result<()> {
    // SAFETY: we count on nobody changing the file while the benchmark runs.
    let open = || anyhow::Ok(Misaligned(unsafe { Mmap::map(&File::open(path)?) }?));
    let expected = open()?.as_ref().to_vec();
    let report = |name, round: &dyn Fn() -> Result<(f64, Vec<u8>)>| {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let (elapsed, found) = round()?;
            ensure!(found == expected, "{name} is wrong");
            times.push(elapsed * 1e3);
        }
        let (size, first, usual) = (expected.len(), times[0], median(times));
        println!(
            "  {size} mapped bytes by {name}: {first:.1} ms at first, {usual:.1} ms in the median"
        );
        Ok(())
    };

    if is_first_cuda_device(device)? {
        let stream = CudaContext::new(0)?.default_stream();
        report("the driver", &|| {
            let mut kept = None;
            let elapsed = seconds(|| {
                let file = open()?;
                kept = Some((stream.clone_htod(file.as_ref())?, file));
                Ok(stream.synchronize()?)
            })?;
            let found = kept
                .map(|(slice, _)| stream.clone_dtoh(&slice))
                .transpose()?;
            stream.synchronize()?;
            Ok((elapsed, found.unwrap_or_default()))
        })?;
    }
    let queue = Queue::on(device)?;
    let (fetch, copy) = (
        kernel(queue.context(), "fetch")?,
        Buffer::zeroed(expected.len())?,
    );
    report("Ferrule", &|| {
        let mut kept = None;
        let elapsed = seconds(|| {
            let buffer = kept.insert(Buffer::from_read_only_owner(open()?));
            // SAFETY: the kernel does nothing.
            Ok(unsafe { queue.dispatch(&fetch, 1, &[&*buffer]) }?.wait()?)
        })?;
        // Through the device, since a map would show the file itself.
        kept.map(|buffer| queue.copy(&copy, &buffer)).transpose()?;
        Ok((elapsed, copy.to_vec()?))
    })
}
