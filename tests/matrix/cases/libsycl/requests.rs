//! What libsycl really sends, though the header forbids it. `bad_input` has a direct caller's refusals.

use super::{NATIVE_TARGETS, as_libsycl};
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Alone:
    empty_commands_pass_their_dependencies_on,
    advice_follows_earlier_commands_and_is_never_refused,
    null_is_taken_only_for_no_bytes,
    an_empty_list_may_have_an_address,
    the_last_row_needs_no_padding,
    buffers_may_have_contrary_flags,
    usm_may_be_empty,
    a_barrier_may_wait_for_another_context,
];

const NOWHERE: Ptr = Ptr(0);
const TO_DEVICE: UsmMigrationFlags = UsmMigrationFlags::empty();

fn empty_commands_pass_their_dependencies_on() {
    let (f, bytes) = (as_libsycl(&NATIVE_TARGETS), noise(PAGE));
    let (memory, buffer) = (f.memory(Kind::Device, &bytes), f.buffer(&bytes));
    let kernel = f.try_binary("axpb").map(|_| f.kernel("axpb"));
    let commands = || {
        let (at, whole) = (memory.start, Rect::PACKED);
        let mut commands = vec![
            prefetch(at, 0, TO_DEVICE),
            prefetch(NOWHERE, 0, TO_DEVICE),
            prefetch(at, 2 * PAGE, TO_DEVICE),
            copy(at, at + 8, 0),
            fill(at, &[1, 2, 3], 0),
            fill_buffer(*buffer, 4, &[1; 4], 0),
            read(*buffer, 0, 0, NOWHERE),
            write(*buffer, 0, 0, NOWHERE),
            read_rect(*buffer, whole, NOWHERE, whole, [4, 0, 1]),
            write_rect(*buffer, whole, at, whole, [0, 4, 1]),
            copy_rect(*buffer, whole, *buffer, whole, [4, 4, 0]),
        ];
        let grids = [
            Grid::line(0),
            Grid::new(&[], &[0, 4], &[]),
            Grid::new(&[], &[0], &[8]),
        ];
        for (kernel, grid) in kernel
            .iter()
            .flat_map(|kernel| grids.clone().map(|grid| (kernel, grid)))
        {
            commands.push(launch(**kernel, grid, arguments![&memory, &memory, 0, 0]));
        }
        commands
    };

    let queue = f.new_queue(OUT_OF_ORDER | QueueFlags::PROFILING_ENABLE);
    let (recorded, gate) = (f.record(commands()), f.queue.gate());
    let commands = commands().into_iter().chain([recorded.replay()]);
    let events = Vec::from_iter(commands.map(|command| {
        let kind = command.kind;
        (kind, queue.submit(command, &[*gate.event]))
    }));
    gate.linger();
    for (kind, event) in &events {
        assert!(!event.is_complete(), "{kind:?}");
        assert_eq!(event.info::<CommandType>(EventInfo::COMMAND_TYPE), *kind);
    }
    gate.open();
    for (_, event) in &events {
        event.wait();
        assert!(event.time(ProfilingInfo::COMMAND_START) <= event.time(ProfilingInfo::COMMAND_END));
    }
    assert_bytes(&memory.bytes(), &bytes);
    assert_bytes(&f.queue.read(&buffer), &bytes);
}

fn advice_follows_earlier_commands_and_is_never_refused() {
    let f = as_libsycl(&[]);
    let (memory, queue) = (f.allocate(Kind::Device, PAGE), f.new_queue(OUT_OF_ORDER));
    let gate = queue.gate();
    let cases = [
        (NOWHERE, 0, 0),
        (memory.start, PAGE, 0),
        (memory.start, 2 * PAGE, 0),
        (memory.start, PAGE, 6),
        (memory.start, PAGE, 1 << 30),
    ];
    let command = |(start, size, bits)| advise(start, size, UsmAdviceFlags::from_bits_retain(bits));
    let events = cases.map(|case| queue.submit(command(case), &[]));
    gate.linger();
    assert!(!events.iter().any(Event::is_complete));
    gate.open();
    events.iter().for_each(Event::wait);
    queue.run(f.record(cases.map(command)).replay());
}

