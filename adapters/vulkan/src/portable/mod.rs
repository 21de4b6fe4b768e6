//! Programs that were translated from SPIR-V of the OpenCL flavour.
//!
//! `ferrule_compiler::vulkan` says what their shaders expect.

mod globals;
mod kernel;
mod pace;
mod print;
mod translator;

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use ferrule_jit::vulkan::Shaders;
use ur_api::backend::{Block, Kernel, Program};
use ur_api::{Result, error};

use self::globals::Globals;
pub use self::kernel::{Addresses, PortableKernel};
pub use self::print::print_record;
pub use self::translator::Translator;
use crate::stream::Shared;

pub struct PortableProgram {
    /// By their symbols.
    kernels: HashMap<String, Arc<PortableKernel>>,
    globals: Arc<Globals>,
}

impl PortableProgram {
    /// A pipeline depends on the shape of a launch, so none is built yet.
    pub fn load(shared: &Arc<Shared>, translator: &Translator, shaders: Shaders) -> Result<Self> {
        let profile = translator.profile()?;
        let globals = Arc::new(Globals::new(shared, shaders.globals)?);
        let kernel = |shader| PortableKernel::new(shared, profile, shader, globals.clone());
        let kernels = shaders.kernels.into_iter().map(kernel);
        Ok(Self {
            kernels: (kernels.map(|kernel| (kernel.shader.symbol.clone(), Arc::new(kernel))))
                .collect(),
            globals,
        })
    }
}

impl Program for PortableProgram {
    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.kernels.keys().cloned().collect())
    }

    fn kernel(&self, name: &CStr) -> Result<Arc<dyn Kernel>> {
        let kernel = self.kernels.get(&*name.to_string_lossy());
        let missing = || error!(INVALID_KERNEL_NAME, "the program has no shader {name:?}");
        Ok(kernel.ok_or_else(missing)?.clone())
    }

    fn global(&self, name: &CStr) -> Result<Block> {
        let missing = || error!(INVALID_VALUE, "the program has no variable {name:?}");
        (self.globals.find(&name.to_string_lossy())).ok_or_else(missing)
    }
}
