//! AMD GPUs, through the HIP runtime of ROCm 5, 6 or 7. The runtime is opened at run time, so
//! building needs no ROCm; all that CUDA shares is in `ferrule-gpu`.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! It has run on a stand-in for the runtime, and never on AMD hardware. See
//! `docs/reference/hip.md`.

#[macro_use]
mod macros;
mod abi;
mod api;
mod bundle;
mod code_object;
mod describe;
mod driver;
mod exports;
mod graph;
mod library;
mod module;
mod virtual_memory;

use std::sync::Arc;

use ferrule_gpu::Gpu;
use ferrule_gpu::ffi::output;
use ur_api::backend::{Backend, Device};
use ur_api::{Result, error, ur};

use api::Api;
use driver::HipDriver;

ferrule_adapter::adapter!(Hip);

struct Hip;

impl Backend for Hip {
    const NAME: &str = "hip";
    const NATIVE_PLATFORM: Option<ur::Backend> = Some(ur::Backend::HIP);

    fn open() -> Vec<Result<Arc<dyn Device>>> {
        devices().unwrap_or_else(|error| vec![Err(error)])
    }
}

fn devices() -> Result<Vec<Result<Arc<dyn Device>>>> {
    let api = Api::load()?;
    // SAFETY: the calls take only a number, and somewhere to write.
    let count = unsafe {
        call!(api, hipInit(0)).and_then(|()| output(|count| call!(api, hipGetDeviceCount(count))))
    };
    let version = api.version;
    let count = count.map_err(|cause| {
        error!(
            DEVICE_NOT_FOUND,
            "{version} finds no AMD GPU that it can use: {cause}"
        )
    })?;
    let device = |ordinal| {
        let description = describe::device(api, ordinal)
            .map_err(|cause| error!(DEVICE_NOT_AVAILABLE, "GPU {ordinal} is left out: {cause}"))?;
        let driver = HipDriver::new(api, ordinal, &description);
        Ok(Gpu::device(driver, description))
    };
    Ok((0..count).map(device).collect())
}
