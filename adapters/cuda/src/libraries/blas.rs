//! Products by cuBLAS, whose general product picks kernels for vectors and batches by itself.

use std::ffi::{c_int, c_longlong, c_void};
use std::ptr;

use cudarc::cublas::sys::{self, cublasOperation_t::*, *};
use cudarc::driver::sys::CUstream;
use ferrule_gpu::ffi::{Handle, output};
use ur_api::Result;
use ur_api::backend::{Call, Plan};
use ur_api::routines::{ElementType, Layout, Product, ProductFlags};

use super::table::{Catalogue, table};
use super::{Session, Site, data_type};

const CUBLAS: Catalogue = Catalogue {
    name: "cuBLAS",
    variable: "FERRULE_CUBLAS",
    files: ["libcublas.so.13", "libcublas.so.12"],
    get_property: "cublasGetProperty",
    oldest: 12,
    out_of_memory: cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED as u32,
};

table! {
    Api, CUBLAS:
    cublasCreate_v2(handle: *mut cublasHandle_t);
    cublasSetMathMode(handle: cublasHandle_t, mode: cublasMath_t);
    cublasSetStream_v2(handle: cublasHandle_t, stream: cudaStream_t);
    cublasGemmStridedBatchedEx(
        handle: cublasHandle_t, of_a: cublasOperation_t, of_b: cublasOperation_t,
        m: c_int, n: c_int, k: c_int, alpha: *const c_void,
        a: *const c_void, a_type: cudaDataType, a_leading: c_int, a_stride: c_longlong,
        b: *const c_void, b_type: cudaDataType, b_leading: c_int, b_stride: c_longlong,
        beta: *const c_void,
        c: *mut c_void, c_type: cudaDataType, c_leading: c_int, c_stride: c_longlong,
        batch: c_int, compute: cublasComputeType_t, algorithm: cublasGemmAlgo_t
    );
}

pub struct Blas {
    api: &'static Api,
    handle: Handle<cublasHandle_t>,
}

