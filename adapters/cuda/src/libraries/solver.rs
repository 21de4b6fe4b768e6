//! Factorisations by cuSOLVER, one matrix of a batch after another.

use std::ffi::{c_int, c_schar, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::cusolver::sys::{self, *};
use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream};
use ferrule_gpu::ffi::{Handle, output};
use parking_lot::Mutex;
use ur_api::Result;
use ur_api::backend::{Call, Plan};
use ur_api::routines::{ElementType, Factorisation, FactorisationFlags as Flags, Operation};

use super::blas::leading;
use super::table::{Catalogue, table};
use super::{Session, Site, data_type};

const CUSOLVER: Catalogue = Catalogue {
    name: "cuSOLVER",
    variable: "FERRULE_CUSOLVER",
    files: ["libcusolver.so.12", "libcusolver.so.11"],
    get_property: "cusolverGetProperty",
    oldest: 11,
    out_of_memory: cusolverStatus_t::CUSOLVER_STATUS_ALLOC_FAILED as u32,
};

type Context = cusolverDnHandle_t;
type Options = cusolverDnParams_t;
type Type = cudaDataType;
type In = *const c_void;
type Out = *mut c_void;
type Size = *mut usize;
type Info = *mut c_int;

table! {
    Api, CUSOLVER:
    cusolverDnCreate(it: *mut Context);
    cusolverDnCreateParams(options: *mut Options);
    cusolverDnSetStream(it: Context, stream: cudaStream_t);
    cusolverDnXgetrf_bufferSize(it: Context, options: Options, m: i64, n: i64, a_type: Type, a: In, a_leading: i64, compute: Type, device: Size, host: Size);
    cusolverDnXgetrf(it: Context, options: Options, m: i64, n: i64, a_type: Type, a: Out, a_leading: i64, pivots: *mut i64, compute: Type, device: Out, device_size: usize, host: Out, host_size: usize, info: Info);
    cusolverDnXgetrs(it: Context, options: Options, of_a: cublasOperation_t, n: i64, k: i64, a_type: Type, a: In, a_leading: i64, pivots: *const i64, b_type: Type, b: Out, b_leading: i64, info: Info);
    cusolverDnXpotrf_bufferSize(it: Context, options: Options, side: cublasFillMode_t, n: i64, a_type: Type, a: In, a_leading: i64, compute: Type, device: Size, host: Size);
    cusolverDnXpotrf(it: Context, options: Options, side: cublasFillMode_t, n: i64, a_type: Type, a: Out, a_leading: i64, compute: Type, device: Out, device_size: usize, host: Out, host_size: usize, info: Info);
    cusolverDnXgeqrf_bufferSize(it: Context, options: Options, m: i64, n: i64, a_type: Type, a: In, a_leading: i64, tau_type: Type, tau: In, compute: Type, device: Size, host: Size);
    cusolverDnXgeqrf(it: Context, options: Options, m: i64, n: i64, a_type: Type, a: Out, a_leading: i64, tau_type: Type, tau: Out, compute: Type, device: Out, device_size: usize, host: Out, host_size: usize, info: Info);
    cusolverDnXsyevd_bufferSize(it: Context, options: Options, job: cusolverEigMode_t, side: cublasFillMode_t, n: i64, a_type: Type, a: In, a_leading: i64, w_type: Type, w: In, compute: Type, device: Size, host: Size);
    cusolverDnXsyevd(it: Context, options: Options, job: cusolverEigMode_t, side: cublasFillMode_t, n: i64, a_type: Type, a: Out, a_leading: i64, w_type: Type, w: Out, compute: Type, device: Out, device_size: usize, host: Out, host_size: usize, info: Info);
    cusolverDnXgesvd_bufferSize(it: Context, options: Options, u_job: c_schar, v_job: c_schar, m: i64, n: i64, a_type: Type, a: In, a_leading: i64, s_type: Type, s: In, u_type: Type, u: In, u_leading: i64, v_type: Type, v: In, v_leading: i64, compute: Type, device: Size, host: Size);
    cusolverDnXgesvd(it: Context, options: Options, u_job: c_schar, v_job: c_schar, m: i64, n: i64, a_type: Type, a: Out, a_leading: i64, s_type: Type, s: Out, u_type: Type, u: Out, u_leading: i64, v_type: Type, v: Out, v_leading: i64, compute: Type, device: Out, device_size: usize, host: Out, host_size: usize, info: Info);
    cusolverDnSorgqr_bufferSize(it: Context, m: c_int, n: c_int, k: c_int, a: *const f32, a_leading: c_int, tau: *const f32, elements: *mut c_int);
    cusolverDnDorgqr_bufferSize(it: Context, m: c_int, n: c_int, k: c_int, a: *const f64, a_leading: c_int, tau: *const f64, elements: *mut c_int);
    cusolverDnCungqr_bufferSize(it: Context, m: c_int, n: c_int, k: c_int, a: *const cuComplex, a_leading: c_int, tau: *const cuComplex, elements: *mut c_int);
    cusolverDnZungqr_bufferSize(it: Context, m: c_int, n: c_int, k: c_int, a: *const cuDoubleComplex, a_leading: c_int, tau: *const cuDoubleComplex, elements: *mut c_int);
    cusolverDnSorgqr(it: Context, m: c_int, n: c_int, k: c_int, a: *mut f32, a_leading: c_int, tau: *const f32, work: *mut f32, elements: c_int, info: Info);
    cusolverDnDorgqr(it: Context, m: c_int, n: c_int, k: c_int, a: *mut f64, a_leading: c_int, tau: *const f64, work: *mut f64, elements: c_int, info: Info);
    cusolverDnCungqr(it: Context, m: c_int, n: c_int, k: c_int, a: *mut cuComplex, a_leading: c_int, tau: *const cuComplex, work: *mut cuComplex, elements: c_int, info: Info);
    cusolverDnZungqr(it: Context, m: c_int, n: c_int, k: c_int, a: *mut cuDoubleComplex, a_leading: c_int, tau: *const cuDoubleComplex, work: *mut cuDoubleComplex, elements: c_int, info: Info);
}

