//! Freed memory is held for the commands that may use it, and for no others.

use std::sync::mpsc;

use ur_api::ext::DEVICE_INFO_BYTES_IN_USE as BYTES_IN_USE;

use crate::client::command::*;
use crate::client::pool::*;
use crate::client::*;

tests![
    a_free_waits_for_the_transfers_that_name_it,
    a_free_waits_for_a_transfer_that_was_passed,
    an_ordered_free_holds_it_for_its_wait_list,
    an_ordered_free_holds_it_for_another_queues_transfer,
    a_released_buffer_is_held_for_its_transfers,
    a_free_waits_for_a_queue_that_released_itself,
    a_write_back_waits_for_a_queue_that_released_itself,
    a_full_pool_does_not_wait_for_another_contexts_free,
];
tests![Heavy:
    a_free_waits_for_gigabytes_on_a_queue_that_released_itself,
    nothing_is_held_for_another_contexts_free,
];
tests![Alone: the_cpu_gives_idle_pages_back];

/// Allocations made after a free, while a command may still use the freed memory.
pub struct Successors<'f>(Vec<Memory<'f>>);

impl<'f> Successors<'f> {
    /// Asserts that none of them is the `size` bytes at `freed`.
    #[track_caller]
    pub fn new(f: &'f Fixture, kind: Kind, freed: Ptr, size: usize) -> Self {
        let successors = Vec::from([(); 12].map(|()| f.allocate(kind, size)));
        for memory in &successors {
            assert!(
                memory.start.0.abs_diff(freed.0) >= size,
                "the memory was lent again"
            );
            match kind {
                Kind::Device => f.queue.push(fill(memory.start, &[0x11], size)),
                _ => memory.start.view(size).fill(0x11),
            }
        }
        Self(successors)
    }

    /// For when the command has ended.
    #[track_caller]
    pub fn assert_intact(self) {
        (self.0.iter()).for_each(|memory| assert_repeats(&memory.bytes(), &[0x11]));
    }
}

/// Runs 100 rounds that each free `size` bytes, and asserts that the memory comes back as they go.
#[track_caller]
pub fn assert_nothing_piles_up(f: &Fixture, size: usize, mut round: impl FnMut(usize)) {
    let most = f.counter(BYTES_IN_USE) + 2 * size;
    for index in 0..100 {
        round(index);
        eventually("the freed memory went back to its pool", || {
            f.counter(BYTES_IN_USE) <= most
        });
    }
}

fn a_free_waits_for_the_transfers_that_name_it(f: &Fixture) {
    let queue = f.new_queue(IN_ORDER);
    for holder in f.holders() {
        for kind in f.usm_kinds() {
            case!("{kind:?} {holder}");
            let (bytes, target) = (noise(PAGE), f.allocate(Kind::Device, PAGE));
            let (source, gate) = (f.memory(kind, &bytes), holder.gate(&queue));
            queue.push(copy(target.start, source.start, PAGE));
            gate.open_during(|| drop(source));
            assert_bytes(&target.bytes(), &bytes);
        }
    }
}

/// On an out-of-order queue the latest use does not stand for the earlier ones.
fn a_free_waits_for_a_transfer_that_was_passed(f: &Fixture) {
    let (queue, memory) = (f.new_queue(OUT_OF_ORDER), f.allocate(Kind::Device, 2));
    let gate = f.queue.gate();
    queue.submit(fill(memory.start, &[1], 1), &[*gate.event]);
    queue.submit(fill(memory.start + 1, &[2], 1), &[]).wait();
    gate.open_during(|| drop(memory));
}

/// Nothing tells that the host task uses the memory but the free's wait list.
fn an_ordered_free_holds_it_for_its_wait_list(f: &Fixture) {
    let busy = f.new_queue(IN_ORDER);
    for holder in f.holders() {
        for flags in [IN_ORDER, OUT_OF_ORDER] {
            case!("{flags:?} {holder}");
            let (queue, memory) = (f.new_queue(flags), f.allocate(Kind::Host, PAGE));
            let (start, gate) = (memory.start, holder.gate(&busy));
            let written = busy.submit(host_task(move || start.store(&[0x22; PAGE])), &[]);
            let freed = queue.submit(memory.into_free(), &[*written]);
            let successors = Successors::new(f, Kind::Host, start, PAGE);
            gate.open_during(|| freed.wait());
            successors.assert_intact();
        }
    }
}

fn an_ordered_free_holds_it_for_another_queues_transfer(f: &Fixture) {
    let busy = f.new_queue(IN_ORDER);
    for holder in f.holders() {
        for kind in f.usm_kinds() {
            case!("{kind:?} {holder}");
            let memory = f.allocate(kind, PAGE);
            let (start, gate) = (memory.start, holder.gate(&busy));
            busy.push(fill(start, &[0x22], PAGE));
            f.queue.push(memory.into_free());
            let successors = Successors::new(f, kind, start, PAGE);
            gate.open_during(|| busy.finish());
            successors.assert_intact();
        }
    }
}

fn a_released_buffer_is_held_for_its_transfers(f: &Fixture) {
    let busy = f.new_queue(IN_ORDER);
    for holder in f.holders() {
        case!("{holder}");
        let (bytes, target) = (noise(PAGE), f.allocate(Kind::Device, PAGE));
        let buffer = f.create_buffer(MemFlags::READ_WRITE, PAGE, Ptr::NULL);
        f.queue.write(&buffer, 0, &bytes);
        let gate = holder.gate(&busy);
        busy.push(read(*buffer, 0, PAGE, target.start));
        busy.push(fill_buffer(*buffer, 0, &[0x22], PAGE));
        drop(buffer);
        let successors = Successors::new(f, Kind::Device, Ptr::NULL, PAGE);
        gate.open_during(|| busy.finish());
        successors.assert_intact();
        assert_bytes(&target.bytes(), &bytes);
    }
}

