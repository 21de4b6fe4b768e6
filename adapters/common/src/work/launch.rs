//! A kernel launch, checked against its kernel.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use core_mem::region::Span;
use ferrule_jit::{Grid, Image, Sampler};
use ferrule_trace::Activity;
use smallvec::SmallVec;
use ur_api::backend::{self, Command};
use ur_api::{Result, bail, ensure};

use super::BufferUse;
use super::footprint::Footprint;
use crate::memory::PhysicalDevice;
use crate::object::device::Device;
use crate::object::mem::Storage;
use crate::object::program::{Groups, Kernel};
use crate::schedule::{Access, Step, Submission, Usage, UseKind};

/// The most bytes that a kernel's parameters can take.
pub const PARAMETER_SPACE: usize = 4000;
/// That of the widest vector type.
const LOCAL_ALIGNMENT: usize = 128;
/// Spare local memory for each work-item. In some of dpnp's kernels, those that have no element
/// read past a local argument and ignore the value, which Intel's devices bear and NVIDIA's do not.
const LOCAL_SLACK: usize = 16;

#[derive(Clone)]
pub enum Argument {
    Value(SmallVec<[u8; 32]>),
    /// A pointer of the program's. Registered memory may have another address on the device.
    Pointer([u8; size_of::<usize>()]),
    Buffer(BufferArgument),
    /// Its description lacks the address, which depends on the device.
    Image(BufferArgument, Box<Image>),
    Sampler(Sampler),
    /// This many bytes of local memory.
    Local(usize),
}

#[derive(Clone)]
pub struct BufferArgument {
    pub storage: Arc<Storage>,
    pub span: Span,
    pub writes: bool,
}

/// The work-items of a launch. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub group: Option<[usize; 3]>,
}

/// What a launch asks for besides its range and its arguments.
#[derive(Clone, Copy, Default)]
pub struct LaunchOptions {
    /// The local memory that comes before any argument's.
    pub local_memory: usize,
    pub is_cooperative: bool,
}

pub struct Launch {
    kernel: Arc<Kernel>,
    form: usize,
    range: NdRange,
    groups: Groups,
    /// The most groups that the driver is given at once. It may take several parts to cover them all.
    part: [usize; 3],
    local_memory: usize,
    is_cooperative: bool,
    /// The parameters, each at a multiple of eight. A buffer's is filled in when it runs.
    bytes: SmallVec<[u8; 256]>,
    parameters: SmallVec<[Range<u16>; 16]>,
    buffers: Vec<(usize, BufferArgument)>,
    footprint: Footprint,
}

impl Argument {
    pub fn pointer(address: usize) -> Self {
        Self::Pointer(address.to_ne_bytes())
    }

    /// As the program gave them, if it did.
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Value(bytes) => Some(bytes),
            Self::Pointer(bytes) => Some(bytes),
            Self::Buffer(_) | Self::Image(..) | Self::Sampler(_) | Self::Local(_) => None,
        }
    }
}

