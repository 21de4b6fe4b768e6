//! Loads code objects, and launches their kernels.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Function, Grid, Module, Modules};
use ur_api::backend::KernelDescription;
use ur_api::{Error, Result, bail, ensure, error, ur};

use crate::abi::{hipErrorNotFound, hipFunction_t, hipModule_t, hipStream_t};
use crate::api::Api;
use crate::bundle;
use crate::code_object::CodeObject;

pub struct HipModules {
    pub api: &'static Api,
    /// The GPU's target id.
    pub target: String,
}

/// What a [`Module`] points to. The runtime keeps pointing into the code that it loaded.
struct Loaded {
    raw: hipModule_t,
    code: CodeObject,
}

impl HipModules {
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
        let [binary] = binaries else {
            bail!(
                PROGRAM_LINK_FAILURE,
                "HIP cannot link code objects to each other"
            );
        };
        let code = CodeObject::new(bundle::select(binary, &self.target)?)?;
        let raw = unsafe { output(|it| call!(self.api, hipModuleLoadData(it, code.as_ptr()))) };
        let raw = raw.map_err(|cause| self.explain(cause, &code))?;
        Ok(Module(
            Box::into_raw(Box::new(Loaded { raw, code })) as usize
        ))
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        let loaded = unsafe { Box::from_raw(module.0 as *mut Loaded) };
        unsafe { call!(self.api, hipModuleUnload(loaded.raw)) }
    }

    unsafe fn function_names(&self, module: Module) -> Result<Vec<String>> {
        Ok(unsafe { &*(module.0 as *const Loaded) }.code.kernel_names())
    }

    unsafe fn function(
        &self,
        module: Module,
        name: &CStr,
    ) -> Result<Option<(Function, KernelDescription)>> {
        let Loaded { raw, code } = unsafe { &*(module.0 as *const Loaded) };
        let Some(description) = code.kernel(name) else {
            return Ok(None);
        };
        let function =
            unsafe { output(|it| call!(self.api, hipModuleGetFunction(it, *raw, name.as_ptr()))) }?;
        Ok(Some((Function(function as usize), description)))
    }

    unsafe fn global(&self, module: Module, name: &CStr) -> Result<Option<(*mut u8, usize)>> {
        let (raw, mut size) = (unsafe { &*(module.0 as *const Loaded) }.raw, 0);
        match unsafe {
            output(|it| {
                call!(
                    self.api,
                    hipModuleGetGlobal(it, &mut size, raw, name.as_ptr())
                )
            })
        } {
            Err(error) if error.driver_code() == hipErrorNotFound as i32 => Ok(None),
            start => Ok(Some((start?.cast(), size))),
        }
    }

    unsafe fn launch(
        &self,
        Handle(stream): Handle<hipStream_t>,
        function: Function,
        grid: &Grid,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (groups @ [x, y, z], size @ [width, height, depth]) = (grid.groups, grid.group_size);
        // The hardware counts work-items in 32 bits, and not every ROCm notices an overflow.
        ensure!(
            (0..3).all(|axis| groups[axis].checked_mul(size[axis]).is_some()),
            INVALID_GLOBAL_WIDTH_DIMENSION,
            "{groups:?} groups of {size:?} have 2^32 or more work-items along one axis"
        );
        let (function, arguments) = (function.0 as hipFunction_t, arguments.as_mut_ptr());
        unsafe {
            call!(
                self.api,
                hipModuleLaunchKernel(
                    function,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    grid.local_memory,
                    stream,
                    arguments,
                    null_mut()
                )
            )
        }
    }
}
