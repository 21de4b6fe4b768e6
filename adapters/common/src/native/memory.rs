//! Memory that the program allocated, and has made a buffer or an image of.

use std::sync::Arc;

use ur_api::backend::{Block, Place};
use ur_api::{Result, bail, ensure};

use crate::context::Context;
use crate::hardware::{Hardware, warn_on_failure};
use crate::usm::{self, Allocation};

pub struct Adopted {
    pub hardware: &'static Hardware,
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
                "hNativeMem is registered memory, which is no allocation"
            );
            let (hardware, start) = (allocation.memory.hardware, allocation.memory.start);
            let size = allocation.size;
            let source = Source::Usm {
                context: context.clone(),
                allocation,
            };
            return Ok(Self::within(
                hardware,
                Block { start, size },
                address,
                source,
            ));
        }
        for device in &context.devices {
            device.hardware.check_open()?;
            if let Some(interop) = device.interop()
                && let Some(block) = interop.allocation_at(address)?
            {
                let source = Source::Driver(block.start);
                return Ok(Self::within(device.hardware, block, address, source));
            }
        }
        bail!(
            INVALID_MEM_OBJECT,
            "hNativeMem ({address:#x}) is no memory of the context's devices"
        )
    }

    /// Has the allocation freed when this is dropped.
    pub fn own(&mut self) -> Result<()> {
        let first = match &self.source {
            Source::Driver(start) => start,
            Source::Usm { allocation, .. } => &allocation.memory.start,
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

    fn within(hardware: &'static Hardware, block: Block, address: usize, source: Source) -> Self {
        let offset = address - block.start.address;
        Self {
            hardware,
            start: block.start.advance(offset),
            size: block.size - offset,
            source,
            owned: false,
        }
    }
}

impl Drop for Adopted {
    fn drop(&mut self) {
        let (start, size) = (self.start, self.size);
        match &self.source {
            _ if !self.owned => {}
            // SAFETY: the program gave it up, and a storage outlasts its commands.
            Source::Driver(_) => unsafe { self.hardware.release(Block { start, size }) },
            Source::Usm { context, .. } => warn_on_failure(usm::free(context, start.address)),
        }
    }
}