impl Launch {
    pub fn new(
        kernel: Arc<Kernel>,
        device: &Device,
        range: NdRange,
        arguments: &[Argument],
        options: LaunchOptions,
    ) -> Result<Box<Self>> {
        let form = kernel.form_index(device)?;
        let on_device = &kernel.forms()[form];
        let groups = on_device.groups(range.global, range.group)?;
        let mut local_memory = options.local_memory;
        let sizes = on_device.description.parameters.as_deref();
        let (name, given) = (&kernel.name, arguments.len());
        let wanted = sizes.map_or(given, <[_]>::len);
        ensure!(
            given == wanted,
            INVALID_KERNEL_ARGUMENT_INDEX,
            "{name:?} takes {wanted} arguments, not {given}"
        );

        let (mut bytes, mut parameters, mut buffers) =
            (SmallVec::new(), SmallVec::new(), Vec::new());
        for (index, argument) in arguments.iter().enumerate() {
            let (start, wanted) = (bytes.len(), sizes.map(|sizes| sizes[index]));
            let is_local = matches!(argument, Argument::Local(_));
            ensure!(
                on_device
                    .is_local(index)
                    .is_none_or(|wanted| wanted == is_local),
                INVALID_KERNEL_ARGUMENT_SIZE,
                "argument {index} of {name:?} must {}be local memory",
                if is_local { "not " } else { "" }
            );
            match argument {
                Argument::Value(value) => bytes.extend_from_slice(value),
                Argument::Pointer(pointer) => {
                    let address =
                        (device.physical.pins).device_address(usize::from_ne_bytes(*pointer));
                    bytes.extend_from_slice(&address.to_ne_bytes());
                }
                Argument::Buffer(buffer) => {
                    buffers.push((start, buffer.clone()));
                    bytes.extend_from_slice(&[0; size_of::<usize>()]);
                }
                Argument::Image(..) | Argument::Sampler(_) if on_device.portable.is_none() => {
                    bail!(
                        UNSUPPORTED_FEATURE,
                        "{name:?} is not from SPIR-V, so it takes no image or sampler"
                    )
                }
                Argument::Image(memory, image) => {
                    buffers.push((start, memory.clone()));
                    bytes.extend_from_slice(&image.to_bytes());
                }
                Argument::Sampler(Sampler(bits)) => {
                    bytes.extend_from_slice(&u64::from(*bits).to_ne_bytes());
                }
                Argument::Local(size) => {
                    let alignment = size
                        .checked_next_power_of_two()
                        .unwrap_or(1)
                        .min(LOCAL_ALIGNMENT);
                    let offset = local_memory
                        .checked_next_multiple_of(alignment)
                        .unwrap_or(usize::MAX);
                    local_memory = offset.saturating_add(*size);
                    // Compilers differ on how wide the offset is.
                    bytes.extend_from_slice(
                        &offset.to_le_bytes()[..wanted.map_or(8, |size| size.min(8))],
                    );
                }
            }
            let size = bytes.len() - start;
            ensure!(
                wanted.is_none_or(|wanted| wanted == size),
                INVALID_KERNEL_ARGUMENT_SIZE,
                "argument {index} of {name:?} has {size} bytes, not {}",
                wanted.unwrap_or(0)
            );
            ensure!(
                bytes.len() <= 2 * PARAMETER_SPACE,
                OUT_OF_RESOURCES,
                "the arguments of {name:?} are too large"
            );
            parameters.push(start as u16..bytes.len() as u16);
            bytes.resize(bytes.len().next_multiple_of(8), 0);
        }

        let needed = local_memory.saturating_add(on_device.description.local_memory);
        let limit = device.description().compute.local_memory as usize;
        ensure!(
            needed <= limit,
            OUT_OF_RESOURCES,
            "{name:?} needs {needed} bytes of local memory, of {limit}"
        );
        let is_cooperative = options.is_cooperative || on_device.has_root_barrier();
        let items: usize = groups.size.iter().product();
        // Spare memory could leave room for fewer groups than the program was told of.
        if on_device.portable.is_some() && local_memory != 0 && !is_cooperative {
            local_memory += (LOCAL_SLACK * (items + 1)).min(limit - needed);
        }
        let mut part = groups.count;
        if is_cooperative {
            let most = (device.driver).resident_groups(&*on_device.native, items, local_memory)?;
            ensure!(
                part.into_iter().fold(1, usize::saturating_mul) <= most,
                OUT_OF_RESOURCES,
                "{part:?} groups of {name:?} must run at once, and only {most} can"
            );
        } else if on_device.portable.is_some() {
            let most = device.description().compute.work_groups;
            let mut room = on_device.native.most_items_at_once() / items;
            part = array::from_fn(|axis| {
                // AMD's hardware counts the work-items along an axis in 32 bits.
                let limit = most[axis].min(u32::MAX as usize / groups.size[axis]);
                let count = groups.count[axis].min(limit).min(room).max(1);
                room /= count;
                count
            });
        }
        Ok(Box::new(Self {
            footprint: Footprint::of(&kernel.program.context, on_device, arguments),
            kernel,
            form,
            range,
            groups,
            part,
            local_memory,
            is_cooperative,
            bytes,
            parameters,
            buffers,
        }))
    }

