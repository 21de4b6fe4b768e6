//! Kernel launches: their arguments, their work-items, and what lives while they run.

use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![
    take_every_kind_of_usm,
    take_values_of_several_sizes,
    follow_pointers_in_memory,
    cover_their_grid,
    use_local_memory,
    are_ordered_with_transfers_across_queues,
    outlive_their_kernel_and_program,
    freed_memory_is_not_reused_under_one,
    a_released_buffer_is_not_reused_under_one,
    run_on_either_device,
];
tests![EveryPolicy: take_buffers_of_every_origin, do_not_dirty_a_read_only_argument];

/// A queue's own launch, and the same from a command buffer.
fn each_way(f: &Fixture, test: impl Fn(&dyn Fn(Command))) {
    case!("enqueued");
    test(&|command| f.queue.run(command));
    case!("replayed");
    test(&|command| f.queue.run(f.record([command]).replay()));
}

fn take_every_kind_of_usm(f: &Fixture) {
    let kernel = f.kernel("axpb");
    each_way(f, |run| {
        for kind in f.usm_kinds() {
            let (bytes, mut expected) = (noise(4004), noise(4100));
            let (source, target) = (f.memory(kind, &bytes), f.memory(kind, &expected));
            let (to, from) = (
                Argument::Pointer(target.start + 12),
                Argument::Pointer(source.start + 4),
            );
            run(launch(
                *kernel,
                Grid::line(1000),
                arguments![to, from, 3, 7],
            ));
            expected[12..4012].copy_from_slice(&axpb(&bytes[4..], 3, 7));
            assert_bytes(&target.bytes(), &expected);
        }
    });
}

fn take_values_of_several_sizes(f: &Fixture) {
    let (kernel, memory) = (f.kernel("echo"), f.allocate(Kind::Device, 36));
    each_way(f, |run| {
        let bytes = noise(36);
        let [a, b, c, d] =
            [0..4, 4..12, 12..32, 32..36].map(|range| Argument::Value(bytes[range].to_vec()));
        run(launch(
            *kernel,
            Grid::line(1),
            arguments![&memory, a, b, c, d],
        ));
        assert_bytes(&memory.bytes(), &bytes);
    });
}

fn follow_pointers_in_memory(f: &Fixture) {
    let (kernel, kinds) = (f.kernel("follow"), f.usm_kinds());
    let bytes = noise(4 * 12);
    let cells: Vec<_> = bytes
        .chunks(4)
        .zip(kinds.iter().cycle())
        .map(|(word, &kind)| f.memory(kind, word))
        .collect();
    let pointers: Vec<_> = cells
        .iter()
        .flat_map(|cell| cell.start.0.to_ne_bytes())
        .collect();
    let (table, target) = (
        f.memory(Kind::Device, &pointers),
        f.allocate(Kind::Device, bytes.len()),
    );
    f.queue
        .push(launch(*kernel, Grid::line(12), arguments![&target, &table]));
    assert_bytes(&target.bytes(), &bytes);
}

/// Asserts that the kernel `locate` wrote `bytes` when launched on `grid`.
#[track_caller]
pub fn assert_located(bytes: &[u8], grid: &Grid) {
    let widen = |list: &[usize], unused| {
        [0, 1, 2].map(|axis| list.get(axis).map_or(unused, |&size| size as u32))
    };
    let ([x0, y0, z0], global @ [width, height, depth]) =
        (widen(&grid.offset, 0), widen(&grid.global, 1));
    let seen = words(bytes);
    let group = if grid.group.is_empty() {
        [seen[3], seen[4], seen[5]]
    } else {
        widen(&grid.group, 1)
    };
    assert!(
        (0..3).all(|axis| global[axis].is_multiple_of(group[axis])),
        "{group:?}"
    );
    for (item, n) in seen.chunks(6).zip(0..width * height * depth) {
        let id = [
            x0 + n % width,
            y0 + n / width % height,
            z0 + n / width / height,
        ];
        assert_eq!(item, [id, group].concat());
    }
}

