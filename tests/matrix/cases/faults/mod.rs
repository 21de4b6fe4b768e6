//! What happens when the driver fails. `docs/reference/faults.md` states the promises that these
//! hold us to.

mod dependencies;
mod every_call;
mod imports;
mod layer;
mod lost_device;
mod pressure;
mod scenarios;
mod trial;
mod unheard;
mod watchdog;

pub use every_call::{Census, Saboteur, fail_each_call};
pub use layer::Layer;
pub use trial::{Fallible, Fault};