pub struct Solver {
    api: &'static Api,
    site: Site,
    context: Handle<Context>,
    options: Handle<Options>,
    /// The end of its last command. A context has device memory of its own, so no two may overlap.
    last_use: Handle<CUevent>,
}

#[derive(Debug)]
pub struct SolverPlan {
    problem: Problem,
    /// The bytes of workspace that cuSOLVER takes. Each matrix's info follows them.
    device_size: usize,
    host_workspace: Mutex<Vec<u8>>,
}

/// A factorisation in cuSOLVER's terms.
#[derive(Clone, Copy, Debug)]
struct Problem {
    work: Factorisation,
    /// m, n and k, and the leading dimensions of a, b and c. Each fits 32 bits.
    sizes: [i64; 6],
    ty: Type,
    real: Type,
    side: cublasFillMode_t,
    eigen_job: cusolverEigMode_t,
    svd_job: c_schar,
}

impl Problem {
    fn of(work: Factorisation) -> Option<Self> {
        let Factorisation { m, n, flags, .. } = work;
        let has = |flag| flags.contains(flag);
        let svd_job = match (has(Flags::VECTORS), has(Flags::FULL)) {
            (true, true) => b'A',
            (true, false) => b'S',
            (false, _) => b'N',
        };
        let (k, b_columns, c_columns) = match (work.operation, svd_job) {
            (Operation::LU_SOLVE, _) => (work.k, work.k, 0),
            (Operation::FORM_Q, _) => (work.k, 0, 0),
            (Operation::SVD, b'A') => (0, m, n),
            (Operation::SVD, b'S') => (0, n, n),
            _ => (0, 0, 0),
        };
        let narrow = |size: u64| c_int::try_from(size).ok();
        let of_used = |layout, rows, columns| match columns {
            0 => narrow(rows),
            _ => leading(layout, rows, columns),
        };
        let sizes = [
            narrow(m)?,
            narrow(n)?,
            narrow(k)?,
            of_used(work.a, m, n)?,
            of_used(work.b, m, b_columns)?,
            of_used(work.c, n, c_columns)?,
        ];
        Some(Self {
            work,
            sizes: sizes.map(i64::from),
            ty: data_type!(work.element_type),
            real: data_type!(work.element_type.real()),
            side: match has(Flags::LOWER) {
                true => cublasFillMode_t::CUBLAS_FILL_MODE_LOWER,
                false => cublasFillMode_t::CUBLAS_FILL_MODE_UPPER,
            },
            eigen_job: match has(Flags::VECTORS) {
                true => cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR,
                false => cusolverEigMode_t::CUSOLVER_EIG_MODE_NOVECTOR,
            },
            svd_job: svd_job as c_schar,
        })
    }

