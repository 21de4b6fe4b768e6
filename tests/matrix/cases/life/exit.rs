//! Each of these returns, and its process then exits, which the harness watches.
//!
//! Exit handlers run in reverse, so one that was registered before first use runs after the
//! driver's own.

use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::sync::mpsc;
use std::time::Duration;

use hip_stand_in::{ROCM_VARIABLE, StandIn};

use super::fill_and_check;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Alone:
    handlers_may_work_before_the_drivers_run,
    handlers_may_release_in_any_order_after_them,
    a_late_write_back_is_done_or_reported,
    work_may_be_in_flight,
    a_queue_may_be_blocked,
    a_callback_that_has_begun_may_end,
];

type Handler = Box<dyn FnOnce()>;

/// Registers a handler now, and gives the place for what it will run.
pub fn at_exit() -> &'static mut Vec<Handler> {
    unsafe extern "C" {
        fn __cxa_atexit(run: extern "C" fn(*mut c_void), data: *mut c_void, of: *mut c_void)
        -> i32;
    }
    extern "C" fn run(handlers: *mut c_void) {
        // SAFETY: it is the list below, and the test that filled it has returned.
        let handlers = unsafe { Box::from_raw(handlers.cast::<Vec<Handler>>()) };
        handlers.into_iter().for_each(|handler| handler());
    }
    let handlers = Box::into_raw(Box::default());
    // SAFETY: the list is leaked until `run` takes it.
    unsafe {
        assert_eq!(__cxa_atexit(run, handlers as _, null_mut()), 0);
        &mut *handlers
    }
}

