//! Before 2026.2, a program may set a kernel's arguments one by one, and then launch it with none.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use smallvec::SmallVec;
use ur_api::layouts::{KernelLaunchProperty, KernelLaunchPropertyId as Property};
use ur_api::ur::{self, ExpKernelArgType as Kind, KernelLaunchFlags};
use ur_api::{Result, ensure, error};

use crate::api::args::{Links, Optional, Out, known, list};
use crate::api::{self, Sampler};
use crate::handle::{Object, Ref};
use crate::object::event::EventList;
use crate::object::mem::Mem;
use crate::object::program::{Kernel, Preset};
use crate::object::queue::Queue;
use crate::work::PARAMETER_SPACE;
use crate::work::command_buffer::CommandBuffer;

/// # Safety
/// `value` is readable for `size` bytes.
pub unsafe fn set_value(
    kernel: Ref<Kernel>,
    index: u32,
    size: usize,
    _: Option<ur::KernelArgValueProperties>,
    value: NonNull<u8>,
) -> Result<()> {
    ensure!(
        (1..=PARAMETER_SPACE).contains(&size),
        INVALID_KERNEL_ARGUMENT_SIZE,
        "argSize is {size}"
    );
    // SAFETY: the specification requires `value` to point to `size` readable bytes.
    let bytes = unsafe { list(value.as_ptr(), size, "pArgValue") }?;
    set(&kernel, index, Preset::Value(SmallVec::from_slice(bytes)))
}

pub fn set_local(
    kernel: Ref<Kernel>,
    index: u32,
    size: usize,
    _: Option<ur::KernelArgLocalProperties>,
) -> Result<()> {
    set(&kernel, index, Preset::Local(size))
}

pub fn set_pointer(
    kernel: Ref<Kernel>,
    index: u32,
    _: Option<ur::KernelArgPointerProperties>,
    pointer: *const c_void,
) -> Result<()> {
    set(&kernel, index, Preset::Pointer(pointer.expose_provenance()))
}

pub fn set_sampler(
    kernel: Ref<Kernel>,
    index: u32,
    _: Option<ur::KernelArgSamplerProperties>,
    sampler: Ref<Sampler>,
) -> Result<()> {
    set(&kernel, index, Preset::Sampler(sampler.handle()))
}

pub fn set_mem(
    kernel: Ref<Kernel>,
    index: u32,
    properties: Option<ur::KernelArgMemObjProperties>,
    Optional(mem): Optional<Mem>,
) -> Result<()> {
    let flags = properties.map_or_else(ur::MemFlags::empty, |given| given.memory_access);
    let flags = known(flags, "pProperties->memoryAccess")?;
    let preset = mem.map_or(Preset::Pointer(0), |mem| {
        Preset::Mem(Arc::downgrade(&mem), flags)
    });
    set(&kernel, index, preset)
}

fn set(kernel: &Kernel, index: u32, preset: Preset) -> Result<()> {
    let parameters = kernel.forms()[0].description.parameters.as_ref();
    let count = parameters.map_or(PARAMETER_SPACE, Vec::len);
    let index = index as usize;
    ensure!(
        index < count,
        INVALID_KERNEL_ARGUMENT_INDEX,
        "{:?} has no argument {index}",
        kernel.name
    );
    let mut presets = kernel.presets.lock();
    if presets.len() <= index {
        presets.resize(index + 1, None);
    }
    presets[index] = Some(preset);
    Ok(())
}

