//! The layers that a program may ask for.
//!
//! Our adapters check parameters and bounds always, so only [`FULL`] has anything to switch on.
//! The adapters do that work too, and read `UR_ENABLE_LAYERS` for themselves.

use ferrule_trace::log;

use crate::variable;

pub const FULL: &str = "UR_LAYER_FULL_VALIDATION";
pub const AVAILABLE: [&str; 3] = [
    "UR_LAYER_PARAMETER_VALIDATION",
    "UR_LAYER_BOUNDS_CHECKING",
    FULL,
];

/// Whether `UR_ENABLE_LAYERS` asks for validation. The layers that we lack are reported.
pub fn validation_in_environment() -> bool {
    let (present, absent): (Vec<_>, Vec<_>) = variable::split("UR_ENABLE_LAYERS", b",;")
        .into_iter()
        .partition(|name| AVAILABLE.iter().any(|layer| name == layer));
    for name in absent {
        let available = AVAILABLE.join(", ");
        log::error!("UR_ENABLE_LAYERS names {name:?}, but the layers are {available}");
    }
    !present.is_empty()
}
