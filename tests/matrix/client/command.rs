//! Every `urEnqueue*` call as a value, so that one test can try it with any queue and wait list.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use super::rect::region;
use super::*;

/// The arguments that the `urEnqueue*` calls share.
#[derive(Clone, Copy)]
pub struct Call {
    pub queue: QueueHandle,
    pub blocking: bool,
    pub count: u32,
    pub waits: *const EventHandle,
    pub event: *mut EventHandle,
}

impl Call {
    /// A non-blocking call that waits for nothing and asks for no event.
    pub fn on(queue: QueueHandle) -> Self {
        Self {
            queue,
            blocking: false,
            count: 0,
            waits: null(),
            event: null_mut(),
        }
    }

    pub fn after(self, waits: &[EventHandle]) -> Self {
        Self {
            count: waits.len() as u32,
            waits: first_or_null(waits),
            ..self
        }
    }
}

pub struct Command<'a> {
    pub kind: CommandType,
    has_blocking_form: bool,
    enqueue: Box<dyn Fn(Call) -> Status + 'a>,
    append: Option<Box<dyn Fn(Append) -> Status + 'a>>,
}

impl<'a> Command<'a> {
    pub fn new(kind: CommandType, enqueue: impl Fn(Call) -> Status + 'a) -> Self {
        Self {
            kind,
            has_blocking_form: false,
            enqueue: Box::new(enqueue),
            append: None,
        }
    }

    pub fn with_blocking_form(self) -> Self {
        Self {
            has_blocking_form: true,
            ..self
        }
    }

    /// Gives the command a form that command buffers take.
    pub fn or_append(self, append: impl Fn(Append) -> Status + 'a) -> Self {
        Self {
            append: Some(Box::new(append)),
            ..self
        }
    }

    pub fn can_append(&self) -> bool {
        self.append.is_some()
    }

    #[track_caller]
    pub fn expect_append(&self, status: Status, to: Append) {
        let append = self.append.as_ref().expect("an appending form");
        check(&format!("appending {:?}", self.kind), append(to), status);
    }

    pub fn attempt(&self, call: Call) -> Status {
        (self.enqueue)(call)
    }

    #[track_caller]
    pub fn expect(&self, status: Status, call: Call) {
        let actual = self.attempt(call);
        if actual != status {
            check(&format!("{:?}", self.kind), actual, status);
        }
    }

    /// Asserts that the call gives `status` and no event.
    #[track_caller]
    pub fn expect_refusal(&self, status: Status, call: Call) {
        let mut event = EventHandle::NULL;
        self.expect(
            status,
            Call {
                event: &raw mut event,
                ..call
            },
        );
        assert!(event.is_null(), "a refused {:?} gave an event", self.kind);
    }

    pub fn has_blocking_form(&self) -> bool {
        self.has_blocking_form
    }

    pub fn has_wait_list(&self) -> bool {
        self.kind != CommandType::USM_ADVISE
    }
}

/// Makes the command for a function that starts with the queue, and ends with a wait list and an
/// event. If it takes a blocking flag, name that too.
macro_rules! command {
    ($kind:ident, $function:ident $arguments:tt) => {
        command!(@new $kind, _blocking, $function $arguments)
    };
    ($kind:ident, $blocking:ident, $function:ident $arguments:tt) => {
        command!(@new $kind, $blocking, $function $arguments).with_blocking_form()
    };
    (@new $kind:ident, $blocking:ident, $function:ident($($argument:expr),* $(,)?)) => {
        Command::new(CommandType::$kind, move |call| {
            let $blocking = call.blocking;
            ur!($function(call.queue, $($argument,)* call.count, call.waits, call.event))
        })
    };
}

pub fn marker() -> Command<'static> {
    command!(EVENTS_WAIT, urEnqueueEventsWait())
}

pub fn barrier() -> Command<'static> {
    command!(EVENTS_WAIT_WITH_BARRIER, urEnqueueEventsWaitWithBarrier())
}

pub fn replay(buffer: ExpCommandBufferHandle) -> Command<'static> {
    command!(
        ENQUEUE_COMMAND_BUFFER_EXP,
        urEnqueueCommandBufferExp(buffer)
    )
}

