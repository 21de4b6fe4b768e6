//! A device's primary context, which Ferrule shares with any CUDA code in the program.

use std::sync::OnceLock;

use cudarc::driver::sys::{CUcontext, CUdevice};
use ferrule_gpu::ffi::{Handle, output};
use ur_api::Result;

use crate::api::Api;

/// It is made on first use, since it takes time and memory on a GPU that may never be used.
#[derive(Default)]
pub struct PrimaryContext(OnceLock<Handle<CUcontext>>);

/// The device that the CUDA runtime takes on a thread with no context.
const DEFAULT_DEVICE: CUdevice = 0;

/// Puts back the context that was current, or the lack of one.
pub struct Current(Option<(&'static Api, CUcontext)>);

impl PrimaryContext {
    pub fn enter(&self, api: &'static Api, device: CUdevice) -> Result<Current> {
        // SAFETY: each call writes one handle, and ours is retained for good.
        unsafe {
            let Handle(ours) = match self.0.get() {
                Some(context) => *context,
                None => {
                    let context = output(|context| api.cuDevicePrimaryCtxRetain(context, device))?;
                    *self.0.get_or_init(|| Handle(context))
                }
            };
            let theirs = output(|context| api.cuCtxGetCurrent(context))?;
            if theirs == ours {
                return Ok(Current(None));
            }
            api.cuCtxSetCurrent(ours)?;
            // The CUDA runtime adopts whatever it finds current. The context that it would have
            // taken anyway can stay, which spares each later call two switches.
            let may_stay = theirs.is_null() && device == DEFAULT_DEVICE;
            Ok(Current((!may_stay).then_some((api, theirs))))
        }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if let Some((api, context)) = self.0 {
            // SAFETY: it is null, or was current a moment ago. Should it have gone, its owner will find out.
            let _ = unsafe { api.cuCtxSetCurrent(context) };
        }
    }
}
