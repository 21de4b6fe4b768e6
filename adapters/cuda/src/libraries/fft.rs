//! Transforms by cuFFT.

use std::collections::VecDeque;
use std::ffi::{c_int, c_longlong, c_void};
use std::fmt;
use std::sync::Arc;

use cudarc::cufft::sys::{self, cufftType_t::*, *};
use cudarc::driver::sys::CUstream;
use ferrule_gpu::ffi::output;
use ferrule_trace::log;
use ur_api::Result;
use ur_api::backend::{Call, Plan};
use ur_api::routines::{ElementType, Layout, Transform, TransformFlags};

use super::table::{Catalogue, table};
use super::{Session, Site};

const CUFFT: Catalogue = Catalogue {
    name: "cuFFT",
    variable: "FERRULE_CUFFT",
    files: ["libcufft.so.12", "libcufft.so.11"],
    get_property: "cufftGetProperty",
    oldest: 11,
    out_of_memory: cufftResult::CUFFT_ALLOC_FAILED as u32,
};

/// A plan takes milliseconds to make, and holds tables in device memory.
const PLANS_KEPT: usize = 32;

table! {
    Api, CUFFT:
    cufftCreate(plan: *mut cufftHandle);
    cufftDestroy(plan: cufftHandle);
    cufftSetAutoAllocation(plan: cufftHandle, allocates: c_int);
    cufftMakePlanMany64(
        plan: cufftHandle, rank: c_int, lengths: *mut c_longlong,
        in_lengths: *mut c_longlong, in_stride: c_longlong, in_distance: c_longlong,
        out_lengths: *mut c_longlong, out_stride: c_longlong, out_distance: c_longlong,
        kind: cufftType, batch: c_longlong, workspace: *mut usize
    );
    cufftSetStream(plan: cufftHandle, stream: cudaStream_t);
    cufftSetWorkArea(plan: cufftHandle, workspace: *mut c_void);
    cufftExecC2C(plan: cufftHandle, from: *mut cufftComplex, to: *mut cufftComplex, sign: c_int);
    cufftExecR2C(plan: cufftHandle, from: *mut cufftReal, to: *mut cufftComplex);
    cufftExecC2R(plan: cufftHandle, from: *mut cufftComplex, to: *mut cufftReal);
    cufftExecZ2Z(plan: cufftHandle, from: *mut cufftDoubleComplex, to: *mut cufftDoubleComplex, sign: c_int);
    cufftExecD2Z(plan: cufftHandle, from: *mut cufftDoubleReal, to: *mut cufftDoubleComplex);
    cufftExecZ2D(plan: cufftHandle, from: *mut cufftDoubleComplex, to: *mut cufftDoubleReal);
}

pub struct Fft {
    api: &'static Api,
    site: Site,
    /// The one that was used last comes first.
    plans: VecDeque<Arc<FftPlan>>,
}

pub struct FftPlan {
    api: &'static Api,
    site: Site,
    handle: cufftHandle,
    transform: Transform,
    workspace: usize,
}

impl Session for Fft {
    type Api = Api;

    fn start(api: &'static Api, site: Site) -> Result<Self> {
        let plans = VecDeque::new();
        Ok(Self { api, site, plans })
    }
}

impl Fft {
    pub fn plan(&mut self, transform: &Transform) -> Result<Option<Arc<dyn Plan>>> {
        let side = |ty, layout| plain(layout, transform.batch, transform.lengths_of(ty));
        let (Some(input), Some(output)) = (
            side(transform.input_type, transform.input),
            side(transform.output_type, transform.output),
        ) else {
            return Ok(None);
        };
        let transform = Transform {
            input,
            output,
            ..*transform
        };
        let known = self.plans.iter().position(|it| it.transform == transform);
        let plan = match known.and_then(|index| self.plans.remove(index)) {
            Some(plan) => plan,
            // The runtime tries again when memory has run out.
            None => Arc::new(self.make(transform).inspect_err(|_| self.plans.clear())?),
        };
        self.plans.push_front(plan.clone());
        self.plans.truncate(PLANS_KEPT);
        Ok(Some(plan))
    }

