//! The five rules of `docs/reference/host-pointers.md`, which hold under every policy at every
//! alignment.

use libc::{PROT_NONE, PROT_READ};
use ur_api::ext::{
    DEVICE_INFO_BYTES_WRITTEN_BACK as BYTES_WRITTEN_BACK, DEVICE_INFO_SHADOWS_MADE as SHADOWS_MADE,
    DEVICE_INFO_WRITE_BACKS as WRITE_BACKS,
};

use crate::client::command::*;
use crate::client::*;

tests![EveryPolicy:
    one_shadow_and_one_copy_home,
    sub_buffers_share_the_shadow,
    a_map_is_the_host_range,
    a_sub_buffer_map_is_the_host_range,
    the_last_release_brings_the_bytes_home,
    a_sub_buffer_may_be_the_last_reference,
    release_waits_for_queued_writes,
    queued_reads_do_not_touch_a_released_range,
    stores_to_a_live_map_survive_release,
    only_changed_ranges_go_home,
    gaps_between_rows_do_not_go_home,
    mapped_bytes_do_not_go_home_twice,
    unchanged_memory_is_never_written,
    a_read_only_file_is_never_written,
    writes_over_read_only_memory_are_refused,
    the_host_range_is_an_operand_of_its_own_buffer,
    neighbouring_buffers_share_a_page,
    usm_can_be_the_host_range,
    unified_memory_may_be_freed_before_release,
];

/// Runs `test` on host memory of about `size` bytes, at and either side of each alignment that a
/// device may care for, with the bytes that it starts with.
fn each_host(size: usize, test: impl Fn(&HostMemory, Vec<u8>)) {
    for (misalignment, extra) in [
        (0, 0),
        (0, 5),
        (1, 0),
        (4, 904),
        (63, 1),
        (64, 0),
        (256, 0),
        (PAGE - 1, 2),
    ] {
        case!("{} bytes at page + {misalignment}", size + extra);
        let bytes = noise(size + extra);
        test(&HostMemory::new(misalignment, &bytes), bytes);
    }
}

/// <https://github.com/intel/llvm/pull/21694>
fn one_shadow_and_one_copy_home(_: &Fixture) {
    for also in [MemFlags::empty(), MemFlags::ALLOC_COPY_HOST_POINTER] {
        each_host(4096, |host, _| {
            let f = Fixture::new();
            let counts = f.rise([SHADOWS_MADE, WRITE_BACKS], || {
                let buffer = f.create_buffer(
                    MemFlags::READ_WRITE | MemFlags::USE_HOST_POINTER | also,
                    host.size(),
                    host.start(),
                );
                f.queue.run(fill_buffer(*buffer, 0, &[0x5A], host.size()));
            });
            assert!(counts.iter().all(|&count| count <= 1), "{counts:?}");
            assert!(counts[0] <= counts[1], "a shadow went home uncounted");
            assert_repeats(host.bytes(), &[0x5A]);
            host.protect(PROT_NONE);
            drop(f);
        });
    }
}

fn sub_buffers_share_the_shadow(f: &Fixture) {
    each_host(PAGE, |host, mut expected| {
        let counts = f.rise([SHADOWS_MADE, WRITE_BACKS], || {
            let buffer = f.buffer_over(host);
            for origin in [0, 1, 64, 1001] {
                let bytes = noise(100);
                f.queue.write(&buffer.part(origin, 100), 0, &bytes);
                expected[origin..][..100].copy_from_slice(&bytes);
            }
        });
        assert!(counts.iter().all(|&count| count <= 1), "{counts:?}");
        assert_bytes(host.bytes(), &expected);
    });
}

/// <https://github.com/intel/llvm/pull/22169>
fn a_map_is_the_host_range(f: &Fixture) {
    each_host(4096, |host, _| {
        let (buffer, mut expected) = (f.buffer_over(host), vec![0x33; host.size()]);
        f.queue.push(fill_buffer(*buffer, 0, &[0x33], host.size()));
        let mapped = f
            .queue
            .map(&buffer, MapFlags::READ | MapFlags::WRITE, 100, 50);
        assert_eq!(mapped, host.start() + 100);
        assert_repeats(mapped.view(50), &[0x33]);
        mapped.store(&[0x44; 50]);
        f.queue.push(unmap(*buffer, mapped));
        expected[100..150].fill(0x44);
        assert_bytes(&f.queue.read(&buffer), &expected);
        drop(buffer);
        assert_bytes(host.bytes(), &expected);
    });
}

fn a_sub_buffer_map_is_the_host_range(f: &Fixture) {
    each_host(PAGE, |host, _| {
        let (buffer, bytes) = (f.buffer_over(host), noise(PAGE));
        let part = buffer.part(1001, 500);
        f.queue.write(&buffer, 0, &bytes);
        let mapped = f.queue.map(&part, MapFlags::READ, 7, 100);
        assert_eq!(mapped, host.start() + 1008);
        assert_bytes(mapped.view(100), &bytes[1008..1108]);
        f.queue.unmap(&part, mapped);
    });
}

