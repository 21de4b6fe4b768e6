use std::ptr::null_mut;

use ferrule_client::call;
use ur_api::ur;

use crate::error::bytes_in;
use crate::memory::{Origin, PoolHandle, UsmBlock, retry_on_oom};
use crate::{Buffer, Context, Device, Error, Pod, Result};

/// That of the widest vector type.
pub const USUAL_ALIGNMENT: usize = 128;

/// Where unified shared memory lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usm {
    /// In host memory that every device of the context reaches.
    Host,
    /// On the device alone.
    Device(Device),
    /// At one address for the host and the device: OpenCL's shared virtual memory.
    Shared(Device),
}

impl Context {
    /// Zeroed USM, aligned to 128 bytes. Unlike other buffers, it keeps one
    /// [address](Buffer::address), and only this context's kernels can take it.
    pub fn alloc<T: Pod>(&self, usm: Usm, len: usize) -> Result<Buffer<'static, T>> {
        self.alloc_aligned(usm, len, USUAL_ALIGNMENT)
    }

    /// As [`alloc`](Self::alloc), at an alignment that is a power of two.
    pub fn alloc_aligned<T: Pod>(
        &self,
        usm: Usm,
        len: usize,
        alignment: usize,
    ) -> Result<Buffer<'static, T>> {
        allocate(self, usm, None, len, alignment)
    }
}

/// The pool, if any, is the context's.
pub fn allocate<T: Pod>(
    context: &Context,
    usm: Usm,
    pool: Option<&PoolHandle>,
    len: usize,
    alignment: usize,
) -> Result<Buffer<'static, T>> {
    let align = u32::try_from(alignment.max(align_of::<T>())).ok();
    let align = align
        .filter(|_| alignment.is_power_of_two())
        .ok_or_else(|| {
            Error::Invalid(format!(
                "the alignment, {alignment}, is no 32-bit power of two"
            ))
        })?;
    context.transfer_queue_for(usm)?;
    let size = bytes_in::<T>(len)?;
    if size == 0 {
        return Buffer::zeroed(0);
    }
    let desc = ur::UsmDesc {
        align,
        ..Default::default()
    };
    let (adapter, handle, mut start) = (context.adapter(), context.handle(), null_mut());
    let from = pool.map(|pool| pool.get()).unwrap_or_default();
    // SAFETY: the context and its pool are borrowed, and `transfer_queue_for` has refused a device
    // of another context.
    retry_on_oom(|| unsafe {
        match usm {
            Usm::Host => call!(
                adapter,
                urUSMHostAlloc(handle, &desc, from, size, &mut start)
            ),
            Usm::Device(on) => call!(
                adapter,
                urUSMDeviceAlloc(handle, on.handle(), &desc, from, size, &mut start)
            ),
            Usm::Shared(on) => call!(
                adapter,
                urUSMSharedAlloc(handle, on.handle(), &desc, from, size, &mut start)
            ),
        }
    })?;
    let origin = Origin::Allocated {
        _pool: pool.cloned(),
    };
    // SAFETY: it has just been allocated, with this size, in this context.
    let block = unsafe { UsmBlock::new(context, usm, start, size, origin) };
    Ok(Buffer::whole(block.into_zeroed_memory()?))
}
