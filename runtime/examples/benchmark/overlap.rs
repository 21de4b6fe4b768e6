//! How much of an upload hides behind a kernel that takes about as long.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ferrule::{Device, Queue, QueueOptions, Usm};

use crate::{ROUNDS, kernel, median, noise, seconds};

const SIZE: usize = 256 << 20;
const ITEMS: usize = 4096;

pub fn run(device: Device) -> Result<()> {
    let first = Queue::on(device)?;
    let (context, on_device) = (first.context(), Usm::Device(device));
    let second = Queue::new(context, device)?;
    let unordered = Queue::with_options(context, device, QueueOptions::default().out_of_order())?;
    let (spin, states) = (
        kernel(context, "spin")?,
        context.alloc::<u32>(on_device, ITEMS)?,
    );
    let (bytes, target) = (
        Arc::<[u8]>::from(noise(SIZE)),
        context.alloc(on_device, SIZE)?,
    );

    // Does the upload on one queue and the kernel on the other, if each is given, and times it all.
    let time = |uploader: Option<&Queue>, launcher: Option<&Queue>, steps: u32| {
        first.fill(&target, 0)?;
        first.fill(&states, 0)?.wait()?;
        let elapsed = seconds(|| {
            // SAFETY: each work-item writes its own element.
            let launch =
                |queue: &Queue| unsafe { queue.dispatch(&spin, ITEMS, &[&states, &steps]) };
            let launched = launcher.map(launch).transpose()?;
            launcher.inspect(|queue| queue.flush());
            if let Some(queue) = uploader {
                queue.upload(&target, bytes.clone())?.wait()?;
            }
            Ok(launched.map_or(Ok(()), |event| event.wait())?)
        })?;
        let last = (0..steps).fold(ITEMS as u32 - 1, |x, _| (x ^ (x >> 7)).wrapping_mul(5) ^ 1);
        ensure!(launcher.is_none() || states.map()?[ITEMS - 1] == last);
        anyhow::Ok(elapsed)
    };
    let typical = |uploader, launcher, steps| {
        let rounds = (0..ROUNDS).map(|_| time(uploader, launcher, steps));
        let elapsed = median(rounds.collect::<Result<_>>()?);
        ensure!(uploader.is_none() || *target.map()? == *bytes);
        Ok(elapsed)
    };

    let (upload, mut steps) = (typical(Some(&first), None, 0)?, 1000);
    for _ in 0..3 {
        steps = (f64::from(steps) * upload / typical(None, Some(&first), steps)?) as u32 + 1;
    }
    let alone = typical(None, Some(&first), steps)?;
    println!(
        "  an upload of 256 MiB, pageable: {:.2} ms; a kernel: {:.2} ms",
        upload * 1e3,
        alone * 1e3
    );
    for (name, uploader, launcher) in [
        ("one out-of-order queue", &unordered, &unordered),
        ("two queues", &second, &first),
        ("one in-order queue", &first, &first),
    ] {
        let both = typical(Some(uploader), Some(launcher), steps)?;
        let hidden = 100.0 * (upload + alone - both) / upload.min(alone);
        println!(
            "  both on {name}: {:.2} ms, which hides {hidden:.0}% of the shorter",
            both * 1e3
        );
    }
    Ok(())
}
