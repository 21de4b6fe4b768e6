//! One entry point, and a pipeline for each shape in which it has been launched.

use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use rspirv::spirv::Decoration;
use ur_api::backend::{Kernel, KernelDescription, Launch};
use ur_api::ur::Status;
use ur_api::{Result, bail, ensure};

use super::check::Module;
use super::reflect::{Axis, EntryPoint};
use super::refuse;
use super::sizes::{Decorations, Sizes};
use crate::gpu::Gpu;
use crate::memory::Memory;
use crate::pipeline::{Dispatch, MOST_ARGUMENTS, Pipeline, argument_room};
use crate::variants::{Shape, Variants};

/// The id of the specialisation constant that is given the bytes of local memory that a launch adds.
const LOCAL_BYTES: u32 = 1000;
/// Those bytes are rounded up to this, so that they hold whole elements of any vector type.
const LOCAL_GRAIN: usize = 32;

pub struct VulkanKernel {
    entry: EntryPoint,
    description: KernelDescription,
    /// The bytes of push constants that it reads.
    argument_size: usize,
    takes_local_memory: bool,
    pipelines: Variants,
    module: Arc<Module>,
    gpu: Arc<Gpu>,
}

impl VulkanKernel {
    pub fn new(gpu: &Arc<Gpu>, module: &Arc<Module>, entry: EntryPoint) -> Result<Self> {
        let (name, limits) = (&entry.name, &gpu.physical.properties.limits);
        let places = entry.parameters.iter().chain(&entry.global_offset);
        let argument_size = places.map(|place| place.end).max().unwrap_or(0);
        let room = argument_room(&gpu.physical);
        if argument_size > room {
            refuse!(
                "{name:?} has {argument_size} bytes of push constants, and the device takes {room}"
            );
        }
        let least = entry.group.map(|axis| match axis {
            Axis::Fixed(size) => size,
            Axis::Chosen(_) => 1,
        });
        let largest_group = limits.max_compute_work_group_invocations as usize;
        let fits = |axis: usize| {
            (1..=limits.max_compute_work_group_size[axis] as usize).contains(&least[axis])
        };
        if !(0..3).all(fits) || least.iter().product::<usize>() > largest_group {
            refuse!("{name:?} has work-groups of {least:?}, which the device cannot run");
        }
        let is_fixed = entry
            .group
            .iter()
            .all(|axis| matches!(axis, Axis::Fixed(_)));

        let decorations = Decorations::of(&module.parsed);
        let mut ids = module
            .parsed
            .types_global_values
            .iter()
            .filter_map(|instruction| instruction.result_id);
        let mut kernel = Self {
            description: KernelDescription {
                parameters: Some(entry.parameters.iter().map(|place| place.len()).collect()),
                largest_group: if is_fixed {
                    least.iter().product()
                } else {
                    largest_group
                },
                required_group: is_fixed.then_some(least),
                ..Default::default()
            },
            argument_size: argument_size.next_multiple_of(4),
            takes_local_memory: ids
                .any(|id| decorations.number(id, None, Decoration::SpecId) == Some(LOCAL_BYTES)),
            entry,
            pipelines: Variants::default(),
            module: module.clone(),
            gpu: gpu.clone(),
        };
        let shape = Shape {
            group: least,
            local_bytes: 0,
        };
        kernel.description.local_memory =
            kernel.local_memory(&kernel.constants(shape, 0))? as usize;
        // Building one now puts the driver's verdict in the log.
        match kernel.pipeline(shape) {
            Ok(_) => Ok(kernel),
            Err(why) if why.is_out_of_memory() || why.status() == Status::DEVICE_LOST => Err(why),
            Err(why) => refuse!("{why}"),
        }
    }

    pub fn name(&self) -> &CStr {
        &self.entry.name
    }

