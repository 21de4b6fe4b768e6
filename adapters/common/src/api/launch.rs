//! The arguments of a kernel launch, for queues and command buffers alike.

use std::ffi::c_void;

use core_mem::flags::Access;
use smallvec::SmallVec;
use ur_api::ur::{self, CommandType, ExpKernelArgType as Kind};
use ur_api::{Result, ensure};

use super::Sampler;
use super::args::{FromRaw, Optional, chained, known, list, typed};
use super::enqueue::{EventOut, enqueue};
use crate::driver::libsycl;
use crate::handle::Ref;
use crate::object::context::Context;
use crate::object::event::EventList;
use crate::object::mem::{Mem, describe_image};
use crate::object::program::Kernel;
use crate::object::queue::Queue;
use crate::work::{Argument, BufferArgument, LaunchOptions, NdRange, PARAMETER_SPACE, Work};

pub(super) type Arguments = SmallVec<[Argument; 8]>;

/// # Safety
/// Each pointer is null or good for `dimensions` sizes, and the kernel touches only live memory.
pub unsafe fn enqueue_kernel_launch_with_args_exp(
    queue: Ref<Queue>,
    kernel: Ref<Kernel>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
    given: &[ur::ExpKernelArgProperties],
    properties: Option<ur::KernelLaunchExtProperties>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    queue
        .context
        .check_owns(&kernel.program.context, "hKernel")?;
    // SAFETY: the program passes valid sizes and arguments, and a kernel that touches only live
    // memory.
    unsafe {
        let range = nd_range(dimensions, offset, global, group)?;
        let mut arguments = Arguments::new();
        read_arguments(&queue.context, given, &mut arguments)?;
        let options = properties.map(|properties| options(&properties));
        let work = Work::launch(
            kernel.share(),
            &queue.device,
            range,
            &arguments,
            options.transpose()?.unwrap_or_default(),
        )?;
        enqueue(
            &queue,
            CommandType::KERNEL_LAUNCH,
            work,
            false,
            after,
            event,
        )
    }
}

/// # Safety
/// Each pointer is null or good for `dimensions` sizes.
pub(super) unsafe fn nd_range(
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
) -> Result<NdRange> {
    ensure!(
        !global.is_null(),
        INVALID_NULL_POINTER,
        "pGlobalWorkSize is null"
    );
    ensure!(
        (1..=3).contains(&dimensions),
        INVALID_WORK_DIMENSION,
        "workDim is {dimensions}"
    );
    // SAFETY: the same contract.
    let [offset, global, group] = unsafe {
        [
            sizes(offset, dimensions, 0),
            sizes(global, dimensions, 1),
            sizes(group, dimensions, 1),
        ]
    };
    let (offset, global) = (offset.unwrap_or_default(), global.unwrap_or_default());
    ensure!(
        !global.contains(&0) || libsycl::is_caller(),
        INVALID_WORK_DIMENSION,
        "the global size is {global:?}"
    );
    ensure!(
        (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some()),
        INVALID_VALUE,
        "{global:?} work-items at {offset:?} wrap around"
    );
    Ok(NdRange {
        dimensions,
        offset,
        global,
        group,
    })
}

unsafe fn sizes(given: *const usize, dimensions: u32, unused: usize) -> Option<[usize; 3]> {
    if given.is_null() {
        return None;
    }
    let mut sizes = [unused; 3];
    // SAFETY: our caller passes `dimensions` readable sizes, and `dimensions` is at most three.
    unsafe { sizes.as_mut_ptr().copy_from(given, dimensions as usize) };
    Some(sizes)
}

