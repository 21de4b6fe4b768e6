//! Memory that the program allocated, and has made a buffer or an image of.

use std::sync::Arc;

use ur_api::backend::{Block, Place};
use ur_api::{Result, bail, ensure};

use crate::driver::warn_on_failure;
use crate::memory::{Passed, PhysicalDevice, Resource};
use crate::object::context::Context;
use crate::object::usm::{self, Allocation};

pub struct Adopted {
    pub physical: &'static PhysicalDevice,
    pub start: Place,
    /// To the end of its allocation.
    pub size: usize,
    source: Source,
    owned: bool,
}

enum Source {
    Driver(Place),
    Usm {
        context: Arc<Context>,
        allocation: Arc<Allocation>,
    },
}

impl Adopted {
    /// Finds USM of the context, or on a driver's own platform, an allocation of the driver's.
    pub fn at(context: &Arc<Context>, address: usize) -> Result<Self> {
        if let Some(allocation) = context.adapter().allocations.find(address) {
            ensure!(
                allocation.context == context.id(),
                INVALID_CONTEXT,
                "hNativeMem belongs to another context"
            );
            ensure!(
                allocation.is_pooled(),
                INVALID_MEM_OBJECT,
                "hNativeMem is registered or shared memory, which no buffer can be made of"
            );
            let (physical, start) = (allocation.physical, allocation.start);
            let size = allocation.size;
            let source = Source::Usm {
                context: context.clone(),
                allocation,
            };
            return Ok(Self::within(
                physical,
                Block { start, size },
                address,
                source,
            ));
        }
        for device in context
            .devices
            .iter()
            .filter(|device| device.has_native_handles())
        {
            if let Some(block) = device
                .driver
                .interop(|interop| interop.allocation_at(address))?
            {
                let source = Source::Driver(block.start);
                return Ok(Self::within(device.physical, block, address, source));
            }
        }
        bail!(
            INVALID_MEM_OBJECT,
            "hNativeMem ({address:#x}) is no memory of the context's devices"
        )
    }

    /// Has the allocation freed when this is released.
    pub fn own(&mut self) -> Result<()> {
        let first = match &self.source {
            Source::Driver(start) => start,
            Source::Usm { allocation, .. } => &allocation.start,
        };
        ensure!(
            *first == self.start,
            INVALID_VALUE,
            "an owned hNativeMem must be the start of its allocation, {:#x}",
            first.address
        );
        self.owned = true;
        Ok(())
    }

    fn within(
        physical: &'static PhysicalDevice,
        block: Block,
        address: usize,
        source: Source,
    ) -> Self {
        let offset = address - block.start.address;
        Self {
            physical,
            start: block.start.advance(offset),
            size: block.size - offset,
            source,
            owned: false,
        }
    }
}

impl Resource for Adopted {
    fn release(self, passed: &Passed) {
        let (start, size) = (self.start, self.size);
        match &self.source {
            _ if !self.owned => {}
            // SAFETY: the program gave this driver's block up, and the fence was its storage's.
            Source::Driver(_) => unsafe { self.physical.free_block(Block { start, size }, passed) },
            Source::Usm { context, .. } => warn_on_failure(usm::free(context, start.address)),
        }
    }
}
