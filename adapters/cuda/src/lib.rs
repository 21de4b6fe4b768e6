//! NVIDIA GPUs, through the CUDA driver API. The driver is opened at run time, so building needs
//! no toolkit; all that HIP shares is in `ferrule-gpu`.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.

mod api;
mod context;
mod describe;
mod driver;
mod exports;
mod fill;
mod graph;
mod image;
mod libraries;
mod module;
mod semaphore;
mod start;
#[cfg(test)]
mod tests;
mod virtual_memory;

use std::sync::Arc;

use ferrule_gpu::Gpu;
use ferrule_gpu::ffi::output;
use ur_api::backend::{Backend, Device};
use ur_api::{Result, ur};

use driver::CudaDriver;

ferrule_adapter::adapter!(Cuda);

struct Cuda;

impl Backend for Cuda {
    const NAME: &str = "cuda";
    const NATIVE_PLATFORM: Option<ur::Backend> = Some(ur::Backend::CUDA);

    fn open() -> Vec<Result<Arc<dyn Device>>> {
        devices().unwrap_or_else(|error| vec![Err(error)])
    }
}

fn devices() -> Result<Vec<Result<Arc<dyn Device>>>> {
    let api = start::driver()?;
    // SAFETY: the call takes only somewhere to write.
    let count = unsafe { output(|count| api.cuDeviceGetCount(count)) }?;
    let device = |ordinal| {
        // SAFETY: as above, and a number.
        let device = unsafe { output(|device| api.cuDeviceGet(device, ordinal)) }?;
        let description = describe::device(api, device)?;
        Ok(Gpu::device(
            CudaDriver::new(api, device, &description),
            description,
        ))
    };
    Ok((0..count).map(device).collect())
}
