//! A kernel, and the shapes in which it can be launched.

use std::array;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use parking_lot::Mutex;
use ur_api::backend::{self, KernelDescription};
use ur_api::{Result, ensure, error};

use super::{Preset, Program};
use crate::handle::{Header, Object, object};
use crate::memory::{Fenced, PhysicalDevice, Reach, Resource};
use crate::object::device::Device;
use crate::schedule::Usage;

/// Large enough to hide latency, and small enough that several groups share a compute unit.
const USUAL_GROUP: usize = 256;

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
    pub(super) physical: &'static PhysicalDevice,
    pub native: Arc<dyn backend::Kernel>,
    pub description: KernelDescription,
    /// If it was built from SPIR-V. It then takes the global offset as a last parameter.
    pub portable: Option<ferrule_jit::Kernel>,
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
    /// A group size that divides `global`, for a caller who gives none.
    pub fn suggest_group(&self, global: [usize; 3]) -> [usize; 3] {
        if let Some(required) = self.description.required_group {
            return required;
        }
        let limits = &self.physical.description().compute;
        let mut room = self.description.largest_group.clamp(1, USUAL_GROUP);
        if self.physical.is_the_host() {
            // A core runs a group alone, so a few work-items must still reach every core.
            let items = global.into_iter().fold(1, usize::saturating_mul);
            room = room.min(items.div_ceil(limits.units as usize));
        }
        // An axis that allows few groups comes first, or the others might leave it no room.
        let least: [usize; 3] = array::from_fn(|axis| {
            let fewest = global[axis].div_ceil(limits.work_groups[axis]).max(1);
            let mut sizes = fewest..=limits.work_item_sizes[axis];
            sizes
                .find(|size| global[axis].is_multiple_of(*size))
                .unwrap_or(1)
        });
        room /= least.iter().product::<usize>();
        array::from_fn(|axis| {
            let rest = global[axis] / least[axis];
            let most = room
                .min(limits.work_item_sizes[axis] / least[axis])
                .min(rest);
            let factor = (1..=most)
                .rev()
                .find(|factor| rest.is_multiple_of(*factor))
                .unwrap_or(1);
            room /= factor;
            least[axis] * factor
        })
    }

    pub fn required_sub_group(&self) -> Option<u32> {
        self.portable.as_ref()?.required_sub_group
    }

    /// Whether a parameter is local memory, where that is known.
    pub fn is_local(&self, parameter: usize) -> Option<bool> {
        Some(self.portable.as_ref()?.parameters.get(parameter)?.is_local)
    }

    /// Checks a group size, and returns the number of groups.
    pub fn count_groups(&self, global: [usize; 3], group: [usize; 3]) -> Result<[usize; 3]> {
        let limits = &self.physical.description().compute;
        let KernelDescription {
            largest_group,
            required_group,
            ..
        } = self.description;
        ensure!(
            required_group.is_none_or(|required| required == group),
            INVALID_WORK_GROUP_SIZE,
            "the group is {group:?}, but the kernel requires {:?}",
            required_group.unwrap_or_default()
        );
        ensure!(
            (0..3).all(|axis| (1..=limits.work_item_sizes[axis]).contains(&group[axis]))
                && group.iter().product::<usize>() <= largest_group,
            INVALID_WORK_GROUP_SIZE,
            "a group of {group:?} is empty, or beyond {:?} or {largest_group} work-items",
            limits.work_item_sizes
        );
        let groups = array::from_fn(|axis| global[axis] / group[axis]);
        ensure!(
            (0..3).all(|axis| groups[axis] * group[axis] == global[axis]),
            INVALID_WORK_GROUP_SIZE,
            "a group of {group:?} does not divide {global:?}"
        );
        ensure!(
            (0..3).all(|axis| groups[axis] <= limits.work_groups[axis]),
            INVALID_VALUE,
            "{groups:?} groups exceed the device's {:?}",
            limits.work_groups
        );
        Ok(groups)
    }
}
