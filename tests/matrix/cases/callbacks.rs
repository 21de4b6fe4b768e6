//! Event callbacks and host tasks that call back in.

use std::sync::{Arc, OnceLock, mpsc};

use crate::client::command::*;
use crate::client::*;

tests![
    a_callback_may_block_and_go_on_the_chain,
    a_callback_may_release_everything,
    a_host_task_may_use_other_queues_and_release_its_own,
    a_host_task_that_would_wait_for_itself_is_refused,
    a_host_task_never_waits_for_a_command_buffer_behind_it,
];

fn a_callback_may_block_and_go_on_the_chain(f: &Fixture) {
    fn link(queue: Queue, buffer: Buffer, left: u8, done: mpsc::Sender<()>) {
        let event = queue.submit(fill_buffer(*buffer, 0, &[left], PAGE), &[]);
        event.then(move || {
            assert_repeats(&queue.read(&buffer), &[left]);
            queue.finish();
            match left {
                1 => done.send(()).unwrap(),
                _ => link(queue, buffer, left - 1, done),
            }
        });
    }
    let (done, ended) = mpsc::channel();
    link(f.queue.clone(), f.buffer(&noise(PAGE)), 100, done);
    ended.recv().unwrap();
}

fn a_callback_may_release_everything(_: &Fixture) {
    let (f, host) = (Fixture::new(), HostMemory::new(1, &noise(PAGE)));
    let (buffer, gate, (done, ended)) = (f.buffer_over(&host), f.queue.gate(), mpsc::channel());
    let event = f.queue.submit(fill_buffer(*buffer, 0, &[1], PAGE), &[]);
    f.queue.push(fill_buffer(*buffer, 0, &[2], PAGE));
    let own = event.clone();
    event.then(move || {
        drop((own, buffer, f));
        done.send(()).unwrap();
    });
    drop((event, gate));
    ended.recv().unwrap();
    assert_repeats(host.bytes(), &[2]);
}

fn a_host_task_may_use_other_queues_and_release_its_own(f: &Fixture) {
    let (host, own) = (
        HostMemory::new(1, &noise(PAGE)),
        f.new_queue(QueueFlags::empty()),
    );
    let (buffer, gate, other, handle) = (f.buffer_over(&host), own.gate(), f.queue.clone(), *own);
    own.push(fill_buffer(*buffer, 0, &[1], PAGE));
    let task = host_task_once(move || {
        assert_repeats(&other.read(&buffer), &[1]);
        other.push(fill_buffer(*buffer, 0, &[2], PAGE));
        drop((buffer, own));
    });
    let event = std::mem::ManuallyDrop::new(Owned(handle)).submit(task, &[]);
    gate.open();
    event.wait();
    assert_repeats(host.bytes(), &[2]);
}

fn a_host_task_that_would_wait_for_itself_is_refused(f: &Fixture) {
    let (bytes, queue, device) = (noise(PAGE), f.queue.clone(), f.device);
    let (buffer, own) = (f.buffer(&bytes), Arc::new(OnceLock::<Event>::new()));
    let (earlier, target, seen) = (f.queue.submit(marker(), &[]), *buffer, own.clone());
    let task = host_task_once(move || {
        earlier.wait();
        let later = queue.submit(marker(), &[]);
        gives!(INVALID_OPERATION, urEventWait(1, &later.0));
        gives!(INVALID_OPERATION, urEventWait(1, &seen.wait().0));
        gives!(INVALID_OPERATION, urQueueFinish(*queue));
        gives!(INVALID_OPERATION, urDeviceWaitExp(device));
        let blocking = Call {
            blocking: true,
            ..Call::on(*queue)
        };
        write(target, 0, 4, Ptr::of(b"lost")).expect_refusal(Status::INVALID_OPERATION, blocking);
    });
    own.get_or_init(|| f.queue.submit(task, &[])).wait();
    assert_bytes(&f.queue.read(&buffer), &bytes);
}

fn a_host_task_never_waits_for_a_command_buffer_behind_it(f: &Fixture) {
    let (buffer, queue) = (f.buffer(&noise(PAGE)), f.queue.clone());
    let commands = f.command_buffer(Order::Linear);
    let signal = commands.append_between(fill_buffer(*buffer, 0, &[1], PAGE), &[]);
    commands.finalize();
    let task = host_task_once(move || {
        queue.push(commands.replay());
        gives!(INVALID_OPERATION, urEventWait(1, &signal.0));
        drop(commands);
    });
    f.queue.submit(task, &[]).wait();
    assert_repeats(&f.queue.read(&buffer), &[1]);
}
