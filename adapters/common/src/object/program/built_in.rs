//! The program of `ferrule_routines.h`, whose kernels are routines and have no code.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

use ferrule_trace::{Activity, Stopwatch, log};
use parking_lot::Mutex;
use ur_api::backend::{self, Block, KernelDescription};
use ur_api::routines::{self, Factorisation, Family, Product, Transform};
use ur_api::{Error, Result, bail, error};

use super::Kernel;
use crate::memory::PhysicalDevice;

const PORTABLE: &str = "portable kernels";

pub struct BuiltInProgram(pub &'static PhysicalDevice);

pub struct BuiltInKernel {
    pub family: Family,
    /// The name of its library, if that has started.
    pub library: Option<String>,
    /// The portable kernels that it has built so far, for each module.
    pub modules: Mutex<BTreeMap<&'static str, [Arc<Kernel>; 3]>>,
    description: KernelDescription,
}

/// What runs a family on a device.
pub struct Route {
    /// None if nothing does.
    pub name: Option<String>,
    /// Why no library does.
    pub diagnosis: Option<Error>,
}

impl Route {
    pub fn of(physical: &PhysicalDevice, family: Family) -> Self {
        let library = (physical.driver).libraries(|libraries| libraries.identify(family));
        Self::with(library, physical, family)
    }

    fn with(library: Result<String>, physical: &PhysicalDevice, family: Family) -> Self {
        let compiles = physical.compiler.as_ref();
        let is_portable =
            family == Family::Product && compiles.is_some_and(|it| it.identify().is_ok());
        Self {
            name: (library.clone().ok()).or(is_portable.then(|| PORTABLE.into())),
            diagnosis: library.err(),
        }
    }
}

impl BuiltInProgram {
    pub fn is_named_by(binaries: &[&[u8]]) -> bool {
        let il = routines::IL.map(u32::to_ne_bytes);
        binaries == [il.as_flattened()]
    }
}

impl backend::Program for BuiltInProgram {
    fn kernel_names(&self) -> Result<Vec<String>> {
        let families = Family::ALL.iter();
        let present = families.filter(|family| Route::of(self.0, **family).name.is_some());
        let name = |family: &Family| family.kernel_name().to_string_lossy().into_owned();
        Ok(present.map(name).collect())
    }

    fn kernel(&self, name: &CStr) -> Result<Arc<dyn backend::Kernel>> {
        let family = *(Family::ALL.iter())
            .find(|family| family.kernel_name() == name)
            .ok_or_else(|| error!(INVALID_KERNEL_NAME, "no kernel {name:?} is built in"))?;
        let library = self.0.driver.libraries(|libraries| {
            let name = libraries.identify(family)?;
            libraries.start(family).map(|()| name)
        });
        let route = Route::with(library.clone(), self.0, family);
        if let Some(cause) = route.diagnosis {
            log::warn!("{name:?} has no library: {cause}");
            Stopwatch::start().lap(Activity::Advice(&cause.to_string()));
            if route.name.is_none() {
                bail!(INVALID_KERNEL_NAME, "the device lacks {name:?}: {cause}");
            }
        }
        let (size, arrays) = match family {
            Family::Product => (size_of::<Product>(), 3),
            Family::Transform => (size_of::<Transform>(), 2),
            _ => (size_of::<Factorisation>(), 5),
        };
        Ok(Arc::new(BuiltInKernel {
            family,
            library: library.ok(),
            modules: Mutex::default(),
            description: KernelDescription {
                parameters: Some([vec![size], vec![size_of::<usize>(); arrays]].concat()),
                largest_group: 1,
                ..KernelDescription::default()
            },
        }))
    }

    fn global(&self, name: &CStr) -> Result<Block> {
        bail!(INVALID_VALUE, "the program has no variable {name:?}")
    }
}

impl BuiltInKernel {
    /// For the trace.
    pub fn describe(&self, is_portable: bool) -> String {
        let calls = match self.family {
            Family::Product => "products",
            Family::Transform => "transforms",
            _ => "factorisations",
        };
        let library = self.library.as_deref().filter(|_| !is_portable);
        format!("{calls} by {}", library.unwrap_or(PORTABLE))
    }
}

impl backend::Kernel for BuiltInKernel {
    fn description(&self) -> &KernelDescription {
        &self.description
    }
}

impl std::fmt::Debug for BuiltInKernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.family.fmt(f)
    }
}
