//! A kernel with its arguments, and the call that enqueues it.

use std::borrow::Cow;
use std::sync::Arc;

use ferrule_client::Owned;
use smallvec::SmallVec;
use ur_api::ur::{self, ExpKernelArgType as Kind, MemFlags};

use crate::command::{self, Bound, Needs, Operand};
use crate::encoder::{Encoder, Events, Place};
use crate::program::RawKernel;
use crate::{Event, Grid, Queue, Result};

/// Up to this many arguments, a launch allocates nothing.
pub const FEW_ARGUMENTS: usize = 8;

/// An argument that has been checked.
pub enum Binding<'a> {
    Value(Cow<'a, [u8]>),
    /// This many bytes.
    Local(usize),
    /// With whether it is written.
    Memory(Cow<'a, Operand>, bool),
    Image(Box<ImageBinding>),
    Sampler(Owned<ur::SamplerHandle>),
}

pub struct ImageBinding {
    /// The allocation of `pixels` owns it.
    pub object: ur::MemHandle,
    pub pixels: Operand,
    /// The program's image, if `pixels` is only a copy that the launch makes of it.
    pub original: Option<Operand>,
    pub writes: bool,
}

/// It borrows its arguments unless it is to be recorded, and it is filled in place. Counting
/// references and moving it would be a good part of what a launch costs.
pub struct Launch<'a> {
    kernel: Cow<'a, Arc<RawKernel>>,
    grid: Grid,
    bindings: SmallVec<[Binding<'a>; FEW_ARGUMENTS]>,
}

impl<'a> Launch<'a> {
    #[inline]
    pub fn new(kernel: &'a Arc<RawKernel>, grid: Grid) -> Self {
        Self {
            kernel: Cow::Borrowed(kernel),
            grid,
            bindings: SmallVec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, binding: Binding<'a>) {
        self.bindings.push(binding);
    }

    pub fn into_owned(self) -> Launch<'static> {
        let own = |binding: Binding<'a>| match binding {
            Binding::Value(bytes) => Binding::Value(bytes.into_owned().into()),
            Binding::Local(size) => Binding::Local(size),
            Binding::Memory(operand, writes) => {
                Binding::Memory(Cow::Owned(operand.into_owned()), writes)
            }
            Binding::Image(image) => Binding::Image(image),
            Binding::Sampler(sampler) => Binding::Sampler(sampler),
        };
        Launch {
            kernel: Cow::Owned(self.kernel.into_owned()),
            grid: self.grid,
            bindings: self.bindings.into_iter().map(own).collect(),
        }
    }

    pub fn add_needs<'l>(&'l self, needs: &mut Needs<'l>) {
        for binding in &self.bindings {
            match binding {
                Binding::Memory(operand, writes) => needs.push(operand.need(*writes)),
                Binding::Image(image) => {
                    needs.push(image.pixels.need(image.writes || image.original.is_some()));
                    needs.extend(image.original.iter().map(|it| it.need(image.writes)));
                }
                _ => {}
            }
        }
    }

    pub fn run(&self, queue: &Queue, events: Events) -> Result<Event> {
        let mut needs = Needs::new();
        self.add_needs(&mut needs);
        command::submit(queue, &mut needs, events, |encoder, bound| {
            self.encode(encoder, bound)
        })
    }

    /// `bound` is of a submission that has its needs.
    pub fn encode(&self, encoder: &mut Encoder<'_>, bound: &Bound<'_>) -> Result<()> {
        if self.grid.global.contains(&0) {
            return Ok(());
        }
        let (mut list, mut sub_buffers) = (SmallVec::<[_; FEW_ARGUMENTS]>::new(), Vec::new());
        for (index, binding) in (0..).zip(&self.bindings) {
            let (mut value, word) = (ur::ExpKernelArgValue::default(), size_of::<usize>());
            let (ty, size) = match binding {
                Binding::Value(bytes) => {
                    value.value = bytes.as_ptr().cast();
                    (Kind::VALUE, bytes.len())
                }
                Binding::Local(size) => (Kind::LOCAL, *size),
                Binding::Memory(operand, _) if operand.is_empty() => (Kind::POINTER, word),
                Binding::Memory(operand, writes) => {
                    match bound.view(encoder.context, operand, flags(*writes), &mut sub_buffers)? {
                        Place::Address(address) => {
                            value.pointer = address as *const _;
                            (Kind::POINTER, word)
                        }
                        Place::Object(object) => {
                            value.mem_obj_tuple = tuple(object, *writes);
                            (Kind::MEM_OBJ, word)
                        }
                    }
                }
                Binding::Image(image) => {
                    value.mem_obj_tuple = tuple(image.object, image.writes);
                    (Kind::MEM_OBJ, word)
                }
                Binding::Sampler(sampler) => {
                    value.sampler = sampler.get();
                    (Kind::SAMPLER, word)
                }
            };
            list.push(ur::ExpKernelArgProperties {
                ty,
                index,
                size,
                value,
                ..Default::default()
            });
        }
        let side = |operand: &Operand| (bound.place(operand), operand.span);
        // SAFETY: every place is among the needs, so its allocation's hazards keep it until the
        // chain ends. The list points into `self` and `sub_buffers`, which outlast the call, and
        // the adapter keeps what it needs of them. A launch is made only by an `unsafe` call that
        // answers for its kernel, or of a routine whose arrays have been checked.
        unsafe {
            for (image, original) in self.copied_images() {
                encoder.copy(side(&image.pixels), side(original))?;
            }
            encoder.launch(self.kernel.handle.get(), &self.grid, &list)?;
            for (image, original) in self.copied_images().filter(|(image, _)| image.writes) {
                encoder.copy(side(original), side(&image.pixels))?;
            }
        }
        Ok(())
    }

    fn copied_images(&self) -> impl Iterator<Item = (&ImageBinding, &Operand)> {
        self.bindings.iter().filter_map(|binding| match binding {
            Binding::Image(image) => Some((&**image, image.original.as_ref()?)),
            _ => None,
        })
    }
}

fn flags(writes: bool) -> MemFlags {
    match writes {
        true => MemFlags::READ_WRITE,
        false => MemFlags::READ_ONLY,
    }
}

fn tuple(h_mem: ur::MemHandle, writes: bool) -> ur::ExpKernelArgMemObjTuple {
    let flags = flags(writes);
    ur::ExpKernelArgMemObjTuple { h_mem, flags }
}
