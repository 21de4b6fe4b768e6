//! Large sizes and large numbers.

use ur_api::ext::DEVICE_INFO_BLOCKS_HELD as BLOCKS_HELD;

use crate::client::command::*;
use crate::client::*;

tests![Stress:
    a_pinned_download_just_over_4_gib,
    a_fill_larger_than_one_storage_binding,
    freed_memory_is_not_reused_under_a_copy,
    more_allocations_than_a_driver_allows,
    a_million_fills_with_no_finish,
    exhausted_memory_is_an_error_that_passes,
];

/// <https://github.com/ROCm/hip/issues/3716>
fn a_pinned_download_just_over_4_gib(f: &Fixture) {
    const SIZE: usize = (1 << 32) + 4096;
    if f.largest_allocation() < SIZE {
        let refusal = f
            .try_allocate(Kind::Device, null(), UsmPoolHandle::NULL, SIZE)
            .err();
        assert_eq!(refusal, Some(Status::INVALID_USM_SIZE));
        skip!(machine: "the device's largest allocation is under 4 GiB");
    }
    if available_bytes() < 2 * SIZE + 1024 * MIB {
        skip!(machine: "the machine has under 9 GiB of free memory");
    }
    let (device, host) = (f.allocate(Kind::Device, SIZE), f.allocate(Kind::Host, SIZE));
    let words = || {
        host.start
            .view(SIZE)
            .as_chunks_mut::<8>()
            .0
            .iter_mut()
            .zip(0u64..)
    };
    words().for_each(|(word, index)| *word = index.to_le_bytes());
    f.queue.run(copy(device.start, host.start, SIZE));
    host.start.view(SIZE).fill(0);
    f.queue.run(copy(host.start, device.start, SIZE));
    assert_eq!(
        words().position(|(word, index)| *word != index.to_le_bytes()),
        None
    );
}

/// <https://github.com/ggml-org/llama.cpp/pull/16354>
fn a_fill_larger_than_one_storage_binding(f: &Fixture) {
    let (memory, pattern) = (f.allocate(Kind::Device, 300 * MIB), noise(12));
    f.queue.push(fill(memory.start, &pattern, 300 * MIB));
    assert_repeats(&memory.bytes(), &pattern);

    // So too a strided fill and a strided copy whose rows lie that far apart.
    let (pitch, extent, rows) = (MIB + 1, [64, 280], noise(64 * 280));
    f.queue
        .push(fill_2d(memory.start + 1, pitch, &rows[..256], extent));
    let gathered = f.allocate(Kind::Device, rows.len());
    f.queue
        .push(copy_2d(gathered.start, 64, memory.start + 1, pitch, extent));
    assert_repeats(&gathered.bytes(), &rows[..256]);
}

/// <https://github.com/oneapi-src/unified-runtime/pull/2263>
fn freed_memory_is_not_reused_under_a_copy(f: &Fixture) {
    const SIZE: usize = 256 * MIB;
    let (first, host) = (f.allocate(Kind::Device, SIZE), HostMemory::zeroed(0, SIZE));
    let other = f.new_queue(QueueFlags::empty());
    f.queue.run(fill(first.start, &[0x21], SIZE));
    f.queue.push(copy(host.start(), first.start, SIZE));
    drop(first);
    let second = f.allocate(Kind::Device, SIZE);
    other.run(fill(second.start, &[0x42], SIZE));
    f.queue.finish();
    assert_repeats(host.bytes(), &[0x21]);
}

/// Vulkan promises only 4096 allocations. <https://github.com/kpet/clvk/issues/172>
fn more_allocations_than_a_driver_allows(f: &Fixture) {
    const COUNT: usize = 10_000;
    let (bytes, mut seen) = (noise(COUNT * 512), vec![0u8; COUNT * 512]);
    let new_pair = |_| {
        (
            f.create_buffer(MemFlags::READ_WRITE, 256, Ptr::NULL),
            f.allocate(Kind::Device, 256),
        )
    };
    let live: Vec<_> = (0..COUNT).map(new_pair).collect();
    for ((buffer, memory), source) in live.iter().zip(bytes.chunks(512).map(Ptr::of)) {
        f.queue.push(write(**buffer, 0, 256, source));
        f.queue.push(copy(memory.start, source + 256, 256));
    }
    f.queue.finish();
    assert!(f.counter(BLOCKS_HELD) < 1000);
    for ((buffer, memory), target) in live.iter().zip(seen.chunks_mut(512).map(Ptr::of_mut)) {
        f.queue.push(read(**buffer, 0, 256, target));
        f.queue.push(copy(target + 256, memory.start, 256));
    }
    f.queue.finish();
    assert_bytes(&seen, &bytes);
}

/// <https://github.com/oneapi-src/unified-runtime/issues/1947>
fn a_million_fills_with_no_finish(f: &Fixture) {
    let memory = f.allocate(Kind::Device, 64);
    let mut count = 0u32;
    for with_events in [false, true] {
        case!("with events: {with_events}");
        assert_flat_memory(1_000_000, || {
            count += 1;
            let pattern = count.to_le_bytes();
            match with_events {
                true => drop(f.queue.submit(fill(memory.start, &pattern, 64), &[])),
                false => f.queue.push(fill(memory.start, &pattern, 64)),
            }
        });
        assert_repeats(&memory.bytes(), &count.to_le_bytes());
    }
}

/// The memory is never touched, so a simulated device costs the machine only addresses.
fn exhausted_memory_is_an_error_that_passes(f: &Fixture) {
    let total = f.device.info::<u64>(DeviceInfo::GLOBAL_MEM_SIZE) as usize;
    let (size, bytes) = (f.largest_allocation().min(total / 8), noise(MIB));
    let (bystander, mut hoard) = (f.memory(Kind::Device, &bytes), Vec::new());
    let status = loop {
        match f.try_allocate(Kind::Device, null(), UsmPoolHandle::NULL, size) {
            Ok(_) if hoard.len() * size > total => {
                skip!(machine: "the system overcommits the device's memory")
            }
            Ok(memory) => hoard.push(memory),
            Err(status) => break status,
        }
    };
    assert!(
        [Status::OUT_OF_DEVICE_MEMORY, Status::OUT_OF_HOST_MEMORY].contains(&status),
        "{status:?}"
    );
    assert_bytes(&bystander.bytes(), &bytes);
    // Whatever the pools cache of it must make way for another size.
    let freed = hoard.drain(..).count();
    hoard.extend((0..freed).map(|_| f.allocate(Kind::Device, size / 4 * 3)));
}
