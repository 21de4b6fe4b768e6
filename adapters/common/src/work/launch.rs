//! A kernel launch, checked against its kernel.

use std::ops::Range;
use std::sync::Arc;

use core_mem::region::Span;
use ferrule_trace::Activity;
use smallvec::SmallVec;
use ur_api::backend::{self, Command};
use ur_api::{Result, ensure};

use super::BufferUse;
use super::footprint::Footprint;
use crate::memory::PhysicalDevice;
use crate::object::device::Device;
use crate::object::mem::Storage;
use crate::object::program::Kernel;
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

pub struct Launch {
    kernel: Arc<Kernel>,
    form: usize,
    range: NdRange,
    groups: [usize; 3],
    group_size: [usize; 3],
    local_memory: usize,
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
            Self::Buffer(_) | Self::Local(_) => None,
        }
    }
}

impl Launch {
    /// `local_memory` is what the launch asks for before any argument does.
    pub fn new(
        kernel: Arc<Kernel>,
        device: &Device,
        range: NdRange,
        arguments: &[Argument],
        mut local_memory: usize,
    ) -> Result<Box<Self>> {
        let form = kernel.form_index(device)?;
        let on_device = &kernel.forms()[form];
        let group_size = range
            .group
            .unwrap_or_else(|| on_device.suggest_group(range.global));
        let groups = on_device.count_groups(range.global, group_size)?;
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

        if on_device.portable.is_some() {
            let start = bytes.len() as u16;
            bytes.extend(range.offset.into_iter().flat_map(usize::to_ne_bytes));
            parameters.push(start..bytes.len() as u16);
        }

        let needed = local_memory.saturating_add(on_device.description.local_memory);
        let limit = device.description().compute.local_memory as usize;
        ensure!(
            needed <= limit,
            OUT_OF_RESOURCES,
            "{name:?} needs {needed} bytes of local memory, of {limit}"
        );
        if on_device.portable.is_some() && local_memory != 0 {
            let items: usize = group_size.iter().product();
            local_memory += (LOCAL_SLACK * (items + 1)).min(limit - needed);
        }
        Ok(Box::new(Self {
            footprint: Footprint::of(&kernel.program.context, on_device, arguments),
            kernel,
            form,
            range,
            groups,
            group_size,
            local_memory,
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

    /// # Safety
    /// The kernel touches only what the program has allowed it to.
    pub unsafe fn run(&self, physical: &PhysicalDevice, submission: &mut Submission<'_>) -> Step {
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
        let argument = |range: &Range<u16>| &bytes[range.start.into()..range.end.into()];
        let arguments: SmallVec<[&[u8]; 16]> = self.parameters.iter().map(argument).collect();
        let launch = backend::Launch {
            kernel: &*self.kernel.forms()[self.form].native,
            dimensions: self.range.dimensions,
            groups: self.groups,
            group_size: self.group_size,
            offset: self.range.offset,
            arguments: &arguments,
            local_memory: self.local_memory,
        };
        // SAFETY: our caller has the program's word for the kernel, and what it names is fenced.
        unsafe {
            submission.submit(
                &Command::Launch(launch),
                Activity::Kernel(&self.kernel.name),
            )
        }?;
        for (_, buffer) in self.buffers.iter().filter(|(_, buffer)| buffer.writes) {
            buffer.storage.wrote(physical, submission, &buffer.span);
        }
        Ok(())
    }
}
