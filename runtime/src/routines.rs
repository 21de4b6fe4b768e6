//! Matrix products and Fourier transforms, which Ferrule's adapters have as built-in kernels.
//!
//! A description is built field by field, in the order of `ferrule_routines.h`, since the padding of
//! a struct is no bytes that Rust may read.

use std::sync::Arc;

use bytemuck::bytes_of;
use ur_api::routines::{self, ElementType, Family, ProductFlags, TransformFlags};
use ur_api::ur::Status;

use crate::element::{Scalar, Type};
use crate::encoder::Events;
use crate::launch::{Binding, Launch};
use crate::program::RawKernel;
use crate::{Access, Arg, Buffer, Context, Element, Error, Event, Matrix, Program, Queue, Result};

impl Queue {
    /// Sets `c` to the product of `a` and `b`, with cuBLAS where the device has it.
    ///
    /// All three hold [`Half`](crate::Half), `f32` or `f64`, or complex numbers as `[f32; 2]` or
    /// `[f64; 2]`. A product of `i8` gives `i32` or `f32`. Nothing of `a` or `b` may lie between the
    /// first and last elements of `c`. It shares events as [`dispatch`](Self::dispatch) does.
    ///
    /// ```no_run
    /// # use ferrule::{Buffer, Device, Matrix, Queue};
    /// let queue = Queue::on(Device::best()?)?;
    /// let (a, c) = (Buffer::from_slice(&[1.0_f32, 2.0, 3.0, 4.0])?, Buffer::<f32>::zeroed(4)?);
    /// let a = Matrix::new(&a, 2, 2)?;
    /// queue.matmul(&Matrix::new(&c, 2, 2)?, &a, &a.clone().transposed())?;
    /// assert_eq!(c.to_vec()?, [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), ferrule::Error>(())
    /// ```
    pub fn matmul<I: Element, O: Element>(
        &self,
        c: &Matrix<'_, O>,
        a: &Matrix<'_, I>,
        b: &Matrix<'_, I>,
    ) -> Result<Event> {
        self.gemm(c, 1.0, a, b, 0.0)
    }

    /// As [`matmul`](Self::matmul), but it sets `c` to `alpha * a * b + beta * c`.
    pub fn gemm<I: Element, O: Element>(
        &self,
        c: &Matrix<'_, O>,
        alpha: f64,
        a: &Matrix<'_, I>,
        b: &Matrix<'_, I>,
        beta: f64,
    ) -> Result<Event> {
        let ([batch, m, n], k) = (c.shape, a.shape[2]);
        check_shape("a", &[batch, m, k], &a.shape)?;
        check_shape("b", &[batch, k, n], &b.shape)?;
        if c.is_conjugated {
            return Err(Error::invalid(
                "the result of a product cannot be an adjoint",
            ));
        }
        let (input, mut flags) = (element_type::<I>()?, ProductFlags::empty());
        flags.set(
            ProductFlags::CONJUGATE_A,
            a.is_conjugated && input.is_complex(),
        );
        flags.set(
            ProductFlags::CONJUGATE_B,
            b.is_conjugated && input.is_complex(),
        );
        let description = [
            bytes_of(&[input.0, element_type::<O>()?.0, flags.bits(), 0]),
            bytes_of(&[batch, m, n, k].map(|size| size as u64)),
            bytes_of(&[a.strides, b.strides, c.strides].map(layout)),
            bytes_of(&[alpha, 0.0, beta, 0.0]),
        ]
        .concat();
        let result = if beta == 0.0 {
            Access::Write
        } else {
            Access::ReadWrite
        };
        let (a, b) = (Arg::input(&a.buffer), Arg::input(&b.buffer));
        let arrays = [a, b, Arg::memory(&c.buffer, result)];
        self.run_routine(Family::Product, description, &arrays)
    }

    /// The unscaled discrete Fourier transform of each array in `from`. Only CUDA has it, with cuFFT.
    ///
    /// `lengths` are an array's one to three axes, and the last varies fastest. `to` holds complex
    /// numbers, as `[f32; 2]` or `[f64; 2]`. `from` holds the same, and may then be `to` itself, or
    /// it holds real numbers, and the last axis of `to` then has `n / 2 + 1` points.
    pub fn fft<I: Element, O: Element, const N: usize>(
        &self,
        to: &Buffer<'_, O>,
        from: &Buffer<'_, I>,
        lengths: [usize; N],
    ) -> Result<Event> {
        self.transform(to, from, lengths, TransformFlags::empty())
    }

    /// The reverse of [`fft`](Self::fft), also unscaled. If `to` is real, it overwrites `from`.
    pub fn inverse_fft<I: Element, O: Element, const N: usize>(
        &self,
        to: &Buffer<'_, O>,
        from: &Buffer<'_, I>,
        lengths: [usize; N],
    ) -> Result<Event> {
        self.transform(to, from, lengths, TransformFlags::INVERSE)
    }

