//! Arguments that say for themselves how they are used, for code that has no types to check.

use std::borrow::Cow;
use std::marker::PhantomData;

use crate::command::Operand;
use crate::launch::{Binding, Launch};
use crate::{Access, Buffer, Kernel, Pod, Queue, Result};

/// One argument of a kernel. A buffer arrives as a pointer to its first element, or null if empty.
#[derive(Clone)]
pub struct Arg<'a>(Untyped, PhantomData<&'a ()>);

#[derive(Clone)]
enum Untyped {
    Value(Vec<u8>),
    Local(usize),
    Memory {
        operand: Operand,
        wanted: Access,
        allowed: Access,
    },
}

impl<'a> Arg<'a> {
    /// A copy of a value.
    pub fn value<T: Pod>(value: T) -> Self {
        Self(
            Untyped::Value(bytemuck::bytes_of(&value).to_vec()),
            PhantomData,
        )
    }

    /// Local memory of `len` elements for each work-group.
    pub fn local<T: Pod>(len: usize) -> Self {
        Self(
            Untyped::Local(len.saturating_mul(size_of::<T>())),
            PhantomData,
        )
    }

    /// A buffer that the kernel only reads.
    pub fn input<T: Pod>(buffer: &Buffer<'a, T>) -> Self {
        Self::memory(buffer, Access::Read)
    }

    /// A buffer that the kernel only writes. What it leaves unwritten keeps its value.
    pub fn output<T: Pod>(buffer: &Buffer<'a, T>) -> Self {
        Self::memory(buffer, Access::Write)
    }

    /// A buffer that the kernel reads and writes.
    pub fn in_out<T: Pod>(buffer: &Buffer<'a, T>) -> Self {
        Self::memory(buffer, Access::ReadWrite)
    }

    pub(crate) fn memory<T: Pod>(buffer: &Buffer<'a, T>, wanted: Access) -> Self {
        let (operand, allowed) = (buffer.operand.clone(), buffer.device_access());
        Self(
            Untyped::Memory {
                operand,
                wanted,
                allowed,
            },
            PhantomData,
        )
    }

    pub(crate) fn bind(&self) -> Result<Binding<'_>> {
        Ok(match &self.0 {
            Untyped::Value(bytes) => Binding::Value(bytes[..].into()),
            Untyped::Local(size) => Binding::Local(*size),
            Untyped::Memory {
                operand,
                wanted,
                allowed,
            } => {
                allowed.permit(*wanted)?;
                Binding::Memory(Cow::Borrowed(operand), wanted.writes())
            }
        })
    }
}

/// Gives a launch of `kernel` arguments that are taken at their word.
pub fn bind_all<'a>(
    launch: &mut Launch<'a>,
    queue: &Queue,
    kernel: &Kernel,
    args: &'a [Arg<'_>],
) -> Result<()> {
    queue.context().check_is(kernel.context(), "kernel")?;
    for arg in args {
        launch.push(arg.bind()?);
    }
    Ok(())
}