fn cover_their_grid(f: &Fixture) {
    let kernel = f.kernel("locate");
    each_way(f, |run| {
        for grid in [
            Grid::line(1),
            Grid::line(1009),
            Grid::new(&[0], &[640], &[64]),
            Grid::new(&[1000], &[30], &[3]),
            Grid::new(&[0, 5], &[12, 10], &[]),
            Grid::new(&[], &[8, 6, 4], &[4, 3, 2]),
            Grid::new(&[1, 20, 300], &[6, 5, 4], &[2, 5, 1]),
        ] {
            case!("{grid:?}");
            let size = 24 * grid.global.iter().product::<usize>();
            let before = noise(size + 64);
            let memory = f.memory(Kind::Device, &before);
            run(launch(*kernel, grid.clone(), arguments![&memory]));
            assert_located(&memory.bytes(), &grid);
            assert_bytes(&memory.part(size, 64), &before[size..]);
        }
    });
}

/// What the kernel `reverse` makes of `bytes`.
pub fn reversed(bytes: &[u8], group: usize) -> Vec<u32> {
    let words = words(bytes);
    let pairs = words
        .chunks(group)
        .flat_map(|group| group.iter().zip(group.iter().rev()));
    pairs
        .map(|(own, mirror)| own.wrapping_mul(3).wrapping_add(*mirror))
        .collect()
}

fn use_local_memory(f: &Fixture) {
    let kernel = f.kernel("reverse");
    let most = f.device.info::<u64>(DeviceInfo::LOCAL_MEM_SIZE) as usize;
    each_way(f, |run| {
        for (group, first, second) in [
            (1, 4, 4),
            (3, 13, 12),
            (64, 256, 256),
            (64, most - 256, 256),
        ] {
            case!("groups of {group}, with {first} and {second} bytes");
            let bytes = noise(4 * 5 * group);
            let memory = f.memory(Kind::Device, &bytes);
            let arguments = arguments![&memory, Argument::Local(first), Argument::Local(second)];
            run(launch(
                *kernel,
                Grid::new(&[], &[5 * group], &[group]),
                arguments,
            ));
            assert_eq!(words(&memory.bytes()), reversed(&bytes, group));
        }
    });
}

fn are_ordered_with_transfers_across_queues(f: &Fixture) {
    let (kernel, other) = (f.kernel("axpb"), f.new_queue(QueueFlags::empty()));
    let mut expected = noise(MIB);
    let (host, device) = (HostMemory::new(1, &expected), f.allocate(Kind::Device, MIB));
    for round in 0..8 {
        let up = f.queue.submit(copy(device.start, host.start(), MIB), &[]);
        other.submit(
            launch(
                *kernel,
                Grid::line(MIB / 4),
                arguments![&device, &device, 3, round],
            ),
            &[*up],
        );
        let ran = other.submit(
            launch(
                *kernel,
                Grid::line(MIB / 4),
                arguments![&device, &device, 5, 1],
            ),
            &[],
        );
        f.queue
            .submit(copy(host.start(), device.start, MIB), &[*ran]);
        expected = axpb(&axpb(&expected, 3, round), 5, 1);
    }
    f.queue.finish();
    assert_bytes(host.bytes(), &expected);
}

const CHURNED: usize = 256;

/// Keeps the device busy on `data` for a while, and says what it makes of `bytes`.
fn churn(queue: &Queue, kernel: &Kernel, data: Argument, bytes: &[u8]) -> Vec<u8> {
    const LAUNCHES: usize = 40;
    const ROUNDS: u32 = 50_000;
    for _ in 0..LAUNCHES {
        queue.push(launch(
            **kernel,
            Grid::line(CHURNED / 4),
            arguments![data.clone(), ROUNDS],
        ));
    }
    ok!(urQueueFlush(**queue));
    let step = |(a, b): (u32, u32), _| {
        (
            a.wrapping_mul(1_664_525),
            b.wrapping_mul(1_664_525).wrapping_add(1_013_904_223),
        )
    };
    let (a, b) = (0..LAUNCHES * ROUNDS as usize).fold((1, 0), step);
    axpb(bytes, a, b)
}

fn outlive_their_kernel_and_program(f: &Fixture) {
    for gated in [false, true] {
        let (kernel, bytes) = (f.kernel("churn"), noise(CHURNED));
        let (memory, gate) = (
            f.memory(Kind::Device, &bytes),
            gated.then(|| f.queue.gate()),
        );
        let expected = churn(&f.queue, &kernel, (&memory).into(), &bytes);
        drop((kernel, gate));
        assert_bytes(&memory.bytes(), &expected);
    }
}

