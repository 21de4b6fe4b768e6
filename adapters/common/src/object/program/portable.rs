//! SPIR-V of the OpenCL flavour, which a backend sees only as a native binary.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString};
use std::sync::Arc;

use ferrule_jit::{Cache, Executable};
use ferrule_trace::log;
use ur_api::backend::{self, Block, KernelDescription};
use ur_api::{Result, bail, error};

use super::DeviceKernel;
use crate::memory::PhysicalDevice;

/// What the modules said of the binary that was made from them.
pub struct Portable {
    kernels: Vec<ferrule_jit::Kernel>,
    /// The index of each kernel, by its name.
    kernel_indices: HashMap<String, usize>,
    /// Why each of the other kernels could not be translated, by its name.
    refusals: BTreeMap<String, String>,
    /// By their names.
    globals: HashMap<String, ferrule_jit::Global>,
}

impl Portable {
    pub fn load(
        physical: &PhysicalDevice,
        compiler: &dyn backend::Compiler,
        modules: &[&[u8]],
        options: &str,
    ) -> Result<(Self, Arc<dyn backend::Program>)> {
        let Executable {
            kernels,
            globals,
            code,
            refusals,
        } = ferrule_jit::build(modules, options, compiler, Cache::shared())?;
        let native = physical
            .driver
            .call(|device| device.load_program(&[&code]))?;
        let names = kernels.iter().map(|kernel| kernel.name.clone());
        let named = |global: ferrule_jit::Global| (global.name.clone(), global);
        let portable = Self {
            kernel_indices: names.zip(0..).collect(),
            kernels,
            refusals: (refusals.into_iter())
                .map(|refusal| (refusal.kernel, refusal.reason))
                .collect(),
            // Of two with one name, the first counts.
            globals: globals.into_iter().rev().map(named).collect(),
        };
        Ok((portable, native))
    }

    pub fn log(&self) -> String {
        let reasons = self.refusals.values();
        reasons.map(|reason| format!("{reason}\n")).collect()
    }

    pub fn kernel_names(&self) -> Vec<String> {
        self.kernels
            .iter()
            .map(|kernel| kernel.name.clone())
            .collect()
    }

    pub fn kernel(
        &self,
        physical: &'static PhysicalDevice,
        program: &dyn backend::Program,
        name: &CStr,
    ) -> Result<DeviceKernel> {
        let text = name.to_string_lossy();
        if let Some(reason) = self.refusals.get(&*text) {
            // The build succeeded, so no caller has shown its log.
            log::error!("{reason}");
            bail!(PROGRAM_BUILD_FAILURE, "{reason}");
        }
        let kernel = (self.kernel_indices.get(&*text))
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
        Ok(DeviceKernel {
            physical,
            native,
            description,
            portable: Some(kernel.clone()),
            built_in: None,
            follows_stored_pointers: false,
            has_host_variables: !self.globals.is_empty(),
        })
    }

    pub fn global(&self, program: &dyn backend::Program, name: &CStr) -> Result<Block> {
        let global = (self.globals.get(&*name.to_string_lossy()))
            .ok_or_else(|| error!(INVALID_VALUE, "the program has no variable {name:?}"))?;
        Ok(Block {
            size: global.size as usize,
            ..program.global(&symbol(&global.symbol))?
        })
    }
}

fn symbol(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}
