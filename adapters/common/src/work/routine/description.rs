//! Checks a routine's description, and tells the shape of each of its arrays.

use smallvec::{SmallVec, smallvec};
use ur_api::backend::Routine;
use ur_api::routines::{
    ElementType as Type, Factorisation, FactorisationFlags as Flags, Family, Layout, Operation,
    Product, Transform, TransformFlags,
};
use ur_api::ur::Enumerated;
use ur_api::{Result, ensure, error};

use super::array::Shape;

/// Sizes are multiplied and converted freely after they are known to be under this.
const LARGEST_SIZE: u64 = 1 << 48;

pub struct Description {
    pub routine: Routine,
    /// In the kernel's order.
    pub shapes: SmallVec<[Shape; 5]>,
    /// Whether there is nothing to do.
    pub is_empty: bool,
}

impl Description {
    pub fn parse(family: Family, bytes: &[u8]) -> Result<Self> {
        // SAFETY: each of the three holds only numbers, for which any bits are valid.
        unsafe {
            match family {
                Family::Product => product(read(bytes)?),
                Family::Transform => transform(read(bytes)?),
                _ => factorisation(read(bytes)?),
            }
        }
    }
}

/// # Safety
/// Any bits are a valid `T`.
unsafe fn read<T>(bytes: &[u8]) -> Result<T> {
    let (given, wanted) = (bytes.len(), size_of::<T>());
    ensure!(
        given == wanted,
        INVALID_KERNEL_ARGUMENT_SIZE,
        "the description has {given} bytes, not {wanted}"
    );
    // SAFETY: there are as many bytes as a `T` has, and our caller says that any make one.
    Ok(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}

fn check_known(value: impl Enumerated) -> Result<()> {
    ensure!(
        value.is_known(),
        INVALID_ENUMERATION,
        "the description has the unknown value {value:?}"
    );
    Ok(())
}

fn count(sizes: &[u64]) -> Result<u64> {
    let total = (sizes.iter()).try_fold(1u64, |total, size| total.checked_mul(*size));
    total
        .filter(|total| sizes.iter().chain([total]).all(|it| *it < LARGEST_SIZE))
        .ok_or_else(|| error!(INVALID_SIZE, "the sizes {sizes:?} are too large"))
}

fn is_single_or_double(ty: Type) -> bool {
    matches!(ty.real(), Type::FLOAT32 | Type::FLOAT64)
}

fn product(product: Product) -> Result<Description> {
    let Product { batch, m, n, k, .. } = product;
    let (input, output) = (product.input_type, product.output_type);
    check_known(product.flags)?;
    ensure!(
        match input {
            Type::INT8 => matches!(output, Type::INT32 | Type::FLOAT32),
            _ => input == output && (input == Type::FLOAT16 || is_single_or_double(input)),
        },
        INVALID_VALUE,
        "no product takes {input:?} and gives {output:?}"
    );
    count(&[k])?;
    Ok(Description {
        routine: Routine::Product(product),
        is_empty: count(&[batch, m, n])? == 0,
        shapes: smallvec![
            Shape::new("a", input, [batch, m, k], product.a),
            Shape::new("b", input, [batch, k, n], product.b),
            Shape::new("c", output, [batch, m, n], product.c).written(true),
        ],
    })
}

fn transform(transform: Transform) -> Result<Description> {
    let (from, to) = (transform.input_type, transform.output_type);
    check_known(transform.flags)?;
    let is_inverse = transform.flags.contains(TransformFlags::INVERSE);
    let spectrum = if is_inverse { from } else { to };
    ensure!(
        spectrum.is_complex() && from.real() == to.real(),
        INVALID_VALUE,
        "no {} transform takes {from:?} and gives {to:?}",
        if is_inverse { "inverse" } else { "forward" }
    );
    let points = count(&transform.lengths)?;
    let side = |name, ty, layout| {
        let points = (transform.lengths_of(ty).into_iter()).fold(1, u64::saturating_mul);
        Shape {
            alignment: spectrum.size(),
            ..Shape::new(name, ty, [transform.batch, points, 1], layout)
        }
    };
    Ok(Description {
        routine: Routine::Transform(transform),
        is_empty: count(&[transform.batch, points])? == 0,
        shapes: smallvec![
            side("the input", from, transform.input).written(!to.is_complex()),
            Shape {
                may_be_in_place: from == to,
                ..side("the output", to, transform.output).written(true)
            },
        ],
    })
}

fn factorisation(factorisation: Factorisation) -> Result<Description> {
    let Factorisation {
        operation,
        element_type: ty,
        flags,
        batch,
        m,
        n,
        k,
        ..
    } = factorisation;
    check_known(operation).and(check_known(flags))?;
    ensure!(
        is_single_or_double(ty),
        INVALID_VALUE,
        "no factorisation takes {ty:?}"
    );
    let is_solve = operation == Operation::LU_SOLVE;
    let (fits, vector, length) = match operation {
        Operation::LU => (true, Type::INT64, m.min(n)),
        Operation::LU_SOLVE => (m == n, Type::INT64, n),
        Operation::CHOLESKY => (m == n, ty, 0),
        Operation::QR => (true, ty, m.min(n)),
        Operation::FORM_Q => (k <= n && n <= m, ty, k),
        Operation::EIGEN => (m == n, ty.real(), n),
        _ => (n <= m, ty.real(), n),
    };
    ensure!(
        fits,
        INVALID_SIZE,
        "{operation:?} cannot have m = {m}, n = {n} and k = {k}"
    );
    let (b_columns, c_columns) = match operation {
        Operation::LU_SOLVE => (k, 0),
        Operation::SVD if flags.contains(Flags::VECTORS | Flags::FULL) => (m, n),
        Operation::SVD if flags.contains(Flags::VECTORS) => (n, n),
        _ => (0, 0),
    };
    let dense = Layout {
        batch_stride: 1,
        ..Layout::default()
    };
    let shapes: SmallVec<[Shape; 5]> = smallvec![
        Shape::new("a", ty, [batch, m, n], factorisation.a).written(!is_solve),
        Shape::new(
            "the vector",
            vector,
            [batch, length, 1],
            factorisation.vector
        )
        .written(!is_solve && operation != Operation::FORM_Q),
        Shape::new("b", ty, [batch, m, b_columns], factorisation.b).written(true),
        Shape::new("c", ty, [batch, n, c_columns], factorisation.c).written(true),
        Shape {
            is_optional: true,
            ..Shape::new("info", Type::INT32, [batch, 1, 1], dense).written(true)
        },
    ];
    if let Some(shape) = shapes.iter().find(|shape| !shape.is_column_major()) {
        return Err(error!(
            INVALID_VALUE,
            "{} must be column-major, not {:?}", shape.name, shape.layout
        ));
    }
    Ok(Description {
        routine: Routine::Factorisation(factorisation),
        is_empty: count(&[batch, m, n])? == 0 || is_solve && k == 0,
        shapes,
    })
}
