//! Binaries that a device has loaded, whether they were native or portable.

use std::any::Any;
use std::ffi::CStr;
use std::sync::Arc;

use ferrule_jit::{spirv, vulkan};
use ur_api::backend::{self, Block, Compiler, Dialect};
use ur_api::{Result, bail, ensure, ur};

use super::DeviceKernel;
use super::built_in::BuiltInProgram;
use super::portable::Portable;
use crate::memory::PhysicalDevice;
use crate::object::device::Device;

pub struct Loaded {
    physical: &'static PhysicalDevice,
    pub native: Arc<dyn backend::Program>,
    portable: Option<Portable>,
}

impl Loaded {
    pub fn new(device: &Device, modules: &[Arc<[u8]>], options: &str) -> Result<Self> {
        let (physical, binaries) = (device.physical, &slices(modules));
        if BuiltInProgram::is_named_by(binaries) {
            return Ok(Self {
                physical,
                native: Arc::new(BuiltInProgram(physical)),
                portable: None,
            });
        }
        let (portable, native) = match compiler_for(device, binaries)? {
            Some(compiler) => {
                let portable = Portable::load(physical, compiler, modules, options)?;
                let native = portable.plain.native.clone();
                (Some(portable), native)
            }
            None => (
                None,
                physical
                    .driver
                    .call(|device| device.load_program(binaries))?,
            ),
        };
        Ok(Self {
            physical,
            native,
            portable,
        })
    }

    /// What a build that succeeded has to say: the kernels that it left out, and why.
    pub fn log(&self) -> String {
        self.portable
            .as_ref()
            .map_or_else(String::new, Portable::log)
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        match &self.portable {
            Some(portable) => Ok(portable.kernel_names()),
            None => self.physical.driver.call(|_| self.native.kernel_names()),
        }
    }

    pub fn kernel(&self, name: &CStr) -> Result<DeviceKernel> {
        if let Some(portable) = &self.portable {
            return portable.kernel(name);
        }
        let native = self.physical.driver.call(|_| self.native.kernel(name))?;
        Ok(DeviceKernel {
            physical: self.physical,
            description: native.description().clone(),
            follows_stored_pointers: native.follows_stored_pointers(),
            has_host_variables: false,
            built_in: (native.clone() as Arc<dyn Any + Send + Sync>)
                .downcast()
                .ok(),
            native,
            portable: None,
            variants: None,
        })
    }

    pub fn global(&self, name: &CStr) -> Result<Block> {
        self.physical.driver.call(|_| match &self.portable {
            Some(portable) => portable.plain.global(&name.to_string_lossy()),
            None => self.native.global(name),
        })
    }
}

pub fn slices(binaries: &[Arc<[u8]>]) -> Vec<&[u8]> {
    binaries.iter().map(|binary| &**binary).collect()
}

/// What must compile these binaries, or none if they are for the driver as they are.
pub fn compiler_for(device: &Device, binaries: &[&[u8]]) -> Result<Option<&'static dyn Compiler>> {
    let modules = binaries
        .iter()
        .filter(|binary| spirv::is_module(binary))
        .count();
    match &device.physical.compiler {
        // Vulkan's own binaries are SPIR-V too, of the other flavour.
        Some(compiler) if matches!(compiler.dialect(), Dialect::Vulkan(_)) => {
            let kernels = binaries.iter().filter(|binary| spirv::has_kernels(binary));
            match kernels.count() {
                count if count == binaries.len() => return Ok(Some(&**compiler)),
                0 => ensure!(
                    !binaries.iter().any(|binary| vulkan::is_packed(binary)),
                    PROGRAM_BUILD_FAILURE,
                    "the binary is not SPIR-V"
                ),
                _ => bail!(
                    PROGRAM_BUILD_FAILURE,
                    "SPIR-V of the OpenCL flavour cannot be linked with a shader"
                ),
            }
        }
        Some(compiler) if modules == binaries.len() => return Ok(Some(&**compiler)),
        Some(_) if device.platform.backend == ur::Backend::OPENCL => {
            bail!(PROGRAM_BUILD_FAILURE, "this platform takes only SPIR-V")
        }
        Some(_) => ensure!(
            modules == 0,
            PROGRAM_BUILD_FAILURE,
            "SPIR-V cannot be linked with a native binary"
        ),
        None => ensure!(
            !binaries
                .iter()
                .any(|binary| ferrule_jit::check(binary).is_ok()),
            PROGRAM_BUILD_FAILURE,
            "the {} adapter cannot run SPIR-V of the OpenCL flavour, which SYCL programs hold",
            device.platform.adapter.name()
        ),
    }
    Ok(None)
}
