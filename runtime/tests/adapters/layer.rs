//! A layer between the loader and an adapter, which plays what other people's adapters may do.
//!
//! It replaces a few slots of the adapter's dispatch tables. Each order holds for the thread that
//! gave it, so the reaper is never affected. A command here is a fill, a read, a USM copy, a launch
//! or a marker.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use ferrule_client::discover;
use ferrule_loader as loader;
use ur_api::ext;
use ur_api::ur::{self, EventHandle, QueueHandle, Status};

type Task = Box<dyn FnOnce() + Send>;

static REAL: OnceLock<ur::Tables> = OnceLock::new();

thread_local! {
    /// A host task to put before the next command.
    static BEFORE: Cell<Option<Task>> = const { Cell::new(None) };
    /// A host task to put after the next command, whose call then fails.
    static FAIL_AFTER: Cell<Option<Task>> = const { Cell::new(None) };
    static ON_POLL: Cell<Option<Task>> = const { Cell::new(None) };
    static LAST_QUEUE: Cell<QueueHandle> = const { Cell::new(QueueHandle::NULL) };
    static COMMANDS: Cell<usize> = const { Cell::new(0) };
    static EVENTS: Cell<usize> = const { Cell::new(0) };
    static SPARES_NEXT: Cell<bool> = const { Cell::new(false) };
    static FAILS_WAIT: Cell<bool> = const { Cell::new(false) };
    static FLUSHED: RefCell<Vec<QueueHandle>> = const { RefCell::new(Vec::new()) };
}

/// Holds a command back until it is dropped.
pub struct Gate {
    _open: mpsc::Sender<()>,
}

/// Puts this thread's next command behind a gate.
pub fn hold_next() -> Gate {
    let (open, opened) = mpsc::channel();
    BEFORE.set(Some(Box::new(move || _ = opened.recv())));
    Gate { _open: open }
}

/// Lets this thread's next command pass, so that an order is for the one after it.
pub fn spare_next() {
    SPARES_NEXT.set(true);
}

/// Has this thread's next command run late.
pub fn delay_next() {
    BEFORE.set(Some(Box::new(|| thread::sleep(Duration::from_millis(30)))));
}

/// Has this thread's next wait for an event fail at once, though the command goes on.
pub fn fail_next_wait() {
    FAILS_WAIT.set(true);
}

/// Has this thread's next command run late, and its call fail as if the event could not
/// be recorded. The flag is set when the command has ended.
pub fn fail_next_after_submitting() -> Arc<AtomicBool> {
    let has_ended = Arc::new(AtomicBool::new(false));
    let flag = has_ended.clone();
    delay_next();
    FAIL_AFTER.set(Some(Box::new(move || flag.store(true, SeqCst))));
    has_ended
}

/// Runs `task` when this thread next asks for the status of an event.
pub fn on_next_poll(task: impl FnOnce() + Send + 'static) {
    ON_POLL.set(Some(Box::new(task)));
}

/// The queue of this thread's latest command.
pub fn last_queue() -> QueueHandle {
    LAST_QUEUE.get()
}

/// How many commands this thread has made since the last call.
pub fn take_command_count() -> usize {
    COMMANDS.take()
}

/// How many of this thread's commands since the last call have asked for an event.
pub fn take_event_count() -> usize {
    EVENTS.take()
}

/// The queues that this thread has flushed since the last call.
pub fn take_flushed() -> Vec<QueueHandle> {
    FLUSHED.take()
}

/// Wraps slots whose parameters are a queue, these, a wait list and an event.
macro_rules! wrap_commands {
    ($tables:ident, $($table:ident.$slot:ident($($argument:ident: $ty:ty),*);)*) => {$(
        unsafe extern "C" fn $slot(
            queue: QueueHandle,
            $($argument: $ty,)*
            count: u32,
            list: *const EventHandle,
            event: *mut EventHandle,
        ) -> Status {
            let real = real().$table.$slot.unwrap();
            // SAFETY: the arguments are the caller's, but for an event, which is optional.
            unsafe { around(queue, event, |event| real(queue, $($argument,)* count, list, event)) }
        }
        $tables.$table.$slot = Some($slot);
    )*};
}

