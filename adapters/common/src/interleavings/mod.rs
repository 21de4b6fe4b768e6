//! The host lane, events and background threads, under many schedules of their threads.

mod device;

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use parking_lot::{explore, thread};
use ur_api::backend::{MemoryKind, Place, Region};
use ur_api::ur::{self, Status};

use crate::abi::args::FromRaw;
use crate::abi::handle::Ref;
use crate::adapter::{Adapter, AdapterCell};
use crate::background::Serial;
use crate::context::Context;
use crate::event::{Event, Listener, Progress};
use crate::queue::{Job, Queue, Uses};
use crate::work::{Located, Operand, Work};
use device::{BOTCHED, Lazy, RAN, REFUSED};

/// Queues of a new adapter, since nothing of one schedule may be used in the next.
fn queues<const N: usize>() -> [Arc<Queue>; N] {
    extern "C" fn never(_: u32, _: *mut ur::AdapterHandle, _: *mut u32) -> Status {
        unreachable!()
    }
    RAN.take();
    let cell = Box::leak(Box::new(AdapterCell::new::<Lazy>(never)));
    let mut handle = ur::AdapterHandle::NULL;
    // SAFETY: there is room for one handle, which is never released.
    let adapter = unsafe {
        cell.adapter_get(1, &mut handle, null_mut());
        Ref::<Adapter>::new(handle, "the adapter").unwrap()
    };
    let device = &adapter.opened().platforms[0].devices()[0];
    let context = Context::new(vec![device.clone()]);
    [(); N].map(|()| Queue::new(context.clone(), device.clone(), ur::QueueFlags::empty()))
}

fn ran() -> Vec<u8> {
    RAN.with_borrow(Vec::clone)
}

extern "C" fn note(number: *mut c_void) {
    RAN.with_borrow_mut(|ran| ran.push(number.addr() as u8));
}

fn user_data(number: u8) -> crate::abi::args::UserData {
    // SAFETY: it is never followed.
    unsafe { FromRaw::from_raw(without_provenance_mut::<c_void>(number.into()), "") }.unwrap()
}

/// An odd number is a fill on the device, and an even one a task on the host.
fn job(queue: &Arc<Queue>, number: u8, after: &[&Arc<Event>]) -> Job {
    let start = Place::new(MemoryKind::Device, without_provenance_mut(4096));
    let target = Located::on(queue.device.hardware, Region::line(start, 1));
    Job {
        work: match number % 2 {
            0 => Work::HostTask(note, user_data(number)),
            _ => Work::fill(Operand::Pointer(target, None), &[number]).unwrap(),
        },
        after: after.iter().copied().cloned().collect(),
        event: None,
        blocking: false,
    }
}

fn submit(queue: &Arc<Queue>, job: Job) -> ur_api::Result<()> {
    // SAFETY: no pointer in it is followed.
    unsafe { queue.submit(job) }
}

fn enqueue(queue: &Arc<Queue>, number: u8, after: &[&Arc<Event>]) -> Arc<Event> {
    let (mut job, event) = (
        job(queue, number, after),
        Event::new(queue, Default::default()),
    );
    job.event = Some(event.clone());
    submit(queue, job).unwrap();
    event
}

#[track_caller]
fn assert_ran_in_order(numbers: &[u8]) {
    let mut ran = ran();
    ran.retain(|number| numbers.contains(number));
    assert_eq!(ran, numbers);
}

#[test]
fn each_threads_commands_run_once_and_in_order_before_its_wait_returns() {
    explore(|| {
        let [queue] = queues();
        thread::scope(|scope| {
            scope.spawn(|| {
                (1..=3).for_each(|number| submit(&queue, job(&queue, number, &[])).unwrap());
                queue.finish().unwrap();
                assert_ran_in_order(&[1, 2, 3]);
            });
            scope.spawn(|| {
                let events = [12, 13].map(|number| enqueue(&queue, number, &[]));
                events[1].wait().unwrap();
                assert_ran_in_order(&[12, 13]);
                assert!(matches!(events[0].progress(), Progress::Complete));
            });
            for numbers in [[21, 22], [24, 25]] {
                let [first, mut second] = numbers.map(|number| job(&queue, number, &[]));
                second.blocking = true;
                submit(&queue, first).and(submit(&queue, second)).unwrap();
                assert_ran_in_order(&numbers);
            }
        });
        assert!(queue.is_empty().unwrap());
    });
}

