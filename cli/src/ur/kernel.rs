//! Kernels and command buffers, as far as the checks and the benchmarks need them.

use std::array;
use std::collections::VecDeque;
use std::ffi::CStr;
use std::ptr::{null, null_mut};

use anyhow::Result;
use ferrule_client::{Owned, call, create};
use ur_api::ur;

use super::Queue;
use crate::data::KIB;
use crate::memory::{EVENTS_HELD, Kind, Launcher, Route};

#[derive(Clone, Copy)]
pub enum Code<'a> {
    /// A binary in the adapter's own format.
    Native(&'a [u8]),
    /// The OpenCL flavour of SPIR-V.
    Portable(&'a [u8]),
}

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Pointer(*mut u8),
    Word(&'a u32),
}

pub struct Kernel<'a> {
    queue: &'a Queue<'a>,
    handle: Owned<ur::KernelHandle>,
}

pub struct CommandBuffer<'a> {
    queue: &'a Queue<'a>,
    handle: Owned<ur::ExpCommandBufferHandle>,
}

impl<'a> Kernel<'a> {
    pub fn new(queue: &'a Queue<'a>, code: Code<'_>, name: &CStr) -> Result<Self> {
        let (adapter, context) = (queue.adapter, queue.context.get());
        let mut device = queue.device.found.handle();
        // SAFETY: the queue keeps the handles live, the code is a slice, and a kernel keeps its program.
        let handle = unsafe {
            let program = match code {
                Code::Native(binary) => create!(
                    adapter,
                    urProgramCreateWithBinary(
                        context,
                        1,
                        &mut device,
                        &mut binary.len(),
                        &mut binary.as_ptr(),
                        null()
                    )
                ),
                Code::Portable(module) => create!(
                    adapter,
                    urProgramCreateWithIL(context, module.as_ptr().cast(), module.len(), null())
                ),
            }?;
            call!(adapter, urProgramBuild(context, program.get(), null()))?;
            create!(adapter, urKernelCreate(program.get(), name.as_ptr()))?
        };
        Ok(Self { queue, handle })
    }

    /// Enqueues `items` work-items, in groups of `group`.
    ///
    /// # Safety
    /// The queue is in the kernel's context. The caller keeps the memory that the work-items use
    /// allocated until they have ended.
    pub unsafe fn enqueue<const N: usize>(
        &self,
        queue: &Queue<'_>,
        items: usize,
        group: usize,
        arguments: [Argument<'_>; N],
    ) -> Result<()> {
        // SAFETY: the same contract, and the event is optional.
        unsafe { self.enqueue_with_event(queue, items, group, arguments, null_mut()) }
    }

    /// # Safety
    /// As for [`Self::enqueue`], and `event` is null or writable.
    unsafe fn enqueue_with_event<const N: usize>(
        &self,
        queue: &Queue<'_>,
        items: usize,
        group: usize,
        arguments: [Argument<'_>; N],
        event: *mut ur::EventHandle,
    ) -> Result<()> {
        let arguments: [_; N] = array::from_fn(|index| arguments[index].at(index as u32));
        // SAFETY: the handles are borrowed, values are read before the call returns, and the caller
        // keeps the memory allocated.
        unsafe {
            call!(
                queue.adapter,
                urEnqueueKernelLaunchWithArgsExp(
                    queue.handle.get(),
                    self.handle.get(),
                    1,
                    null(),
                    &items,
                    &group,
                    N as u32,
                    arguments.as_ptr(),
                    null(),
                    0,
                    null(),
                    event
                )
            )
        }?;
        Ok(())
    }
}

impl Launcher for Kernel<'_> {
    unsafe fn launch(&self, pointer: *mut u8) -> Result<()> {
        // SAFETY: it is the kernel's own queue, and `Launcher` makes the caller keep the memory.
        unsafe { self.enqueue(self.queue, 1, 1, [Argument::Pointer(pointer)]) }
    }

    /// These are the calls that libsycl makes for dpnp's `add`, which also allocates its result.
    unsafe fn operate(&self, pointers: &mut dyn Iterator<Item = *mut u8>) -> Result<()> {
        let queue = self.queue;
        let (adapter, context) = (queue.adapter, queue.context.get());
        let mut held = VecDeque::with_capacity(EVENTS_HELD + 1);
        // SAFETY: each event is one that a launch below gave, and no kernel uses the allocation.
        let retire = |(event, result)| unsafe {
            call!(adapter, urEventWait(1, &event))?;
            call!(adapter, urEventRelease(event))?;
            queue.free(Kind::Device, result)
        };
        for pointer in pointers {
            let (result, mut event) = (
                queue.allocate(Kind::Device, 4 * KIB)?,
                ur::EventHandle::NULL,
            );
            let (mut answer, mut is_capturing) = (0u32, false);
            let answer = (&raw mut answer).cast();
            // SAFETY: as in `launch`, and both queries have answers of four bytes.
            unsafe {
                for input in [pointer, result] {
                    let query = ur::UsmAllocInfo::TYPE;
                    call!(
                        adapter,
                        urUSMGetMemAllocInfo(context, input.cast(), query, 4, answer, null_mut())
                    )?;
                }
                call!(
                    adapter,
                    urQueueIsGraphCaptureEnabledExp(queue.handle.get(), &mut is_capturing)
                )?;
                self.enqueue_with_event(queue, 1, 1, [Argument::Pointer(pointer)], &mut event)?;
                let query = ur::EventInfo::COMMAND_EXECUTION_STATUS;
                call!(adapter, urEventGetInfo(event, query, 4, answer, null_mut()))?;
            }
            held.push_back((event, result));
            held.drain(..held.len().saturating_sub(EVENTS_HELD))
                .try_for_each(retire)?;
        }
        held.into_iter().try_for_each(retire)
    }
}

impl<'a> CommandBuffer<'a> {
    /// An in-order command buffer, with the commands that `append` adds.
    pub fn new(queue: &'a Queue<'a>, append: impl FnOnce(&Self) -> Result<()>) -> Result<Self> {
        let desc = ur::ExpCommandBufferDesc {
            is_in_order: 1,
            ..Default::default()
        };
        let (context, device) = (queue.context.get(), queue.device.found.handle());
        // SAFETY: the handles are live.
        let handle = unsafe {
            create!(
                queue.adapter,
                urCommandBufferCreateExp(context, device, &desc)
            )
        }?;
        let buffer = Self { queue, handle };
        append(&buffer)?;
        // SAFETY: `buffer` owns a reference to the handle.
        unsafe {
            call!(
                queue.adapter,
                urCommandBufferFinalizeExp(buffer.handle.get())
            )
        }?;
        Ok(buffer)
    }

