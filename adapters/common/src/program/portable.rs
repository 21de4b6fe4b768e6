//! SPIR-V of the OpenCL flavour, which a backend sees only as a native binary.

use std::ffi::{CStr, CString};
use std::sync::{Arc, LazyLock};

use ferrule_jit::{Cache, Executable};
use ur_api::backend::{self, Block, KernelDescription};
use ur_api::{Result, error};

use super::DeviceKernel;
use crate::hardware::Hardware;

static CACHE: LazyLock<Option<Cache>> = LazyLock::new(Cache::of_user);

/// What the modules said of the binary that was made from them.
pub struct Portable {
    kernels: Vec<ferrule_jit::Kernel>,
    globals: Vec<ferrule_jit::Global>,
}

impl Portable {
    pub fn load(
        hardware: &Hardware,
        compiler: &dyn backend::Compiler,
        modules: &[&[u8]],
        options: &str,
    ) -> Result<(Self, Arc<dyn backend::Program>)> {
        let Executable {
            kernels,
            globals,
            code,
        } = ferrule_jit::build(modules, options, compiler, CACHE.as_ref())?;
        let native = hardware.with_room(|| hardware.driver.load_program(&[&code]))?;
        Ok((Self { kernels, globals }, native))
    }

    pub fn kernel_names(&self) -> Vec<String> {
        self.kernels.iter().map(|it| it.name.clone()).collect()
    }

    pub fn kernel(
        &self,
        hardware: &'static Hardware,
        program: &dyn backend::Program,
        name: &CStr,
    ) -> Result<DeviceKernel> {
        let mut kernels = self.kernels.iter();
        let it = kernels
            .find(|it| it.name.as_bytes() == name.to_bytes())
            .ok_or_else(|| error!(INVALID_KERNEL_NAME, "the program has no kernel {name:?}"))?;
        let native = hardware.with_room(|| program.kernel(&symbol(&it.symbol)))?;
        let compiled = native.description();
        let widen = |sizes: [u32; 3]| sizes.map(|size| size as usize);
        let items = |sizes| widen(sizes).into_iter().fold(1, usize::saturating_mul);
        let asked = it.required_group.or(it.largest_group);
        let description = KernelDescription {
            parameters: Some(it.parameters.iter().map(|it| it.size as usize).collect()),
            largest_group: compiled.largest_group.min(asked.map_or(usize::MAX, items)),
            required_group: it.required_group.map(widen),
            local_memory: compiled.local_memory.max(it.local_bytes as usize),
            private_memory: compiled.private_memory.max(it.private_bytes as usize),
            ..compiled.clone()
        };
        Ok(DeviceKernel {
            hardware,
            native,
            description,
            portable: Some(it.clone()),
        })
    }

    pub fn global(&self, program: &dyn backend::Program, name: &CStr) -> Result<Block> {
        let mut globals = self.globals.iter();
        let it = globals
            .find(|it| it.name.as_bytes() == name.to_bytes())
            .ok_or_else(|| error!(INVALID_VALUE, "the program has no variable {name:?}"))?;
        Ok(Block {
            size: it.size as usize,
            ..program.global(&symbol(&it.symbol))?
        })
    }
}

fn symbol(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}
