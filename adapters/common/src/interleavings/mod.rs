//! The scheduler, its threads and the release of memory, under many schedules of their threads.

mod device;

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, explore, thread};
use ur_api::backend::{MemoryKind, Place, Region};
use ur_api::ur::{self, QueueFlags, Status};

use crate::face::cell::AdapterCell;
use crate::handle::Ref;
use crate::handle::callback::UserData;
use crate::memory::{Fenced, Located, Passed, Reach, Resource};
use crate::object::adapter::Adapter;
use crate::object::context::Context;
use crate::object::queue::Queue;
use crate::schedule::{
    self, Access, Command, Moment, Operation, Request, Runner, Step, Submission, Usage, UseKind,
};
use crate::work::{Operand, Work};
use device::{BOTCHED, Lazy, RAN, REFUSED};

const OUT_OF_ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;

fn queues<const N: usize>() -> [Arc<Queue>; N] {
    queues_with([QueueFlags::empty(); N])
}

/// Queues of a new adapter, since nothing of one schedule may be used in the next.
fn queues_with<const N: usize>(flags: [QueueFlags; N]) -> [Arc<Queue>; N] {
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
    flags.map(|flags| Queue::new(context.clone(), device.clone(), flags))
}

fn ran() -> Vec<u8> {
    RAN.with_borrow(Vec::clone)
}

fn note(number: u8) {
    RAN.with_borrow_mut(|ran| ran.push(number));
}

/// An odd number is a fill of one of several bytes on the device, and an even one a host task.
fn work(queue: &Queue, number: u8, byte: usize) -> Work {
    extern "C" fn task(number: *mut c_void) {
        note(number.addr() as u8);
    }
    let start = Place::new(MemoryKind::Device, without_provenance_mut(4096 + byte));
    let target = Located::on(queue.device.physical, Region::line(start, 1));
    match number % 2 {
        0 => Work::HostTask(task, UserData::new(without_provenance_mut(number.into()))),
        _ => Work::fill(Operand::Pointer(target, None), &[number]).unwrap(),
    }
}

fn after(commands: &[&Arc<Command>]) -> Request {
    Request {
        after: commands.iter().copied().cloned().collect(),
        has_event: true,
        ..Request::default()
    }
}

fn blocking() -> Request {
    Request {
        is_blocking: true,
        ..Request::default()
    }
}

fn submit(
    queue: &Queue,
    number: u8,
    byte: usize,
    request: Request,
) -> ur_api::Result<Option<Arc<Command>>> {
    // SAFETY: the lazy device follows no pointer.
    unsafe { work(queue, number, byte).enqueue(queue, request) }
}

fn enqueue(queue: &Queue, number: u8, awaited: &[&Arc<Command>]) -> Arc<Command> {
    submit(queue, number, 0, after(awaited)).unwrap().unwrap()
}

fn is_complete(command: &Command) -> bool {
    matches!(command.status(), schedule::Status::Complete)
}

#[track_caller]
fn assert_ran_in_order(numbers: &[u8]) {
    let mut ran = ran();
    ran.retain(|number| numbers.contains(number));
    assert_eq!(ran, numbers);
}

/// Counts up, and lets threads wait for a count.
#[derive(Default)]
struct Latch(Mutex<usize>, Condvar);

impl Latch {
    fn raise(&self) {
        *self.0.lock() += 1;
        self.1.notify_all();
    }

    fn wait_for(&self, count: usize) {
        self.1.wait_while(&mut self.0.lock(), |now| *now < count);
    }
}

/// Enqueues a host task that ends when the latch has been raised.
fn gate(queue: &Queue) -> (Arc<Command>, Arc<Latch>) {
    extern "C" fn task(latch: *mut c_void) {
        // SAFETY: a reference was leaked below, for this one call.
        unsafe { Arc::from_raw(latch.cast::<Latch>()) }.wait_for(1);
    }
    let latch = Arc::<Latch>::default();
    let data = UserData::new(Arc::into_raw(latch.clone()).cast_mut().cast());
    // SAFETY: the task owns what its pointer leads to.
    let command = unsafe { Work::HostTask(task, data).enqueue(queue, after(&[])) };
    (command.unwrap().unwrap(), latch)
}