/// A product in cuBLAS's terms, whose output is column-major.
#[derive(Debug)]
pub struct Gemm {
    product: Product,
    is_transposed: bool,
    /// The batch, m, n and k.
    sizes: [c_int; 4],
    matrices: [Matrix; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Matrix {
    operation: cublasOperation_t,
    leading: c_int,
    stride: c_longlong,
}

impl Plan for Gemm {}

impl Gemm {
    /// Products of bytes have rules of alignment there, so they are left to the portable kernels.
    pub fn of(product: &Product) -> Option<Self> {
        if product.input_type == ElementType::INT8 || product.k == 0 {
            return None;
        }
        Self::as_given(*product, false).or_else(|| Self::as_given(product.transposed(), true))
    }

    fn as_given(product: Product, is_transposed: bool) -> Option<Self> {
        let Product { batch, m, n, k, .. } = product;
        let conjugates = |flag| product.input_type.is_complex() && product.flags.contains(flag);
        let matrices = [
            Matrix::of(product.a, [m, k], conjugates(ProductFlags::CONJUGATE_A))?,
            Matrix::of(product.b, [k, n], conjugates(ProductFlags::CONJUGATE_B))?,
            Matrix::of(product.c, [m, n], false).filter(|c| c.operation == CUBLAS_OP_N)?,
        ];
        let [batch, m, n, k] = [batch, m, n, k].map(|size| size.try_into().ok());
        Some(Self {
            product,
            is_transposed,
            sizes: [batch?, m?, n?, k?],
            matrices,
        })
    }
}

impl Matrix {
    fn of(layout: Layout, [rows, columns]: [u64; 2], conjugates: bool) -> Option<Self> {
        let (operation, leading) = match leading(layout, rows, columns).filter(|_| !conjugates) {
            Some(leading) => (CUBLAS_OP_N, leading),
            None => (
                if conjugates { CUBLAS_OP_C } else { CUBLAS_OP_T },
                leading(layout.transposed(), columns, rows)?,
            ),
        };
        (layout.batch_stride >= 0).then_some(Self {
            operation,
            leading,
            stride: layout.batch_stride,
        })
    }
}

/// The leading dimension of a matrix that is column-major.
pub fn leading(layout: Layout, rows: u64, columns: u64) -> Option<c_int> {
    let least = c_int::try_from(rows.max(1)).ok()?;
    let leading = match columns {
        0 | 1 => least,
        _ => layout.column_stride.try_into().ok()?,
    };
    ((rows <= 1 || layout.row_stride == 1) && leading >= least).then_some(leading)
}

impl Session for Blas {
    type Api = Api;

    fn start(api: &'static Api, _: Site) -> Result<Self> {
        // Without this, the partial sums of halves may be added up as halves.
        let mode = cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the first call writes a handle, which the second takes.
        unsafe {
            let handle = output(|handle| api.cublasCreate_v2(handle))?;
            api.cublasSetMathMode(handle, mode)?;
            let handle = Handle(handle);
            Ok(Self { api, handle })
        }
    }
}

impl Blas {
    /// # Safety
    /// The stream is live, and the call has the product's arrays.
    pub unsafe fn run(&mut self, stream: CUstream, gemm: &Gemm, call: &Call<'_>) -> Result<()> {
        use cublasComputeType_t::*;
        let (product, [batch, m, n, k], [a, b, c]) = (&gemm.product, gemm.sizes, gemm.matrices);
        let array = |index: usize| call.arrays[index] as *mut c_void;
        let (first, second) = if gemm.is_transposed { (1, 0) } else { (0, 1) };
        let doubles = [product.alpha, product.beta].map(|[x, y]| cuDoubleComplex { x, y });
        let singles = doubles.map(|it| cuComplex {
            x: it.x as f32,
            y: it.y as f32,
        });
        // Of a real factor, cuBLAS reads only the first part.
        let as_doubles = doubles.each_ref().map(|it| ptr::from_ref(it).cast());
        let as_singles = singles.each_ref().map(|it| ptr::from_ref(it).cast());
        let (compute, [alpha, beta]) = match product.input_type.real() {
            ElementType::FLOAT64 => (CUBLAS_COMPUTE_64F, as_doubles),
            ElementType::FLOAT32 if product.flags.contains(ProductFlags::ALLOW_TF32) => {
                (CUBLAS_COMPUTE_32F_FAST_TF32, as_singles)
            }
            _ => (CUBLAS_COMPUTE_32F, as_singles),
        };
        let (api, Handle(handle), ty) = (self.api, self.handle, data_type!(product.input_type));
        // SAFETY: the handle is ours alone, the factors are read during the call, and our caller
        // vouches for the stream and for arrays of the sizes and strides that `gemm` holds.
        #[rustfmt::skip]
        return unsafe {
            api.cublasSetStream_v2(handle, stream.cast())?;
            api.cublasGemmStridedBatchedEx(
                handle, a.operation, b.operation, m, n, k, alpha,
                array(first), ty, a.leading, a.stride,
                array(second), ty, b.leading, b.stride, beta,
                array(2), ty, c.leading, c.stride,
                batch, compute, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strides(row_stride: i64, column_stride: i64) -> Layout {
        Layout {
            row_stride,
            column_stride,
            ..Layout::default()
        }
    }

    #[test]
    fn a_matrix_is_taken_only_if_one_of_its_axes_is_dense() {
        let of = |layout, sizes, conjugates| {
            Matrix::of(layout, sizes, conjugates).map(|it| (it.operation, it.leading))
        };
        assert_eq!(of(strides(1, 5), [3, 4], false), Some((CUBLAS_OP_N, 5)));
        assert_eq!(of(strides(4, 1), [3, 4], false), Some((CUBLAS_OP_T, 4)));
        assert_eq!(of(strides(7, 0), [3, 1], false), Some((CUBLAS_OP_T, 7)));
        assert_eq!(of(strides(0, 1), [1, 4], true), Some((CUBLAS_OP_C, 4)));
        assert_eq!(of(strides(1, 5), [3, 4], true), None);
        for unfit in [(2, 8), (1, 2), (1, -3), (0, 1), (1, 1 << 31)] {
            assert_eq!(of(strides(unfit.0, unfit.1), [3, 4], false), None);
        }
    }
}
