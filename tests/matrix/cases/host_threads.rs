//! The threads behind queues: how many there are, and the stack that the program's code gets on them.

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::sync::mpsc;

use crate::client::command::*;
use crate::client::*;

tests![a_host_task_has_a_usual_stack, a_callback_has_a_usual_stack];
tests![Stress: ten_thousand_waiting_queues_hold_no_thread];

/// The stack of a thread that the program makes, which follows `ulimit -s`.
fn usual_stack() -> usize {
    let (mut attributes, mut size) = (MaybeUninit::uninit(), 0);
    // SAFETY: the first call initialises the attributes, and nothing uses them after the last.
    unsafe {
        assert_eq!(libc::pthread_attr_init(attributes.as_mut_ptr()), 0);
        assert_eq!(
            libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut size),
            0
        );
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    size
}

/// Uses `mebibytes` of stack, and returns how many it wrote.
#[inline(never)]
fn descend(mebibytes: usize) -> usize {
    let mut frame = [1u8; MIB];
    let below = match mebibytes {
        1 => 0,
        _ => descend(mebibytes - 1),
    };
    below + usize::from(black_box(&mut frame)[MIB - 1])
}

/// Has `start` run code that needs all but 1 MiB of the usual stack.
fn assert_usual_stack(start: impl FnOnce(Box<dyn FnOnce() + Send>)) {
    let mebibytes = (usual_stack() / MIB).min(64).saturating_sub(1);
    if mebibytes < 3 {
        skip!(machine: "`ulimit -s` gives threads under 4 MiB");
    }
    let (sender, used) = mpsc::channel();
    start(Box::new(move || sender.send(descend(mebibytes)).unwrap()));
    assert_eq!(used.recv(), Ok(mebibytes));
}

fn a_host_task_has_a_usual_stack(f: &Fixture) {
    assert_usual_stack(|task| f.queue.push(host_task_once(task)));
}

fn a_callback_has_a_usual_stack(f: &Fixture) {
    assert_usual_stack(|task| f.queue.submit(marker(), &[]).then(task));
}

/// Each has a fill that waits for the same gate.
fn ten_thousand_waiting_queues_hold_no_thread(f: &Fixture) {
    const QUEUES: usize = 10_000;
    let (bytes, memory) = (noise(QUEUES), f.allocate(Kind::Device, QUEUES));
    let mut queues = Vec::new();
    let gate = f.queue.gate();
    let mut grow_to = |count: usize| {
        for index in queues.len()..count {
            let queue = f.new_queue([IN_ORDER, OUT_OF_ORDER][index % 2]);
            queue.submit(
                fill(memory.start + index, &bytes[index..][..1], 1),
                &[*gate.event],
            );
            queues.push(queue);
        }
        thread_count()
    };
    let few = grow_to(100);
    for count in [1000, QUEUES] {
        let many = grow_to(count);
        assert!(
            many <= few + 2,
            "{few} threads at 100 queues, and {many} at {count}"
        );
    }
    gate.open();
    queues.iter().for_each(Queue::finish);
    assert_bytes(&memory.bytes(), &bytes);
}
