//! Loads PTX, cubins and fatbins, and launches their kernels.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::{
    CUdevice, CUfunction, CUjit_option, CUjitInputType, CUmodule, CUresult, CUstream,
};
use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Function, Grid, Module, Modules};
use ur_api::backend::KernelDescription;
use ur_api::{Error, Result, error, ur};

use crate::api::{self, Api};
use crate::describe::attribute;
use crate::image::Image;

const LOG_SIZE: usize = 16 << 10;
/// The local memory that a function may have without asking.
const USUAL_LOCAL_MEMORY: usize = 48 << 10;

pub struct CudaModules {
    api: &'static Api,
    launches_cooperatively: bool,
    /// The most that a group can have, once its function has opted in.
    local_memory: usize,
}

/// The options that make the driver's compiler write its errors to a buffer.
struct Log {
    text: Vec<u8>,
    options: [CUjit_option; 2],
    values: [*mut c_void; 2],
}

// SAFETY, for every block below: the trait's contract covers each handle, each name ends in a nul,
// and each pointer that the driver writes through is to a local of the right type.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Modules<Handle<CUstream>> for CudaModules {
    fn load(&self, binaries: &[&[u8]]) -> Result<Module> {
        let images = binaries
            .iter()
            .map(|binary| Image::new(binary))
            .collect::<Result<Vec<_>>>()?;
        let mut log = Log::new();
        let module = match &images[..] {
            [image] => unsafe { self.load_image(image.as_ptr(), &mut log) },
            several => self.link(several, &mut log),
        };
        module
            .map(|module| Module(module as usize))
            .map_err(|cause| log.explain(&cause))
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        unsafe { self.api.cuModuleUnload(module.0 as CUmodule) }
    }

    unsafe fn function_names(&self, module: Module) -> Result<Vec<String>> {
        let (api, module) = (self.api, module.0 as CUmodule);
        let count = unsafe { output(|count| api.cuModuleGetFunctionCount(count, module)) }?;
        let mut functions = vec![ptr::null_mut(); count as usize];
        if count != 0 {
            unsafe { api.cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, module) }?;
        }
        let name = |function| {
            let name = unsafe { CStr::from_ptr(output(|name| api.cuFuncGetName(name, function))?) };
            Ok(name.to_string_lossy().into_owned())
        };
        functions.into_iter().map(name).collect()
    }

    unsafe fn function(
        &self,
        module: Module,
        name: &CStr,
    ) -> Result<Option<(Function, KernelDescription)>> {
        let (api, module) = (self.api, module.0 as CUmodule);
        let function =
            unsafe { output(|function| api.cuModuleGetFunction(function, module, name.as_ptr())) };
        let Some(function) = found(function)? else {
            return Ok(None);
        };
        let get = |name| {
            unsafe { output(|value| api.cuFuncGetAttribute(value, name, function)) }
                .map(|n: c_int| n as usize)
        };
        let description = KernelDescription {
            parameters: unsafe { self.parameters(function) }?,
            largest_group: get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            local_memory: get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            private_memory: get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            registers: get(CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
            ..Default::default()
        };
        Ok(Some((Function(function as usize), description)))
    }

    unsafe fn global(&self, module: Module, name: &CStr) -> Result<Option<(*mut u8, usize)>> {
        let (module, mut size) = (module.0 as CUmodule, 0);
        let address = unsafe {
            output(|address| {
                self.api
                    .cuModuleGetGlobal_v2(address, &mut size, module, name.as_ptr())
            })
        };
        Ok(found(address)?.map(|address| (address as *mut u8, size)))
    }

    unsafe fn allow_local_memory(&self, function: Function, total: usize) -> Result<()> {
        if total <= USUAL_LOCAL_MEMORY {
            return Ok(());
        }
        let (api, function) = (self.api, function.0 as CUfunction);
        let fixed = CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
        let fixed = unsafe { output(|size| api.cuFuncGetAttribute(size, fixed, function)) }?;
        // Always the most, so that no thread lowers the limit under another's launch.
        let most = self.local_memory as c_int - fixed;
        let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        unsafe { api.cuFuncSetAttribute(function, limit, most) }
    }

    unsafe fn launch(
        &self,
        stream: Handle<CUstream>,
        function: Function,
        grid: &Grid,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let ([x, y, z], [w, h, d], local) = (grid.groups, grid.group_size, grid.local_memory);
        let (api, function) = (self.api, function.0 as CUfunction);
        let (on, args, extra) = (stream.0, arguments.as_mut_ptr(), ptr::null_mut());
        unsafe {
            match grid.is_cooperative {
                true => api.cuLaunchCooperativeKernel(function, x, y, z, w, h, d, local, on, args),
                false => api.cuLaunchKernel(function, x, y, z, w, h, d, local, on, args, extra),
            }
        }
    }

    fn launches_cooperatively(&self) -> bool {
        self.launches_cooperatively
    }

    unsafe fn occupancy(&self, function: Function, items: usize, local: usize) -> Result<usize> {
        let (api, function, items) = (self.api, function.0 as CUfunction, items as c_int);
        let groups = unsafe {
            output(|out| {
                api.cuOccupancyMaxActiveBlocksPerMultiprocessor(out, function, items, local)
            })
        }?;
        Ok(groups as usize)
    }
}