pub fn host_task(task: impl Fn() + Send + Sync + 'static) -> Command<'static> {
    unsafe extern "C" fn run<Task: Fn()>(task: *mut c_void) {
        // SAFETY: each enqueue leaks one reference, for this one call.
        let task = unsafe { Arc::from_raw(task.cast::<Task>()) };
        task();
    }
    fn command<Task: Fn() + 'static>(task: Arc<Task>) -> Command<'static> {
        let leak = move || Arc::into_raw(task.clone()) as *mut c_void;
        command!(
            HOST_TASK_EXP,
            urEnqueueHostTaskExp(Some(run::<Task>), leak(), null())
        )
    }
    command(Arc::new(task))
}

/// A host task that may own what it uses.
pub fn host_task_once(task: impl FnOnce() + Send + 'static) -> Command<'static> {
    let task = Mutex::new(Some(task));
    host_task(move || task.lock().unwrap().take().expect("one call")())
}

pub fn copy(to: Ptr, from: Ptr, size: usize) -> Command<'static> {
    command!(
        USM_MEMCPY,
        blocking,
        urEnqueueUSMMemcpy(blocking, to.raw(), from.raw(), size)
    )
    .or_append(append!(urCommandBufferAppendUSMMemcpyExp(
        to.raw(),
        from.raw(),
        size
    )))
}

pub fn copy_2d(
    to: Ptr,
    to_pitch: usize,
    from: Ptr,
    from_pitch: usize,
    [width, height]: [usize; 2],
) -> Command<'static> {
    let (to, from) = (to.raw(), from.raw());
    command!(
        USM_MEMCPY_2D,
        blocking,
        urEnqueueUSMMemcpy2D(blocking, to, to_pitch, from, from_pitch, width, height)
    )
}

pub fn fill(to: Ptr, pattern: &[u8], size: usize) -> Command<'_> {
    command!(
        USM_FILL,
        urEnqueueUSMFill(to.raw(), pattern.len(), pattern.as_ptr().cast(), size)
    )
    .or_append(append!(urCommandBufferAppendUSMFillExp(
        to.raw(),
        pattern.as_ptr().cast(),
        pattern.len(),
        size
    )))
}

pub fn fill_2d(to: Ptr, pitch: usize, pattern: &[u8], [width, height]: [usize; 2]) -> Command<'_> {
    let (length, pattern) = (pattern.len(), pattern.as_ptr().cast());
    command!(
        USM_FILL_2D,
        urEnqueueUSMFill2D(to.raw(), pitch, length, pattern, width, height)
    )
}

pub fn prefetch(start: Ptr, size: usize, flags: UsmMigrationFlags) -> Command<'static> {
    command!(USM_PREFETCH, urEnqueueUSMPrefetch(start.raw(), size, flags)).or_append(append!(
        urCommandBufferAppendUSMPrefetchExp(start.raw(), size, flags)
    ))
}

pub fn advise(start: Ptr, size: usize, advice: UsmAdviceFlags) -> Command<'static> {
    Command::new(CommandType::USM_ADVISE, move |call| {
        ur!(urEnqueueUSMAdvise(
            call.queue,
            start.raw(),
            size,
            advice,
            call.event
        ))
    })
    .or_append(append!(urCommandBufferAppendUSMAdviseExp(
        start.raw(),
        size,
        advice
    )))
}

pub fn read(buffer: MemHandle, offset: usize, size: usize, to: Ptr) -> Command<'static> {
    command!(
        MEM_BUFFER_READ,
        blocking,
        urEnqueueMemBufferRead(buffer, blocking, offset, size, to.raw())
    )
    .or_append(append!(urCommandBufferAppendMemBufferReadExp(
        buffer,
        offset,
        size,
        to.raw()
    )))
}

pub fn write(buffer: MemHandle, offset: usize, size: usize, from: Ptr) -> Command<'static> {
    command!(
        MEM_BUFFER_WRITE,
        blocking,
        urEnqueueMemBufferWrite(buffer, blocking, offset, size, from.raw())
    )
    .or_append(append!(urCommandBufferAppendMemBufferWriteExp(
        buffer,
        offset,
        size,
        from.raw()
    )))
}

