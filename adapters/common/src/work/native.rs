//! The program's own work for the driver, as a command: calls on a queue's stream, or a graph.

use std::sync::Arc;

use ferrule_trace::Activity;
use ur_api::backend::{Command, Recording};

use crate::handle::Object;
use crate::handle::callback::{NativeFunction, UserData};
use crate::object::context::Context;
use crate::object::mem::Mem;
use crate::object::queue::Queue;
use crate::schedule::{Step, Stop, Submission, Usage, UseKind};

pub struct NativeCommand {
    pub queue: Arc<Queue>,
    pub function: NativeFunction,
    pub data: UserData,
    pub memory: Vec<Arc<Mem>>,
}

impl NativeCommand {
    /// Like a native kernel, it may use any addressable memory.
    pub fn for_each_usage(&self, visit: &mut dyn FnMut(&Usage, UseKind)) {
        visit(&self.queue.context.releases.unrestricted, UseKind::Kernel);
        (self.memory.iter()).for_each(|mem| visit(mem.storage.usage(), UseKind::Kernel));
    }

    /// # Safety
    /// The function may be called with the data.
    pub unsafe fn run(&self, submission: &mut Submission<'_>) -> Step {
        let device = &self.queue.device;
        for mem in &self.memory {
            (mem.storage).claim(device.physical, submission, &mem.span())?;
        }
        // SAFETY: our caller has the program's word for the function and its data.
        let mut call = || unsafe { (self.function)(self.queue.handle(), self.data.pointer()) };
        match device.has_native_handles() {
            true => submission.lend_stream(|| {
                device
                    .driver
                    .interop(|interop| interop.while_current(&mut call))
            }),
            false => submission.on_host(usize::MAX).map(|()| call()),
        }?;
        for mem in &self.memory {
            (mem.storage).claim(device.physical, submission, &mem.span())?;
        }
        Ok(())
    }
}

/// A graph that the program has filled. Its [`Replay`](super::Replay) keeps it until it has run.
pub struct NativeGraph {
    pub context: Arc<Context>,
    pub recording: Arc<dyn Recording>,
}

impl NativeGraph {
    /// # Safety
    /// What the graph names stays valid until it ends.
    pub unsafe fn run(&self, submission: &mut Submission<'_>) -> Step {
        // A driver cannot capture the launch of a graph.
        if submission.is_recording() {
            return Err(Stop::WouldBlock);
        }
        // SAFETY: the same contract.
        unsafe { submission.submit(&Command::Replay(&*self.recording), Activity::Replay) }
    }
}
