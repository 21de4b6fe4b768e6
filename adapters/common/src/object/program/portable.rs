//! SPIR-V of the OpenCL flavour, which a backend sees only as a native binary.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

use ferrule_jit::{Cache, Executable, Recipe};
use ferrule_trace::log;
use ur_api::backend::{self, Block, KernelDescription};
use ur_api::{Result, bail, error};

use super::{DeviceKernel, Variants};
use crate::memory::PhysicalDevice;

/// What the modules said of the binary that was made from them.
pub struct Portable {
    pub plain: Arc<Plain>,
    /// Each has variants once it has been asked for.
    kernels: Vec<(ferrule_jit::Kernel, OnceLock<Arc<Variants>>)>,
    /// The index of each kernel, by its name.
    kernel_indices: HashMap<String, usize>,
    /// Why each of the other kernels could not be translated, by its name.
    refusals: BTreeMap<String, String>,
}

/// The program as it was built for any launch, which is what its kernels' variants come from.
pub struct Plain {
    pub physical: &'static PhysicalDevice,
    pub recipe: Recipe<'static>,
    pub native: Arc<dyn backend::Program>,
    /// By their names.
    globals: HashMap<String, ferrule_jit::Global>,
}

impl Portable {
    pub fn load(
        physical: &'static PhysicalDevice,
        compiler: &'static dyn backend::Compiler,
        modules: &[Arc<[u8]>],
        options: &str,
    ) -> Result<Self> {
        let recipe = Recipe::new(modules.to_vec(), options, compiler, Cache::shared())?;
        let Executable {
            kernels,
            globals,
            code,
            refusals,
        } = recipe.executable()?;
        let named = |global: ferrule_jit::Global| (global.name.clone(), global);
        let plain = Plain {
            physical,
            recipe,
            native: (physical.driver).call(|device| device.load_program(&[&code]))?,
            // Of two with one name, the first counts.
            globals: globals.into_iter().rev().map(named).collect(),
        };
        let names = kernels.iter().map(|kernel| kernel.name.clone());
        Ok(Self {
            plain: Arc::new(plain),
            kernel_indices: names.zip(0..).collect(),
            kernels: (kernels.into_iter().map(|kernel| (kernel, OnceLock::new()))).collect(),
            refusals: (refusals.into_iter())
                .map(|refusal| (refusal.kernel, refusal.reason))
                .collect(),
        })
    }

    pub fn log(&self) -> String {
        let reasons = self.refusals.values();
        reasons.map(|reason| format!("{reason}\n")).collect()
    }

    pub fn kernel_names(&self) -> Vec<String> {
        self.kernels
            .iter()
            .map(|(kernel, _)| kernel.name.clone())
            .collect()
    }

    pub fn kernel(&self, name: &CStr) -> Result<DeviceKernel> {
        let (physical, program) = (self.plain.physical, &self.plain.native);
        let text = name.to_string_lossy();
        if let Some(reason) = self.refusals.get(&*text) {
            // The build succeeded, so no caller has shown its log.
            log::error!("{reason}");
            bail!(PROGRAM_BUILD_FAILURE, "{reason}");
        }
        let (kernel, variants) = (self.kernel_indices.get(&*text))
            .map(|index| &self.kernels[*index])
            .ok_or_else(|| error!(INVALID_KERNEL_NAME, "the program has no kernel {name:?}"))?;
        let native = physical
            .driver
            .call(|_| program.kernel(&symbol(&kernel.symbol)))?;
        let compiled = native.description();
        let widen = |sizes: [u32; 3]| sizes.map(|size| size as usize);
        let items = |sizes| widen(sizes).into_iter().fold(1, usize::saturating_mul);
        let asked = kernel.required_group.or(kernel.largest_group);
        let description = KernelDescription {
            parameters: Some(
                kernel
                    .parameters
                    .iter()
                    .map(|parameter| parameter.size as usize)
                    .collect(),
            ),
            largest_group: compiled.largest_group.min(asked.map_or(usize::MAX, items)),
            required_group: kernel.required_group.map(widen),
            local_memory: compiled.local_memory.max(kernel.local_bytes as usize),
            private_memory: compiled.private_memory.max(kernel.private_bytes as usize),
            ..compiled.clone()
        };
        let variants = variants
            .get_or_init(|| Variants::new(self.plain.clone(), &text, symbol(&kernel.symbol)));
        Ok(DeviceKernel {
            physical,
            native,
            description,
            portable: Some(kernel.clone()),
            variants: Some(variants.clone()),
            built_in: None,
            follows_stored_pointers: false,
            has_host_variables: !self.plain.globals.is_empty(),
        })
    }
}

impl Plain {
    pub fn global(&self, name: &str) -> Result<Block> {
        let global = (self.globals.get(name))
            .ok_or_else(|| error!(INVALID_VALUE, "the program has no variable {name:?}"))?;
        Ok(Block {
            size: global.size as usize,
            ..self.native.global(&symbol(&global.symbol))?
        })
    }
}

fn symbol(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}