/// Fills an empty list with the arguments in the order of their indices, of which none may be
/// missing. Returning so large a list would cost a tenth of a launch.
///
/// # Safety
/// Each argument's value is what its type says.
pub(super) unsafe fn read_arguments(
    context: &Context,
    given: &[ur::ExpKernelArgProperties],
    arguments: &mut Arguments,
) -> Result<()> {
    let mut ordered = SmallVec::<[_; 16]>::new();
    ordered.extend(typed(given, "an entry of pArgs")?);
    ordered.sort_by_key(|argument| argument.index);
    for ur::ExpKernelArgProperties {
        ty,
        index,
        size,
        value,
        ..
    } in ordered.iter()
    {
        // SAFETY: the type says which member of the union is set.
        let argument = unsafe {
            match known(*ty, "an argument's type")? {
                Kind::VALUE => by_value(value.value, *size)?,
                Kind::POINTER => Argument::pointer(value.pointer.addr()),
                Kind::MEM_OBJ => buffer(
                    context,
                    value.mem_obj_tuple.h_mem,
                    value.mem_obj_tuple.flags,
                )?,
                Kind::LOCAL => local(*size)?,
                _ => {
                    let sampler = Ref::<Sampler>::from_raw(value.sampler, "an argument's sampler")?;
                    context.check_owns(&sampler.context, "an argument's sampler")?;
                    Argument::Sampler(sampler.for_kernels())
                }
            }
        };
        let next = arguments.len();
        ensure!(
            *index as usize <= next,
            INVALID_KERNEL_ARGUMENT_INDEX,
            "argument {next} is missing"
        );
        // Of two with one index, the later counts.
        arguments.truncate(*index as usize);
        arguments.push(argument);
    }
    Ok(())
}

/// # Safety
/// `value` is null or readable for `size` bytes.
pub(super) unsafe fn by_value(value: *const c_void, size: usize) -> Result<Argument> {
    ensure!(
        (1..=PARAMETER_SPACE).contains(&size),
        INVALID_KERNEL_ARGUMENT_SIZE,
        "an argument has {size} bytes"
    );
    // SAFETY: the same contract.
    Ok(Argument::Value(SmallVec::from_slice(unsafe {
        list(value.cast(), size, "an argument's value")
    }?)))
}

pub(super) fn local(size: usize) -> Result<Argument> {
    ensure!(
        size != 0 || libsycl::is_caller(),
        INVALID_KERNEL_ARGUMENT_SIZE,
        "a local-memory argument has no bytes"
    );
    Ok(Argument::Local(size.max(1)))
}

/// # Safety
/// `handle` is null or live.
pub(super) unsafe fn buffer(
    context: &Context,
    handle: ur::MemHandle,
    flags: ur::MemFlags,
) -> Result<Argument> {
    let access = Access::of(known(flags, "an argument's flags")?)?;
    // SAFETY: the same contract.
    let Optional::<Mem>(Some(buffer)) =
        (unsafe { FromRaw::from_raw(handle, "an argument's hMem") })?
    else {
        return Ok(Argument::pointer(0));
    };
    context.check_owns(&buffer.storage.context, "an argument's hMem")?;
    let memory = BufferArgument {
        storage: buffer.storage.clone(),
        span: buffer.span(),
        writes: access != Access::ReadOnly && buffer.access != Access::ReadOnly,
    };
    Ok(match buffer.as_image() {
        Some(layout) => Argument::Image(memory, Box::new(describe_image(layout, 0))),
        None => Argument::Buffer(memory),
    })
}

/// # Safety
/// The properties head a valid chain.
unsafe fn options(properties: &ur::KernelLaunchExtProperties) -> Result<LaunchOptions> {
    let flags = known(properties.flags, "launchPropList->flags")?;
    // SAFETY: the specification requires `p_next` to be null or to head a valid chain.
    let (cluster, memory) = unsafe {
        (
            chained::<ur::KernelLaunchClusterProperty>(properties.p_next),
            chained::<ur::KernelLaunchWorkgroupProperty>(properties.p_next),
        )
    };
    ensure!(
        cluster.is_none(),
        UNSUPPORTED_FEATURE,
        "cluster launches are not supported"
    );
    Ok(LaunchOptions {
        local_memory: memory.map_or(0, |memory| memory.workgroup_mem_size),
        is_cooperative: flags.contains(ur::KernelLaunchFlags::COOPERATIVE),
        is_plain: false,
    })
}
