//! `FERRULE_IN_ORDER_QUEUES`, which makes every queue run in order.

use super::Stalled;
use crate::client::command::*;
use crate::client::*;

tests![Alone: makes_every_queue_run_in_order];

fn makes_every_queue_run_in_order() {
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var("FERRULE_IN_ORDER_QUEUES", "1") };
    let f = Fixture::new();
    let [first, second] = [PAGE; 2].map(|size| f.allocate(Kind::Device, size));
    let independent = || fill(second.start, &[2], PAGE);
    Stalled::new(&f, fill(first.start, &[1], PAGE)).assert_holds(independent());

    let queue = f.new_queue(OUT_OF_ORDER);
    assert_eq!(queue.info::<QueueFlags>(QueueInfo::FLAGS), OUT_OF_ORDER);
    let gate = queue.gate();
    let event = queue.submit(independent(), &[]);
    gate.open_during(|| event.wait());

    let (own, start) = (queue.clone(), second.start);
    queue.run(host_task(move || {
        let later = own.submit(fill(start, &[3], PAGE), &[]);
        gives!(INVALID_OPERATION, urEventWait(1, &later.0));
    }));
    queue.finish();
    assert_repeats(&second.bytes(), &[3]);
}
