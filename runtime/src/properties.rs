//! What a device says of itself.

use ferrule_client::discover;
use ur_api::ur::{DeviceInfo, DeviceLocalMemType, DeviceType};
use ur_api::{HostPtrPolicy, ext};

use crate::Result;

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with memory of its own.
    DiscreteGpu,
    /// A GPU that shares the host's memory.
    IntegratedGpu,
    /// The host's processor, be it behind a GPU's API, as with lavapipe.
    Cpu,
    /// Any other accelerator.
    Other,
}

/// A device's kind, memory and limits. All sizes of memory are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// What sort of processor it is.
    pub kind: DeviceKind,
    /// Its maker, as its driver spells it.
    pub vendor: String,
    /// All of its global memory.
    pub memory: u64,
    /// The most that one buffer can hold.
    pub max_allocation: u64,
    /// The local memory that one work-group can have.
    pub local_memory: u64,
    /// Its multiprocessors or cores.
    pub compute_units: u32,
    /// The most work-items in a group.
    pub max_group_size: usize,
    /// The most work-items along each axis of a group.
    pub max_group_shape: [usize; 3],
    /// The sizes that its sub-groups can have, in rising order. Empty if it does not say.
    pub sub_group_sizes: Vec<u32>,
    /// Whether kernels can compute with `half`.
    pub has_half: bool,
    /// Whether kernels can compute with `double`.
    pub has_double: bool,
    /// Whether it builds SPIR-V on this machine. If not, `ferrule info` says what to install.
    pub runs_spirv: bool,
    /// At what alignment it uses the host's memory in place, and who stages and writes back.
    pub host_pointers: HostPtrPolicy,
    /// Whether it is a CPU that plays a GPU, which is slower than using it as itself.
    is_emulated: bool,
}

impl Properties {
    pub(crate) fn of(device: &discover::Device<'_>) -> Result<Self> {
        let kind = match DeviceType(device.value(DeviceInfo::TYPE)?) {
            DeviceType::GPU => match device.value::<u8>(DeviceInfo::IS_INTEGRATED_GPU) {
                Ok(1..) => DeviceKind::IntegratedGpu,
                _ => DeviceKind::DiscreteGpu,
            },
            DeviceType::CPU => DeviceKind::Cpu,
            _ => DeviceKind::Other,
        };
        let sizes = device.bytes(DeviceInfo::SUB_GROUP_SIZES_INTEL);
        let mut sub_group_sizes: Vec<u32> =
            bytemuck::pod_collect_to_vec(&sizes.unwrap_or_default());
        sub_group_sizes.sort_unstable();
        let has_floats = |name| device.value::<u32>(name).is_ok_and(|powers| powers != 0);
        let local_kind = DeviceLocalMemType(device.value(DeviceInfo::LOCAL_MEM_TYPE)?);
        Ok(Self {
            kind,
            vendor: device.text(DeviceInfo::VENDOR)?,
            memory: device.value(DeviceInfo::GLOBAL_MEM_SIZE)?,
            max_allocation: device.value(DeviceInfo::MAX_MEM_ALLOC_SIZE)?,
            local_memory: device.value(DeviceInfo::LOCAL_MEM_SIZE)?,
            compute_units: device.value(DeviceInfo::MAX_COMPUTE_UNITS)?,
            max_group_size: device.value(DeviceInfo::MAX_WORK_GROUP_SIZE)?,
            max_group_shape: device.value(DeviceInfo::MAX_WORK_ITEM_SIZES)?,
            sub_group_sizes,
            has_half: has_floats(DeviceInfo::HALF_FP_CONFIG),
            has_double: has_floats(DeviceInfo::DOUBLE_FP_CONFIG),
            runs_spirv: match device.text(ext::DEVICE_INFO_COMPILER) {
                Ok(compiler) => !compiler.is_empty(),
                Err(_) => {
                    (device.text(DeviceInfo::IL_VERSION)).is_ok_and(|il| il.contains("SPIR-V"))
                }
            },
            host_pointers: device.policy()?,
            is_emulated: kind == DeviceKind::Cpu && local_kind == DeviceLocalMemType::LOCAL,
        })
    }

    /// Lower is better.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        let kind = match self.kind {
            DeviceKind::DiscreteGpu => 0,
            DeviceKind::IntegratedGpu => 1,
            DeviceKind::Other => 2,
            DeviceKind::Cpu => 3,
        };
        (!self.runs_spirv, kind, self.is_emulated)
    }
}