/// # Safety
/// No other thread is calling the adapter.
pub unsafe fn install(name: &str) {
    let adapters = discover::adapters().unwrap();
    let is_wanted =
        |adapter: &&discover::Adapter| adapter.text(ext::ADAPTER_INFO_NAME).unwrap() == name;
    let handle = adapters.iter().find(is_wanted).unwrap().handle();
    // SAFETY: a handle's first word points at its tables, which our adapters fill in at run time.
    // The caller keeps other threads away from them.
    let tables = unsafe { &mut **handle.0.cast::<*mut ur::Tables>() };
    REAL.get_or_init(|| *tables);
    tables.queue.flush = Some(flush);
    tables.event.get_info = Some(event_info);
    tables.event.wait = Some(wait);
    tables.enqueue.mem_buffer_map = Some(map);
    wrap_commands! {
        tables,
        enqueue.events_wait();
        enqueue_exp.kernel_launch_with_args_exp(
            kernel: ur::KernelHandle, axes: u32, offset: *const usize, global: *const usize,
            group: *const usize, len: u32, arguments: *const ur::ExpKernelArgProperties,
            properties: *const ur::KernelLaunchExtProperties
        );
        enqueue.usm_memcpy(blocking: bool, to: *mut c_void, from: *const c_void, size: usize);
        enqueue.usm_fill(to: *mut c_void, length: usize, pattern: *const c_void, size: usize);
        enqueue.mem_buffer_read_rect(
            from: ur::MemHandle, blocking: bool, origin: ur::RectOffset, host_origin: ur::RectOffset,
            size: ur::RectRegion, row: usize, slice: usize, host_row: usize, host_slice: usize,
            to: *mut c_void
        );
        enqueue.mem_buffer_fill(
            to: ur::MemHandle, pattern: *const c_void, length: usize, start: usize, size: usize
        );
    }
}

fn real() -> &'static ur::Tables {
    REAL.get().unwrap()
}

/// # Safety
/// The queue is live.
unsafe fn around(
    queue: QueueHandle,
    event: *mut EventHandle,
    enqueue: impl FnOnce(*mut EventHandle) -> Status,
) -> Status {
    unsafe extern "C" fn run(task: *mut c_void) {
        // SAFETY: the adapter runs a host task once, with the box that was made below.
        unsafe { Box::from_raw(task.cast::<Task>())() }
    }
    let host_task = |task: Task| {
        let task = Box::into_raw(Box::new(task)).cast();
        // SAFETY: the caller passes a live queue, and `run` takes the box.
        let status = unsafe {
            loader::urEnqueueHostTaskExp(queue, Some(run), task, null(), 0, null(), null_mut())
        };
        assert_eq!(status, Status::SUCCESS);
    };
    LAST_QUEUE.set(queue);
    COMMANDS.set(COMMANDS.get() + 1);
    EVENTS.set(EVENTS.get() + usize::from(!event.is_null()));
    if SPARES_NEXT.take() {
        return enqueue(event);
    }
    BEFORE.take().map(host_task);
    let Some(after) = FAIL_AFTER.take() else {
        return enqueue(event);
    };
    assert_eq!(enqueue(null_mut()), Status::SUCCESS);
    host_task(after);
    Status::UNKNOWN
}

unsafe extern "C" fn flush(queue: QueueHandle) -> Status {
    FLUSHED.with_borrow_mut(|flushed| flushed.push(queue));
    // SAFETY: the argument is the caller's.
    unsafe { real().queue.flush.unwrap()(queue) }
}

unsafe extern "C" fn wait(count: u32, events: *const EventHandle) -> Status {
    if FAILS_WAIT.take() {
        return Status::OUT_OF_HOST_MEMORY;
    }
    // SAFETY: the arguments are the caller's.
    unsafe { real().event.wait.unwrap()(count, events) }
}

/// Stores to the first byte that it maps, as an adapter does that downloads whatever is mapped.
#[allow(clippy::too_many_arguments, reason = "it is the slot's signature")]
unsafe extern "C" fn map(
    queue: QueueHandle,
    buffer: ur::MemHandle,
    blocking: bool,
    flags: ur::MapFlags,
    offset: usize,
    size: usize,
    count: u32,
    list: *const EventHandle,
    event: *mut EventHandle,
    start: *mut *mut c_void,
) -> Status {
    let real = real().enqueue.mem_buffer_map.unwrap();
    // SAFETY: the arguments are the caller's. The runtime's maps block, and are never empty.
    unsafe {
        let status = real(
            queue, buffer, blocking, flags, offset, size, count, list, event, start,
        );
        if status == Status::SUCCESS {
            let first = (*start).cast::<u8>();
            first.write_volatile(*first);
        }
        status
    }
}

unsafe extern "C" fn event_info(
    event: EventHandle,
    name: ur::EventInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Status {
    if let Some(task) = ON_POLL.take() {
        task();
    }
    // SAFETY: the arguments are the caller's.
    unsafe { real().event.get_info.unwrap()(event, name, room, value, size) }
}
