//! The descriptions of products, transforms and factorisations, which adapters have as built-in
//! kernels. `include/ferrule_routines.h` gives them to C, and documents each field.

use std::ffi::CStr;

use crate::macros::{enumeration, flags};

/// The module whose program has the built-in kernels.
pub const IL: [u32; 17] = [
    0x07230203, 0x10000, 0, 1, 0, 0x20011, 4, 0x20011, 5, 0x20011, 6, 0x3000e, 2, 2, 0x30004,
    0x72726566, 0x656c75,
];

enumeration!(ElementType:
    INT8 = 0,
    INT32 = 1,
    INT64 = 2,
    FLOAT16 = 3,
    FLOAT32 = 4,
    FLOAT64 = 5,
    COMPLEX64 = 6,
    COMPLEX128 = 7,
);
enumeration!(Operation:
    LU = 0,
    LU_SOLVE = 1,
    CHOLESKY = 2,
    QR = 3,
    FORM_Q = 4,
    EIGEN = 5,
    SVD = 6,
);
flags!(ProductFlags: CONJUGATE_A = 1, CONJUGATE_B = 2, ALLOW_TF32 = 4,);
flags!(TransformFlags: INVERSE = 1,);
flags!(FactorisationFlags: LOWER = 1, VECTORS = 2, FULL = 4, TRANSPOSE = 8, ADJOINT = 16,);

/// One of the built-in kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    Product,
    Transform,
    Factorisation,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub offset: i64,
    pub batch_stride: i64,
    pub row_stride: i64,
    pub column_stride: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Product {
    pub input_type: ElementType,
    pub output_type: ElementType,
    pub flags: ProductFlags,
    pub batch: u64,
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub a: Layout,
    pub b: Layout,
    pub c: Layout,
    pub alpha: [f64; 2],
    pub beta: [f64; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transform {
    pub input_type: ElementType,
    pub output_type: ElementType,
    pub flags: TransformFlags,
    pub batch: u64,
    pub lengths: [u64; 3],
    pub input: Layout,
    pub output: Layout,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Factorisation {
    pub operation: Operation,
    pub element_type: ElementType,
    pub flags: FactorisationFlags,
    pub batch: u64,
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub a: Layout,
    pub vector: Layout,
    pub b: Layout,
    pub c: Layout,
}

impl Family {
    pub const ALL: &[Self] = &[Self::Product, Self::Transform, Self::Factorisation];

    pub fn kernel_name(self) -> &'static CStr {
        match self {
            Self::Product => c"ferrule_product",
            Self::Transform => c"ferrule_transform",
            Self::Factorisation => c"ferrule_factorisation",
        }
    }
}

impl ElementType {
    /// In bytes.
    pub fn size(self) -> usize {
        match self {
            Self::INT8 => 1,
            Self::FLOAT16 => 2,
            Self::INT32 | Self::FLOAT32 => 4,
            Self::COMPLEX128 => 16,
            _ => 8,
        }
    }

    /// The type of each part of a complex type, and any other type itself.
    pub fn real(self) -> Self {
        match self {
            Self::COMPLEX64 => Self::FLOAT32,
            Self::COMPLEX128 => Self::FLOAT64,
            _ => self,
        }
    }

    pub fn is_complex(self) -> bool {
        self != self.real()
    }
}

impl Layout {
    /// The same elements, with rows and columns exchanged.
    pub fn transposed(self) -> Self {
        Self {
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }
}

impl Product {
    /// The same work, described as a product of the transposes. The arrays `a` and `b` change places.
    pub fn transposed(self) -> Self {
        let (mut flags, a, b) = (
            self.flags,
            ProductFlags::CONJUGATE_A,
            ProductFlags::CONJUGATE_B,
        );
        flags.set(a, self.flags.contains(b));
        flags.set(b, self.flags.contains(a));
        Self {
            flags,
            m: self.n,
            n: self.m,
            a: self.b.transposed(),
            b: self.a.transposed(),
            c: self.c.transposed(),
            ..self
        }
    }
}

impl Transform {
    /// The length of each axis on a side of this type.
    pub fn lengths_of(&self, side: ElementType) -> [u64; 3] {
        let [slices, rows, last] = self.lengths;
        let is_halved = side.is_complex() && self.input_type != self.output_type;
        [slices, rows, if is_halved { last / 2 + 1 } else { last }]
    }
}