/// Notes its number when it is released.
struct Witness(u8, Arc<Latch>);

impl Resource for Witness {
    fn release(self, _: &Passed) {
        note(self.0);
        self.1.raise();
    }
}

/// Work that also uses a witness, or anything at all.
struct Using(Work, Arc<Queue>, Option<Arc<Fenced<Witness>>>);

impl Operation for Using {
    fn runner(&self) -> Runner {
        Runner::Any
    }

    fn for_each_access(&self, _: &mut dyn FnMut(Access)) {}

    fn for_each_usage(&self, visit: &mut dyn FnMut(&Usage, UseKind)) {
        let anything = &self.1.context.releases.unrestricted;
        visit(
            self.2.as_deref().map_or(anything, Fenced::usage),
            UseKind::Kernel,
        );
    }

    unsafe fn run(&self, submission: &mut Submission<'_>) -> Step {
        // SAFETY: the lazy device follows no pointer.
        unsafe { self.0.run(self.1.device.physical, submission) }
    }
}

#[test]
fn each_threads_commands_run_once_and_in_order_before_its_wait_returns() {
    fn scenario(flags: QueueFlags) {
        let [queue] = queues_with([flags]);
        thread::scope(|scope| {
            scope.spawn(|| {
                for number in [1, 3, 4] {
                    submit(&queue, number, 0, Request::default()).unwrap();
                }
                queue.commands.finish().unwrap();
                assert_ran_in_order(&[1, 3, 4]);
            });
            scope.spawn(|| {
                let first = enqueue(&queue, 12, &[]);
                enqueue(&queue, 13, &[&first]).wait().unwrap();
                assert_ran_in_order(&[12, 13]);
                assert!(is_complete(&first));
            });
            submit(&queue, 21, 1, Request::default()).unwrap();
            enqueue(&queue, 22, &[]).wait().unwrap();
            assert_ran_in_order(&[21, 22]);
            submit(&queue, 25, 1, Request::default()).unwrap();
            submit(&queue, 27, 1, blocking()).unwrap();
            assert_ran_in_order(&[25, 27]);
        });
        assert!(queue.commands.is_empty().unwrap());
    }
    explore(|| scenario(QueueFlags::empty()));
    explore(|| scenario(OUT_OF_ORDER));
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
                first.commands.finish().unwrap();
                assert!(is_complete(&event));
            });
            for _ in 0..3 {
                assert!(!is_complete(&event) || ran().contains(&3));
            }
        });
    });
}

#[test]
fn only_what_is_independent_passes_a_waiting_command() {
    explore(|| {
        let [queue] = queues_with([OUT_OF_ORDER]);
        let (gate, latch) = gate(&queue);
        let submit = |number, byte, request| submit(&queue, number, byte, request).unwrap();
        submit(1, 0, after(&[&gate]));
        submit(3, 0, Request::default());
        submit(5, 1, blocking());
        assert_eq!(ran(), [5]);
        submit(6, 0, Request::default());
        thread::scope(|scope| {
            scope.spawn(|| latch.raise());
            submit(7, 0, blocking());
            assert_ran_in_order(&[1, 3, 7]);
        });
        queue.commands.finish().unwrap();
        assert_ran_in_order(&[5, 1, 3, 6]);
    });
}

#[test]
fn each_callback_runs_once_and_after_its_command() {
    explore(|| {
        let ([queue], calls) = (queues(), Arc::<Latch>::default());
        enqueue(&queue, 2, &[]);
        let event = enqueue(&queue, 3, &[]);
        let listen = || {
            let calls = calls.clone();
            let callback = move || {
                note(9);
                calls.raise();
            };
            (queue.commands.call_back(&event, Moment::Ended, callback)).unwrap();
        };
        thread::scope(|scope| {
            scope.spawn(listen);
            listen();
        });
        calls.wait_for(2);
        assert_eq!(ran(), [2, 3, 9, 9]);
    });
}

