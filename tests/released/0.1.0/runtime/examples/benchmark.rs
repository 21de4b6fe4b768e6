//! What the safe API costs, beside baselines from the same run. Build it with `--release`.

use std::hint::black_box;
use std::ptr::{null, null_mut};
use std::time::Instant;

use ferrule::{Arena, Buffer, Device, Queue, Result};
use ferrule_loader as loader;
use ur_api::ur;

const SIZE: usize = 256 << 20;
const ROUNDS: usize = 9;

fn main() -> Result<()> {
    let mut source = vec![0; SIZE + 1];
    fastrand::Rng::with_seed(1).fill(&mut source);
    let devices = Device::all()?;
    for (&device, raw) in devices.iter().zip(raw_devices()) {
        println!("{device:?}");
        transfers(device, raw, &source[1..])?;
        small_change(device, &mut source[1..])?;
    }
    lookups()
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The two ways take turns, on the same pageable memory.
fn transfers(device: Device, raw: ur::DeviceHandle, source: &[u8]) -> Result<()> {
    let (queue, buffer, raw) = (Queue::on(device)?, Buffer::zeroed(SIZE)?, Raw::new(raw));
    let (mut back, mut times) = (vec![0; SIZE], [const { Vec::new() }; 4]);
    for _ in 0..ROUNDS {
        times[0].push(seconds(|| queue.write(&buffer, source))?);
        back.fill(0);
        times[1].push(seconds(|| queue.read(&mut back, &buffer))?);
        assert!(back == source);
        times[2].push(seconds(|| raw.write(source))?);
        back.fill(0);
        times[3].push(seconds(|| raw.read(&mut back))?);
        assert!(back == source);
    }
    let [write, read, raw_write, raw_read] = times.map(|it| SIZE as f64 / median(it) / 1e9);
    for (name, safe, raw) in [("write", write, raw_write), ("read", read, raw_read)] {
        let share = 100.0 * safe / raw;
        println!("  {name:5} 256 MiB: {safe:.2} GB/s, raw calls {raw:.2} GB/s, {share:.0}%");
    }
    Ok(())
}

fn small_change(device: Device, bytes: &mut [u8]) -> Result<()> {
    let (queue, mut expected) = (Queue::on(device)?, bytes.to_vec());
    let (changed, value) = (SIZE / 2..SIZE / 2 + 64, !bytes[SIZE / 2]);
    expected[changed.clone()].fill(value);
    let before = device.counters()?.bytes_written_back;
    let by_runtime = ferrule::scope(|scope| {
        let buffer = scope.buffer(bytes);
        queue.copy(&Buffer::zeroed(SIZE)?, &buffer)?;
        queue.fill(&buffer.slice(changed)?, value)?;
        buffer.close()?;
        Ok(buffer.counters().bytes_written_back)
    })?;
    let by_adapter = device.counters()?.bytes_written_back - before;
    assert!(bytes == expected);
    println!(
        "  64 of {SIZE} bytes changed: the runtime wrote back {by_runtime}, the adapter {by_adapter}"
    );
    Ok(())
}

fn lookups() -> Result<()> {
    const COUNT: usize = 1_000_000;
    let (arena, mut random) = (Arena::default(), fastrand::Rng::with_seed(2));
    let malloc = |_| arena.malloc(random.usize(64..4096));
    let starts = (0..COUNT).map(malloc).collect::<Result<Vec<_>>>()?;
    let probe = |_| (starts[random.usize(..COUNT)], random.usize(..64));
    let probes: Vec<_> = (0..COUNT).map(probe).collect();
    let resolved = seconds(|| {
        for &(start, offset) in &probes {
            assert_eq!(arena.resolve(start + offset)?.1, offset);
        }
        Ok(())
    })?;
    let searched = seconds(|| {
        for &(start, offset) in &probes {
            let after = black_box(&starts).partition_point(|&it| it <= start + offset);
            assert_eq!(starts[after - 1], start);
        }
        Ok(())
    })?;
    let [resolved, searched] = [resolved, searched].map(|it| it * 1e9 / COUNT as f64);
    println!(
        "a random lookup among {COUNT} allocations: {resolved:.0} ns, a binary search {searched:.0} ns"
    );
    Ok(())
}

macro_rules! raw {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: the handles are live, each pointer has the room stated, and transfers block.
        let status = unsafe { loader::$function($($argument),*) };
        assert_eq!(status, ur::Status::SUCCESS, stringify!($function));
    }};
}

fn list<T: Clone + Default>(get: impl Fn(u32, *mut T, *mut u32)) -> Vec<T> {
    let mut count = 0;
    get(0, null_mut(), &mut count);
    let mut list = vec![T::default(); count as usize];
    if count > 0 {
        get(count, list.as_mut_ptr(), null_mut());
    }
    list
}

/// In the order of `Device::all`.
fn raw_devices() -> impl Iterator<Item = ur::DeviceHandle> {
    let devices = |platform| {
        list(|n, to, count| {
            raw!(urDeviceGetSelected(
                platform,
                ur::DeviceType::ALL,
                n,
                to,
                count
            ))
        })
    };
    let adapters = list(|n, to, count| raw!(urAdapterGet(n, to, count)));
    adapters.into_iter().flat_map(move |adapter| {
        let platforms = list(|n, to, count| raw!(urPlatformGet(adapter, n, to, count)));
        platforms
            .into_iter()
            .map(devices)
            .find(|it| !it.is_empty())
            .unwrap_or_default()
    })
}

#[derive(Default)]
struct Raw {
    context: ur::ContextHandle,
    queue: ur::QueueHandle,
    buffer: ur::MemHandle,
}

impl Raw {
    fn new(device: ur::DeviceHandle) -> Self {
        let mut it = Self::default();
        raw!(urContextCreate(1, &device, null(), &mut it.context));
        raw!(urQueueCreate(it.context, device, null(), &mut it.queue));
        raw!(urMemBufferCreate(
            it.context,
            ur::MemFlags::READ_WRITE,
            SIZE,
            null(),
            &mut it.buffer
        ));
        it
    }

    fn write(&self, from: &[u8]) -> Result<()> {
        raw!(urEnqueueMemBufferWrite(
            self.queue,
            self.buffer,
            true,
            0,
            from.len(),
            from.as_ptr().cast(),
            0,
            null(),
            null_mut()
        ));
        Ok(())
    }

    fn read(&self, to: &mut [u8]) -> Result<()> {
        raw!(urEnqueueMemBufferRead(
            self.queue,
            self.buffer,
            true,
            0,
            to.len(),
            to.as_mut_ptr().cast(),
            0,
            null(),
            null_mut()
        ));
        Ok(())
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        raw!(urMemRelease(self.buffer));
        raw!(urQueueRelease(self.queue));
        raw!(urContextRelease(self.context));
    }
}
