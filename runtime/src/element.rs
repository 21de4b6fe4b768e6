//! The types that Rust and kernels have in common.

use std::fmt;

use bytemuck::{Pod, Zeroable};

/// A type that a kernel can take, by value or in a buffer.
///
/// An array stands for a vector, so `[f32; 4]` is `float4`, and also `float3`, which has that size.
/// For a `#[repr(C)]` struct of your own, write `impl Element for Particle {}`. It matches any
/// struct of its size.
pub trait Element: Pod {
    #[doc(hidden)]
    const SCALAR: Option<Scalar> = None;
}

/// The bits of a 16-bit float, which is `half` in a kernel. [`cast`](crate::Buffer::cast) a buffer
/// of another crate's halves to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Half(pub u16);

// SAFETY: it is a transparent wrapper of a `u16`, with no rule of its own about the bits.
unsafe impl Zeroable for Half {}
// SAFETY: a `u16` has no padding, and any bits are one.
unsafe impl Pod for Half {}

/// With its size in bytes. A kernel's integers have no sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Integer(usize),
    Float(usize),
}

macro_rules! scalars {
    ($kind:ident: $($ty:ty),*) => {$(
        impl Element for $ty {
            const SCALAR: Option<Scalar> = Some(Scalar::$kind(size_of::<Self>()));
        }
    )*};
}
scalars!(Integer: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);
scalars!(Float: Half, f32, f64);

impl<T: Element, const N: usize> Element for [T; N]
where
    Self: Pod,
{
    const SCALAR: Option<Scalar> = T::SCALAR;
}

/// As much of a type as both sides can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// What it is made of, unless that is a struct.
    pub scalar: Option<Scalar>,
    pub size: usize,
}

impl Type {
    pub const BYTE: Self = Self::of::<u8>();

    pub const fn of<T: Element>() -> Self {
        Self {
            scalar: T::SCALAR,
            size: size_of::<T>(),
        }
    }

    /// Whether a pointer to this may point into an array of `element`. As in C, a pointer to bytes
    /// may point at anything, and that is also what `void *` becomes.
    pub fn views(self, element: Self) -> bool {
        self == element
            || self == Self::BYTE
            || self.scalar.is_some() && self.scalar == element.scalar
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, size) = match self.scalar {
            Some(Scalar::Integer(size)) => (format!("i{0} or u{0}", 8 * size), size),
            Some(Scalar::Float(size)) => (format!("f{}", 8 * size), size),
            None => return write!(f, "a struct of {} bytes", self.size),
        };
        match self.size / size {
            1 => f.write_str(&name),
            count => write!(f, "[{name}; {count}]"),
        }
    }
}