/// New memory of the size that was given up keeps its bytes while `busy` finishes.
fn assert_successors_are_safe(f: &Fixture, busy: &Queue) {
    let bytes = noise(CHURNED);
    let successors = [(); 4].map(|()| (f.memory(Kind::Device, &bytes), f.buffer(&bytes)));
    busy.finish();
    for (memory, buffer) in &successors {
        assert_bytes(&memory.bytes(), &bytes);
        assert_bytes(&f.queue.read(buffer), &bytes);
    }
}

fn freed_memory_is_not_reused_under_one(f: &Fixture) {
    let (kernel, busy) = (f.kernel("churn"), f.new_queue(QueueFlags::empty()));
    let memory = f.memory(Kind::Device, &noise(CHURNED));
    churn(&busy, &kernel, (&memory).into(), &[]);
    drop(memory);
    assert_successors_are_safe(f, &busy);
}

fn a_released_buffer_is_not_reused_under_one(f: &Fixture) {
    let (kernel, busy) = (f.kernel("churn"), f.new_queue(QueueFlags::empty()));
    let (buffer, gate) = (f.buffer(&noise(CHURNED)), busy.gate());
    churn(&busy, &kernel, (&buffer).into(), &[]);
    drop((buffer, gate));
    assert_successors_are_safe(f, &busy);
}

fn run_on_either_device(f: &Fixture) {
    let devices = f.two_devices();
    let f = Fixture::over(&[*devices[0], *devices[1]]);
    let (kernel, second) = (
        f.kernel("axpb"),
        f.queue_on(*devices[1], QueueFlags::empty()),
    );
    let mut expected = noise(PAGE);
    let (buffer, mut last) = (f.buffer(&expected), f.queue.submit(marker(), &[]));
    for (queue, b) in [&f.queue, &second].into_iter().cycle().zip(0..5) {
        last = queue.submit(
            launch(
                *kernel,
                Grid::line(PAGE / 4),
                arguments![&buffer, &buffer, 3, b],
            ),
            &[*last],
        );
        expected = axpb(&expected, 3, b);
    }
    last.wait();
    assert_bytes(&second.read(&buffer), &expected);
}

fn take_buffers_of_every_origin(f: &Fixture) {
    let kernel = f.kernel("axpb");
    each_way(f, |run| {
        for misalignment in [0, 1, 4] {
            case!("page + {misalignment}");
            let (bytes, mut expected) = (noise(PAGE), noise(PAGE));
            let host = HostMemory::new(misalignment, &expected);
            let pinned = f.create_buffer(
                MemFlags::ALLOC_HOST_POINTER | MemFlags::ALLOC_COPY_HOST_POINTER,
                PAGE,
                Ptr::of(&bytes),
            );
            let (plain, borrowed) = (f.buffer(&noise(PAGE)), f.buffer_over(&host));
            let (to, from) = (borrowed.part(256, 400), plain.part(8, 400));
            run(launch(
                *kernel,
                Grid::line(PAGE / 4),
                arguments![&plain, &pinned, 3, 1],
            ));
            run(launch(
                *kernel,
                Grid::line(100),
                arguments![&to, &from, 5, 2],
            ));
            run(launch(
                *kernel,
                Grid::line(8),
                arguments![&borrowed, &borrowed, 7, 3],
            ));
            drop((to, borrowed));
            expected[256..656].copy_from_slice(&axpb(&axpb(&bytes[8..408], 3, 1), 5, 2));
            let head = axpb(&expected[..32], 7, 3);
            expected[..32].copy_from_slice(&head);
            assert_bytes(host.bytes(), &expected);
        }
    });
}

fn do_not_dirty_a_read_only_argument(f: &Fixture) {
    let (kernel, bytes) = (f.kernel("axpb"), noise(PAGE));
    for (created, passed) in [
        (MemFlags::READ_ONLY, MemFlags::READ_WRITE),
        (MemFlags::READ_WRITE, MemFlags::READ_ONLY),
    ] {
        let (host, target) = (HostMemory::new(4, &bytes), f.buffer(&noise(PAGE)));
        host.protect(libc::PROT_READ);
        let source = f.create_buffer(created | MemFlags::USE_HOST_POINTER, PAGE, host.start());
        f.queue.push(launch(
            *kernel,
            Grid::line(PAGE / 4),
            arguments![&target, Argument::Buffer(*source, passed), 3, 1],
        ));
        drop(source);
        assert_bytes(&f.queue.read(&target), &axpb(&bytes, 3, 1));
    }
}
