use std::marker::PhantomData;

use ferrule_client::{Owned, create};
use ur_api::ur::{self, ExpKernelArgType as Kind, MemFlags};

use crate::command::{Bound, Need, Operand};
use crate::encoder::{Encoder, Place};
use crate::{Access, Buffer, Context, Kernel, Pod, Result};

/// The work-items of a launch. A count, or an array of one to three, converts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(crate) dimensions: u32,
    pub(crate) global: [usize; 3],
    pub(crate) group: Option<[usize; 3]>,
}

impl Grid {
    /// `global` work-items in all, in groups of a size that the adapter would otherwise choose.
    pub fn grouped<const N: usize>(global: [usize; N], group: [usize; N]) -> Self {
        Self {
            group: Some(padded(group, 1)),
            ..global.into()
        }
    }
}

impl<const N: usize> From<[usize; N]> for Grid {
    fn from(global: [usize; N]) -> Self {
        Self {
            dimensions: N as u32,
            global: padded(global, 1),
            group: None,
        }
    }
}

impl From<usize> for Grid {
    fn from(count: usize) -> Self {
        [count].into()
    }
}

pub fn padded<const N: usize>(given: [usize; N], unused: usize) -> [usize; 3] {
    const { assert!(1 <= N && N <= 3, "there are one to three dimensions") };
    std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(unused))
}

/// One argument of a kernel. A buffer arrives as a pointer to its first element, or null if empty.
#[derive(Clone)]
pub struct Arg<'a>(Argument, PhantomData<&'a ()>);

#[derive(Clone)]
enum Argument {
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
            Argument::Value(bytemuck::bytes_of(&value).to_vec()),
            PhantomData,
        )
    }

    /// Local memory of `len` elements for each work-group.
    pub fn local<T: Pod>(len: usize) -> Self {
        Self(
            Argument::Local(len.saturating_mul(size_of::<T>())),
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
            Argument::Memory {
                operand,
                wanted,
                allowed,
            },
            PhantomData,
        )
    }
}

pub struct Launch {
    kernel: Kernel,
    grid: Grid,
    arguments: Vec<Argument>,
}

impl Launch {
    pub fn new(context: &Context, kernel: &Kernel, grid: Grid, args: &[Arg<'_>]) -> Result<Self> {
        context.check_is(kernel.context(), "kernel")?;
        for arg in args {
            if let Argument::Memory {
                wanted, allowed, ..
            } = arg.0
            {
                allowed.permit(wanted)?;
            }
        }
        let arguments = args.iter().map(|arg| arg.0.clone()).collect();
        Ok(Self {
            kernel: kernel.clone(),
            grid,
            arguments,
        })
    }

    pub fn needs(&self) -> impl Iterator<Item = Need<'_>> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Memory {
                operand, wanted, ..
            } => Some((operand, wanted.writes())),
            _ => None,
        })
    }

    pub unsafe fn encode(&self, encoder: &mut Encoder<'_>, bound: &Bound<'_>) -> Result<()> {
        if self.grid.global.contains(&0) {
            return Ok(());
        }
        let (mut list, mut sub_buffers) = (Vec::new(), Vec::new());
        for (index, argument) in (0..).zip(&self.arguments) {
            let mut value = ur::ExpKernelArgValue::default();
            let (ty, size) = match argument {
                Argument::Value(bytes) => {
                    value.value = bytes.as_ptr().cast();
                    (Kind::VALUE, bytes.len())
                }
                Argument::Local(size) => (Kind::LOCAL, *size),
                Argument::Memory { operand, .. } if operand.is_empty() => {
                    (Kind::POINTER, size_of::<usize>())
                }
                Argument::Memory {
                    operand, wanted, ..
                } => match bound.place(operand) {
                    Place::Address(address) => {
                        value.pointer = (address + operand.span.start) as *const _;
                        (Kind::POINTER, size_of::<usize>())
                    }
                    Place::Object(object) => {
                        let flags = if wanted.writes() {
                            MemFlags::READ_WRITE
                        } else {
                            MemFlags::READ_ONLY
                        };
                        let part = sub_buffer(encoder.context, object, operand, flags)?;
                        value.mem_obj_tuple = ur::ExpKernelArgMemObjTuple {
                            h_mem: part.get(),
                            flags,
                        };
                        sub_buffers.push(part);
                        (Kind::MEM_OBJ, size_of::<usize>())
                    }
                },
            };
            list.push(ur::ExpKernelArgProperties {
                ty,
                index,
                size,
                value,
                ..Default::default()
            });
        }
        // SAFETY: our caller ensures that the kernel is sound with these arguments, and a command
        // keeps its sub-buffers.
        unsafe { encoder.launch(self.kernel.handle(), &self.grid, &list) }
    }
}

/// A sub-buffer of just the view, since an adapter counts all of an argument as used.
fn sub_buffer(
    context: &Context,
    object: ur::MemHandle,
    view: &Operand,
    flags: MemFlags,
) -> Result<Owned<ur::MemHandle>> {
    let region = ur::BufferRegion {
        origin: view.span.start,
        size: view.span.bytes(),
        ..Default::default()
    };
    // SAFETY: the object is live.
    let part = unsafe {
        create!(
            context.adapter(),
            urMemBufferPartition(object, flags, ur::BufferCreateType::REGION, &region)
        )
    }?;
    Ok(part)
}
