use std::collections::HashMap;
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ferrule_client::{Failure, Owned, call, create};
use parking_lot::Mutex;
use ur_api::query;
use ur_api::ur;

use crate::memory::{Hold, Memory, Resident};
use crate::{Buffer, Context, Device, Error, Pod, Result};

/// Kernels and device globals, built for every device of a context. Clones are the same program.
#[derive(Clone, Debug)]
pub struct Program(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    /// By device and address, so that every view of one global shares its hazards and maps.
    globals: Mutex<HashMap<(ur::DeviceHandle, usize), Arc<Memory>>>,
    handle: Arc<Owned<ur::ProgramHandle>>,
    context: Context,
}

/// An entry point of a [`Program`].
#[derive(Clone, Debug)]
pub struct Kernel(Arc<(Owned<ur::KernelHandle>, Program)>);

impl Program {
    /// Builds SPIR-V of the OpenCL flavour. A failure carries the build log.
    ///
    /// # Safety
    /// The module is valid, since an adapter may hand it to a driver that trusts it.
    pub unsafe fn from_spirv(context: &Context, module: &[u8]) -> Result<Self> {
        let (size, module) = (module.len(), module.as_ptr().cast());
        // SAFETY: the pointer and length are a slice's, and our caller passes a valid module.
        let handle = unsafe {
            create!(
                context.adapter(),
                urProgramCreateWithIL(context.handle(), module, size, null())
            )
        }?;
        Self::build(context, handle)
    }

    /// Builds a binary in the adapter's own format, such as PTX. A failure carries the build log.
    ///
    /// # Safety
    /// The binary is valid, since drivers trust it.
    pub unsafe fn from_binary(context: &Context, binary: &[u8]) -> Result<Self> {
        let mut devices: Vec<_> = context
            .devices()
            .iter()
            .map(|device| device.handle())
            .collect();
        let count = devices.len();
        let (mut sizes, mut binaries) = (vec![binary.len(); count], vec![binary.as_ptr(); count]);
        // SAFETY: the lists have that length, and our caller passes a valid binary.
        let handle = unsafe {
            create!(
                context.adapter(),
                urProgramCreateWithBinary(
                    context.handle(),
                    count as u32,
                    devices.as_mut_ptr(),
                    sizes.as_mut_ptr(),
                    binaries.as_mut_ptr(),
                    null()
                )
            )
        }?;
        Self::build(context, handle)
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = CString::new(name).map_err(Error::invalid)?;
        // SAFETY: the program is live, and the name ends.
        let handle = unsafe {
            create!(
                self.0.context.adapter(),
                urKernelCreate(self.0.handle.get(), name.as_ptr())
            )
        }?;
        Ok(Kernel(Arc::new((handle, self.clone()))))
    }

    /// A device global as a buffer, which keeps the program alive.
    ///
    /// A kernel that uses the global is ordered against it only by running on the same queue, or by
    /// waiting for the kernel's event.
    pub fn global<T: Pod>(&self, device: Device, name: &str) -> Result<Buffer<'static, T>> {
        let Inner {
            handle,
            context,
            globals,
        } = &*self.0;
        let queue = context.transfer_queue_on(device)?;
        let name = CString::new(name).map_err(Error::invalid)?;
        let (mut size, mut start) = (0, null_mut());
        // SAFETY: the handles are live, and the name ends.
        unsafe {
            call!(
                context.adapter(),
                urProgramGetGlobalVariablePointer(
                    device.handle(),
                    handle.get(),
                    name.as_ptr(),
                    &mut size,
                    &mut start
                )
            )
        }?;
        let (address, mut globals) = (start as usize, globals.lock());
        let key = (device.handle(), address);
        let open = globals
            .get(&key)
            .filter(|memory| memory.lock().check_open().is_ok());
        let memory = open.cloned().unwrap_or_else(|| {
            let hold = Hold::Global {
                address,
                _program: handle.clone(),
            };
            Memory::fixed(size, Resident::new(context, queue, hold), None)
        });
        globals.insert(key, memory.clone());
        Buffer::<u8>::whole(memory).cast()
    }

    fn build(context: &Context, handle: Owned<ur::ProgramHandle>) -> Result<Self> {
        let (adapter, device) = (context.adapter(), context.devices()[0].handle());
        // SAFETY: the handles are live.
        let mut built = unsafe {
            call!(
                adapter,
                urProgramBuild(context.handle(), handle.get(), null())
            )
        };
        if let Err(Failure { message, .. }) = &mut built {
            // SAFETY: as above, and a query passes as much room as it says.
            let log = query::text(|room, value, size| unsafe {
                call!(
                    adapter,
                    urProgramGetBuildInfo(
                        handle.get(),
                        device,
                        ur::ProgramBuildInfo::LOG,
                        room,
                        value,
                        size
                    )
                )
            });
            if let Some(log) = log.ok().filter(|log| !message.contains(log)) {
                *message = format!("{message}\n{log}");
            }
        }
        built?;
        Ok(Self(Arc::new(Inner {
            handle: Arc::new(handle),
            context: context.clone(),
            globals: Mutex::default(),
        })))
    }
}

impl Kernel {
    pub(crate) fn handle(&self) -> ur::KernelHandle {
        self.0.0.get()
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.1.0.context
    }
}