    fn transform<I: Element, O: Element, const N: usize>(
        &self,
        to: &Buffer<'_, O>,
        from: &Buffer<'_, I>,
        lengths: [usize; N],
        flags: TransformFlags,
    ) -> Result<Event> {
        const { assert!(1 <= N && N <= 3, "there are one to three axes") };
        let mut transform = routines::Transform {
            input_type: element_type::<I>()?,
            output_type: element_type::<O>()?,
            lengths: [1; 3],
            ..Default::default()
        };
        transform.lengths[3 - N..].copy_from_slice(&lengths.map(|length| length as u64));
        let types = [transform.input_type, transform.output_type];
        let points = |ty| {
            transform
                .lengths_of(ty)
                .into_iter()
                .fold(1, u64::saturating_mul)
        };
        let [input, output] = types.map(|ty| points(ty) as usize);
        let batch = from.len().checked_div(input).unwrap_or(0);
        check_shape("the input", &[batch * input], &[from.len()])?;
        check_shape("the output", &[batch.saturating_mul(output)], &[to.len()])?;
        let description = [
            bytes_of(&[types[0].0, types[1].0, flags.bits(), 0]),
            bytes_of(&(batch as u64)),
            bytes_of(&transform.lengths),
            bytes_of(&[[input, 1, 1], [output, 1, 1]].map(layout)),
        ]
        .concat();
        let source = if types[1].is_complex() {
            Access::Read
        } else {
            Access::ReadWrite
        };
        let arrays = [Arg::memory(from, source), Arg::output(to)];
        self.run_routine(Family::Transform, description, &arrays)
    }

    /// This needs no promise from the program. Each array has been checked to lie in its view, and
    /// the adapter refuses types that do not go together and results that overlap.
    fn run_routine(
        &self,
        family: Family,
        description: Vec<u8>,
        arrays: &[Arg<'_>],
    ) -> Result<Event> {
        let kernel = built_in(self.context(), family)?;
        let mut launch = Launch::new(&kernel, 1.into());
        launch.push(Binding::Value(description.into()));
        for array in arrays {
            launch.push(array.bind()?);
        }
        launch.run(self, Events::Shared)
    }
}

/// The context's kernel of a family, which is made at its first use.
fn built_in(context: &Context, family: Family) -> Result<Arc<RawKernel>> {
    let mut known = context.routines().lock();
    if let Some((_, kernel)) = known.iter().find(|(of, _)| *of == family) {
        return Ok(kernel.clone());
    }
    let what = match family {
        Family::Product => "matrix products",
        _ => "Fourier transforms",
    };
    context.check_is_ferrules(what)?;
    // SAFETY: the module is Ferrule's own, and is valid.
    let program = unsafe { Program::from_spirv(context, bytemuck::cast_slice(&routines::IL)) }?;
    let kernel = match program.kernel(&family.kernel_name().to_string_lossy()) {
        Err(error) if error.has_status(Status::INVALID_KERNEL_NAME) => {
            return Err(context.unsupported(what));
        }
        kernel => kernel?.raw().clone(),
    };
    known.push((family, kernel.clone()));
    Ok(kernel)
}

fn element_type<T: Element>() -> Result<ElementType> {
    let ty = Type::of::<T>();
    // Kernels see no sign, but a product of bytes does.
    let is_signed_byte = std::any::TypeId::of::<T>() == std::any::TypeId::of::<i8>();
    Ok(match (ty.scalar, ty.size) {
        _ if is_signed_byte => ElementType::INT8,
        (Some(Scalar::Integer(4)), 4) => ElementType::INT32,
        (Some(Scalar::Float(2)), 2) => ElementType::FLOAT16,
        (Some(Scalar::Float(4)), 4) => ElementType::FLOAT32,
        (Some(Scalar::Float(8)), 8) => ElementType::FLOAT64,
        (Some(Scalar::Float(4)), 8) => ElementType::COMPLEX64,
        (Some(Scalar::Float(8)), 16) => ElementType::COMPLEX128,
        _ => {
            let name = std::any::type_name::<T>();
            return Err(Error::Invalid(format!("no routine takes {name}")));
        }
    })
}

/// A stride that does not fit is of an axis that takes no step, since the matrix is in its buffer.
fn layout([batch, row, column]: [usize; 3]) -> [i64; 4] {
    [0, batch, row, column].map(|elements| elements.try_into().unwrap_or(0))
}

fn check_shape(operand: &'static str, expected: &[usize], given: &[usize]) -> Result<()> {
    (expected == given)
        .then_some(())
        .ok_or_else(|| Error::Shape {
            operand,
            expected: expected.into(),
            given: given.into(),
        })
}
