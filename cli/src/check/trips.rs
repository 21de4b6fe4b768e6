//! The round trips. Each does the same to the device and to a plain model, guard bytes included,
//! and compares the two.

use anyhow::{Context, Result, ensure};

use super::kernels;
use super::need::Need;
use crate::data::{KIB, MIB, Noise, POISON, compare, pattern};
use crate::memory::{DeviceMemory, Pinned, Rows};
use crate::ur::{Buffer, Queue, SharedMemory};

pub struct Trip {
    pub name: &'static str,
    pub needs: &'static [Need],
    pub run: fn(&Queue) -> Result<()>,
}

pub const TRIPS: [Trip; 9] = [
    Trip {
        name: "small-copies",
        needs: &[Need::DeviceUsm],
        run: |queue| copies(queue, &[1, 63, 4 * KIB + 3]),
    },
    // The first size is just large enough to be staged. The last takes many chunks and threads.
    Trip {
        name: "large-copies",
        needs: &[Need::DeviceUsm],
        run: |queue| copies(queue, &[256 * KIB + 1, 2 * MIB + 3, 40 * MIB + 5]),
    },
    Trip {
        name: "strided-copy",
        needs: &[Need::DeviceUsm],
        run: |queue| strided_copy(queue, &mut vec![0; STRIDED_ROOM]),
    },
    Trip {
        name: "patterned-fills",
        needs: &[Need::DeviceUsm],
        run: patterned_fills,
    },
    Trip {
        name: "host-pointer-buffer",
        needs: &[],
        run: host_pointer_buffer,
    },
    // Drivers take other paths for memory that they know, and some have counted its offset twice.
    Trip {
        name: "strided-host-usm",
        needs: &[Need::DeviceUsm, Need::HostUsm],
        run: |queue| strided_copy(queue, &mut Pinned::new(queue, STRIDED_ROOM)?),
    },
    Trip {
        name: "strided-shared-usm",
        needs: &[Need::DeviceUsm, Need::SharedUsm],
        run: |queue| strided_copy(queue, &mut SharedMemory::new(queue, STRIDED_ROOM)?),
    },
    Trip {
        name: "kernel",
        needs: &[Need::DeviceUsm, Need::Kernels],
        run: kernels::reverse_in_groups,
    },
    Trip {
        name: "shared-atomics",
        needs: &[Need::SharedUsm, Need::Kernels],
        run: kernels::atomics_on_shared_memory,
    },
];

/// The guard bytes on each side. Being odd, they also misalign what lies between them.
const GUARD: usize = 67;
/// Enough for the rows of a strided copy, at either of the host's pitches.
const STRIDED_ROOM: usize = 4 * MIB;

fn guarded(bytes: &[u8]) -> Vec<u8> {
    [&[POISON; GUARD], bytes, &[POISON; GUARD]].concat()
}

pub fn holds(memory: &DeviceMemory, model: &[u8]) -> Result<()> {
    memory.inspect(model.len(), |offset, bytes| compare(offset, bytes, model))
}

fn copies(queue: &Queue, sizes: &[usize]) -> Result<()> {
    let mut noise = Noise::default();
    for &size in sizes {
        let source = &noise.first(size + 1)[1..];
        let model = guarded(source);
        let memory = DeviceMemory::poisoned(queue, model.len())?;
        memory.upload(GUARD, source)?;
        holds(&memory, &model).with_context(|| format!("after uploading {size} bytes"))?;

        let mut host = vec![POISON; model.len()];
        memory.download(GUARD, &mut host[GUARD..][..size])?;
        compare(0, &host, &model).with_context(|| format!("after downloading {size} bytes"))?;
    }
    Ok(())
}

/// The rows pass through `host`, at an offset.
fn strided_copy(queue: &Queue, host: &mut [u8]) -> Result<()> {
    let up = Rows {
        width: 1001,
        height: 3000,
        from_pitch: 1013,
        to_pitch: 1103,
    };
    let down = Rows {
        from_pitch: up.to_pitch,
        to_pitch: 1051,
        ..up
    };
    let mut noise = Noise::default();
    let source = noise.first(up.span(up.from_pitch));
    let model = |pitch| {
        let mut bytes = vec![POISON; up.span(pitch)];
        for (to, from) in bytes.chunks_mut(pitch).zip(source.chunks(up.from_pitch)) {
            to[..up.width].copy_from_slice(&from[..up.width]);
        }
        guarded(&bytes)
    };
    let (on_device, on_host) = (model(up.to_pitch), model(down.to_pitch));

    let memory = DeviceMemory::poisoned(queue, on_device.len())?;
    host[GUARD..][..source.len()].copy_from_slice(source);
    memory.upload_rows(GUARD, &host[GUARD..], up)?;
    holds(&memory, &on_device).context("after uploading")?;

    let host = &mut host[..on_host.len()];
    host.fill(POISON);
    memory.download_rows(GUARD, &mut host[GUARD..], down)?;
    compare(0, host, &on_host).context("after downloading")
}

fn patterned_fills(queue: &Queue) -> Result<()> {
    const REPEATS: usize = 40_001;
    for length in [1, 3, 16, 127] {
        let pattern = pattern(length);
        let model = guarded(&pattern.repeat(REPEATS));
        let memory = DeviceMemory::poisoned(queue, model.len())?;
        memory.fill(GUARD, length * REPEATS, &pattern)?;
        holds(&memory, &model).with_context(|| format!("with a pattern of {length} bytes"))?;
    }
    Ok(())
}

fn host_pointer_buffer(queue: &Queue) -> Result<()> {
    const SIZE: usize = MIB + 5;
    let mut model = Noise::default().first(SIZE).to_vec();
    let mut host = guarded(&model);
    let start = host[GUARD..].as_ptr();
    let mut buffer = Buffer::over(queue, &mut host[GUARD..][..SIZE])?;

    let (pattern, filled, mapped) = (pattern(4), 256..4352, 101..9001);
    buffer.fill(filled.clone(), &pattern)?;
    model[filled.clone()].copy_from_slice(&pattern.repeat(filled.len() / pattern.len()));

    buffer.map(mapped.clone(), |bytes| {
        let (found, wanted) = (bytes.as_ptr(), start.wrapping_add(mapped.start));
        ensure!(
            found == wanted,
            "the map is at {found:?}, but the host range is at {wanted:?}"
        );
        compare(mapped.start, bytes, &model[mapped.clone()]).context("in the map")?;
        bytes.reverse();
        Ok(())
    })?;
    model[mapped].reverse();

    let mut read = vec![POISON; SIZE];
    buffer.read(&mut read)?;
    compare(0, &read, &model).context("after the unmap")?;

    // These bytes reach the host range only if the release writes them back.
    let tail = SIZE - 999..SIZE;
    buffer.fill(tail.clone(), &[0x5b])?;
    model[tail].fill(0x5b);
    buffer.release()?;
    compare(0, &host, &guarded(&model)).context("after the release")
}