/// Has a host task make the last release of its own queue, with what `enqueue` adds behind it.
fn release_from_within<T>(f: &Fixture, enqueue: impl FnOnce(&Queue) -> T) -> T {
    let (queue, (sender, last_reference), (done, released)) = (
        f.new_queue(IN_ORDER),
        mpsc::channel::<Queue>(),
        mpsc::channel(),
    );
    queue.push(host_task_once(move || {
        drop(last_reference.recv().unwrap());
        done.send(()).unwrap();
    }));
    let enqueued = enqueue(&queue);
    sender.send(queue).unwrap();
    released.recv().unwrap();
    enqueued
}

/// The gate is on another queue, since its event would keep this one alive.
fn held_by(gate: &Gate, queue: &Queue, command: Command) {
    command.expect(Status::SUCCESS, Call::on(**queue).after(&[*gate.event]));
}

fn a_free_waits_for_a_queue_that_released_itself(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let memory = f.allocate(Kind::Device, PAGE);
        let gate = holder.gate(&f.queue);
        release_from_within(f, |queue| {
            held_by(&gate, queue, fill(memory.start, &[0x22], PAGE))
        });
        gate.linger();
        gate.open_during(|| drop(memory));
    }
}

fn a_write_back_waits_for_a_queue_that_released_itself(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let host = HostMemory::new(1, &noise(PAGE));
        let buffer = f.buffer_over(&host);
        f.queue.run(fill_buffer(*buffer, 0, &[0x11], PAGE));
        let gate = holder.gate(&f.queue);
        release_from_within(f, |queue| {
            held_by(&gate, queue, fill_buffer(*buffer, 0, &[0x22], PAGE))
        });
        gate.linger();
        gate.open_during(|| drop(buffer));
        assert_repeats(host.bytes(), &[0x22]);
    }
}

fn a_free_waits_for_gigabytes_on_a_queue_that_released_itself(f: &Fixture) {
    const SIZE: usize = 128 * MIB;
    // It keeps the block, so that the next allocation is the same memory.
    let pool = device_pool(f, 0, usize::MAX);
    let allocate = || (f.try_allocate(f.usm_kinds()[0], null(), *pool, SIZE)).expect("memory");
    let former = allocate();
    release_from_within(f, |queue| {
        (0..40).for_each(|_| queue.push(fill(former.start, &[0x22], SIZE)))
    });
    // Time for the fills to reach the driver, after which nothing of the queue is left on the host.
    std::thread::sleep(std::time::Duration::from_millis(20));
    drop(former);
    let latter = allocate();
    latter.store(&[0x11; PAGE]);
    ok!(urDeviceWaitExp(f.device));
    f.queue.run(fill(latter.start + PAGE, &[0x11], PAGE));
    assert_repeats(&latter.part(0, 2 * PAGE), &[0x11]);
}

/// Runs `test` while another context has an ordered free behind a gate.
fn beside_a_stalled_free(test: impl FnOnce()) {
    let stranger = Fixture::new();
    let (memory, gate) = (stranger.allocate(Kind::Device, PAGE), stranger.queue.gate());
    stranger.queue.push(memory.into_free());
    test();
    gate.assert_shut();
}

fn nothing_is_held_for_another_contexts_free(f: &Fixture) {
    const SIZE: usize = 32 * MIB;
    let round = |index| {
        // It keeps the fill pending until the memory has been given up.
        let gate = f.queue.gate();
        if index % 2 == 0 {
            let memory = f.allocate(Kind::Device, SIZE);
            f.queue.push(fill(memory.start, &[1], SIZE));
            f.queue.push(memory.into_free());
        } else {
            let buffer = f.create_buffer(MemFlags::READ_WRITE, SIZE, Ptr::NULL);
            f.queue.push(fill_buffer(*buffer, 0, &[1], SIZE));
        }
        gate.open();
        f.queue.finish();
    };
    beside_a_stalled_free(|| assert_nothing_piles_up(f, SIZE, round));
}

fn a_full_pool_does_not_wait_for_another_contexts_free(f: &Fixture) {
    let pool = device_pool(f, 4 * MIB, 0);
    beside_a_stalled_free(|| {
        let refusal = f.try_allocate(Kind::Device, null(), *pool, 8 * MIB).err();
        assert_eq!(refusal, Some(Status::OUT_OF_DEVICE_MEMORY));
    });
}

fn the_cpu_gives_idle_pages_back() {
    const SIZE: usize = 64 * MIB;
    if column_adapter() != "cpu" {
        skip!("a driver keeps the pages of its own blocks");
    }
    // Pages that the system may take whenever it likes still count as resident.
    let held = || resident_bytes() - KIB * procfs_number("/proc/self/smaps_rollup", "LazyFree:");
    let (f, before) = (Fixture::new(), held());
    let blocks = [SIZE; 4].map(|size| f.allocate(Kind::Device, size));
    (blocks.iter()).for_each(|block| f.queue.run(fill(block.start, &[1], SIZE)));
    assert!(held() > before + 3 * SIZE);
    drop(blocks);
    eventually("the process shrank", || held() <= before + SIZE);
    // A block that has lost its pages still serves.
    let again = f.allocate(Kind::Device, SIZE);
    f.queue.push(fill(again.start, &[2], SIZE));
    assert_repeats(&again.bytes(), &[2]);
}