    fn make(&self, transform: Transform) -> Result<FftPlan> {
        let Transform {
            input, output: to, ..
        } = transform;
        // cuFFT refuses some axes of length 1. The last one stays if it is the only one, or halved.
        let keeps_last =
            transform.input_type != transform.output_type || transform.lengths == [1; 3];
        let axes = (0..3).filter(|&axis| transform.lengths[axis] > 1 || axis == 2 && keeps_last);
        let kept = |all: [u64; 3]| Vec::from_iter(axes.clone().map(|axis| all[axis] as c_longlong));
        let mut lengths = kept(transform.lengths);
        let mut in_lengths = kept(transform.lengths_of(transform.input_type));
        let mut out_lengths = kept(transform.lengths_of(transform.output_type));
        let api = self.api;
        // SAFETY: the first call writes a handle, and the lists have one length for each axis.
        #[rustfmt::skip]
        return unsafe {
            let handle = output(|handle| api.cufftCreate(handle))?;
            let mut plan = FftPlan { api, site: self.site, handle, transform, workspace: 0 };
            api.cufftSetAutoAllocation(handle, 0)?;
            api.cufftMakePlanMany64(
                handle, lengths.len() as c_int, lengths.as_mut_ptr(),
                in_lengths.as_mut_ptr(), input.row_stride, input.batch_stride,
                out_lengths.as_mut_ptr(), to.row_stride, to.batch_stride,
                kind(&transform), transform.batch as c_longlong, &mut plan.workspace,
            )?;
            Ok(plan)
        };
    }

    /// # Safety
    /// The stream is live, and the call has the plan's arrays and workspace.
    pub unsafe fn run(&mut self, stream: CUstream, plan: &FftPlan, call: &Call<'_>) -> Result<()> {
        let (api, handle, from, to) = (self.api, plan.handle, call.arrays[0], call.arrays[1]);
        let is_inverse = plan.transform.flags.contains(TransformFlags::INVERSE);
        let sign = if is_inverse { 1 } else { -1 };
        // SAFETY: only the session's holder sets a plan's stream and workspace, which are read
        // during the call, and our caller vouches for the stream and the memory.
        unsafe {
            api.cufftSetStream(handle, stream.cast())?;
            if plan.workspace != 0 {
                api.cufftSetWorkArea(handle, call.workspace as _)?;
            }
            match kind(&plan.transform) {
                CUFFT_C2C => api.cufftExecC2C(handle, from as _, to as _, sign),
                CUFFT_R2C => api.cufftExecR2C(handle, from as _, to as _),
                CUFFT_C2R => api.cufftExecC2R(handle, from as _, to as _),
                CUFFT_Z2Z => api.cufftExecZ2Z(handle, from as _, to as _, sign),
                CUFFT_D2Z => api.cufftExecD2Z(handle, from as _, to as _),
                CUFFT_Z2D => api.cufftExecZ2D(handle, from as _, to as _),
            }
        }
    }
}

/// The layout without what makes no difference to a plan, if its strides are positive.
fn plain(layout: Layout, batch: u64, lengths: [u64; 3]) -> Option<Layout> {
    let points = lengths.into_iter().product::<u64>() as i64;
    let row_stride = if points == 1 { 1 } else { layout.row_stride };
    let batch_stride = match batch {
        1 => points.checked_mul(row_stride)?,
        _ => layout.batch_stride,
    };
    (row_stride > 0 && batch_stride > 0).then_some(Layout {
        row_stride,
        batch_stride,
        ..Layout::default()
    })
}

fn kind(transform: &Transform) -> cufftType {
    match (transform.input_type, transform.output_type) {
        (ElementType::FLOAT32, _) => CUFFT_R2C,
        (ElementType::FLOAT64, _) => CUFFT_D2Z,
        (_, ElementType::FLOAT32) => CUFFT_C2R,
        (_, ElementType::FLOAT64) => CUFFT_Z2D,
        (ElementType::COMPLEX64, _) => CUFFT_C2C,
        _ => CUFFT_Z2Z,
    }
}

impl Plan for FftPlan {
    fn workspace(&self) -> usize {
        self.workspace
    }
}

impl fmt::Debug for FftPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.transform.fmt(f)
    }
}

impl Drop for FftPlan {
    fn drop(&mut self) {
        let _current = self.site.context.enter(self.site.driver, self.site.device);
        // SAFETY: the handle is this plan's, and its commands have ended.
        if let Err(error) = unsafe { self.api.cufftDestroy(self.handle) } {
            log::warn!("{error}");
        }
    }
}
