//! Kernels and command buffers, as far as the benchmarks need them.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use anyhow::Result;
use ur_api::ur;

use super::Queue;
use crate::memory::Launcher;

pub struct Kernel<'a> {
    queue: &'a Queue<'a>,
    handle: ur::KernelHandle,
}

pub struct CommandBuffer<'a> {
    queue: &'a Queue<'a>,
    handle: ur::ExpCommandBufferHandle,
}

impl<'a> Kernel<'a> {
    pub fn new(queue: &'a Queue<'a>, binary: &CStr, name: &CStr) -> Result<Self> {
        let Queue {
            adapter,
            context,
            mut device,
            ..
        } = *queue;
        let (mut size, mut binary) = (binary.count_bytes(), binary.as_ptr().cast());
        let (mut program, mut handle) = Default::default();
        // SAFETY: the handles are live, and a kernel keeps its program.
        unsafe {
            call!(
                adapter,
                urProgramCreateWithBinary(
                    context,
                    1,
                    &mut device,
                    &mut size,
                    &mut binary,
                    null(),
                    &mut program
                )
            )?;
            let made = call!(adapter, urProgramBuild(context, program, null()))
                .and_then(|()| call!(adapter, urKernelCreate(program, name.as_ptr(), &mut handle)));
            made.and(call!(adapter, urProgramRelease(program)))?;
        }
        Ok(Self { queue, handle })
    }
}

impl Launcher for Kernel<'_> {
    unsafe fn launch(&self, pointer: *mut u8) -> Result<()> {
        let Queue {
            adapter,
            handle: queue,
            ..
        } = *self.queue;
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                adapter,
                urEnqueueKernelLaunchWithArgsExp(
                    queue,
                    self.handle,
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
        }
    }
}

impl<'a> CommandBuffer<'a> {
    /// An in-order one, which `append` fills.
    pub fn new(queue: &'a Queue<'a>, append: impl FnOnce(&Self) -> Result<()>) -> Result<Self> {
        let desc = ur::ExpCommandBufferDesc {
            is_in_order: 1,
            ..Default::default()
        };
        let mut handle = Default::default();
        // SAFETY: the handles are live.
        unsafe {
            call!(
                queue.adapter,
                urCommandBufferCreateExp(queue.context, queue.device, &desc, &mut handle)
            )
        }?;
        let buffer = Self { queue, handle };
        append(&buffer)?;
        // SAFETY: as above.
        unsafe { call!(queue.adapter, urCommandBufferFinalizeExp(handle)) }?;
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
                    self.handle,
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
        }
    }

    /// # Safety
    /// As for [`Launcher::launch`], until the last replay.
    pub unsafe fn launch(&self, kernel: &Kernel<'_>, pointer: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                self.queue.adapter,
                urCommandBufferAppendKernelLaunchWithArgsExp(
                    self.handle,
                    kernel.handle,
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
        }
    }

    pub fn replay(&self) -> Result<()> {
        // SAFETY: each command was promised its memory.
        unsafe {
            call!(
                self.queue.adapter,
                urEnqueueCommandBufferExp(self.queue.handle, self.handle, 0, null(), null_mut())
            )
        }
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

impl Drop for Kernel<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `new` made.
        unsafe { ferrule_loader::urKernelRelease(self.handle) };
    }
}

impl Drop for CommandBuffer<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `new` made.
        unsafe { ferrule_loader::urCommandBufferReleaseExp(self.handle) };
    }
}