    fn solves_for(&self) -> cublasOperation_t {
        let has = |flag| self.work.flags.contains(flag);
        match has(Flags::TRANSPOSE) || has(Flags::ADJOINT) {
            true if has(Flags::ADJOINT) && self.work.element_type.is_complex() => {
                cublasOperation_t::CUBLAS_OP_C
            }
            true => cublasOperation_t::CUBLAS_OP_T,
            false => cublasOperation_t::CUBLAS_OP_N,
        }
    }

    /// The addresses of a, the vector, b and c for one matrix of the batch.
    fn arrays(&self, call: &Call<'_>, index: usize) -> [Out; 4] {
        let (work, ty) = (&self.work, self.work.element_type);
        let vector = match work.operation {
            Operation::LU | Operation::LU_SOLVE => ElementType::INT64,
            Operation::EIGEN | Operation::SVD => ty.real(),
            _ => ty,
        };
        let arrays = [
            (work.a, ty),
            (work.vector, vector),
            (work.b, ty),
            (work.c, ty),
        ];
        std::array::from_fn(|array| match (call.arrays[array], arrays[array]) {
            (0, _) => null_mut(),
            (first, (layout, ty)) => {
                let elements = layout.batch_stride as isize * index as isize;
                first.wrapping_add_signed(elements * ty.size() as isize) as Out
            }
        })
    }
}

impl Plan for SolverPlan {
    fn workspace(&self) -> usize {
        self.device_size + self.problem.work.batch as usize * size_of::<c_int>()
    }

    /// The iterative ones look at their progress from the host.
    fn blocks(&self) -> bool {
        matches!(
            self.problem.work.operation,
            Operation::EIGEN | Operation::SVD
        )
    }
}

impl Session for Solver {
    type Api = Api;

    fn start(api: &'static Api, site: Site) -> Result<Self> {
        let untimed = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: each call writes one handle.
        unsafe {
            Ok(Self {
                api,
                site,
                context: Handle(output(|context| api.cusolverDnCreate(context))?),
                options: Handle(output(|options| api.cusolverDnCreateParams(options))?),
                last_use: Handle(output(|event| site.driver.cuEventCreate(event, untimed))?),
            })
        }
    }
}

impl Solver {
    pub fn plan(&self, work: &Factorisation) -> Result<Option<Arc<dyn Plan>>> {
        let Some(problem) = Problem::of(*work) else {
            return Ok(None);
        };
        let (device_size, host_size) = self.workspace_sizes(&problem)?;
        Ok(Some(Arc::new(SolverPlan {
            problem,
            device_size: device_size.next_multiple_of(256),
            host_workspace: Mutex::new(vec![0; host_size]),
        })))
    }

    /// # Safety
    /// The stream is live, and the call has the plan's arrays and workspace.
    pub unsafe fn run(
        &mut self,
        stream: CUstream,
        plan: &SolverPlan,
        call: &Call<'_>,
    ) -> Result<()> {
        let (driver, batch) = (self.site.driver, plan.problem.work.batch as usize);
        // Kernels read the info as they go, which would be slow if it were in the host's memory.
        let (infos, size) = (
            call.workspace + plan.device_size,
            batch * size_of::<c_int>(),
        );
        // SAFETY: the event and the context are ours alone, the workspace ends in room for the
        // infos, and our caller vouches for the stream and the arrays.
        unsafe {
            driver.cuStreamWaitEvent(stream, self.last_use.0, 0)?;
            (self.api).cusolverDnSetStream(self.context.0, stream.cast())?;
            driver.cuMemsetD8Async(infos as u64, 0, size, stream)?;
            let outcome = (0..batch).try_for_each(|index| {
                self.factorise(plan, call, index, (infos as Info).add(index))
            });
            outcome.and(driver.cuEventRecord(self.last_use.0, stream))?;
            match call.arrays[4] {
                0 => Ok(()),
                wanted => driver.cuMemcpyAsync(wanted as u64, infos as u64, size, stream),
            }
        }
    }

