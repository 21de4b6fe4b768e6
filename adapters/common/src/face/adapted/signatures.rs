//! Calls that have since gained a parameter, or whose values have changed.

use std::ffi::CStr;
use std::ptr::NonNull;

use core_mem::image::pixel_size;
use ur_api::layouts::DEVICE_INFO_2026_1;
use ur_api::ur::{self, ExpImageCopyInputTypes as Sides, ExpProgramFlags};
use ur_api::{InfoOut, Result};

use crate::api;
use crate::api::args::{ImageDesc, Out};
use crate::handle::Ref;
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::EventList;
use crate::object::program::Program;
use crate::object::queue::Queue;

const NO_FLAGS: ExpProgramFlags = ExpProgramFlags::empty();

pub unsafe fn build_without_flags(
    program: Ref<Program>,
    count: u32,
    devices: *mut ur::DeviceHandle,
    options: Option<&CStr>,
) -> Result<()> {
    // SAFETY: the specification requires `devices` to point to `count` live handles.
    unsafe { api::program_build_exp(program, count, devices, NO_FLAGS, options) }
}

pub unsafe fn compile_without_flags(
    program: Ref<Program>,
    count: u32,
    devices: *mut ur::DeviceHandle,
    options: Option<&CStr>,
) -> Result<()> {
    // SAFETY: the specification requires `devices` to point to `count` live handles.
    unsafe { api::program_compile_exp(program, count, devices, NO_FLAGS, options) }
}

pub unsafe fn link_without_flags(
    context: Ref<Context>,
    count: u32,
    devices: *mut ur::DeviceHandle,
    inputs: &[ur::ProgramHandle],
    options: Option<&CStr>,
    out: Out<ur::ProgramHandle>,
) -> Result<()> {
    // SAFETY: the specification requires `count` live devices, and live input programs.
    unsafe { api::program_link_exp(context, count, devices, NO_FLAGS, inputs, options, out) }
}

/// 2025.3 counts along a row in pixels, and does not say which sides are images.
pub unsafe fn copy_image_by_pixels(
    queue: Ref<Queue>,
    from: NonNull<u8>,
    to: NonNull<u8>,
    from_desc: ImageDesc,
    to_desc: ImageDesc,
    from_format: &ur::ImageFormat,
    to_format: &ur::ImageFormat,
    mut region: ur::ExpImageCopyRegion,
    direction: ur::ExpImageCopyFlags,
    after: EventList,
    event: Option<Out<ur::EventHandle>>,
) -> Result<()> {
    let pixel = pixel_size(*from_format)? as u64;
    for along_row in [
        &mut region.src_offset.x,
        &mut region.dst_offset.x,
        &mut region.copy_extent.width,
    ] {
        *along_row = along_row.saturating_mul(pixel);
    }
    let is_image = |side: NonNull<u8>| {
        let images = queue.context.bindless_images.lock();
        images.contains_key(&side.addr().get())
    };
    let sides = match (is_image(from), is_image(to)) {
        (false, false) => Sides::MEM_TO_MEM,
        (false, true) => Sides::MEM_TO_IMAGE,
        (true, false) => Sides::IMAGE_TO_MEM,
        (true, true) => Sides::IMAGE_TO_IMAGE,
    };
    // SAFETY: the program keeps each side that is a pointer valid until the copy ends.
    unsafe {
        api::bindless_images_image_copy_exp(
            queue,
            from,
            to,
            from_desc,
            to_desc,
            from_format,
            to_format,
            region,
            direction,
            sides,
            after,
            event,
        )
    }
}

pub fn renumbered_device_info(
    device: Ref<Device>,
    query: ur::DeviceInfo,
    out: InfoOut,
) -> Result<()> {
    let renumbered = DEVICE_INFO_2026_1.iter().find(|(old, _)| *old == query.0);
    let query = renumbered.map_or(query, |(_, new)| ur::DeviceInfo(*new));
    api::device_get_info(device, query, out)
}