    /// # Safety
    /// The range is device memory that outlives the buffer's replays.
    pub unsafe fn fill(&self, to: *mut u8, size: usize, byte: u8) -> Result<()> {
        let pattern = (&raw const byte).cast();
        // SAFETY: the call copies the pattern, and the caller keeps the range for every replay.
        unsafe {
            call!(
                self.queue.adapter,
                urCommandBufferAppendUSMFillExp(
                    self.handle.get(),
                    to.cast(),
                    pattern,
                    1,
                    size,
                    0,
                    null(),
                    0,
                    null(),
                    null_mut(),
                    null_mut(),
                    null_mut()
                )
            )
        }?;
        Ok(())
    }

    /// # Safety
    /// As for [`Launcher::launch`], until the last replay.
    pub unsafe fn launch(&self, kernel: &Kernel<'_>, pointer: *mut u8) -> Result<()> {
        // SAFETY: the handles are borrowed, and the caller keeps the memory for every replay.
        unsafe {
            call!(
                self.queue.adapter,
                urCommandBufferAppendKernelLaunchWithArgsExp(
                    self.handle.get(),
                    kernel.handle.get(),
                    1,
                    null(),
                    &1,
                    &1,
                    1,
                    &Argument::Pointer(pointer).at(0),
                    0,
                    null_mut(),
                    0,
                    null(),
                    0,
                    null(),
                    null_mut(),
                    null_mut(),
                    null_mut()
                )
            )
        }?;
        Ok(())
    }

    pub fn replay(&self) -> Result<()> {
        // SAFETY: the callers of `fill` and `launch` keep each command's memory for every replay.
        unsafe {
            call!(
                self.queue.adapter,
                urEnqueueCommandBufferExp(
                    self.queue.handle.get(),
                    self.handle.get(),
                    0,
                    null(),
                    null_mut()
                )
            )
        }?;
        Ok(())
    }
}

impl Argument<'_> {
    fn at(self, index: u32) -> ur::ExpKernelArgProperties {
        let mut argument = ur::ExpKernelArgProperties {
            index,
            ..Default::default()
        };
        match self {
            Self::Pointer(pointer) => {
                argument.ty = ur::ExpKernelArgType::POINTER;
                argument.size = size_of_val(&pointer);
                argument.value.pointer = pointer.cast();
            }
            Self::Word(word) => {
                argument.ty = ur::ExpKernelArgType::VALUE;
                argument.size = size_of_val(word);
                argument.value.value = (&raw const *word).cast();
            }
        }
        argument
    }
}
