use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ferrule_client::{Failure, Owned, call, create};
use parking_lot::Mutex;
use ur_api::query;
use ur_api::ur;

use crate::interface::{Interface, Parameter};
use crate::memory::{Hold, Memory, Resident};
use crate::{Buffer, BuildOptions, Context, Device, Error, Pod, Result};

/// Kernels and device globals, built for every device of a context. Clones are the same program.
#[derive(Clone, Debug)]
pub struct Program(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    /// By device and address, so that every view of one global shares its hazards and maps.
    globals: Mutex<HashMap<(ur::DeviceHandle, usize), Arc<Memory>>>,
    handle: Arc<Owned<ur::ProgramHandle>>,
    interface: Interface,
    context: Context,
}

/// An entry point of a [`Program`].
#[derive(Clone, Debug)]
pub struct Kernel(Arc<Entry>);

#[derive(Debug)]
struct Entry {
    raw: Arc<RawKernel>,
    name: String,
    parameters: Option<Vec<Parameter>>,
    program: Program,
}

/// All that a launch needs of a kernel. It keeps no `Context`, so a context can keep it.
#[derive(Debug)]
pub struct RawKernel {
    pub handle: Owned<ur::KernelHandle>,
    _program: Arc<Owned<ur::ProgramHandle>>,
}

impl Program {
    /// Builds SPIR-V of the OpenCL flavour. A failure carries the build log.
    ///
    /// # Safety
    /// The module is valid, since an adapter may hand it to a driver that trusts it.
    pub unsafe fn from_spirv(context: &Context, module: &[u8]) -> Result<Self> {
        // SAFETY: the module is valid as it stands, and with no constants it is built as it stands.
        unsafe { Self::from_spirv_with(context, module, &BuildOptions::default()) }
    }

    /// As [`from_spirv`](Self::from_spirv), with a compiler's options and specialisation constants.
    ///
    /// # Safety
    /// The module is valid with these constants, since an adapter may hand it to a driver that
    /// trusts it.
    pub unsafe fn from_spirv_with(
        context: &Context,
        module: &[u8],
        options: &BuildOptions,
    ) -> Result<Self> {
        let flags = CString::new(&*options.flags).map_err(Error::invalid)?;
        let interface = Interface::of(module);
        let module = options.apply(module, &interface)?;
        let (size, module) = (module.len(), module.as_ptr().cast());
        // SAFETY: the context is borrowed, and the pointer and length are a slice's. Its words are
        // the valid module that this function demands, but for constants of the right types.
        let handle = unsafe {
            create!(
                context.adapter(),
                urProgramCreateWithIL(context.handle(), module, size, null())
            )
        }?;
        Self::build(context, handle, &flags, interface)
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
        // SAFETY: the lists have that length, and name the context's devices and a slice. That holds
        // the valid binary that this function demands, and nothing can change it meanwhile.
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
        Self::build(context, handle, c"", Interface::default())
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let symbol = CString::new(name).map_err(Error::invalid)?;
        // SAFETY: `self` owns the program, and the name is a C string.
        let handle = unsafe {
            create!(
                self.0.context.adapter(),
                urKernelCreate(self.0.handle.get(), symbol.as_ptr())
            )
        }?;
        let _program = self.0.handle.clone();
        Ok(Kernel(Arc::new(Entry {
            raw: Arc::new(RawKernel { handle, _program }),
            name: name.into(),
            parameters: self.0.interface.kernels.get(name).cloned(),
            program: self.clone(),
        })))
    }

    /// A device global as a buffer, which keeps the program alive.
    ///
    /// A kernel that uses the global is ordered against it only by running on the same in-order queue,
    /// or by waiting for the kernel's event.
    pub fn global<T: Pod>(&self, device: Device, name: &str) -> Result<Buffer<'static, T>> {
        let Inner {
            handle,
            context,
            globals,
            ..
        } = &*self.0;
        let queue = context.transfer_queue_on(device)?;
        let name = CString::new(name).map_err(Error::invalid)?;
        let (mut size, mut start) = (0, null_mut());
        // SAFETY: `self` owns the program, the device is its context's, and the name is a C string.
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

    fn build(
        context: &Context,
        handle: Owned<ur::ProgramHandle>,
        flags: &CStr,
        interface: Interface,
    ) -> Result<Self> {
        let (adapter, device) = (context.adapter(), context.devices()[0].handle());
        // SAFETY: we own the program, which was made in this context, and the flags are a C string.
        let mut built = unsafe {
            call!(
                adapter,
                urProgramBuild(context.handle(), handle.get(), flags.as_ptr())
            )
        };
        if let Err(Failure { message, .. }) = &mut built {
            // SAFETY: we own the program, and a query passes as much room as it says.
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
            interface,
        })))
    }
}

impl Kernel {
    pub(crate) fn raw(&self) -> &Arc<RawKernel> {
        &self.0.raw
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.program.0.context
    }

    pub(crate) fn parameters(&self) -> Result<&[Parameter]> {
        self.0.parameters.as_deref().ok_or_else(|| {
            Error::Invalid(format!(
                "the types of {:?} are not known, as it is not from SPIR-V or takes what Rust \
                 cannot give; use `launch` for it",
                self.name()
            ))
        })
    }
}
