//! One allocation of USM, and the handles that must go before it does.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::slice;
use std::sync::Arc;

use ferrule_client::{Owned, call, create};
use ferrule_loader as loader;
use ur_api::{query, ur};

use super::{Hold, Memory, Resident};
use crate::{Context, Device, Format, Result, Shape, Usm};

pub type PoolHandle = Arc<Owned<ur::UsmPoolHandle>>;

/// Which call made a block, and so which one frees it.
pub enum Origin {
    Allocated {
        _pool: Option<PoolHandle>,
    },
    Exportable(Device),
    /// From another process's handle.
    Opened,
    Imported(ExternalMemory),
}

/// Another API's memory, as a device of the context has imported it.
pub struct ExternalMemory {
    pub context: Context,
    pub device: Device,
    /// It owns this.
    pub handle: ur::ExpExternalMemHandle,
}

pub struct UsmBlock {
    context: Context,
    pub kind: Usm,
    pub address: usize,
    size: usize,
    origin: Origin,
    /// The address and the size of the handle that other processes open.
    ipc_handle: Option<(usize, usize)>,
    /// The adapter's images in it. They are kept, because releasing one waits for its commands.
    images: HashMap<ImageKey, Owned<ur::MemHandle>>,
}

/// The offset, the format, the shape and the pitches.
type ImageKey = (usize, Format, Shape, [usize; 2]);

impl UsmBlock {
    /// # Safety
    /// The origin's call has made these bytes in the context, and nothing else will free them.
    pub unsafe fn new(
        context: &Context,
        kind: Usm,
        start: *mut c_void,
        size: usize,
        origin: Origin,
    ) -> Self {
        Self {
            context: context.clone(),
            kind,
            address: start as usize,
            size,
            origin,
            ipc_handle: None,
            images: HashMap::new(),
        }
    }

    /// Asks the adapter for the size, which a handle of another process does not tell.
    pub fn measure(&mut self) -> Result<()> {
        let (context, name) = (&self.context, ur::UsmAllocInfo::SIZE);
        // SAFETY: the block is the context's, and a query passes as much room as it says.
        self.size = query::value(|room, value, size| unsafe {
            call!(
                context.adapter(),
                urUSMGetMemAllocInfo(context.handle(), self.start(), name, room, value, size)
            )
        })?;
        Ok(())
    }

    /// For bytes that someone else has initialised.
    pub fn into_memory(self) -> Result<Arc<Memory>> {
        let size = self.size;
        Ok(Memory::fixed(size, self.into_resident()?, None))
    }

    pub fn into_zeroed_memory(self) -> Result<Arc<Memory>> {
        let size = self.size;
        let resident = self.into_resident()?;
        let zeroed = resident.zero(size)?;
        Ok(Memory::fixed(size, resident, Some(zeroed)))
    }

    /// Whether it is ordinary device USM, as an image or a handle for another process needs.
    pub fn is_allocated_on(&self, device: Device) -> bool {
        self.kind == Usm::Device(device) && matches!(self.origin, Origin::Allocated { .. })
    }

    /// The adapter's image at an offset, which is live as long as the block. Only Ferrule's adapters
    /// take USM for an image's native handle, and they check that the image fits.
    pub fn image(
        &mut self,
        key @ (offset, format, shape, pitches): ImageKey,
    ) -> Result<ur::MemHandle> {
        self.context.check_is_ferrules("images as arguments")?;
        if let Some(known) = self.images.get(&key) {
            return Ok(known.get());
        }
        let (context, desc) = (&self.context, shape.descriptor(pitches));
        // SAFETY: the address is in this block, which releases the image before it is freed.
        let image = unsafe {
            create!(
                context.adapter(),
                urMemImageCreateWithNativeHandle(
                    self.address + offset,
                    context.handle(),
                    &format.raw(),
                    &desc,
                    null()
                )
            )
        }?;
        Ok(self.images.entry(key).or_insert(image).get())
    }

    /// The adapter may move the block's pages, so no command may be using it.
    pub fn ipc_handle(&mut self) -> Result<Vec<u8>> {
        if self.ipc_handle.is_none() {
            let (context, mut data, mut size) = (&self.context, null_mut(), 0);
            // SAFETY: the block is the context's, and no command can be given it while it is
            // borrowed from its locked allocation.
            unsafe {
                call!(
                    context.adapter(),
                    urIPCGetMemHandleExp(context.handle(), self.start(), &mut data, &mut size)
                )
            }?;
            self.ipc_handle = Some((data as usize, size));
        }
        // SAFETY: the adapter keeps the handle's bytes until they are put, which only our drop does.
        let copy =
            |(data, size)| unsafe { slice::from_raw_parts(data as *const u8, size) }.to_vec();
        Ok(self.ipc_handle.map(copy).unwrap_or_default())
    }

    fn start(&self) -> *mut c_void {
        self.address as *mut c_void
    }

    fn into_resident(self) -> Result<Resident> {
        let context = self.context.clone();
        let queue = context.transfer_queue_for(self.kind)?;
        Ok(Resident::new(&context, queue, Hold::Usm(self)))
    }
}

impl Drop for UsmBlock {
    fn drop(&mut self) {
        self.images.clear();
        let (context, start) = (self.context.handle(), self.start());
        // SAFETY: the block and the handle are ours, and `State::close` has waited for the commands.
        // If it is dropped sooner, its only command was refused, and `RawQueue::enqueue` has waited.
        unsafe {
            if let Some((data, _)) = self.ipc_handle {
                loader::urIPCPutMemHandleExp(context, data as *mut c_void);
            }
            match &self.origin {
                Origin::Allocated { .. } => loader::urUSMFree(context, start),
                Origin::Opened => loader::urIPCCloseMemHandleExp(context, start),
                Origin::Exportable(device) => {
                    loader::urMemoryExportFreeExportableMemoryExp(context, device.handle(), start)
                }
                Origin::Imported(ExternalMemory { device, .. }) => {
                    let device = device.handle();
                    loader::urBindlessImagesFreeMappedLinearMemoryExp(context, device, start)
                }
            }
        };
    }
}

impl Drop for ExternalMemory {
    fn drop(&mut self) {
        let (context, device) = (self.context.handle(), self.device.handle());
        // SAFETY: the handle is ours. Its only mapping is the block that owns us, which has freed it.
        unsafe { loader::urBindlessImagesReleaseExternalMemoryExp(context, device, self.handle) };
    }
}