fn the_last_release_brings_the_bytes_home(f: &Fixture) {
    each_host(MIB, |host, mut expected| {
        let (buffer, bytes) = (f.buffer_over(host), noise(300 * KIB));
        let (second_reference, source) = (buffer.clone(), f.buffer(&bytes));
        f.queue
            .push(copy_buffer(*buffer, 1, *source, 0, bytes.len()));
        drop(buffer);
        f.queue.push(write(
            *second_reference,
            700 * KIB,
            bytes.len(),
            Ptr::of(&bytes),
        ));
        drop(second_reference);
        for offset in [1, 700 * KIB] {
            expected[offset..][..bytes.len()].copy_from_slice(&bytes);
        }
        assert_bytes(host.bytes(), &expected);
    });
}

fn a_sub_buffer_may_be_the_last_reference(f: &Fixture) {
    each_host(PAGE, |host, mut expected| {
        let buffer = f.buffer_over(host);
        let part = buffer.part(1001, 500);
        f.queue.write(&buffer, 0, &[1; 10]);
        drop(buffer);
        f.queue.push(fill_buffer(*part, 4, &[2], 10));
        drop(part);
        expected[..10].fill(1);
        expected[1005..1015].fill(2);
        assert_bytes(host.bytes(), &expected);
    });
}

fn release_waits_for_queued_writes(f: &Fixture) {
    each_host(PAGE, |host, _| {
        let (buffer, gate) = (f.buffer_over(host), f.queue.gate());
        f.queue.push(fill_buffer(*buffer, 0, &[7], host.size()));
        gate.open_during(|| drop(buffer));
        assert_repeats(host.bytes(), &[7]);
        host.protect(PROT_NONE);
        f.queue.finish();
    });
}

/// The release may wait for the read, or leave it a copy.
fn queued_reads_do_not_touch_a_released_range(f: &Fixture) {
    each_host(PAGE, |host, bytes| {
        let (buffer, target) = (f.buffer_over(host), f.buffer(&noise(host.size())));
        let gate = f.queue.gate();
        f.queue
            .push(copy_buffer(*target, 0, *buffer, 0, host.size()));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                drop(buffer);
                host.protect(PROT_NONE);
            });
            gate.linger();
            gate.open();
        });
        assert_bytes(&f.queue.read(&target), &bytes);
    });
}

fn stores_to_a_live_map_survive_release(f: &Fixture) {
    each_host(PAGE, |host, _| {
        let buffer = f.buffer_over(host);
        f.queue.push(fill_buffer(*buffer, 0, &[1], host.size()));
        f.queue
            .map(&buffer, MapFlags::WRITE, 0, 100)
            .store(&[2; 100]);
        drop(buffer);
        assert_repeats(&host.bytes()[..100], &[2]);
        assert_repeats(&host.bytes()[100..], &[1]);
    });
}

fn only_changed_ranges_go_home(f: &Fixture) {
    each_host(MIB, |host, mut expected| {
        let [bytes_home] = f.rise([BYTES_WRITTEN_BACK], || {
            let buffer = f.buffer_over(host);
            for offset in [3, 40, MIB - 64] {
                f.queue.push(fill_buffer(*buffer, offset, &[6], 64));
                expected[offset..][..64].fill(6);
            }
            assert_bytes(&f.queue.read(&buffer), &expected);
        });
        assert!(
            [0, 101 + 64].contains(&bytes_home),
            "{bytes_home} bytes went home"
        );
        assert_bytes(host.bytes(), &expected);
    });
}

fn gaps_between_rows_do_not_go_home(f: &Fixture) {
    let (rows, extent) = (Rect::rows(5, 64 * KIB), [100, 16, 1]);
    each_host(MIB, |host, mut expected| {
        let bytes = noise(1600);
        let [bytes_home] = f.rise([BYTES_WRITTEN_BACK], || {
            f.queue.run(write_rect(
                *f.buffer_over(host),
                rows,
                Ptr::of(&bytes),
                Rect::PACKED,
                extent,
            ));
        });
        assert!(
            [0, 1600].contains(&bytes_home),
            "{bytes_home} bytes went home"
        );
        rows.scatter(extent, &mut expected, &bytes);
        assert_bytes(host.bytes(), &expected);
    });
}

fn mapped_bytes_do_not_go_home_twice(f: &Fixture) {
    each_host(PAGE, |host, _| {
        let buffer = f.buffer_over(host);
        let look = || {
            f.queue.unmap(
                &buffer,
                f.queue.map(&buffer, MapFlags::READ, 0, host.size()),
            )
        };
        f.queue.push(fill_buffer(*buffer, 0, &[3], host.size()));
        look();
        host.protect(PROT_READ);
        assert_eq!(f.rise([WRITE_BACKS], look), [0]);
        assert_eq!(f.rise([WRITE_BACKS], || drop(buffer)), [0]);
        assert_repeats(host.bytes(), &[3]);
    });
}

