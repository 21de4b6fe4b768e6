//! Large transfers beside the same raw calls, and what a small change writes back.

use std::ptr::{null, null_mut};

use anyhow::Result;
use ferrule::{Buffer, Device, Queue};
use ferrule_loader as loader;
use ur_api::ur;

use crate::{ROUNDS, median, noise, seconds};

const SIZE: usize = 256 << 20;

pub fn run(device: Device) -> Result<()> {
    let mut source = noise(SIZE + 1);
    for (listed, raw) in Device::all()?.into_iter().zip(raw_devices()) {
        if listed == device {
            transfers(device, raw, &source[1..])?;
        }
    }
    small_change(device, &mut source[1..])
}

/// The two ways take turns, on the same pageable memory.
fn transfers(device: Device, raw: ur::DeviceHandle, source: &[u8]) -> Result<()> {
    let (queue, buffer, raw) = (Queue::on(device)?, Buffer::zeroed(SIZE)?, Raw::new(raw));
    let (mut back, mut times) = (vec![0; SIZE], [const { Vec::new() }; 4]);
    for _ in 0..ROUNDS {
        times[0].push(seconds(|| Ok(queue.write(&buffer, source)?))?);
        back.fill(0);
        times[1].push(seconds(|| Ok(queue.read(&mut back, &buffer)?))?);
        assert!(back == source);
        times[2].push(seconds(|| raw.write(source))?);
        back.fill(0);
        times[3].push(seconds(|| raw.read(&mut back))?);
        assert!(back == source);
    }
    let [write, read, raw_write, raw_read] = times.map(|rounds| SIZE as f64 / median(rounds) / 1e9);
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
            .find(|found| !found.is_empty())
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
        let mut made = Self::default();
        raw!(urContextCreate(1, &device, null(), &mut made.context));
        raw!(urQueueCreate(made.context, device, null(), &mut made.queue));
        raw!(urMemBufferCreate(
            made.context,
            ur::MemFlags::READ_WRITE,
            SIZE,
            null(),
            &mut made.buffer
        ));
        made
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
