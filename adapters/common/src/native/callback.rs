//! The program's own code, run in a command's turn.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ur_api::ur::QueueHandle;

use crate::abi::args::{NativeFunction, UserData};
use crate::abi::handle::Object;
use crate::mem::Mem;
use crate::queue::{Queue, Step, Timeline, Turn, Uses};

thread_local! {
    static RUNNING: Cell<Option<Callback>> = const { Cell::new(None) };
}

/// What a thread is running. Its queue stands still meanwhile, so it must not wait for any lane.
#[derive(Clone, Copy)]
pub enum Callback {
    HostTask(*const Timeline),
    NativeCommand(*const Queue),
}

pub struct NativeCommand {
    pub queue: Arc<Queue>,
    pub function: NativeFunction,
    pub data: UserData,
    pub memory: Vec<Arc<Mem>>,
}

impl Callback {
    pub fn is_running() -> bool {
        RUNNING.get().is_some()
    }

    pub fn is_native_command_of(queue: &Queue) -> bool {
        matches!(RUNNING.get(), Some(Self::NativeCommand(it)) if ptr::eq(it, queue))
    }

    /// Whether this thread has the turn of `queue`.
    pub fn holds_up(queue: &Queue) -> bool {
        Self::is_native_command_of(queue)
            || matches!(RUNNING.get(), Some(Self::HostTask(it)) if ptr::eq(it, &queue.timeline))
    }

    pub fn run(self, code: impl FnOnce()) {
        let outer = RUNNING.replace(Some(self));
        code();
        RUNNING.set(outer);
    }
}

impl NativeCommand {
    /// Like a kernel, it may use any of the context's USM.
    pub fn uses(&self) -> impl Iterator<Item = &Uses> {
        let buffers = self.memory.iter().map(|mem| &mem.storage.uses);
        buffers.chain([&self.queue.context.launches])
    }

    /// # Safety
    /// The function may be called with the data.
    pub unsafe fn run(&self, turn: &mut Turn<'_>) -> Step {
        // A hasty turn holds the queue's lock, which the function may need.
        turn.may_wait()?;
        for mem in &self.memory {
            mem.storage.claim(turn, &mem.span())?;
        }
        let (queue, data): (QueueHandle, *mut c_void) = (self.queue.handle(), self.data.pointer());
        let mut call = || {
            // SAFETY: the caller vouches for both.
            Callback::NativeCommand(&*self.queue).run(|| unsafe { (self.function)(queue, data) });
        };
        match self.queue.device.interop() {
            Some(interop) => Ok(turn.on_stream(|_| interop.while_current(&mut call))?),
            None => turn.on_host(usize::MAX).map(|()| call()),
        }
    }
}