/// Reads the buffer in every way that there is, and releases it.
fn only_read(f: &Fixture, buffer: Buffer, expected: &[u8]) {
    let size = expected.len();
    assert_bytes(&f.queue.read(&buffer), expected);
    let other = f.buffer(&noise(size));
    f.queue.push(copy_buffer(*other, 0, *buffer, 0, size));
    assert_bytes(&f.queue.read(&other), expected);
    let mapped = f.queue.map(&buffer, MapFlags::READ, 0, size);
    assert_bytes(mapped.view(size), expected);
    f.queue.unmap(&buffer, mapped);
}

fn unchanged_memory_is_never_written(f: &Fixture) {
    for access in [MemFlags::READ_ONLY, MemFlags::READ_WRITE] {
        each_host(2 * PAGE, |host, bytes| {
            host.protect(PROT_READ);
            let buffer = f.create_buffer(
                access | MemFlags::USE_HOST_POINTER,
                host.size(),
                host.start(),
            );
            assert_eq!(f.rise([WRITE_BACKS], || only_read(f, buffer, &bytes)), [0]);
        });
    }
}

/// <https://github.com/ggml-org/llama.cpp/pull/6622>
fn a_read_only_file_is_never_written(f: &Fixture) {
    let bytes = noise(MIB + PAGE);
    let file = HostMemory::read_only_file(&bytes);
    for offset in [0, 1] {
        let buffer = f.create_buffer(
            MemFlags::READ_ONLY | MemFlags::USE_HOST_POINTER,
            MIB,
            file.start() + offset,
        );
        only_read(f, buffer, &bytes[offset..][..MIB]);
    }
}

fn writes_over_read_only_memory_are_refused(f: &Fixture) {
    each_host(PAGE, |host, bytes| {
        host.protect(PROT_READ);
        let buffer = f.create_buffer(
            MemFlags::READ_ONLY | MemFlags::USE_HOST_POINTER,
            host.size(),
            host.start(),
        );
        let (other, part, mapped) = (f.buffer(&noise(8)), buffer.part(1, 8), Default::default());
        for command in [
            write(*buffer, 0, 8, Ptr::of(&bytes)),
            copy_buffer(*buffer, 0, *other, 0, 8),
            fill_buffer(*part, 0, &[1], 8),
            map(*buffer, MapFlags::WRITE, 0, 8, &mapped),
        ] {
            f.refuses(Status::INVALID_OPERATION, command);
        }
        only_read(f, buffer, &bytes);
    });
}

/// libsycl writes back with a read whose destination is the buffer's own host pointer.
fn the_host_range_is_an_operand_of_its_own_buffer(f: &Fixture) {
    each_host(PAGE, |host, _| {
        let (buffer, bytes) = (f.buffer_over(host), noise(host.size()));
        f.queue.push(fill_buffer(*buffer, 0, &[9], host.size()));
        f.queue.run(read(*buffer, 0, host.size(), host.start()));
        assert_repeats(host.bytes(), &[9]);

        host.start().store(&bytes);
        f.queue.run(write(*buffer, 0, host.size(), host.start()));
        assert_bytes(&f.queue.read(&buffer), &bytes);
        drop(buffer);
        assert_bytes(host.bytes(), &bytes);
    });
}

fn neighbouring_buffers_share_a_page(f: &Fixture) {
    each_host(PAGE, |host, _| {
        let buffers = [0, 1, 2].map(|index| {
            f.create_buffer(
                MemFlags::USE_HOST_POINTER,
                1000,
                host.start() + index * 1000,
            )
        });
        for (buffer, value) in buffers.iter().zip(1..) {
            f.queue.push(fill_buffer(**buffer, 0, &[value], 1000));
        }
        drop(buffers);
        assert_bytes(
            &host.bytes()[..3000],
            &[[1; 1000], [2; 1000], [3; 1000]].concat(),
        );
    });
}

fn usm_can_be_the_host_range(f: &Fixture) {
    for (kind, offset) in [
        (Kind::Host, 0),
        (Kind::Host, 1),
        (Kind::Shared, 0),
        (Kind::Shared, 1),
    ] {
        case!("{kind:?} + {offset}");
        let mut expected = noise(3 * PAGE);
        let memory = f.memory(kind, &expected);
        let buffer = f.create_buffer(MemFlags::USE_HOST_POINTER, 2 * PAGE, memory.start + offset);
        f.queue.push(copy_buffer(*buffer, PAGE, *buffer, 0, PAGE));
        drop(buffer);
        expected.copy_within(offset..offset + PAGE, offset + PAGE);
        assert_bytes(&memory.bytes(), &expected);
    }
}

/// libsycl does this to its own memory on a device that reports unified memory.
fn unified_memory_may_be_freed_before_release(f: &Fixture) {
    if !f.device.flag(DeviceInfo::HOST_UNIFIED_MEMORY) {
        skip!("HOST_UNIFIED_MEMORY is false");
    }
    each_host(PAGE, |host, _| {
        let counts = f.rise([SHADOWS_MADE, WRITE_BACKS], || {
            let buffer = f.buffer_over(host);
            f.queue.push(fill_buffer(*buffer, 0, &[1], host.size()));
            assert_repeats(&f.queue.read(&buffer), &[1]);
            host.protect(PROT_NONE);
        });
        assert_eq!(counts, [0, 0]);
    });
}