    pub fn dispatch(&self, memory: &Memory, launch: &Launch<'_>) -> Result<Dispatch> {
        let mut buffer = [0; MOST_ARGUMENTS];
        for (place, &bytes) in self.entry.parameters.iter().zip(launch.arguments) {
            // Eight bytes may be a pointer into the host window, which the shader cannot translate.
            let pointer = bytes.try_into().map(u64::from_ne_bytes);
            let address = pointer.map(|pointer| memory.device_address(pointer).to_ne_bytes());
            buffer[place.clone()]
                .copy_from_slice(address.as_ref().map_or(bytes, |address| address));
        }
        let (name, offset) = (self.name(), launch.offset);
        match (&self.entry.global_offset, offset.map(u32::try_from)) {
            (Some(place), [Ok(x), Ok(y), Ok(z)]) => {
                buffer[place.clone()]
                    .copy_from_slice([x, y, z].map(u32::to_ne_bytes).as_flattened());
            }
            (Some(_), _) => bail!(INVALID_VALUE, "the offset {offset:?} does not fit 32 bits"),
            (None, _) => ensure!(
                offset == [0; 3],
                UNSUPPORTED_FEATURE,
                "{name:?} has no push constant `global_offset` for the offset {offset:?}"
            ),
        }
        let shape = Shape {
            group: launch.group_size,
            local_bytes: launch.local_memory.next_multiple_of(LOCAL_GRAIN),
        };
        Ok(Dispatch {
            arguments: buffer,
            size: self.argument_size,
            ..Dispatch::new(self.pipeline(shape)?, launch)
        })
    }

    fn pipeline(&self, shape: Shape) -> Result<Arc<Pipeline>> {
        self.pipelines
            .get_or_build(shape, |shape| self.build(shape))
    }

    fn build(&self, shape: Shape) -> Result<Pipeline> {
        let name = self.name();
        for (axis, size) in self.entry.group.iter().zip(shape.group) {
            if let Axis::Fixed(fixed) = *axis {
                let group = shape.group;
                ensure!(
                    size == fixed,
                    INVALID_WORK_GROUP_SIZE,
                    "{name:?} has a fixed {fixed} where {group:?} has {size}"
                );
            }
        }
        ensure!(
            self.takes_local_memory || shape.local_bytes == 0,
            UNSUPPORTED_FEATURE,
            "{name:?} has no specialisation constant {LOCAL_BYTES} for the local memory of a launch"
        );
        // An array cannot be empty.
        let constants = self.constants(shape, LOCAL_GRAIN);
        let needed = self.local_memory(&constants)?;
        let limit = self
            .gpu
            .physical
            .properties
            .limits
            .max_compute_shared_memory_size;
        ensure!(
            needed <= limit.into(),
            OUT_OF_RESOURCES,
            "{name:?} needs {needed} bytes of local memory, of {limit}"
        );
        // SAFETY: the module has been checked, as far as it can be, and binds no descriptor.
        unsafe { Pipeline::new(&self.gpu, &self.module.words, name, &constants) }
    }

    fn constants(&self, shape: Shape, least_local_bytes: usize) -> Vec<(u32, u32)> {
        let mut constants = vec![(LOCAL_BYTES, shape.local_bytes.max(least_local_bytes) as u32)];
        for (axis, size) in self.entry.group.iter().zip(shape.group) {
            if let Axis::Chosen(id) = *axis {
                constants.push((id, size as u32));
            }
        }
        constants
    }

    fn local_memory(&self, constants: &[(u32, u32)]) -> Result<u64> {
        let sizes = Sizes::of(&self.module.parsed, constants);
        let mut locals = self.entry.locals.iter();
        match locals.try_fold(0, |sum: u64, &local| sum.checked_add(sizes.size(local)?)) {
            Some(total) => Ok(total),
            None => refuse!(
                "the size of the local memory of {:?} cannot be worked out",
                self.name()
            ),
        }
    }
}

impl Kernel for VulkanKernel {
    fn description(&self) -> &KernelDescription {
        &self.description
    }

    fn follows_stored_pointers(&self) -> bool {
        self.module.follows_stored_pointers
    }
}

impl fmt::Debug for VulkanKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}