fn dropping(value: impl Sized + 'static) -> Handler {
    Box::new(move || drop(value))
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// One release for each kind of object, all of which have been used together.
fn releases() -> Vec<Handler> {
    let f = Fixture::new();
    let (pool, buffer) = (f.new_pool(UsmPoolFlags::empty()), f.buffer(&noise(MIB)));
    let usm = f.try_allocate(Kind::Device, null(), *pool, 40 * MIB);
    let usm = ManuallyDrop::new(usm.unwrap()).start;
    let commands = f.record([read(*buffer, 0, PAGE, usm)]);
    let mut handlers = Vec::new();
    if f.try_binary("axpb").is_some() {
        let program = f.program("axpb");
        let kernel = program.kernel("axpb");
        let arguments = arguments![&buffer, &buffer, 3, 1];
        f.queue.push(launch(*kernel, Grid::line(16), arguments));
        handlers.extend([dropping(program), dropping(kernel)]);
    }
    let event = f.queue.submit(commands.replay(), &[]);
    f.queue.finish();

    let (Fixture { queue, context, .. }, part) = (f, buffer.part(PAGE, PAGE));
    let owner = context.clone();
    handlers.extend([
        Box::new(move || ok!(urUSMFree(*owner, usm.raw()))) as Handler,
        Box::new(move || event.wait()),
        Box::new(move || queue.finish()),
        dropping(context),
        dropping(pool),
        dropping(buffer),
        dropping(part),
        dropping(commands),
    ]);
    handlers
}

fn shuffled_releases() -> Vec<Handler> {
    let mut handlers: Vec<_> = (0..6).flat_map(|_| releases()).collect();
    handlers.push(Box::new(|| ok!(urLoaderTearDown())));
    fastrand::Rng::with_seed(7).shuffle(&mut handlers);
    handlers
}

/// The exiting thread's own variables are gone by then.
fn handlers_may_work_before_the_drivers_run() {
    let releases = shuffled_releases();
    let (f, host) = (Fixture::new(), HostMemory::new(1, &noise(4 * MIB)));
    let (buffer, handlers) = (f.buffer_over(&host), at_exit());
    handlers.push(Box::new(move || {
        fill_and_check(&f);
        f.queue.push(fill_buffer(*buffer, 0, b"ab", host.size()));
        drop(buffer);
        assert_repeats(host.bytes(), b"ab");
    }));
    handlers.extend(releases);
}

fn handlers_may_release_in_any_order_after_them() {
    let handlers = at_exit();
    let releases = shuffled_releases();
    let driver = std::env::var_os(ROCM_VARIABLE).map(|_| StandIn::load());
    let calls = move || driver.map(|driver| driver.census().calls);
    handlers.push(Box::new(move || {
        let before = calls();
        releases.into_iter().for_each(|release| release());
        assert_eq!(calls(), before, "the driver was called after it shut down");
    }));
}

fn a_late_write_back_is_done_or_reported() {
    let (handlers, f, data) = (at_exit(), Fixture::new(), noise(MIB));
    let host = HostMemory::new(1, &data);
    let buffer = ManuallyDrop::new(f.buffer_over(&host));
    f.queue.run(fill_buffer(**buffer, 0, b"ab", MIB));
    let is_host = f.adapter.text(ext::ADAPTER_INFO_NAME) == "cpu";
    handlers.push(Box::new(move || {
        match buffer.release() {
            Status::SUCCESS => assert_repeats(host.bytes(), b"ab"),
            status => {
                assert_eq!((status, is_host), (Status::DEVICE_NOT_AVAILABLE, false));
                assert!(last_error().contains("exiting"), "{}", last_error());
                assert_bytes(host.bytes(), &data);
            }
        }
        drop(f);
    }));
}

fn work_may_be_in_flight() {
    let (handlers, f) = (at_exit(), leak(Fixture::new()));
    let kernel = f.try_binary("axpb").map(|_| leak(f.kernel("axpb")));
    for queue in [&f.queue, leak(f.new_queue(QueueFlags::empty()))] {
        let memory = leak(f.allocate(Kind::Device, 4 * MIB));
        let (sent, back) = (leak(noise(4 * MIB)), leak(HostMemory::zeroed(1, 4 * MIB)));
        let gate = queue.gate();
        for _ in 0..3 {
            queue.push(copy(memory.start, Ptr::of(sent), sent.len()));
            if let Some(kernel) = kernel {
                let unchanged = arguments![memory, memory, 1, 0];
                queue.push(launch(**kernel, Grid::line(4096), unchanged));
            }
            queue.push(copy(back.start(), memory.start, sent.len()));
        }
        gate.open();
        // On a busy machine the exit may have lost patience with it.
        handlers.push(Box::new(move || match ur!(urQueueFinish(**queue)) {
            Status::SUCCESS => assert_bytes(back.bytes(), sent),
            status => assert_eq!(status, Status::DEVICE_NOT_AVAILABLE),
        }));
    }
}

fn a_queue_may_be_blocked() {
    let f = leak(Fixture::new());
    let (buffer, gate) = (f.buffer(&noise(MIB)), f.queue.gate());
    f.queue.push(fill_buffer(*buffer, 0, &[1], MIB));
    assert!(!gate.event.is_complete());
    mem::forget(gate);
}

/// Its thread may hold the last reference to an object, whose release calls the driver.
fn a_callback_that_has_begun_may_end() {
    let (handlers, f) = (at_exit(), leak(Fixture::new()));
    let (memory, gate) = (leak(f.allocate(Kind::Device, PAGE)), f.queue.gate());
    let (begins, begun) = mpsc::channel();
    let event = f.queue.submit(fill(memory.start, &[1], PAGE), &[]);
    let ended = event.on(ExecutionInfo::COMPLETE, move |_, _| {
        begins.send(()).unwrap();
        std::thread::sleep(Duration::from_millis(50));
    });
    gate.open();
    begun.recv().unwrap();
    let is_host = f.adapter.text(ext::ADAPTER_INFO_NAME) == "cpu";
    handlers.push(Box::new(move || match is_host {
        true => ended.recv().unwrap(),
        false => ended.try_recv().expect("the callback has ended"),
    }));
}