#[test]
fn an_event_never_ends_before_its_command_and_orders_other_queues() {
    explore(|| {
        let [first, second] = queues();
        enqueue(&first, 2, &[]);
        let event = enqueue(&first, 3, &[]);
        thread::scope(|scope| {
            scope.spawn(|| {
                let next = enqueue(&second, 5, &[&event]);
                enqueue(&first, 6, &[&next]).wait().unwrap();
                assert_eq!(ran(), [2, 3, 5, 6]);
            });
            scope.spawn(|| {
                first.finish().unwrap();
                assert!(matches!(event.progress(), Progress::Complete));
            });
            for _ in 0..3 {
                let has_ended = matches!(event.progress(), Progress::Complete);
                assert!(!has_ended || ran().contains(&3));
            }
        });
    });
}

#[test]
fn each_callback_runs_once_and_after_its_command() {
    extern "C" fn heard(_: ur::EventHandle, _: ur::ExecutionInfo, number: *mut c_void) {
        note(number);
    }
    explore(|| {
        let [queue] = queues();
        enqueue(&queue, 2, &[]);
        let event = enqueue(&queue, 3, &[]);
        let listen = || {
            event.listen(Listener {
                status: ur::ExecutionInfo::COMPLETE,
                callback: heard,
                data: user_data(9),
            })
        };
        thread::scope(|scope| {
            scope.spawn(listen);
            listen();
        });
        queue.finish().unwrap();
        queue.notifier().wait();
        assert_eq!(ran(), [2, 3, 9, 9]);
    });
}

#[test]
fn a_failure_is_reported_once_and_stops_what_depends_on_it() {
    explore(|| {
        let [queue] = queues();
        let event = Event::new(&queue, Default::default());
        let mut doomed = job(&queue, REFUSED, &[]);
        doomed.event = Some(event.clone());
        enqueue(&queue, 2, &[]);
        if submit(&queue, doomed).is_err() {
            // The lane had drained, so the caller heard of it, and nobody else does.
            return queue.finish().unwrap();
        }
        let failures = thread::scope(|scope| {
            let rival = scope.spawn(|| queue.finish().is_err());
            assert_eq!(event.wait().unwrap_err().status(), Status::OUT_OF_RESOURCES);
            [queue.finish().is_err(), rival.join().unwrap()]
        });
        assert_ne!(failures[0], failures[1]);
        assert!(submit(&queue, job(&queue, 5, &[&event])).is_err());
        enqueue(&queue, 7, &[]).wait().unwrap();
        assert_eq!(ran(), [2, 7]);
    });
}

#[test]
fn a_blocking_call_that_fails_leaves_nothing_of_its_command_running() {
    explore(|| {
        let [queue] = queues();
        enqueue(&queue, 2, &[]);
        let mut doomed = job(&queue, BOTCHED, &[]);
        doomed.blocking = true;
        let failure = submit(&queue, doomed).unwrap_err();
        assert_eq!(failure.status(), Status::OUT_OF_RESOURCES);
        assert_eq!(ran(), [2, BOTCHED]);
    });
}

#[test]
fn memory_outlasts_its_uses_while_their_queues_are_dropped() {
    explore(|| {
        let (queues, uses) = (queues::<3>(), Uses::default());
        thread::scope(|scope| {
            for (queue, number) in queues.into_iter().zip([1, 2, 3]) {
                enqueue(&queue, number, &[]);
                uses.note(&queue, 1);
                // What `urQueueRelease` does.
                scope.spawn(move || queue.finish().unwrap());
            }
            assert!(!uses.have_ended() || ran().len() == 3);
            uses.wait().unwrap();
            assert_eq!(ran().len(), 3);
        });
    });
}

#[test]
fn serial_tasks_keep_their_order_whichever_threads_run_them() {
    explore(|| {
        RAN.take();
        thread::scope(|scope| {
            for numbers in [[1, 2, 3], [4, 5, 6]] {
                scope.spawn(move || {
                    let serial = Serial::default();
                    for number in numbers {
                        serial.push(move || note(without_provenance_mut(number.into())));
                    }
                    serial.wait();
                    assert_ran_in_order(&numbers);
                });
            }
        });
    });
}
