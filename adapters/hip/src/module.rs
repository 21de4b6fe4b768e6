//! Loads code objects, and launches their kernels.

use std::collections::HashSet;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Function, Grid, Module, Modules};
use ur_api::backend::KernelDescription;
use ur_api::{Error, Result, bail, ensure, error, ur};

use crate::abi::{
    LaunchCooperatively, hipDeviceAttributeCooperativeLaunch, hipErrorNotFound, hipFunction_t,
    hipModule_t, hipStream_t,
};
use crate::api::Api;
use crate::bundle;
use crate::code_object::CodeObject;

pub struct HipModules {
    api: &'static Api,
    /// The GPU's target id.
    pub target: String,
    /// If both the runtime and the GPU can.
    launch_cooperatively: Option<LaunchCooperatively>,
}

/// What a [`Module`] points to. Code objects are complete, so a link of several loads each.
#[derive(Default)]
struct Program(Vec<Part>);

/// The runtime keeps pointing into the code that it loaded.
struct Part {
    raw: hipModule_t,
    code: CodeObject,
}

impl Program {
    /// # Safety
    /// `load` gave the module, and it stays loaded while the parts are used.
    unsafe fn parts<'a>(module: Module) -> &'a [Part] {
        // SAFETY: the caller's promise.
        unsafe { &(*(module.0 as *const Self)).0 }
    }

    /// Unloads every part, even if one fails.
    ///
    /// # Safety
    /// Its launches have ended.
    unsafe fn unload(self, api: &Api) -> Result<()> {
        // SAFETY: the module is loaded and, by the caller's promise, idle.
        let unload = |part: &Part| unsafe { call!(api, hipModuleUnload(part.raw)) };
        self.0
            .iter()
            .map(unload)
            .reduce(Result::and)
            .unwrap_or(Ok(()))
    }
}

impl HipModules {
    pub fn new(api: &'static Api, ordinal: c_int, target: String) -> Self {
        let attribute = hipDeviceAttributeCooperativeLaunch;
        // SAFETY: the call writes one integer.
        let offered =
            unsafe { output(|out| call!(api, hipDeviceGetAttribute(out, attribute, ordinal))) };
        let offered = offered.is_ok_and(|offered| offered != 0);
        Self {
            api,
            target,
            launch_cooperatively: api.launch_cooperatively.filter(|_| offered),
        }
    }

    fn read(&self, binaries: &[&[u8]]) -> Result<Vec<CodeObject>> {
        let read = |binary: &&[u8]| CodeObject::new(bundle::select(binary, &self.target)?);
        let codes = binaries.iter().map(read).collect::<Result<Vec<_>>>()?;
        let mut names = HashSet::new();
        for name in codes.iter().flat_map(CodeObject::kernel_names) {
            if let Some(name) = names.replace(name) {
                bail!(PROGRAM_LINK_FAILURE, "the kernel {name:?} is defined twice");
            }
        }
        Ok(codes)
    }

    fn explain(&self, cause: Error, code: &CodeObject) -> Error {
        if cause.is_out_of_memory() || cause.status() == ur::Status::DEVICE_LOST {
            return cause;
        }
        let (built, target) = (code.target().unwrap_or("an unnamed target"), &self.target);
        error!(
            PROGRAM_BUILD_FAILURE,
            "{cause}. The code is for {built}, and the GPU is {target}"
        )
    }
}

// SAFETY, for every block below: by the trait's contract a module is one that `load` gave and
// `unload` has not taken, and each pointer that the runtime writes through is to a local.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Modules<Handle<hipStream_t>> for HipModules {
    fn load(&self, binaries: &[&[u8]]) -> Result<Module> {
        let mut program = Program::default();
        for code in self.read(binaries)? {
            match unsafe {
                output(|module| call!(self.api, hipModuleLoadData(module, code.as_ptr())))
            } {
                Ok(raw) => program.0.push(Part { raw, code }),
                Err(cause) => {
                    // The first failure is the one to report.
                    let _ = unsafe { program.unload(self.api) };
                    return Err(self.explain(cause, &code));
                }
            }
        }
        Ok(Module(Box::into_raw(Box::new(program)) as usize))
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        unsafe { Box::from_raw(module.0 as *mut Program).unload(self.api) }
    }

    unsafe fn function_names(&self, module: Module) -> Result<Vec<String>> {
        let parts = unsafe { Program::parts(module) }.iter();
        Ok(parts.flat_map(|part| part.code.kernel_names()).collect())
    }

    unsafe fn function(
        &self,
        module: Module,
        name: &CStr,
    ) -> Result<Option<(Function, KernelDescription)>> {
        let described = |part: &Part| Some((part.raw, part.code.kernel(name)?));
        let Some((raw, description)) = unsafe { Program::parts(module) }.iter().find_map(described)
        else {
            return Ok(None);
        };
        let function = unsafe {
            output(|function| call!(self.api, hipModuleGetFunction(function, raw, name.as_ptr())))
        }?;
        Ok(Some((Function(function as usize), description)))
    }

    unsafe fn global(&self, module: Module, name: &CStr) -> Result<Option<(*mut u8, usize)>> {
        let (api, symbol, mut found) = (self.api, name.as_ptr(), None);
        for &Part { raw, .. } in unsafe { Program::parts(module) } {
            let mut size = 0;
            let start = match unsafe {
                output(|address| call!(api, hipModuleGetGlobal(address, &mut size, raw, symbol)))
            } {
                Err(error) if error.driver_code() == hipErrorNotFound as i32 => continue,
                start => start?,
            };
            ensure!(
                found.is_none(),
                INVALID_VALUE,
                "several of the linked binaries have a {name:?} of their own"
            );
            found = Some((start.cast(), size));
        }
        Ok(found)
    }

    unsafe fn launch(
        &self,
        Handle(stream): Handle<hipStream_t>,
        function: Function,
        grid: &Grid,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (groups @ [x, y, z], size @ [w, h, d]) = (grid.groups, grid.group_size);
        // The hardware counts work-items in 32 bits, and not every ROCm notices an overflow.
        ensure!(
            (0..3).all(|axis| groups[axis].checked_mul(size[axis]).is_some()),
            INVALID_GLOBAL_WIDTH_DIMENSION,
            "{groups:?} groups of {size:?} have 2^32 or more work-items along one axis"
        );
        let (api, function) = (self.api, function.0 as hipFunction_t);
        let (local, args, extra) = (grid.local_memory, arguments.as_mut_ptr(), null_mut());
        match self.launch_cooperatively.filter(|_| grid.is_cooperative) {
            Some(launch) => api.check("hipModuleLaunchCooperativeKernel", unsafe {
                launch(function, x, y, z, w, h, d, local, stream, args)
            }),
            None => unsafe {
                call!(
                    api,
                    hipModuleLaunchKernel(function, x, y, z, w, h, d, local, stream, args, extra)
                )
            },
        }
    }

    fn launches_cooperatively(&self) -> bool {
        self.launch_cooperatively.is_some()
    }

    unsafe fn occupancy(&self, function: Function, items: usize, local: usize) -> Result<usize> {
        let (function, items) = (function.0 as hipFunction_t, items as c_int);
        let groups = unsafe {
            output(|out| {
                call!(
                    self.api,
                    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(out, function, items, local)
                )
            })
        }?;
        Ok(groups as usize)
    }
}
