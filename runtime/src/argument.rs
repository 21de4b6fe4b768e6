//! Typed arguments, and their check against a kernel's parameters.

use std::borrow::Cow;
use std::marker::PhantomData;

use crate::command::Operand;
use crate::element::Type;
use crate::error::check_multiple;
use crate::interface::Parameter;
use crate::launch::{Binding, Launch};
use crate::{Access, Buffer, Element, Error, Image, Kernel, Pointer, Queue, Result, Sampler};

/// What [`Queue::dispatch`] takes for one parameter of a kernel.
///
/// | Parameter | Argument |
/// |---|---|
/// | A number, a vector or a struct | An [`Element`] of that type. The sign of an integer is not checked, as SPIR-V has none. |
/// | `global T *`, `constant T *` | A [`Buffer`] or a [`Pointer`] of `T`, or of its scalars. A pointer to bytes or `void` takes any. |
/// | `local T *` | A [`Local`], likewise |
/// | `image2d_t` and its kin | An [`Image`] of that shape |
/// | `sampler_t` | A [`Sampler`] |
pub trait Argument {
    #[doc(hidden)]
    fn given(&self) -> Given<'_>;
}

pub enum Given<'g> {
    Value(Type, &'g [u8]),
    /// With what the view allows.
    Buffer(Type, &'g Operand, Access),
    Local(Type, usize),
    Image(&'g Image<'g>),
    Sampler(Sampler),
}

/// Local memory for each work-group, as an [`Argument`].
#[derive(Clone, Copy, Debug)]
pub struct Local<T>(usize, PhantomData<T>);

impl<T: Element> Local<T> {
    /// `len` elements, which start out undefined.
    pub fn new(len: usize) -> Self {
        Self(len, PhantomData)
    }
}

impl<T: Element> Argument for T {
    fn given(&self) -> Given<'_> {
        Given::Value(Type::of::<T>(), bytemuck::bytes_of(self))
    }
}

impl<T: Element> Argument for Buffer<'_, T> {
    fn given(&self) -> Given<'_> {
        Given::Buffer(Type::of::<T>(), &self.operand, self.device_access())
    }
}

impl<T: Element> Argument for Pointer<'_, T> {
    fn given(&self) -> Given<'_> {
        self.buffer().given()
    }
}

impl<T: Element> Argument for Local<T> {
    fn given(&self) -> Given<'_> {
        Given::Local(Type::of::<T>(), self.0.saturating_mul(size_of::<T>()))
    }
}

impl Argument for Image<'_> {
    fn given(&self) -> Given<'_> {
        Given::Image(self)
    }
}

impl Argument for Sampler {
    fn given(&self) -> Given<'_> {
        Given::Sampler(*self)
    }
}

/// Gives a launch of `kernel` its arguments, if they are what the kernel takes.
pub fn bind_all<'a>(
    launch: &mut Launch<'a>,
    queue: &Queue,
    kernel: &Kernel,
    args: &[&'a dyn Argument],
) -> Result<()> {
    queue.context().check_is(kernel.context(), "kernel")?;
    let parameters = kernel.parameters()?;
    if args.len() != parameters.len() {
        return Err(Error::ArgumentCount {
            kernel: kernel.name().into(),
            expected: parameters.len(),
            given: args.len(),
        });
    }
    for (index, (parameter, &arg)) in parameters.iter().zip(args).enumerate() {
        let given = arg.given();
        if !bind(launch, queue, parameter, &given)? {
            return Err(Error::ArgumentType {
                kernel: kernel.name().into(),
                index,
                expected: parameter.to_string(),
                given: given.describe(),
            });
        }
    }
    Ok(())
}

/// Adds the argument, and says so, unless the types differ.
#[inline]
fn bind<'a>(
    launch: &mut Launch<'a>,
    queue: &Queue,
    parameter: &Parameter,
    given: &Given<'a>,
) -> Result<bool> {
    launch.push(match (*parameter, given) {
        (Parameter::Value(wanted), &Given::Value(ty, bytes)) if wanted == ty => {
            Binding::Value(bytes.into())
        }
        (
            Parameter::Pointer {
                element,
                alignment,
                is_const,
            },
            &Given::Buffer(ty, operand, allowed),
        ) if element.views(ty) => {
            // The module does not say whether a pointer that is written is also read.
            let wanted = if is_const {
                Access::Read
            } else {
                Access::Write
            };
            allowed.permit(wanted)?;
            check_multiple(operand.span.start, alignment)?;
            Binding::Memory(Cow::Borrowed(operand), wanted.writes())
        }
        (Parameter::Local(element), &Given::Local(ty, size)) if element.views(ty) => {
            Binding::Local(size)
        }
        (Parameter::Image(kind, wanted), Given::Image(image)) if kind == image.kind() => {
            image.buffer().device_access().permit(wanted)?;
            Binding::Image(Box::new(image.bind(queue, wanted.writes())?))
        }
        (Parameter::Sampler, Given::Sampler(sampler)) => {
            Binding::Sampler(sampler.create(queue.context())?)
        }
        _ => return Ok(false),
    });
    Ok(true)
}

impl Given<'_> {
    /// In the words of a parameter that would take it.
    fn describe(&self) -> String {
        let parameter = match *self {
            Self::Value(ty, _) => Parameter::Value(ty),
            Self::Buffer(element, ..) => Parameter::Pointer {
                element,
                alignment: 1,
                is_const: true,
            },
            Self::Local(element, _) => Parameter::Local(element),
            Self::Image(image) => Parameter::Image(image.kind(), Access::Read),
            Self::Sampler(_) => Parameter::Sampler,
        };
        parameter.to_string()
    }
}