fn null_is_taken_only_for_no_bytes() {
    let f = as_libsycl(&[]);
    let buffer = f.buffer(&[1; 8]);
    for command in [
        read(*buffer, 0, 8, NOWHERE),
        write_rect(*buffer, Rect::PACKED, NOWHERE, Rect::PACKED, [2; 3]),
    ] {
        f.refuses(Status::INVALID_NULL_POINTER, command);
    }
}

fn an_empty_list_may_have_an_address() {
    let f = as_libsycl(&[]);
    let (memory, recorded) = (
        f.memory(Kind::Device, &[0; 2]),
        f.command_buffer(Order::Linear),
    );
    let (waits, points) = (&EventHandle::NULL, &7);
    fill(memory.start, &[1], 1).expect(
        Status::SUCCESS,
        Call {
            waits,
            ..Call::on(*f.queue)
        },
    );
    let append = Append {
        waits,
        points,
        ..Append::to(*recorded)
    };
    fill(memory.start + 1, &[2], 1).expect_append(Status::SUCCESS, append);
    recorded.finalize();
    f.queue.push(recorded.replay());
    assert_bytes(&memory.bytes(), &[1, 2]);
}

fn the_last_row_needs_no_padding() {
    let f = as_libsycl(&[]);
    let memory = f.memory(Kind::Device, &[0; 6]);
    let rows = |width| copy_2d(memory.start, 4, Ptr::of(b"abcdef"), 3, [width, 2]);
    f.queue.refuses(Status::INVALID_SIZE, rows(3));
    f.queue.run(rows(2));
    assert_bytes(&memory.bytes(), b"ab\0\0de");
}

fn buffers_may_have_contrary_flags() {
    let (f, bytes) = (as_libsycl(&[]), noise(PAGE));
    let host = HostMemory::new(0, &bytes);
    let flags = MemFlags::READ_ONLY | MemFlags::USE_HOST_POINTER | MemFlags::ALLOC_HOST_POINTER;
    let buffer = f.create_buffer(flags, PAGE, host.start());
    let region = BufferRegion {
        origin: 256,
        size: 256,
        ..Default::default()
    };
    let (access, kind) = (MemFlags::READ_WRITE, BufferCreateType::REGION);
    let part: Buffer = Owned(get!(urMemBufferPartition(*buffer, access, kind, &region)));
    assert_bytes(&f.queue.read(&part), &bytes[256..512]);
}

fn usm_may_be_empty() {
    let (f, mut start) = (as_libsycl(&[]), null_mut());
    let (queue, pool) = (*f.queue, UsmPoolHandle::NULL);
    ok!(urEnqueueUSMDeviceAllocExp(
        queue,
        pool,
        0,
        null(),
        0,
        null(),
        &mut start,
        null_mut()
    ));
    assert!(!start.is_null());
    for start in [start, null_mut()] {
        ok!(urEnqueueUSMFreeExp(
            queue,
            pool,
            start,
            0,
            null(),
            null_mut()
        ));
    }
    ok!(urUSMImportExp(*f.context, null_mut(), 0));
    ok!(urUSMReleaseExp(*f.context, null_mut()));
}

fn a_barrier_may_wait_for_another_context() {
    let (f, other) = (as_libsycl(&[]), Fixture::new());
    let (memory, gate) = (other.memory(Kind::Device, &[0; PAGE]), other.queue.gate());
    let filled = other.queue.submit(fill(memory.start, &[1], PAGE), &[]);
    let passed = f.queue.submit(barrier(), &[*filled]);
    gate.open_during(|| passed.wait());
    assert!(filled.is_complete());
}
