//! Device memory that another process or API also has.
//!
//! Its maps are copies, so no Rust reference ever points at bytes that the other side may change.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;

use ferrule_client::call;
use ur_api::ur::{self, ExpExternalMemType};

use crate::error::bytes_in;
use crate::memory::{ExternalMemory, Origin, UsmBlock, retry_on_oom};
use crate::{Access, Buffer, Context, Device, Error, Pod, Result, Usm};

const DESCRIPTOR: ExpExternalMemType = ExpExternalMemType::OPAQUE_FD;

impl<T: Pod> Buffer<'_, T> {
    /// Waits for its commands, and gives the bytes with which another process of the same user
    /// [opens](Buffer::open_ipc) it. They are good until the buffer is released.
    ///
    /// The buffer must be all of an allocation of device USM. The two processes' commands are not
    /// ordered: wait for yours, and then tell the other side.
    pub fn ipc_handle(&self) -> Result<Vec<u8>> {
        self.device.permit(Access::ReadWrite)?;
        let mut state = self.operand.memory.lock();
        state.check_open()?;
        state.hazards.wait_for_all()?;
        let block = state.usm_block().filter(
            |block| matches!(block.kind, Usm::Device(device) if block.is_allocated_on(device)),
        );
        let wrong = "only a whole allocation of device USM can be given to another process";
        let block = block.filter(|_| self.parent().is_none());
        block.ok_or_else(|| Error::invalid(wrong))?.ipc_handle()
    }
}

impl<T: Pod> Buffer<'static, T> {
    /// Opens another process's [handle](Self::ipc_handle), on the same device of the same adapter.
    /// The memory stays valid if that process frees it or ends.
    pub fn open_ipc(context: &Context, device: Device, handle: &[u8]) -> Result<Self> {
        context.transfer_queue_on(device)?;
        context.check_is_ferrules("memory of another process")?;
        let (adapter, mut start) = (context.adapter(), null_mut());
        let (data, len) = (handle.as_ptr().cast_mut().cast(), handle.len());
        // SAFETY: the pointer and length are a slice's, and Ferrule's adapters check its bytes
        // before they trust them. What they open is ours to close.
        let mut block = unsafe {
            call!(
                adapter,
                urIPCOpenMemHandleExp(context.handle(), device.handle(), data, len, &mut start)
            )?;
            UsmBlock::new(context, Usm::Device(device), start, 0, Origin::Opened)
        };
        block.measure()?;
        Buffer::<u8>::whole(block.into_memory()?).cast()
    }

    /// Zeroed device memory, and an opaque descriptor by which Vulkan, CUDA or
    /// [`from_fd`](Self::from_fd) imports it. The two sides' commands are not ordered.
    pub fn exportable(context: &Context, device: Device, len: usize) -> Result<(Self, OwnedFd)> {
        context.transfer_queue_on(device)?;
        let (adapter, handle, on) = (context.adapter(), context.handle(), device.handle());
        let (size, mut start, mut fd) = (bytes_in::<T>(len)?, null_mut(), -1);
        // SAFETY: the context is borrowed, and the device is its own.
        retry_on_oom(|| unsafe {
            call!(
                adapter,
                urMemoryExportAllocExportableMemoryExp(handle, on, 0, size, DESCRIPTOR, &mut start)
            )
        })?;
        let (usm, origin) = (Usm::Device(device), Origin::Exportable(device));
        // SAFETY: it has just been allocated, with this size, in this context.
        let memory =
            unsafe { UsmBlock::new(context, usm, start, size, origin) }.into_zeroed_memory()?;
        memory.lock().hazards.wait_for_all()?;
        // SAFETY: `memory` keeps the block. This kind of handle is one descriptor, which is new.
        let fd = unsafe {
            let out = (&raw mut fd).cast();
            call!(
                adapter,
                urMemoryExportExportMemoryHandleExp(handle, on, DESCRIPTOR, start, out)
            )?;
            OwnedFd::from_raw_fd(fd)
        };
        Ok((Self::whole(memory), fd))
    }

    /// Imports the `len` elements that another API has exported as an opaque descriptor. On the CPU
    /// that is any file which can be mapped. The two sides' commands are not ordered.
    ///
    /// # Safety
    /// The descriptor is of initialised memory of this device, which has that size and never shrinks.
    /// Drivers trust all of that.
    pub unsafe fn from_fd(
        context: &Context,
        device: Device,
        fd: OwnedFd,
        len: usize,
    ) -> Result<Self> {
        context.transfer_queue_on(device)?;
        let (adapter, owner, on) = (context.adapter(), context.handle(), device.handle());
        let (size, mut handle, mut start) = (bytes_in::<T>(len)?, Default::default(), null_mut());
        let chain = ur::ExpFileDescriptor {
            fd: fd.as_raw_fd(),
            ..Default::default()
        };
        let mut desc = ur::ExpExternalMemDesc {
            p_next: (&raw const chain).cast(),
            ..Default::default()
        };
        // SAFETY: the context is borrowed, the device is its own, and the chain and `fd` outlast the
        // call. The size is the one that this function demands of the descriptor's memory.
        unsafe {
            call!(
                adapter,
                urBindlessImagesImportExternalMemoryExp(
                    owner,
                    on,
                    size,
                    DESCRIPTOR,
                    &mut desc,
                    &mut handle
                )
            )
        }?;
        // An import that succeeds has taken the descriptor.
        std::mem::forget(fd);
        let origin = Origin::Imported(ExternalMemory {
            context: context.clone(),
            device,
            handle,
        });
        // SAFETY: `origin` owns the import, which has this size. The mapping is ours to free.
        let block = unsafe {
            call!(
                adapter,
                urBindlessImagesMapExternalLinearMemoryExp(
                    owner,
                    on,
                    0,
                    size as u64,
                    handle,
                    &mut start
                )
            )?;
            UsmBlock::new(context, Usm::Device(device), start, size, origin)
        };
        Ok(Self::whole(block.into_memory()?))
    }
}
