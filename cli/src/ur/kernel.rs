//! Kernels and command buffers, as far as the benchmarks need them.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use anyhow::Result;
use ferrule_client::{Owned, call, create};
use ur_api::ur;

use super::Queue;
use crate::memory::Launcher;

pub struct Kernel<'a> {
    queue: &'a Queue<'a>,
    handle: Owned<ur::KernelHandle>,
}

pub struct CommandBuffer<'a> {
    queue: &'a Queue<'a>,
    handle: Owned<ur::ExpCommandBufferHandle>,
}

impl<'a> Kernel<'a> {
    pub fn new(queue: &'a Queue<'a>, binary: &CStr, name: &CStr) -> Result<Self> {
        let (adapter, context) = (queue.adapter, queue.context.get());
        let mut device = queue.device.found.handle();
        let (mut size, mut binary) = (binary.count_bytes(), binary.as_ptr().cast());
        // SAFETY: the handles are live, and a kernel keeps its program.
        let handle = unsafe {
            let program = create!(
                adapter,
                urProgramCreateWithBinary(context, 1, &mut device, &mut size, &mut binary, null())
            )?;
            call!(adapter, urProgramBuild(context, program.get(), null()))?;
            create!(adapter, urKernelCreate(program.get(), name.as_ptr()))?
        };
        Ok(Self { queue, handle })
    }
}

impl Launcher for Kernel<'_> {
    unsafe fn launch(&self, pointer: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                self.queue.adapter,
                urEnqueueKernelLaunchWithArgsExp(
                    self.queue.handle.get(),
                    self.handle.get(),
                    1,
                    null(),
                    &1,
                    &1,
                    1,
                    &argument(pointer),
                    null(),
                    0,
                    null(),
                    null_mut()
                )
            )
        }?;
        Ok(())
    }
}

impl<'a> CommandBuffer<'a> {
    /// An in-order one, which `append` fills.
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
        // SAFETY: as above.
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
        // SAFETY: the caller's promise.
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
        // SAFETY: the caller's promise.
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
                    &argument(pointer),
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
        // SAFETY: each command was promised its memory.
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

fn argument(pointer: *mut u8) -> ur::ExpKernelArgProperties {
    ur::ExpKernelArgProperties {
        ty: ur::ExpKernelArgType::POINTER,
        size: size_of::<usize>(),
        value: ur::ExpKernelArgValue {
            pointer: pointer.cast(),
        },
        ..Default::default()
    }
}
