//! Two real processes, of which the other one exports.

use super::ipc::{self, download, open, open_event, open_physical, try_open};
use super::peer::{Peer, Request::*};
use crate::cases::reusable_events::signal;
use crate::cases::virtual_memory::Space;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Heavy:
    a_write_in_one_is_read_in_the_other,
    kernels_use_what_is_opened,
    commands_keep_to_the_allocations_own_size,
    what_was_signalled_outlives_the_exporter,
    a_killed_exporter_fails_its_pending_signal,
    freed_memory_is_not_reused_while_it_is_open,
    physical_memory_is_mapped_in_both,
    events_need_no_shared_memory,
];

/// Among small neighbours, in whole pages of a slab, and in a block of its own.
const SIZES: [usize; 3] = [1000, MIB + 4, 33 * MIB];

fn a_write_in_one_is_read_in_the_other(f: &Fixture) {
    ipc::require_memory(f);
    let mut peer = Peer::start();
    let event = open_event(f, &peer.ask(Event));
    for size in SIZES {
        peer.ask(Allocate(300, 0xEE));
        let memory = open(f, &peer.ask(Allocate(size, 1)));
        assert_repeats(&download(f, memory.start, size), &[1]);

        let mut bytes = vec![0; size];
        peer.tell([ShutGate, Fill(2), Signal]);
        let read = (f.queue).submit(copy(Ptr::of_mut(&mut bytes), memory.start, size), &[*event]);
        assert!(!event.is_complete() && !read.is_complete());
        peer.ask(OpenGate);
        read.wait();
        assert_repeats(&bytes, &[2]);

        let gate = f.queue.gate();
        f.queue.push(fill(memory.start, &[3], size));
        signal(&f.queue, &event);
        gate.open_during(|| assert_eq!(peer.ask(Read), [3, 3]));
        f.queue.finish();
    }
    peer.exit();
}

fn kernels_use_what_is_opened(f: &Fixture) {
    ipc::require_memory(f);
    let (kernel, mut peer) = (f.kernel("axpb"), Peer::start());
    let from = open(f, &peer.ask(Allocate(PAGE, 1)));
    let to = open(f, &peer.ask(Allocate(PAGE, 0)));
    let arguments = arguments![
        Argument::Pointer(to.start),
        Argument::Pointer(from.start),
        7,
        0
    ];
    f.queue
        .run(launch(*kernel, Grid::line(PAGE / 4), arguments));
    assert_eq!(peer.ask(Read), [7, 7]);
}

fn commands_keep_to_the_allocations_own_size(f: &Fixture) {
    ipc::require_memory(f);
    let mut peer = Peer::start();
    let handle = peer.ask(Allocate(1000, 1));
    let (memory, again) = (open(f, &handle), open(f, &handle));
    assert_eq!(memory.start, again.start);
    drop(again);
    let inside = (*f.context, memory.start + 999);
    assert_eq!(inside.info::<usize>(UsmAllocInfo::SIZE), 1000);
    assert_eq!(inside.info::<UsmType>(UsmAllocInfo::TYPE), UsmType::DEVICE);
    f.refuses(Status::INVALID_SIZE, fill(memory.start + 1, &[2], 1000));
    gives!(
        INVALID_MEM_OBJECT,
        urUSMFree(*f.context, memory.start.raw())
    );
    assert_repeats(&download(f, memory.start, 1000), &[1]);
}

fn what_was_signalled_outlives_the_exporter(f: &Fixture) {
    ipc::require_memory(f);
    for end in [Peer::kill, Peer::exit] {
        let mut peer = Peer::start();
        let (event, handle) = (open_event(f, &peer.ask(Event)), peer.ask(Allocate(MIB, 1)));
        let memory = open(f, &handle);
        peer.tell([Fill(2), Signal, Finish]);
        end(&mut peer);
        let _others = [(); 4].map(|()| f.memory(Kind::Device, &noise(MIB)));
        f.queue.submit(marker(), &[*event]);
        assert_repeats(&download(f, memory.start, MIB), &[2]);
        assert_eq!(try_open(f, &handle).err(), Some(Status::INVALID_VALUE));
    }
}

fn a_killed_exporter_fails_its_pending_signal(f: &Fixture) {
    ipc::require_memory(f);
    let mut peer = Peer::start();
    let (event, handle) = (open_event(f, &peer.ask(Event)), peer.ask(Allocate(MIB, 1)));
    let (memory, queue) = (open(f, &handle), f.new_queue(IN_ORDER));
    // Its child must not keep up the appearance that it lives.
    peer.tell([ShutGate, Fill(2), Signal, Fork]);
    let dependent = queue.submit(fill(memory.start, &[3], MIB), &[*event]);
    peer.kill();
    gives!(IN_EVENT_LIST_EXEC_STATUS, urEventWait(1, &*event));
    gives!(IN_EVENT_LIST_EXEC_STATUS, urEventWait(1, &*dependent));
    assert_eq!(try_open(f, &handle).err(), Some(Status::INVALID_VALUE));
    assert_repeats(&download(f, memory.start, MIB), &[1]);

    signal(&f.queue, &event);
    event.wait();
}

fn freed_memory_is_not_reused_while_it_is_open(f: &Fixture) {
    ipc::require_memory(f);
    let mut peer = Peer::start();
    for (size, in_queue_order) in [(1000, false), (1000, true), (MIB, false), (MIB, true)] {
        let handle = peer.ask(Allocate(size, 1));
        let memory = open(f, &handle);
        match in_queue_order {
            true => peer.tell([
                ShutGate,
                Free { in_queue_order },
                Churn(0xEE),
                OpenGate,
                Finish,
            ]),
            false => peer.tell([Free { in_queue_order }, Churn(0xEE), Finish]),
        }
        assert_repeats(&download(f, memory.start, size), &[1]);
        assert_eq!(try_open(f, &handle).err(), Some(Status::INVALID_VALUE));
        let held = peer.bytes_in_use();
        drop(memory);
        eventually("the exporter has it back", || peer.bytes_in_use() < held);
    }
}

fn physical_memory_is_mapped_in_both(f: &Fixture) {
    ipc::require_physical_memory(f);
    let (space, mut peer) = (Space::new(f), Peer::start());
    let memory = open_physical(f, &peer.ask(CreatePhysical(1)));
    assert_eq!(memory.info::<usize>(PhysicalMemInfo::SIZE), space.granule);
    space.map(1, &memory);
    assert_repeats(&download(f, space.at(1), space.granule), &[1]);
    f.queue.run(fill(space.at(1), &[2], space.granule));
    assert_eq!(peer.ask(Read), [2, 2]);
    peer.kill();
    assert_repeats(&download(f, space.at(1), space.granule), &[2]);
    check("unmapping", space.unmap(1, 1), Status::SUCCESS);
}

fn events_need_no_shared_memory(f: &Fixture) {
    let mut peer = Peer::start();
    let event = open_event(f, &peer.ask(Event));
    assert!(event.is_complete());
    peer.tell([ShutGate, Signal]);
    let called = event.on(ExecutionInfo::COMPLETE, |_, _| ());
    assert!(!event.is_complete() && called.try_recv().is_err());
    peer.ask(OpenGate);
    called.recv().unwrap();
    // More signals than the event remembers.
    for _ in 0..1100 {
        peer.ask(Signal);
        event.wait();
    }
}
