use std::ffi::CStr;
use std::ptr::{NonNull, null};

use ur_api::ur::{self, KernelGroupInfo, KernelInfo, KernelSubGroupInfo};
use ur_api::{InfoOut, Result};

use super::args::Out;
use super::launch::{Arguments, nd_range, read_arguments};
use super::unanswered;
use crate::handle::{Object, Ref};
use crate::object::device::Device;
use crate::object::program::{Kernel, Program};
use crate::object::queue::Queue;

pub fn kernel_create(program: Ref<Program>, name: &CStr, out: Out<ur::KernelHandle>) -> Result<()> {
    out.write(Kernel::new(&program, name)?.into_handle())
}

pub fn kernel_retain(kernel: Ref<Kernel>) -> Result<()> {
    kernel.retain();
    Ok(())
}

pub fn kernel_release(kernel: Ref<Kernel>) -> Result<()> {
    kernel.release().map(drop)
}

pub fn kernel_get_info(kernel: Ref<Kernel>, query: KernelInfo, out: InfoOut) -> Result<()> {
    let description = &kernel.forms()[0].description;
    match query {
        KernelInfo::FUNCTION_NAME => out.list(kernel.name.as_bytes_with_nul()),
        KernelInfo::NUM_ARGS if let Some(sizes) = &description.parameters => {
            out.value(sizes.len() as u32)
        }
        KernelInfo::REFERENCE_COUNT => out.value(kernel.references()),
        KernelInfo::CONTEXT => out.value(kernel.program.context.handle()),
        KernelInfo::PROGRAM => out.value(kernel.program.handle()),
        KernelInfo::ATTRIBUTES => out.text(""),
        KernelInfo::NUM_REGS => out.value(description.registers),
        _ => unanswered(query),
    }
}

pub fn kernel_get_group_info(
    kernel: Ref<Kernel>,
    device: Ref<Device>,
    query: KernelGroupInfo,
    out: InfoOut,
) -> Result<()> {
    let form = kernel.on(&device)?;
    let (description, limits) = (&form.description, &device.description().compute);
    match query {
        KernelGroupInfo::GLOBAL_WORK_SIZE => {
            out.value([0, 1, 2].map(|axis| form.most_groups()[axis] * limits.work_item_sizes[axis]))
        }
        KernelGroupInfo::WORK_GROUP_SIZE => out.value(description.largest_group),
        KernelGroupInfo::COMPILE_WORK_GROUP_SIZE => {
            out.value(description.required_group.unwrap_or_default())
        }
        KernelGroupInfo::LOCAL_MEM_SIZE => out.value(description.local_memory),
        KernelGroupInfo::PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            out.value(limits.sub_group_size as usize)
        }
        KernelGroupInfo::PRIVATE_MEM_SIZE => out.value(description.private_memory),
        _ => unanswered(query),
    }
}

pub fn kernel_get_sub_group_info(
    kernel: Ref<Kernel>,
    device: Ref<Device>,
    query: KernelSubGroupInfo,
    out: InfoOut,
) -> Result<()> {
    let form = kernel.on(&device)?;
    let (largest_group, required) = (
        form.description.largest_group as u32,
        form.required_sub_group(),
    );
    let size = required
        .unwrap_or(device.description().compute.sub_group_size)
        .max(1);
    out.value(match query {
        KernelSubGroupInfo::MAX_SUB_GROUP_SIZE => size,
        KernelSubGroupInfo::MAX_NUM_SUB_GROUPS => largest_group.div_ceil(size),
        KernelSubGroupInfo::SUB_GROUP_SIZE_INTEL => required.unwrap_or(0),
        // No source can demand a number of sub-groups.
        _ => 0,
    })
}

/// A group that the kernel cannot run with fits no times.
///
/// # Safety
/// `group` is good for `dimensions` sizes.
pub unsafe fn kernel_suggest_max_cooperative_group_count(
    kernel: Ref<Kernel>,
    device: Ref<Device>,
    dimensions: u32,
    group: NonNull<usize>,
    local_memory: usize,
    out: Out<u32>,
) -> Result<()> {
    let form = kernel.on(&device)?;
    // SAFETY: the same contract.
    let group = unsafe { nd_range(dimensions, null(), group.as_ptr(), null()) }?.global;
    let needed = local_memory.saturating_add(form.description.local_memory);
    if form.check_group_size(group).is_err()
        || needed as u64 > device.description().compute.local_memory
    {
        return out.write(0);
    }
    let items = group.into_iter().product();
    out.write((device.driver).resident_groups(&*form.native, items, local_memory)? as u32)
}

/// Every kernel may already reach all USM, and the rest is a hint.
pub fn kernel_set_exec_info(
    _: Ref<Kernel>,
    _: ur::KernelExecInfo,
    _: usize,
    _: Option<ur::KernelExecInfoProperties>,
    _: NonNull<u8>,
) -> Result<()> {
    Ok(())
}

/// # Safety
/// Each pointer is good for `dimensions` sizes.
pub unsafe fn kernel_get_suggested_local_work_size(
    kernel: Ref<Kernel>,
    queue: Ref<Queue>,
    dimensions: u32,
    offset: NonNull<usize>,
    global: NonNull<usize>,
    out: NonNull<usize>,
) -> Result<()> {
    (queue.context).check_owns(&kernel.program.context, "hKernel")?;
    // SAFETY: the same contract.
    unsafe {
        let range = nd_range(dimensions, offset.as_ptr(), global.as_ptr(), null())?;
        let group = kernel
            .on(&queue.device)?
            .suggest_group(range.global.map(|size| size.max(1)));
        out.as_ptr().copy_from(group.as_ptr(), dimensions as usize);
    }
    Ok(())
}

/// # Safety
/// Each pointer is good for `dimensions` sizes.
pub unsafe fn kernel_get_suggested_local_work_size_with_args(
    kernel: Ref<Kernel>,
    queue: Ref<Queue>,
    dimensions: u32,
    offset: NonNull<usize>,
    global: NonNull<usize>,
    given: &[ur::ExpKernelArgProperties],
    out: NonNull<usize>,
) -> Result<()> {
    // SAFETY: the same contract.
    unsafe {
        read_arguments(&queue.context, given, &mut Arguments::new())?;
        kernel_get_suggested_local_work_size(kernel, queue, dimensions, offset, global, out)
    }
}