/// Calls `launch` with the arguments that are set now, as 2026.2 passes them.
fn with_presets(
    kernel: Ref<Kernel>,
    launch: impl FnOnce(Ref<Kernel>, &[ur::ExpKernelArgProperties]) -> Result<()>,
) -> Result<()> {
    // A copy, since a launch may block, and another thread may set the next launch's meanwhile.
    let presets: SmallVec<[_; 16]> = kernel.presets.lock().iter().cloned().collect();
    let mut buffers = SmallVec::<[Arc<Mem>; 8]>::new();
    let mut arguments = SmallVec::<[_; 16]>::new();
    for (index, preset) in (0..).zip(&presets) {
        let Some(preset) = preset else { continue };
        let mut value = ur::ExpKernelArgValue::default();
        let (ty, size) = match preset {
            Preset::Value(bytes) => {
                value.value = bytes.as_ptr().cast();
                (Kind::VALUE, bytes.len())
            }
            Preset::Pointer(address) => {
                value.pointer = ptr::with_exposed_provenance(*address);
                (Kind::POINTER, size_of::<usize>())
            }
            Preset::Local(size) => (Kind::LOCAL, *size),
            Preset::Sampler(sampler) => {
                value.sampler = *sampler;
                (Kind::SAMPLER, size_of::<usize>())
            }
            Preset::Mem(mem, flags) => {
                let mem = mem.upgrade().filter(|mem| mem.references() != 0);
                let mem = mem.ok_or_else(|| {
                    error!(
                        INVALID_MEM_OBJECT,
                        "the buffer of argument {index} has been released"
                    )
                })?;
                value.mem_obj_tuple = ur::ExpKernelArgMemObjTuple {
                    h_mem: mem.handle(),
                    flags: *flags,
                };
                buffers.push(mem);
                (Kind::MEM_OBJ, size_of::<usize>())
            }
        };
        arguments.push(ur::ExpKernelArgProperties {
            ty,
            index,
            size,
            value,
            ..Default::default()
        });
    }
    launch(kernel, &arguments)
}

/// # Safety
/// Each pointer is null or good for `dimensions` sizes, and the kernel touches only live memory.
pub unsafe fn launch(
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
    properties: Option<ur::KernelLaunchExtProperties>,
    after: EventList,
    event: Option<Out<ur::EventHandle>>,
) -> Result<()> {
    // SAFETY: the program keeps that contract, and `with_presets` keeps the arguments alive.
    with_presets(kernel, |kernel, arguments| unsafe {
        api::enqueue_kernel_launch_with_args_exp(
            queue, kernel, dimensions, offset, global, group, arguments, properties, after, event,
        )
    })
}

/// 2025.3 lists the properties that later releases chain.
///
/// # Safety
/// As for [`launch`].
pub unsafe fn launch_with_property_list(
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
    listed: &[KernelLaunchProperty],
    after: EventList,
    event: Option<Out<ur::EventHandle>>,
) -> Result<()> {
    let mut properties = ur::KernelLaunchExtProperties::default();
    let (mut cluster, mut memory) = (None, None);
    for KernelLaunchProperty { id, value } in listed {
        // SAFETY: the id says which member of the union is set.
        unsafe {
            match known(*id, "a launch property's id")? {
                Property::COOPERATIVE => {
                    (properties.flags).set(KernelLaunchFlags::COOPERATIVE, value.cooperative != 0);
                }
                Property::OPPORTUNISTIC_QUEUE_SERIALIZE => properties.flags.set(
                    KernelLaunchFlags::OPPORTUNISTIC_QUEUE_SERIALIZE,
                    value.opportunistic_queue_serialize != 0,
                ),
                Property::CLUSTER_DIMENSION => {
                    cluster = Some(ur::KernelLaunchClusterProperty {
                        cluster_dim: value.cluster_dim,
                        ..Default::default()
                    });
                }
                Property::WORK_GROUP_MEMORY => {
                    memory = Some(ur::KernelLaunchWorkgroupProperty {
                        workgroup_mem_size: value.workgroup_mem_size,
                        ..Default::default()
                    });
                }
                _ => {}
            }
        }
    }
    if let Some(cluster) = &mut cluster {
        properties.p_next = ptr::from_mut(cluster).cast();
    }
    if let Some(memory) = &mut memory {
        memory.p_next = properties.p_next;
        properties.p_next = ptr::from_mut(memory).cast();
    }
    let properties = Some(properties);
    // SAFETY: the same contract, and the chain lives until the call returns.
    unsafe {
        launch(
            queue, kernel, dimensions, offset, global, group, properties, after, event,
        )
    }
}

/// # Safety
/// As for [`launch`], and `alternatives` is null or points to `count` live handles.
pub unsafe fn append_launch(
    buffer: Ref<CommandBuffer>,
    kernel: Ref<Kernel>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
    count: u32,
    alternatives: *mut ur::KernelHandle,
    links: Links,
) -> Result<()> {
    // SAFETY: the program keeps that contract, and `with_presets` keeps the arguments alive.
    with_presets(kernel, |kernel, arguments| unsafe {
        api::command_buffer_append_kernel_launch_with_args_exp(
            buffer,
            kernel,
            dimensions,
            offset,
            global,
            group,
            arguments,
            count,
            alternatives,
            links,
        )
    })
}
