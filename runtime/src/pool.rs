use std::sync::Arc;

use ferrule_client::{call, create};
use ur_api::query;
use ur_api::ur::{self, UsmPoolInfo};

use crate::memory::PoolHandle;
use crate::usm::{self, USUAL_ALIGNMENT};
use crate::{Buffer, Context, Device, Error, Pod, Result, Usm};

/// A budget of device memory, which keeps what its buffers free for its next ones. Clones are the
/// same pool, and it lasts as long as its buffers do.
///
/// [`Context::alloc`] is pooled too. Make a pool to bound or measure one part of a program, or to
/// keep memory that is shared with another process apart from the rest.
#[derive(Clone, Debug)]
pub struct Pool {
    handle: PoolHandle,
    device: Device,
    context: Context,
}

impl Pool {
    /// An empty pool, which will take up to `capacity` bytes from one of the context's devices.
    pub fn new(context: &Context, device: Device, capacity: usize) -> Result<Self> {
        context.transfer_queue_on(device)?;
        context.check_is_ferrules("pools")?;
        if capacity == 0 {
            return Err(Error::invalid("a pool cannot have a capacity of 0"));
        }
        // This call takes these two for the pool's largest size, and for how much it may keep.
        let limits = ur::UsmPoolLimitsDesc {
            max_poolable_size: capacity,
            min_driver_alloc_size: capacity,
            ..Default::default()
        };
        let mut desc = ur::UsmPoolDesc {
            p_next: (&raw const limits).cast(),
            ..Default::default()
        };
        // SAFETY: the context is borrowed, the device is its own, and the chain outlasts the call.
        let handle = unsafe {
            create!(
                context.adapter(),
                urUSMPoolCreateExp(context.handle(), device.handle(), &mut desc)
            )
        }?;
        Ok(Self {
            handle: Arc::new(handle),
            device,
            context: context.clone(),
        })
    }

    /// Zeroed device USM. If the pool is full, it waits for the buffers that have been dropped.
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Buffer<'static, T>> {
        let (usm, pool) = (Usm::Device(self.device), Some(&self.handle));
        usm::allocate(&self.context, usm, pool, len, USUAL_ALIGNMENT)
    }

    /// The bytes of its buffers that have not been released yet.
    pub fn used(&self) -> Result<usize> {
        self.count(UsmPoolInfo::USED_CURRENT_EXP)
    }

    /// The bytes that it has taken from the device, in use or not.
    pub fn reserved(&self) -> Result<usize> {
        self.count(UsmPoolInfo::RESERVED_CURRENT_EXP)
    }

    /// Gives the memory that it is not using back to the device.
    pub fn trim(&self) -> Result<()> {
        let (context, device) = (&self.context, self.device.handle());
        // SAFETY: `self` owns the pool, which was made for this context and device.
        Ok(unsafe {
            call!(
                context.adapter(),
                urUSMPoolTrimToExp(context.handle(), device, self.handle.get(), 0)
            )
        }?)
    }

    fn count(&self, name: UsmPoolInfo) -> Result<usize> {
        // SAFETY: `self` owns the pool, and a query passes as much room as it says.
        Ok(query::value(|room, value, size| unsafe {
            call!(
                self.context.adapter(),
                urUSMPoolGetInfo(self.handle.get(), name, room, value, size)
            )
        })?)
    }
}
