//! Modules and their functions.

use std::ffi::{CStr, CString, c_void};
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use ur_api::backend::{
    Block, Cooperative, Kernel, KernelDescription, Launch, MemoryKind, Place, Program,
};
use ur_api::{Result, ensure, error};

use crate::driver::{Function, Grid, Module, Modules};
use crate::stream::ours;
use crate::{Driver, Gpu, Shared};

pub struct GpuProgram<D: Driver>(Arc<Loaded<D>>);

struct Loaded<D: Driver> {
    gpu: Arc<Shared<D>>,
    module: Module,
}

pub struct GpuKernel<D: Driver> {
    _program: Arc<Loaded<D>>,
    name: CString,
    function: Function,
    /// DPC++ emits a twin of each kernel that reads the global offset, with it as a last parameter.
    with_offset: Option<(Function, usize)>,
    description: KernelDescription,
}

pub fn modules<D: Driver>(driver: &D) -> Result<&dyn Modules<D::Stream>> {
    driver
        .modules()
        .ok_or_else(|| error!(UNSUPPORTED_FEATURE, "the driver loads no programs"))
}

impl<D: Driver> GpuProgram<D> {
    pub fn load(gpu: &Arc<Shared<D>>, binaries: &[&[u8]]) -> Result<Self> {
        let module = gpu.with(|driver| modules(driver)?.load(binaries))?;
        Ok(Self(Arc::new(Loaded {
            gpu: gpu.clone(),
            module,
        })))
    }

    fn with<T>(
        &self,
        call: impl FnOnce(&dyn Modules<D::Stream>, Module) -> Result<T>,
    ) -> Result<T> {
        self.0
            .gpu
            .with(|driver| call(modules(driver)?, self.0.module))
    }
}

impl<D: Driver> Program for GpuProgram<D> {
    fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: the module is loaded.
        let mut names = self.with(|driver, module| unsafe { driver.function_names(module) })?;
        names.retain(|name| !name.ends_with("_with_offset"));
        Ok(names)
    }

    fn kernel(&self, name: &CStr) -> Result<Arc<dyn Kernel>> {
        let twin = CString::new([name.to_bytes(), b"_with_offset"].concat()).unwrap_or_default();
        // SAFETY: the module is loaded.
        let find = |name| self.with(|driver, module| unsafe { driver.function(module, name) });
        let (function, description) = find(name)?
            .ok_or_else(|| error!(INVALID_KERNEL_NAME, "the program has no kernel {name:?}"))?;
        let with_offset = find(&twin)?.map(|(function, description)| {
            let size = description
                .parameters
                .and_then(|sizes| sizes.last().copied());
            (function, size.unwrap_or(size_of::<[u32; 3]>()))
        });
        let (_program, name) = (self.0.clone(), name.to_owned());
        Ok(Arc::new(GpuKernel {
            _program,
            name,
            function,
            with_offset,
            description,
        }))
    }

    fn global(&self, name: &CStr) -> Result<Block> {
        // SAFETY: the module is loaded.
        let found = self.with(|driver, module| unsafe { driver.global(module, name) })?;
        let (pointer, size) =
            found.ok_or_else(|| error!(INVALID_VALUE, "the program has no variable {name:?}"))?;
        Ok(Block {
            start: Place::new(MemoryKind::Device, pointer),
            size,
        })
    }
}

impl<D: Driver> Drop for Loaded<D> {
    fn drop(&mut self) {
        // SAFETY: the module is loaded, and its launches have ended.
        self.gpu
            .clean_up(|driver| unsafe { modules(driver)?.unload(self.module) });
    }
}

impl<D: Driver> GpuKernel<D> {
    /// # Safety
    /// As for `Stream::submit`, with the device current.
    pub unsafe fn launch(
        &self,
        driver: &D,
        stream: D::Stream,
        launch: &Launch<'_>,
        is_cooperative: bool,
    ) -> Result<()> {
        let values = launch
            .arguments
            .iter()
            .map(|value| value.as_ptr().cast_mut().cast());
        let mut arguments: SmallVec<[*mut c_void; 24]> = values.collect();
        let (mut wide, mut narrow) = (launch.offset, launch.offset.map(|offset| offset as u32));
        let function = match self.with_offset {
            Some((twin, size)) if launch.offset != [0; 3] => {
                let is_wide = size == size_of_val(&wide);
                ensure!(
                    is_wide || narrow.map(|offset| offset as usize) == wide,
                    INVALID_VALUE,
                    "{self:?} takes an offset of 32 bits, which {wide:?} does not fit"
                );
                arguments.push(if is_wide {
                    wide.as_mut_ptr().cast()
                } else {
                    narrow.as_mut_ptr().cast()
                });
                twin
            }
            _ => self.function,
        };
        let grid = Grid {
            groups: launch.groups.map(|count| count as u32),
            group_size: launch.group_size.map(|size| size as u32),
            local_memory: launch.local_memory as u32,
            is_cooperative,
        };
        let modules = modules(driver)?;
        self.allow_local_memory(modules, function, launch.local_memory)?;
        // SAFETY: the arguments match the function's parameters, and the driver copies them.
        unsafe { modules.launch(stream, function, &grid, &mut arguments) }
    }

    /// `function` is this kernel's or its twin's.
    fn allow_local_memory(
        &self,
        modules: &dyn Modules<D::Stream>,
        function: Function,
        added: usize,
    ) -> Result<()> {
        match added {
            0 => Ok(()),
            // SAFETY: the kernel keeps its module loaded.
            _ => unsafe {
                modules.allow_local_memory(function, self.description.local_memory + added)
            },
        }
    }
}

impl<D: Driver> Cooperative for Gpu<D> {
    fn resident_groups(&self, kernel: &dyn Kernel, items: usize, local: usize) -> Result<usize> {
        let kernel = ours::<GpuKernel<D>>(kernel)?;
        let occupancy = |driver: &D| {
            let modules = modules(driver)?;
            kernel.allow_local_memory(modules, kernel.function, local)?;
            // SAFETY: the kernel keeps its module loaded.
            unsafe { modules.occupancy(kernel.function, items, local) }
        };
        Ok(self.shared.with(occupancy)? * self.shared.description.compute.units as usize)
    }
}

impl<D: Driver> Kernel for GpuKernel<D> {
    fn description(&self) -> &KernelDescription {
        &self.description
    }
}

impl<D: Driver> fmt::Debug for GpuKernel<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
