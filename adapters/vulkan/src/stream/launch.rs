//! Puts a kernel's launch in a batch, with the memory that its shader needs beside its arguments.

use std::any::Any;
use std::sync::Arc;

use ferrule_jit::vulkan::Input;
use ur_api::backend::{Launch, MemoryKind};
use ur_api::{Result, error};

use super::VulkanStream;
use super::batch::{Batch, MOST_BYTES};
use crate::gpu::Engine;
use crate::owned_block::OwnedBlock;
use crate::portable::{Addresses, PortableKernel};
use crate::program::VulkanKernel;

/// A guess at a work-item's work, good enough to tell whether a kernel should start without a flush.
const LIKELY_BYTES: usize = 64;

pub enum AnyKernel<'a> {
    /// A program's own shader.
    Native(&'a VulkanKernel),
    Portable(&'a PortableKernel),
}

impl<'a> AnyKernel<'a> {
    pub fn of(launch: &Launch<'a>) -> Result<Self> {
        let kernel = launch.kernel as &dyn Any;
        let ours = (kernel.downcast_ref().map(Self::Portable))
            .or_else(|| kernel.downcast_ref().map(Self::Native));
        ours.ok_or_else(|| error!(INVALID_KERNEL, "{:?} is not a Vulkan kernel", launch.kernel))
    }
}

impl VulkanStream {
    /// # Safety
    /// The kernel, and the memory that it touches, outlive the launch.
    pub(super) unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let items =
            (launch.groups.into_iter().chain(launch.group_size)).fold(1, usize::saturating_mul);
        match AnyKernel::of(launch)? {
            AnyKernel::Native(kernel) => {
                let dispatch = kernel.dispatch(&self.shared.memory, launch)?;
                self.record(
                    Engine::Compute,
                    items.saturating_mul(LIKELY_BYTES),
                    |batch| {
                        // SAFETY: the same contract.
                        unsafe { batch.launch(&self.shared, &dispatch) };
                        Ok(())
                    },
                )
            }
            // SAFETY: the same contract.
            AnyKernel::Portable(kernel) => unsafe { self.launch_portable(kernel, launch, items) },
        }
    }

    unsafe fn launch_portable(
        &self,
        kernel: &PortableKernel,
        launch: &Launch<'_>,
        items: usize,
    ) -> Result<()> {
        let (shared, shader) = (&*self.shared, &kernel.shader);
        let (pipeline, spill_size) = (kernel.pipeline(launch)?, kernel.spill_size());
        let stack = (kernel.stack_bytes.map(|bytes| self.stack(items * bytes))).transpose()?;
        let is_timed = shared.clock.is_some() && kernel.pace.wants_time(items);
        // A part must be a submission of its own, and a kernel that prints gets a whole log.
        let prints = shader.messages.iter().any(|message| !message.is_assertion);
        let bytes = match prints || PortableKernel::is_part(launch) {
            true => MOST_BYTES,
            false => items.saturating_mul(LIKELY_BYTES),
        };
        let suits = |open: &Batch| {
            !is_timed && open.has_scratch_room(spill_size) && (!open.marked || bytes < MOST_BYTES)
        };
        (self.timeline.batcher()?).record(Engine::Compute, suits, |batch| {
            let mut addresses = Addresses::default();
            if shader.takes(Input::Log) {
                (addresses.log, addresses.tag) = batch.log(shared, shader)?;
            }
            if let Some(stack) = stack {
                addresses.stack = stack.start.address as u64;
                batch.stacks.push(stack);
            }
            if spill_size > 0 {
                addresses.spilled = batch
                    .scratch(shared)?
                    .publish(spill_size, kernel.spill(launch, addresses))?;
            }
            let start = is_timed.then(|| batch.timestamp(shared)).transpose()?;
            // SAFETY: the caller keeps the kernel and its memory, and the batch keeps the rest.
            unsafe { batch.launch(shared, &kernel.dispatch(pipeline, launch, addresses)) };
            batch.count(bytes);
            if let Some(start) = start {
                kernel.pace.note([start, batch.timestamp(shared)?], items);
            }
            Ok(())
        })
    }

    /// The stream's launches run one by one, so those in flight share a stack. It goes with the last.
    fn stack(&self, size: usize) -> Result<Arc<OwnedBlock>> {
        let mut latest = self.stack.lock();
        if let Some(stack) = latest.upgrade().filter(|stack| stack.size >= size) {
            return Ok(stack);
        }
        // Rounded up, so that launches of growing sizes hold few stacks.
        let size = size.next_power_of_two();
        let stack = Arc::new(OwnedBlock::new(
            &self.shared.memory,
            MemoryKind::Device,
            size,
        )?);
        *latest = Arc::downgrade(&stack);
        Ok(stack)
    }
}