impl CudaModules {
    pub fn new(api: &'static Api, device: CUdevice, local_memory: usize) -> Self {
        let offered = attribute(api, device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
        Self {
            api,
            local_memory,
            launches_cooperatively: offered.is_ok_and(|offered| offered != 0),
        }
    }

    /// # Safety
    /// `image` is whole: the driver is not told its length.
    unsafe fn load_image(&self, image: *const c_void, log: &mut Log) -> Result<CUmodule> {
        let (options, values) = (log.options.as_mut_ptr(), log.values.as_mut_ptr());
        // SAFETY: our caller passes a whole image, and the log has two options.
        unsafe {
            output(|module| {
                self.api
                    .cuModuleLoadDataEx(module, image, 2, options, values)
            })
        }
    }

    fn link(&self, images: &[Image], log: &mut Log) -> Result<CUmodule> {
        let (api, options, values) = (self.api, log.options.as_mut_ptr(), log.values.as_mut_ptr());
        // SAFETY: the log outlives the linker, and the linked image is used before it is destroyed.
        unsafe {
            let linker = output(|linker| api.cuLinkCreate_v2(2, options, values, linker))?;
            let add = |image: &Image| {
                let (kind, data): (CUjitInputType, _) = (image.kind, image.as_ptr().cast_mut());
                api.cuLinkAddData_v2(
                    linker,
                    kind,
                    data,
                    image.size,
                    c"input".as_ptr(),
                    0,
                    ptr::null_mut(),
                    ptr::null_mut(),
                )
            };
            let module = images
                .iter()
                .try_for_each(add)
                .and_then(|()| output(|image| api.cuLinkComplete(linker, image, &mut 0)))
                .and_then(|image| output(|module| api.cuModuleLoadData(module, image)));
            // Reporting a failure here would lose the module as well.
            let _ = api.cuLinkDestroy(linker);
            module
        }
    }

    /// None with a driver older than CUDA 12.4.
    ///
    /// # Safety
    /// The function is loaded.
    unsafe fn parameters(&self, function: CUfunction) -> Result<Option<Vec<usize>>> {
        let mut sizes = Vec::new();
        loop {
            // SAFETY: our caller keeps the function's module loaded.
            match unsafe {
                output(|size| {
                    self.api
                        .cuFuncGetParamInfo(function, sizes.len(), &mut 0, size)
                })
            } {
                Ok(size) => sizes.push(size),
                Err(error) if api::is(&error, CUresult::CUDA_ERROR_INVALID_VALUE) => {
                    return Ok(Some(sizes));
                }
                Err(error) if error.status() == ur::Status::UNSUPPORTED_FEATURE => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }
}

impl Log {
    fn new() -> Self {
        let mut text = vec![0; LOG_SIZE];
        Self {
            options: [
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            ],
            values: [text.as_mut_ptr().cast(), (LOG_SIZE - 1) as *mut c_void],
            text,
        }
    }

    fn explain(&self, cause: &Error) -> Error {
        if cause.is_out_of_memory() || cause.status() == ur::Status::DEVICE_LOST {
            return cause.clone();
        }
        let log = CStr::from_bytes_until_nul(&self.text)
            .unwrap_or_default()
            .to_string_lossy();
        error!(
            PROGRAM_BUILD_FAILURE,
            "{}",
            format!("{cause}\n{log}").trim_end()
        )
    }
}

fn found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if api::is(&error, CUresult::CUDA_ERROR_NOT_FOUND) => Ok(None),
        outcome => outcome.map(Some),
    }
}
