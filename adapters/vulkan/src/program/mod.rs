//! Programs of compute-shader SPIR-V. `docs/reference/vulkan.md` says how a kernel takes its
//! arguments.

mod check;
mod kernel;
mod pointers;
mod reflect;
mod sizes;

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use ur_api::backend::{Block, Kernel, Program};
use ur_api::{Result, bail, ensure, error};

pub use self::kernel::VulkanKernel;
use crate::gpu::Gpu;

pub struct VulkanProgram {
    kernels: Vec<Arc<VulkanKernel>>,
    /// The index of each.
    by_name: HashMap<CString, usize>,
}

impl VulkanProgram {
    /// Shaders cannot call each other, so linking only gathers their entry points.
    pub fn load(gpu: &Arc<Gpu>, binaries: &[&[u8]]) -> Result<Self> {
        let (mut kernels, mut by_name) = (Vec::new(), HashMap::new());
        for binary in binaries {
            let module = Arc::new(check::parse(&gpu.physical, binary)?);
            for entry in reflect::entry_points(&module.parsed)? {
                ensure!(
                    by_name.insert(entry.name.clone(), kernels.len()).is_none(),
                    PROGRAM_BUILD_FAILURE,
                    "two entry points are named {:?}",
                    entry.name
                );
                kernels.push(Arc::new(VulkanKernel::new(gpu, &module, entry)?));
            }
        }
        Ok(Self { kernels, by_name })
    }
}

impl Program for VulkanProgram {
    fn kernel_names(&self) -> Result<Vec<String>> {
        let names = self.kernels.iter().map(|kernel| kernel.name());
        Ok(names.map(|name| name.to_string_lossy().into()).collect())
    }

    fn kernel(&self, name: &CStr) -> Result<Arc<dyn Kernel>> {
        let kernel = self.by_name.get(name).map(|&index| &self.kernels[index]);
        let missing = || {
            error!(
                INVALID_KERNEL_NAME,
                "the program has no entry point {name:?}"
            )
        };
        Ok(kernel.ok_or_else(missing)?.clone())
    }

    fn global(&self, name: &CStr) -> Result<Block> {
        bail!(
            INVALID_VALUE,
            "there is no {name:?}: Vulkan shaders have no device globals"
        )
    }
}

/// Returns from a build with a line for its log.
macro_rules! refuse {
    ($($message:tt)+) => {
        ur_api::bail!(PROGRAM_BUILD_FAILURE, $($message)+)
    };
}
use refuse;
