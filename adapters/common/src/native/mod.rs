//! Native handles. On a driver's own platform they are the driver's; on an OpenCL platform they
//! are our objects, dressed as OpenCL's.

mod callback;
mod exposed;
pub mod memory;
pub mod opencl;

use ur_api::backend::Interop;

pub use callback::{Callback, NativeCommand};
pub use exposed::Exposed;

use crate::context::Context;
use crate::device::Device;

impl Device {
    /// None where native handles are OpenCL's.
    pub fn interop(&self) -> Option<&'static dyn Interop> {
        let interop = self.hardware.driver.interop();
        interop.filter(|_| self.platform.backend != ur_api::ur::Backend::OPENCL)
    }
}

impl Context {
    /// That of its first device.
    pub fn interop(&self) -> Option<&'static dyn Interop> {
        self.devices[0].interop()
    }
}
