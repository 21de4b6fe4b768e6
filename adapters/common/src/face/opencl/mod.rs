//! The calls that OpenCL's ICD loader makes through our [handles](crate::handle::opencl).

mod calls;
mod dispatch;
mod info;

use crate::handle::opencl::Face;

/// What every object's header holds.
pub fn face() -> Face {
    Face::new(&dispatch::TABLE)
}