    /// On the device, and on the host.
    #[rustfmt::skip]
    fn workspace_sizes(&self, problem: &Problem) -> Result<(usize, usize)> {
        let Problem { work, sizes: [m, n, k, lda, ldb, ldc], ty, real, side, eigen_job, svd_job: job } = *problem;
        let (api, it, options, none) = (self.api, self.context.0, self.options.0, null_mut::<c_void>());
        let (mut device, mut host, mut elements) = (0, 0, 0);
        macro_rules! form_q {
            ($name:ident) => { api.$name(it, m as _, n as _, k as _, none.cast(), lda as _, none.cast(), &mut elements) };
        }
        // SAFETY: these calls read no array, and write only the sizes.
        unsafe {
            match (work.operation, work.element_type) {
                (Operation::LU, _) => api.cusolverDnXgetrf_bufferSize(it, options, m, n, ty, none, lda, ty, &mut device, &mut host),
                (Operation::LU_SOLVE, _) => Ok(()),
                (Operation::CHOLESKY, _) => api.cusolverDnXpotrf_bufferSize(it, options, side, n, ty, none, lda, ty, &mut device, &mut host),
                (Operation::QR, _) => api.cusolverDnXgeqrf_bufferSize(it, options, m, n, ty, none, lda, ty, none, ty, &mut device, &mut host),
                (Operation::EIGEN, _) => api.cusolverDnXsyevd_bufferSize(it, options, eigen_job, side, n, ty, none, lda, real, none, ty, &mut device, &mut host),
                (Operation::SVD, _) => api.cusolverDnXgesvd_bufferSize(it, options, job, job, m, n, ty, none, lda, real, none, ty, none, ldb, ty, none, ldc, ty, &mut device, &mut host),
                (_, ElementType::FLOAT32) => form_q!(cusolverDnSorgqr_bufferSize),
                (_, ElementType::FLOAT64) => form_q!(cusolverDnDorgqr_bufferSize),
                (_, ElementType::COMPLEX64) => form_q!(cusolverDnCungqr_bufferSize),
                _ => form_q!(cusolverDnZungqr_bufferSize),
            }
        }?;
        Ok((device + elements as usize * work.element_type.size(), host))
    }

    /// # Safety
    /// As for [`Self::run`], and `info` is device memory.
    #[rustfmt::skip]
    unsafe fn factorise(&self, plan: &SolverPlan, call: &Call<'_>, index: usize, info: Info) -> Result<()> {
        let Problem { work, sizes: [m, n, k, lda, ldb, ldc], ty, real, side, eigen_job, svd_job: job } = plan.problem;
        let (api, it, options) = (self.api, self.context.0, self.options.0);
        let [a, vector, b, c] = plan.problem.arrays(call, index);
        let mut host_workspace = plan.host_workspace.lock();
        let (host, host_size) = (host_workspace.as_mut_ptr().cast(), host_workspace.len());
        let (device, size) = (call.workspace as Out, plan.device_size);
        let elements = c_int::try_from(size / work.element_type.size()).unwrap_or(c_int::MAX);
        macro_rules! form_q {
            ($name:ident) => { api.$name(it, m as _, n as _, k as _, a.cast(), lda as _, vector.cast(), device.cast(), elements, info) };
        }
        // SAFETY: our caller vouches for arrays of the problem's sizes. Both workspaces are as large
        // as cuSOLVER asked, and the plan keeps the host's until the command ends.
        unsafe {
            match (work.operation, work.element_type) {
                (Operation::LU, _) => api.cusolverDnXgetrf(it, options, m, n, ty, a, lda, vector.cast(), ty, device, size, host, host_size, info),
                (Operation::LU_SOLVE, _) => api.cusolverDnXgetrs(it, options, plan.problem.solves_for(), n, k, ty, a, lda, vector.cast(), ty, b, ldb, info),
                (Operation::CHOLESKY, _) => api.cusolverDnXpotrf(it, options, side, n, ty, a, lda, ty, device, size, host, host_size, info),
                (Operation::QR, _) => api.cusolverDnXgeqrf(it, options, m, n, ty, a, lda, ty, vector, ty, device, size, host, host_size, info),
                (Operation::EIGEN, _) => api.cusolverDnXsyevd(it, options, eigen_job, side, n, ty, a, lda, real, vector, ty, device, size, host, host_size, info),
                (Operation::SVD, _) => api.cusolverDnXgesvd(it, options, job, job, m, n, ty, a, lda, real, vector, ty, b, ldb, ty, c, ldc, ty, device, size, host, host_size, info),
                (_, ElementType::FLOAT32) => form_q!(cusolverDnSorgqr),
                (_, ElementType::FLOAT64) => form_q!(cusolverDnDorgqr),
                (_, ElementType::COMPLEX64) => form_q!(cusolverDnCungqr),
                _ => form_q!(cusolverDnZungqr),
            }
        }
    }
}