    pub fn for_each_access(&self, visit: &mut dyn FnMut(Access)) {
        self.footprint.for_each_access(visit);
        for (_, buffer) in &self.buffers {
            (buffer.storage).for_each_access(&buffer.span, buffer.writes, visit);
        }
    }

    pub fn for_each_usage(&self, visit: &mut dyn FnMut(&Usage, UseKind)) {
        visit(self.kernel.usage(), UseKind::Kernel);
        (self.footprint).for_each_usage(&self.kernel.program.context, visit);
        for (_, buffer) in &self.buffers {
            visit(buffer.storage.usage(), UseKind::Kernel);
        }
    }

    pub fn buffers(&self) -> impl Iterator<Item = BufferUse<'_>> {
        self.buffers.iter().map(
            |(
                _,
                BufferArgument {
                    storage,
                    span,
                    writes,
                },
            )| BufferUse {
                storage,
                span,
                reads: true,
                writes: *writes,
            },
        )
    }

    /// Whether the driver is given it as several launches.
    pub fn has_parts(&self) -> bool {
        (0..3).any(|axis| self.groups.count[axis] > self.part[axis])
    }

    /// # Safety
    /// The kernel touches only what the program has allowed it to.
    pub unsafe fn run(&self, physical: &PhysicalDevice, submission: &mut Submission<'_>) -> Step {
        // An attempt that may not block can be given up and repeated, which only one part can bear.
        if self.has_parts() {
            submission.may_wait_for_device()?;
        }
        let mut with_buffers;
        let mut bytes = &self.bytes;
        if !self.buffers.is_empty() {
            with_buffers = bytes.clone();
            for (at, BufferArgument { storage, span, .. }) in &self.buffers {
                let address = storage
                    .read(physical, submission, span)?
                    .region
                    .start
                    .address
                    .to_ne_bytes();
                with_buffers[*at..][..address.len()].copy_from_slice(&address);
            }
            bytes = &with_buffers;
        }
        for first in self.part_starts() {
            // SAFETY: the same contract.
            unsafe { self.submit_part(first, bytes, submission) }?;
        }
        for (_, buffer) in self.buffers.iter().filter(|(_, buffer)| buffer.writes) {
            buffer.storage.wrote(physical, submission, &buffer.span);
        }
        Ok(())
    }

    /// The first group of each part.
    fn part_starts(&self) -> impl Iterator<Item = [usize; 3]> {
        let along = |axis: usize| (0..self.groups.count[axis]).step_by(self.part[axis]);
        let row = move |y, z| along(0).map(move |x| [x, y, z]);
        along(2).flat_map(move |z| along(1).flat_map(move |y| row(y, z)))
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn submit_part(
        &self,
        first: [usize; 3],
        bytes: &[u8],
        submission: &mut Submission<'_>,
    ) -> Step {
        let (kernel, Groups { count, size }) = (&self.kernel.forms()[self.form], self.groups);
        let grid = Grid {
            offset: self.range.offset.map(|offset| offset as u64),
            size: self.range.global.map(|size| size as u64),
            groups: count.map(|count| count as u32),
            first_group: first.map(|first| first as u32),
            dimensions: self.range.dimensions,
        };
        let grid = kernel.portable.as_ref().map(|_| grid.to_bytes());
        let argument = |range: &Range<u16>| &bytes[range.start.into()..range.end.into()];
        let mut arguments: SmallVec<[&[u8]; 16]> = self.parameters.iter().map(argument).collect();
        arguments.extend(grid.as_ref().map(|grid| &grid[..]));
        let launch = backend::Launch {
            kernel: &*kernel.native,
            dimensions: self.range.dimensions,
            groups: array::from_fn(|axis| self.part[axis].min(count[axis] - first[axis])),
            group_size: size,
            offset: self.range.offset,
            arguments: &arguments,
            local_memory: self.local_memory,
        };
        let command = match self.is_cooperative {
            true => Command::CooperativeLaunch(launch),
            false => Command::Launch(launch),
        };
        // SAFETY: our caller has the program's word for the kernel, and what it names is fenced.
        unsafe { submission.submit(&command, Activity::Kernel(&self.kernel.name)) }
    }
}
