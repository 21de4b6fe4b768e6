//! The program's own calls to the driver, as one command of a queue.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;

use ferrule_client::call;
use ur_api::ur::{self, Backend, MemFlags};

use crate::command::{self, Operand};
use crate::encoder::{Events, Place};
use crate::launch::Binding;
use crate::{Arg, Error, Event, Queue, Result};

impl Queue {
    /// Lends the queue's `CUstream` or `hipStream_t` to `work`, with the device pointer of each of
    /// `buffers`, for your own calls to cuBLAS, cudarc and the like. Other backends have no stream.
    ///
    /// `work` runs before this returns, with the device current. What it puts on the stream is one
    /// command: it is ordered by the buffers, which stay alive until it has ended. Use the stream and
    /// the pointers for nothing else. A buffer that is not USM counts as written.
    ///
    /// `work` must not use this queue or those allocations through this crate, which would deadlock.
    pub fn with_native<R>(
        &self,
        buffers: &[Arg<'_>],
        work: impl FnOnce(usize, &[usize]) -> R,
    ) -> Result<(R, Event)> {
        let (context, what) = (self.context(), "a native stream");
        context.check_is_ferrules(what)?;
        if !matches!(self.device().backend(), Backend::CUDA | Backend::HIP) {
            return Err(context.unsupported(what));
        }
        let operands = buffers.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let needs = operands
            .iter()
            .map(|(operand, writes)| operand.need(*writes));
        let (mut work, mut outcome) = (Some(work), None);
        let submitted = command::submit(
            self,
            &mut needs.collect(),
            Events::Each,
            |encoder, bound| {
                let mut sub_buffers = Vec::new();
                let places = (operands.iter())
                    .map(|(operand, _)| match operand.is_empty() {
                        true => Ok(Place::Address(0)),
                        false => {
                            bound.view(context, operand, MemFlags::READ_WRITE, &mut sub_buffers)
                        }
                    })
                    .collect::<Result<Vec<_>>>()?;
                let objects: Vec<_> = places.iter().filter_map(|place| place.object()).collect();
                let mut body: &mut dyn FnMut() = &mut || {
                    let run = |work| catch_unwind(AssertUnwindSafe(|| self.lend(&places, work)));
                    outcome = work.take().map(run);
                };
                // SAFETY: the objects are bound, and Ferrule's adapters run the function on this thread
                // before the call returns, while `body` is still here.
                unsafe { encoder.native(self.raw(), enter, (&raw mut body).cast(), &objects) }
            },
        );
        // Only now, when the hazards know of whatever was put on the stream before a panic.
        let outcome = outcome.map(|ran| ran.unwrap_or_else(|panic| resume_unwind(panic)));
        let event = submitted?;
        let value = outcome.unwrap_or_else(|| Err(context.unsupported(what)))?;
        Ok((value, event))
    }

    /// For a native command of this queue, in which the places are current on the device.
    fn lend<R>(&self, places: &[Place], work: impl FnOnce(usize, &[usize]) -> R) -> Result<R> {
        let (queue, mut stream) = (self.raw().handle(), 0);
        // SAFETY: `self` keeps the queue, and the descriptor is optional.
        unsafe {
            call!(
                self.context().adapter(),
                urQueueGetNativeHandle(queue, null_mut(), &mut stream)
            )
        }?;
        // SAFETY: `submit` holds each place's allocation locked, bound to this context.
        let pointers = places
            .iter()
            .map(|place| unsafe { place.native(self.device()) });
        Ok(work(stream, &pointers.collect::<Result<Vec<_>>>()?))
    }
}

/// With whether it counts as written. An adapter counts any object whose pointer it lends, and would
/// write it back even to memory that is read-only.
fn operand(arg: &Arg<'_>) -> Result<(Operand, bool)> {
    let Binding::Memory(operand, writes) = arg.bind()? else {
        return Err(Error::invalid("a native command takes only buffers"));
    };
    let is_usm = operand.memory.lock().usm_block().is_some();
    Ok((operand.into_owned(), writes || !is_usm))
}

unsafe extern "C" fn enter(_: ur::QueueHandle, body: *mut c_void) {
    // SAFETY: `with_native` passes its closure, which it does not touch until the adapter returns.
    unsafe { (*body.cast::<&mut dyn FnMut()>())() }
}
