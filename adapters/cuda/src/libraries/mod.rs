//! cuBLAS, cuFFT and cuSOLVER. Each is loaded when a program first asks for its family.

mod blas;
mod fft;
mod solver;
mod table;

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUdevice, CUstream};
use ferrule_gpu::ffi::Handle;
use ferrule_gpu::{Routines, ours};
use ferrule_jit::locate;
use parking_lot::Mutex;
use ur_api::backend::{Call, Libraries, Plan, Routine};
use ur_api::routines::Family;
use ur_api::{Result, bail};

use crate::api::Api;
use crate::context::PrimaryContext;
use blas::{Blas, Gemm};
use fft::{Fft, FftPlan};
use solver::Solver;
use table::{Loaded, Table};

pub struct CudaLibraries {
    site: Site,
    blas: Lazy<Blas>,
    fft: Lazy<Fft>,
    solver: Lazy<Solver>,
}

/// Where a library runs.
#[derive(Clone, Copy)]
struct Site {
    driver: &'static Api,
    device: CUdevice,
    context: &'static PrimaryContext,
    takes_cuda_13: bool,
}

/// A library's state on one device. It lasts as long as the process.
trait Session: Sized {
    type Api: Table + 'static;

    /// The device is current.
    fn start(api: &'static Self::Api, site: Site) -> Result<Self>;
}

struct Lazy<S: Session> {
    library: OnceLock<Result<&'static Loaded<S::Api>>>,
    /// A session has one stream at a time, so one thread at a time uses it.
    session: Mutex<Option<S>>,
}

impl<S: Session> Lazy<S> {
    fn new() -> Self {
        Self {
            library: OnceLock::new(),
            session: Mutex::new(None),
        }
    }

    fn library(&self, site: Site) -> Result<&'static Loaded<S::Api>> {
        let load = || Ok(&*Box::leak(Box::new(table::load(site.takes_cuda_13)?)));
        self.library.get_or_init(load).clone()
    }

    fn with<T>(&self, site: Site, call: impl FnOnce(&mut S) -> Result<T>) -> Result<T> {
        let mut session = self.session.lock();
        call(match &mut *session {
            Some(session) => session,
            none => none.insert(S::start(&self.library(site)?.table, site)?),
        })
    }
}

impl CudaLibraries {
    /// `generation` is the compute capability and the driver's major release.
    pub fn new(
        driver: &'static Api,
        device: CUdevice,
        context: &'static PrimaryContext,
        generation: Option<(u32, u32)>,
    ) -> Self {
        let takes_cuda_13 =
            generation.is_some_and(|(capability, major)| locate::takes_cuda_13(capability, major));
        Self {
            site: Site {
                driver,
                device,
                context,
                takes_cuda_13,
            },
            blas: Lazy::new(),
            fft: Lazy::new(),
            solver: Lazy::new(),
        }
    }
}

impl Libraries for CudaLibraries {
    fn identify(&self, family: Family) -> Result<String> {
        Ok(match family {
            Family::Product => self.blas.library(self.site)?.name.clone(),
            Family::Transform => self.fft.library(self.site)?.name.clone(),
            Family::Factorisation => self.solver.library(self.site)?.name.clone(),
            _ => bail!(UNSUPPORTED_FEATURE, "CUDA has no library for {family:?}"),
        })
    }

    fn start(&self, family: Family) -> Result<()> {
        match family {
            Family::Product => self.blas.with(self.site, |_| Ok(())),
            Family::Transform => self.fft.with(self.site, |_| Ok(())),
            _ => self.solver.with(self.site, |_| Ok(())),
        }
    }

    fn plan(&self, routine: &Routine) -> Result<Option<Arc<dyn Plan>>> {
        match routine {
            Routine::Product(product) => Ok(Gemm::of(product).map(|gemm| Arc::new(gemm) as _)),
            Routine::Transform(transform) => self.fft.with(self.site, |fft| fft.plan(transform)),
            Routine::Factorisation(work) => self.solver.with(self.site, |it| it.plan(work)),
            _ => Ok(None),
        }
    }
}

impl Routines<Handle<CUstream>> for CudaLibraries {
    unsafe fn run(&self, Handle(stream): Handle<CUstream>, call: &Call<'_>) -> Result<()> {
        let (site, plan) = (self.site, call.plan as &dyn Any);
        // SAFETY: our caller passes a live stream, and the memory that the plan needs.
        unsafe {
            if let Some(gemm) = plan.downcast_ref::<Gemm>() {
                self.blas.with(site, |blas| blas.run(stream, gemm, call))
            } else if let Some(plan) = plan.downcast_ref::<FftPlan>() {
                self.fft.with(site, |fft| fft.run(stream, plan, call))
            } else {
                (self.solver).with(site, |solver| solver.run(stream, ours(plan)?, call))
            }
        }
    }
}

/// `cudarc` repeats this enumeration for each library.
macro_rules! data_type {
    ($element:expr) => {
        match $element {
            ElementType::FLOAT16 => sys::cudaDataType::CUDA_R_16F,
            ElementType::FLOAT32 => sys::cudaDataType::CUDA_R_32F,
            ElementType::FLOAT64 => sys::cudaDataType::CUDA_R_64F,
            ElementType::COMPLEX64 => sys::cudaDataType::CUDA_C_32F,
            _ => sys::cudaDataType::CUDA_C_64F,
        }
    };
}
use data_type;