#[test]
fn a_failure_is_reported_once_and_stops_what_depends_on_it() {
    explore(|| {
        let [queue] = queues();
        let finish = || queue.commands.finish();
        enqueue(&queue, 2, &[]);
        let Ok(Some(event)) = submit(&queue, REFUSED, 0, after(&[])) else {
            // The host task had ended, so the caller heard of it, and nobody else does.
            return finish().unwrap();
        };
        let failures = thread::scope(|scope| {
            let rival = scope.spawn(|| finish().is_err());
            assert_eq!(event.wait().unwrap_err().status(), Status::OUT_OF_RESOURCES);
            [finish().is_err(), rival.join().unwrap()]
        });
        assert_ne!(failures[0], failures[1]);
        assert!(submit(&queue, 5, 0, after(&[&event])).is_err());
        enqueue(&queue, 7, &[]).wait().unwrap();
        assert_eq!(ran(), [2, 7]);
    });
}

#[test]
fn a_call_that_fails_leaves_nothing_of_its_command_running() {
    explore(|| {
        let [queue] = queues();
        enqueue(&queue, 2, &[]);
        let failure = submit(&queue, BOTCHED, 0, blocking()).err().unwrap();
        assert_eq!(failure.status(), Status::OUT_OF_RESOURCES);
        assert_eq!(ran(), [2, BOTCHED]);
        assert!(submit(&queue, BOTCHED, 0, Request::default()).is_err());
        assert_eq!(ran(), [2, BOTCHED, BOTCHED]);
    });
}

#[test]
fn a_command_whose_dependency_fails_ends_after_its_other_ones() {
    explore(|| {
        let [failing, slow, last] = queues();
        let (_, latch) = gate(&failing);
        let (failed, running) = (enqueue(&failing, REFUSED, &[]), enqueue(&slow, 3, &[]));
        let dependent = enqueue(&last, 5, &[&failed, &running]);
        latch.raise();
        assert!(dependent.wait().is_err());
        assert_eq!(ran(), [3]);
    });
}

#[test]
fn memory_outlasts_the_commands_that_may_use_it_while_their_queues_are_dropped() {
    explore(|| {
        let (queues, released) = (queues_with([OUT_OF_ORDER; 3]), Arc::<Latch>::default());
        let releases = queues[0].context.releases.clone();
        let witness = Witness(9, released.clone());
        let witness = Arc::new(Fenced::new(witness, Reach::Addressable, &releases));
        let (gate, latch) = gate(&queues[0]);
        let conditions = [
            (1, true, after(&[&gate])),
            (3, true, after(&[])),
            (5, false, after(&[])),
        ];
        for (queue, (number, names_it, request)) in queues.into_iter().zip(conditions) {
            let using = Using(
                work(&queue, number, 0),
                queue.clone(),
                names_it.then(|| witness.clone()),
            );
            // SAFETY: the lazy device follows no pointer.
            unsafe { queue.commands.submit(using, request) }.unwrap();
        }
        thread::scope(|scope| {
            scope.spawn(|| drop(witness));
            scope.spawn(|| releases.sweep());
            latch.raise();
        });
        released.wait_for(1);
        assert_eq!((ran().len(), ran()[3]), (4, 9));
    });
}

#[test]
fn memory_is_back_when_its_queue_has_finished_and_the_releases_have_settled() {
    explore(|| {
        let [queue] = queues();
        let releases = &queue.context.releases;
        let witness = Arc::new(Fenced::new(
            Witness(9, Arc::default()),
            Reach::Named,
            releases,
        ));
        enqueue(&queue, 2, &[]);
        let using = Using(work(&queue, 3, 0), queue.clone(), Some(witness));
        // SAFETY: the lazy device follows no pointer.
        unsafe { queue.commands.submit(using, Request::default()) }.unwrap();
        queue.commands.finish().unwrap();
        releases.settle();
        assert_eq!(ran(), [2, 3, 9]);
    });
}
