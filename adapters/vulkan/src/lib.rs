//! The Vulkan adapter: any device with a Vulkan 1.2 driver, behind the backend traits.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! It knows drivers, memory and command buffers. It knows nothing of UR's handles, of pools or of
//! staging, which lie above the traits. The Vulkan loader is opened at run time.

mod description;
mod device;
mod encoder;
mod external;
mod features;
mod gpu;
mod hazards;
mod instance;
mod memory;
mod owned_block;
mod physical;
mod pipeline;
mod pipeline_cache;
mod portable;
mod program;
mod queue;
mod semaphore;
mod shaders;
mod status;
mod stream;
mod switches;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod variants;

use std::sync::Arc;

use ur_api::Result;
use ur_api::backend::{Backend, Device};

use crate::device::VulkanDevice;
use crate::instance::Instance;
use crate::switches::Switches;

ferrule_adapter::adapter!(Vulkan);

struct Vulkan;

impl Backend for Vulkan {
    const NAME: &'static str = "vulkan";

    fn open() -> Vec<Result<Arc<dyn Device>>> {
        open(Switches::of_process())
    }
}

fn open(switches: Result<Switches>) -> Vec<Result<Arc<dyn Device>>> {
    match switches.and_then(Instance::new).and_then(physical::survey) {
        Ok(devices) => devices
            .into_iter()
            .map(|physical| Ok(Arc::new(VulkanDevice::open(physical?)?) as _))
            .collect(),
        Err(error) => vec![Err(error)],
    }
}
