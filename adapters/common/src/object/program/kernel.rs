//! A kernel, in the form that it has on each device.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use parking_lot::Mutex;
use ur_api::backend::{self, KernelDescription};
use ur_api::{Result, ensure, error};

use super::{BuiltInKernel, Preset, Program, Variants};
use crate::handle::{Header, Object, object};
use crate::memory::{Fenced, PhysicalDevice, Reach, Resource};
use crate::object::device::Device;
use crate::schedule::Usage;

#[repr(C)]
pub struct Kernel {
    header: Header,
    pub program: Arc<Program>,
    pub name: CString,
    /// By index.
    pub presets: Mutex<Vec<Option<Preset>>>,
    code: Fenced<Code>,
}
object!(Kernel, KernelHandle, b"FRkernel", INVALID_KERNEL);

/// What a kernel's launches need until they end.
struct Code {
    forms: Vec<DeviceKernel>,
    _program: Arc<Program>,
}

impl Resource for Code {}

pub struct DeviceKernel {
    pub physical: &'static PhysicalDevice,
    pub native: Arc<dyn backend::Kernel>,
    pub description: KernelDescription,
    /// If it was built from SPIR-V. It then takes a `Grid` as a last parameter.
    pub portable: Option<ferrule_jit::Kernel>,
    /// Likewise.
    pub variants: Option<Arc<Variants>>,
    /// If it is a routine, which is never launched as a kernel.
    pub built_in: Option<Arc<BuiltInKernel>>,
    /// For a native kernel, whether it may use memory that its arguments do not name.
    pub follows_stored_pointers: bool,
    /// For a portable one, whether its program has variables that the host can name.
    pub has_host_variables: bool,
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &CStr) -> Result<Arc<Self>> {
        let mut forms = Vec::new();
        for target in program.targets() {
            let Ok(loaded) = target.loaded() else {
                continue;
            };
            let mut form = loaded.kernel(name)?;
            let required = &mut form.description.required_group;
            *required = required.or(program.metadata.required_group(name));
            forms.push(form);
        }
        ensure!(
            !forms.is_empty(),
            INVALID_PROGRAM_EXECUTABLE,
            "the program has not been built"
        );
        let header = program.header().child::<Self>();
        let _program = program.clone();
        Ok(Arc::new(Self {
            header,
            program: program.clone(),
            name: name.to_owned(),
            presets: Mutex::default(),
            code: Fenced::new(
                Code { forms, _program },
                Reach::Named,
                &program.context.releases,
            ),
        }))
    }

    /// One for each device that the program was built for; never empty.
    pub fn forms(&self) -> &[DeviceKernel] {
        &self.code.forms
    }

    pub fn usage(&self) -> &Usage {
        self.code.usage()
    }

    pub fn on(&self, device: &Device) -> Result<&DeviceKernel> {
        Ok(&self.forms()[self.form_index(device)?])
    }

    pub fn form_index(&self, device: &Device) -> Result<usize> {
        let index = self
            .forms()
            .iter()
            .position(|form| form.physical == device.physical);
        index.ok_or_else(|| {
            error!(
                INVALID_PROGRAM_EXECUTABLE,
                "{:?} was not built for this device", self.name
            )
        })
    }
}

impl DeviceKernel {
    pub fn required_sub_group(&self) -> Option<u32> {
        self.portable.as_ref()?.required_sub_group
    }

    /// Whether a parameter is local memory, where that is known.
    pub fn is_local(&self, parameter: usize) -> Option<bool> {
        Some(self.portable.as_ref()?.parameters.get(parameter)?.is_local)
    }

    pub fn has_root_barrier(&self) -> bool {
        (self.portable.as_ref()).is_some_and(|kernel| kernel.has_root_barrier)
    }
}
