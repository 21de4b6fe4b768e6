//! A batch of matrices on the host, in a layout that a routine can be told.

use std::ops::{Add, Mul};

use fastrand::Rng;
use ur_api::routines::{ElementType as Type, Layout};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Number(pub f64, pub f64);

#[derive(Clone)]
pub struct Array {
    pub ty: Type,
    pub sizes: [u64; 3],
    pub layout: Layout,
    /// With those in the gaps.
    pub elements: Vec<Number>,
}

impl Array {
    /// Of small whole numbers, whose sums are exact. `order` lists the axes from the finest.
    pub fn new(
        rng: &mut Rng,
        ty: Type,
        sizes: [u64; 3],
        order: [usize; 3],
        gaps: [i64; 3],
    ) -> Self {
        let (mut strides, mut length) = ([0; 3], 1);
        for (axis, gap) in order.into_iter().zip(gaps) {
            strides[axis] = length + gap;
            length = strides[axis] * sizes[axis].max(1) as i64;
        }
        let offset = 2 * rng.i64(0..3);
        let mut part = || f64::from(rng.i8(-2..=2));
        let number = |_| Number(part(), if ty.is_complex() { part() } else { 0.0 });
        Self {
            ty,
            sizes,
            layout: Layout {
                offset,
                batch_stride: strides[0],
                row_stride: strides[1],
                column_stride: strides[2],
            },
            elements: (0..offset + length).map(number).collect(),
        }
    }

    pub fn column_major(rng: &mut Rng, ty: Type, sizes: [u64; 3]) -> Self {
        Self::new(rng, ty, sizes, [1, 2, 0], [0, 3, 2])
    }

    /// Mostly one that a library takes, and sometimes with strides that only kernels do.
    pub fn random(rng: &mut Rng, ty: Type, sizes: [u64; 3]) -> Self {
        let order = if rng.bool() { [1, 2, 0] } else { [2, 1, 0] };
        let gaps = [(rng.u8(..8) == 0).into(), rng.i64(0..3), rng.i64(0..3)];
        let mut array = Self::new(rng, ty, sizes, order, gaps);
        if rng.u8(..8) == 0 {
            let layout = &mut array.layout;
            layout.offset += layout.row_stride * (sizes[1].max(1) as i64 - 1);
            layout.row_stride *= -1;
        }
        array
    }

    pub fn indices(&self) -> impl Iterator<Item = [u64; 3]> + use<> {
        let [batch, rows, columns] = self.sizes;
        (0..batch * rows * columns)
            .map(move |it| [it / columns / rows, it / columns % rows, it % columns])
    }

    pub fn at(&self, index: [u64; 3]) -> Number {
        self.elements[self.place(index)]
    }

    pub fn set(&mut self, index: [u64; 3], value: Number) {
        let place = self.place(index);
        self.elements[place] = value;
    }

    pub fn bytes(&self) -> Vec<u8> {
        let count = 1 + usize::from(self.ty.is_complex());
        let parts = (self.elements.iter()).flat_map(|it| [it.0, it.1].into_iter().take(count));
        let encode = |part: f64| match self.ty.real() {
            Type::INT8 => vec![part as i8 as u8],
            Type::INT32 => (part as i32).to_ne_bytes().into(),
            Type::FLOAT16 => half(part as f32).to_ne_bytes().into(),
            Type::FLOAT32 => (part as f32).to_ne_bytes().into(),
            _ => part.to_ne_bytes().into(),
        };
        parts.flat_map(encode).collect()
    }

    /// The same layout over other elements, of a type that is not narrower than a float.
    pub fn with_bytes(&self, bytes: &[u8]) -> Self {
        let decode = |part: &[u8]| match part.try_into() {
            Ok(single) => f32::from_ne_bytes(single).into(),
            Err(_) => f64::from_ne_bytes(part.try_into().unwrap()),
        };
        let number = |element: &[u8]| {
            let mut parts = element.chunks(self.ty.real().size()).map(decode);
            Number(parts.next().unwrap(), parts.next().unwrap_or(0.0))
        };
        Self {
            elements: bytes.chunks(self.ty.size()).map(number).collect(),
            ..self.clone()
        }
    }

    /// The gaps too, which nothing may write.
    #[track_caller]
    pub fn assert_near(&self, expected: &Self, what: &dyn std::fmt::Debug) {
        let bound = if self.ty.real() == Type::FLOAT32 {
            1e-3
        } else {
            1e-10
        };
        for (place, (got, wanted)) in self.elements.iter().zip(&expected.elements).enumerate() {
            let error = (got.0 - wanted.0).hypot(got.1 - wanted.1);
            assert!(
                error < bound,
                "{got:?} at {place}, not {wanted:?}: {what:?}"
            );
        }
    }

    fn place(&self, index: [u64; 3]) -> usize {
        let ([batch, row, column], it) = (index.map(|it| it as i64), self.layout);
        (it.offset + batch * it.batch_stride + row * it.row_stride + column * it.column_stride)
            as usize
    }
}

/// For a whole number that a half holds exactly.
fn half(value: f32) -> u16 {
    let (sign, magnitude) = (value.to_bits() >> 31, value.abs().to_bits() >> 13);
    (sign << 15 | magnitude.saturating_sub((127 - 15) << 10)) as u16
}

impl Number {
    pub fn conjugated_if(self, conjugates: bool) -> Self {
        Self(self.0, if conjugates { -self.1 } else { self.1 })
    }

    pub fn sum(terms: impl Iterator<Item = Self>) -> Self {
        terms.fold(Self::default(), Self::add)
    }
}

impl Add for Number {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Mul for Number {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(
            self.0 * other.0 - self.1 * other.1,
            self.0 * other.1 + self.1 * other.0,
        )
    }
}
