//! A kernel launch, checked against its kernel.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use core_mem::region::Span;
use ferrule_jit::{Grid, Image, LaunchWords, Sampler};
use ferrule_trace::Activity;
use smallvec::SmallVec;
use ur_api::backend::{self, Command, Region};
use ur_api::{Result, bail, ensure};

use super::BufferUse;
use super::footprint::Footprint;
use crate::memory::PhysicalDevice;
use crate::object::device::Device;
use crate::object::mem::Storage;
use crate::object::program::{Groups, Kernel, Outline, Variant};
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
    /// Whether no variant may run in the kernel's stead.
    pub is_plain: bool,
}

pub struct Launch {
    kernel: Arc<Kernel>,
    form: usize,
    range: NdRange,
    groups: Groups,
    local_memory: usize,
    is_cooperative: bool,
    is_plain: bool,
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
        if is_cooperative {
            let count = groups.count;
            let most = (device.driver).resident_groups(&*on_device.native, items, local_memory)?;
            ensure!(
                count.into_iter().fold(1, usize::saturating_mul) <= most,
                OUT_OF_RESOURCES,
                "{count:?} groups of {name:?} must run at once, and only {most} can"
            );
        }
        // Made in its place, as it is too large to move on this path.
        Ok(Box::write(
            Box::new_uninit(),
            Self {
                footprint: Footprint::of(&kernel.program.context, on_device, arguments),
                kernel,
                form,
                range,
                groups,
                local_memory,
                is_cooperative,
                // A variant might leave room for fewer groups at once.
                is_plain: options.is_plain || is_cooperative,
                bytes,
                parameters,
                buffers,
            },
        ))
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

    /// Whether the driver is given it as several launches, unless a variant runs.
    pub fn has_parts(&self) -> bool {
        self.part(&*self.kernel.forms()[self.form].native, self.groups.count) != self.groups.count
    }

    /// # Safety
    /// The kernel touches only what the program has allowed it to.
    pub unsafe fn run(&self, physical: &PhysicalDevice, submission: &mut Submission<'_>) -> Step {
        // The CPU would give up this attempt anyway, which must not count as a launch.
        if physical.description().transfers.runs_on_host && !submission.is_recording() {
            submission.may_wait_for_device()?;
        }
        let (mut with_buffers, mut regions) = (SmallVec::new(), Vec::new());
        let mut bytes = &self.bytes;
        if !self.buffers.is_empty() {
            with_buffers.extend_from_slice(bytes);
            for (at, BufferArgument { storage, span, .. }) in &self.buffers {
                let region = storage.read(physical, submission, span)?.region;
                let address = region.start.address.to_ne_bytes();
                regions.push(region);
                with_buffers[*at..][..address.len()].copy_from_slice(&address);
            }
            bytes = &with_buffers;
        }
        let variant = self.variant(bytes, &regions);
        let native = variant.map_or(&*self.kernel.forms()[self.form].native, |variant| {
            &*variant.native
        });
        let mut count = self.groups.count;
        count[0] = count[0].div_ceil(1 << variant.map_or(0, |variant| variant.merged_log2));
        let part = self.part(native, count);
        // An attempt that may not block can be given up and repeated, which only one part can bear.
        if part != count {
            submission.may_wait_for_device()?;
        }
        let argument = |range: &Range<u16>| &bytes[range.start.into()..range.end.into()];
        let globals = variant.into_iter().flat_map(|variant| &variant.globals);
        let arguments =
            (self.parameters.iter().map(argument)).chain(globals.map(|address| &address[..]));
        let along = |axis: usize| (0..count[axis]).step_by(part[axis]);
        for z in along(2) {
            for y in along(1) {
                for first in along(0).map(|x| [x, y, z]) {
                    let groups = array::from_fn(|axis| part[axis].min(count[axis] - first[axis]));
                    // SAFETY: the same contract, and a variant does what the kernel would.
                    unsafe {
                        self.submit_part(
                            native,
                            &self.grid(count, first),
                            groups,
                            arguments.clone(),
                            submission,
                        )
                    }?;
                }
            }
        }
        for (_, buffer) in self.buffers.iter().filter(|(_, buffer)| buffer.writes) {
            buffer.storage.wrote(physical, submission, &buffer.span);
        }
        Ok(())
    }

    /// It is chosen as the launch runs, so one that has waited in a queue gets the latest.
    #[inline]
    fn variant(&self, arguments: &[u8], buffers: &[Region]) -> Option<&Variant> {
        let variants =
            (self.kernel.forms()[self.form].variants.as_ref()).filter(|_| !self.is_plain)?;
        let (grid, size) = (
            self.grid(self.groups.count, [0; 3]),
            self.groups.size.map(|size| size as u64),
        );
        let launch = LaunchWords::new(&grid, size, self.footprint.pointees(buffers), arguments);
        let outline = Outline {
            items: self.range.global.into_iter().fold(1, usize::saturating_mul),
            group_size: self.groups.size,
            has_many_groups: launch.has_many_groups(),
            local_memory: self.local_memory,
        };
        variants.choose(&launch, outline)
    }

    /// The most groups that the driver is given at once. It may take several parts to cover them all.
    fn part(&self, native: &dyn backend::Kernel, count: [usize; 3]) -> [usize; 3] {
        let (form, size) = (&self.kernel.forms()[self.form], self.groups.size);
        if self.is_cooperative || form.portable.is_none() {
            return count;
        }
        let most = form.physical.description().compute.work_groups;
        let mut room = native.most_items_at_once() / size.iter().product::<usize>();
        array::from_fn(|axis| {
            // AMD's hardware counts the work-items along an axis in 32 bits.
            let limit = most[axis].min(u32::MAX as usize / size[axis]);
            let count = count[axis].min(limit).min(room).max(1);
            room /= count;
            count
        })
    }

    fn grid(&self, count: [usize; 3], first: [usize; 3]) -> Grid {
        Grid {
            offset: self.range.offset.map(|offset| offset as u64),
            size: self.range.global.map(|size| size as u64),
            groups: count.map(|count| count as u32),
            first_group: first.map(|first| first as u32),
            dimensions: self.range.dimensions,
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn submit_part<'a>(
        &self,
        kernel: &dyn backend::Kernel,
        grid: &Grid,
        groups: [usize; 3],
        arguments: impl Iterator<Item = &'a [u8]>,
        submission: &mut Submission<'_>,
    ) -> Step {
        let portable = self.kernel.forms()[self.form].portable.as_ref();
        let grid = portable.map(|_| grid.to_bytes());
        let mut all = SmallVec::<[&[u8]; 16]>::new();
        arguments.for_each(|argument| all.push(argument));
        all.extend(grid.as_ref().map(|grid| &grid[..]));
        let launch = backend::Launch {
            kernel,
            dimensions: self.range.dimensions,
            groups,
            group_size: self.groups.size,
            offset: self.range.offset,
            arguments: &all,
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
