//! What only the HIP stand-in can show: a driver that fails or stands still on demand, and a
//! program that calls the driver itself. Other columns skip these.

mod code_objects;
mod every_call;
mod faults;
mod graphs;
mod other_gpu;
mod ownership;
mod sharing;
mod strided_copies;

use hip_stand_in::{ROCM_VARIABLE, StandIn};

pub fn stand_in() -> StandIn {
    if std::env::var_os(ROCM_VARIABLE).is_none() {
        skip!("only the HIP stand-in can be steered");
    }
    StandIn::load()
}
