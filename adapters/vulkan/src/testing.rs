//! Opens devices with [`Switches`] set. It exists only under the `testing` feature.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::str::FromStr;
use std::sync::Arc;

use ferrule_jit::vulkan::{Constant, Profile};
use ur_api::backend::{Compiler, Device};
use ur_api::{Error, Result, bail, error};

use crate::device::VulkanDevice;
use crate::gpu::Gpu;
use crate::instance::Instance;
use crate::memory::{HostWindow, Memory};
use crate::physical;
use crate::pipeline::Pipeline;
use crate::portable::Translator;
use crate::switches::Switches;

/// Opens every device afresh, under a list of switches such as `validate,allocations=64`.
pub fn open(switches: &str) -> Vec<Result<Arc<dyn Device>>> {
    crate::open(switches.parse())
}

pub fn host_window(device: &dyn Device) -> Option<HostWindow> {
    memory(device).host_window()
}

pub fn device_address(device: &dyn Device, pointer: u64) -> u64 {
    memory(device).device_address(pointer)
}

fn memory(device: &dyn Device) -> &Memory {
    let device = (device as &dyn Any).downcast_ref::<VulkanDevice>();
    device.expect("the device is Vulkan's").memory()
}

/// The first device, opened only as far as it takes to build pipelines. RADV does that with no GPU.
pub struct PipelineBuilder {
    /// With no GPU, RADV crashes when a device is closed.
    gpu: ManuallyDrop<Arc<Gpu>>,
    translator: Translator,
}

impl PipelineBuilder {
    pub fn open() -> Result<Self> {
        let switches = Switches {
            no_queues: true,
            ..Switches::of_process()?
        };
        let physical = physical::survey(Instance::new(switches)?)?.remove(0)?;
        Ok(Self {
            // RADV needs the window.
            translator: Translator::new(&physical, true),
            gpu: ManuallyDrop::new(Gpu::new(physical)?),
        })
    }

    pub fn profile(&self) -> Result<Profile> {
        self.translator.profile()
    }

    /// Translates a program, and has the driver compile each kernel for groups of 256.
    pub fn build(&self, modules: &[&[u8]]) -> Result<()> {
        let constants = [
            (Constant::GroupSizeX, 256),
            (Constant::GroupItems, 256),
            (Constant::LocalBytes, self.profile()?.local_bytes),
        ];
        let constants = constants.map(|(id, value)| (id as u32, value));
        let translation = ferrule_jit::translate(modules, self.translator.dialect())?;
        for shader in translation
            .shaders
            .into_iter()
            .flat_map(|shaders| shaders.kernels)
        {
            // SAFETY: the translator wrote the code for this device, and every device takes such groups.
            unsafe { Pipeline::translated(&self.gpu, &shader.words, &constants) }?;
        }
        Ok(())
    }
}

impl FromStr for Switches {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut switches = Self::default();
        for switch in list.split(',').filter(|switch| !switch.is_empty()) {
            let (name, value) = switch.split_once('=').unwrap_or((switch, ""));
            let count = || {
                let malformed = |_| error!(INVALID_VALUE, "`{switch}` needs a count");
                value.parse().map(Some).map_err(malformed)
            };
            match name {
                "validate" => switches.validate = true,
                "discrete" => switches.discrete = true,
                "incoherent" => switches.incoherent = true,
                "refuse-imports" => switches.refuse_imports = true,
                "anonymous-imports" => switches.anonymous_imports = true,
                "no-host-import" => switches.no_host_import = true,
                "placed-maps" => switches.placed_maps = true,
                "host-window" => switches.host_window = true,
                "uncalibrated" => switches.uncalibrated = true,
                "no-addresses" => switches.no_addresses = true,
                "no-doubles" => switches.no_doubles = true,
                "plain" => switches.plain = true,
                "twice" => switches.twice = true,
                "high-addresses" => switches.high_addresses = true,
                "allocations" => switches.allocations = count()?,
                "allocation-mib" => switches.allocation_mib = count()?,
                "lose-after" => switches.lose_after = count()?,
                "drop-work" => switches.drop_work = true,
                "starve-waits" => switches.starve_waits = count()?,
                _ => bail!(INVALID_VALUE, "`{switch}` is not a Vulkan test switch"),
            }
        }
        Ok(switches)
    }
}