pub fn copy_buffer(
    to: MemHandle,
    to_offset: usize,
    from: MemHandle,
    from_offset: usize,
    size: usize,
) -> Command<'static> {
    command!(
        MEM_BUFFER_COPY,
        urEnqueueMemBufferCopy(from, to, from_offset, to_offset, size)
    )
    .or_append(append!(urCommandBufferAppendMemBufferCopyExp(
        from,
        to,
        from_offset,
        to_offset,
        size
    )))
}

pub fn fill_buffer(buffer: MemHandle, offset: usize, pattern: &[u8], size: usize) -> Command<'_> {
    let (length, pattern) = (pattern.len(), pattern.as_ptr().cast());
    command!(
        MEM_BUFFER_FILL,
        urEnqueueMemBufferFill(buffer, pattern, length, offset, size)
    )
    .or_append(append!(urCommandBufferAppendMemBufferFillExp(
        buffer, pattern, length, offset, size
    )))
}

pub fn read_rect(
    buffer: MemHandle,
    inner: Rect,
    host: Ptr,
    outer: Rect,
    extent: [usize; 3],
) -> Command<'static> {
    command!(
        MEM_BUFFER_READ_RECT,
        blocking,
        urEnqueueMemBufferReadRect(
            buffer,
            blocking,
            inner.offset(),
            outer.offset(),
            region(extent),
            inner.row,
            inner.slice,
            outer.row,
            outer.slice,
            host.raw()
        )
    )
    .or_append(append!(urCommandBufferAppendMemBufferReadRectExp(
        buffer,
        inner.offset(),
        outer.offset(),
        region(extent),
        inner.row,
        inner.slice,
        outer.row,
        outer.slice,
        host.raw()
    )))
}

pub fn write_rect(
    buffer: MemHandle,
    inner: Rect,
    host: Ptr,
    outer: Rect,
    extent: [usize; 3],
) -> Command<'static> {
    command!(
        MEM_BUFFER_WRITE_RECT,
        blocking,
        urEnqueueMemBufferWriteRect(
            buffer,
            blocking,
            inner.offset(),
            outer.offset(),
            region(extent),
            inner.row,
            inner.slice,
            outer.row,
            outer.slice,
            host.raw()
        )
    )
    .or_append(append!(urCommandBufferAppendMemBufferWriteRectExp(
        buffer,
        inner.offset(),
        outer.offset(),
        region(extent),
        inner.row,
        inner.slice,
        outer.row,
        outer.slice,
        host.raw()
    )))
}

pub fn copy_rect(
    to: MemHandle,
    target: Rect,
    from: MemHandle,
    source: Rect,
    extent: [usize; 3],
) -> Command<'static> {
    command!(
        MEM_BUFFER_COPY_RECT,
        urEnqueueMemBufferCopyRect(
            from,
            to,
            source.offset(),
            target.offset(),
            region(extent),
            source.row,
            source.slice,
            target.row,
            target.slice
        )
    )
    .or_append(append!(urCommandBufferAppendMemBufferCopyRectExp(
        from,
        to,
        source.offset(),
        target.offset(),
        region(extent),
        source.row,
        source.slice,
        target.row,
        target.slice
    )))
}

/// A map, which leaves its pointer in `mapped`.
pub fn map(
    buffer: MemHandle,
    flags: MapFlags,
    offset: usize,
    size: usize,
    mapped: &Cell<Ptr>,
) -> Command<'_> {
    Command::new(CommandType::MEM_BUFFER_MAP, move |call| {
        let Call {
            queue,
            blocking,
            count,
            waits,
            event,
        } = call;
        let mapped = mapped.as_ptr().cast();
        ur!(urEnqueueMemBufferMap(
            queue, buffer, blocking, flags, offset, size, count, waits, event, mapped
        ))
    })
    .with_blocking_form()
}

pub fn unmap(buffer: MemHandle, mapped: Ptr) -> Command<'static> {
    command!(MEM_UNMAP, urEnqueueMemUnmap(buffer, mapped.raw()))
}
