//! Bindless image memory, which is device USM with a layout.

use std::ffi::c_void;
use std::ptr::NonNull;

use core_mem::image::{Layout, pixel_size};
use core_mem::{pool, region};
use ur_api::backend::{Extent, MemoryKind, Pitch};
use ur_api::ur::{self, CommandType, ExpImageCopyInputTypes as Sides, ImageInfo};
use ur_api::{InfoOut, Result, ensure, error};

use super::args::{FromRaw, ImageDesc, Optional, Out, extent};
use super::enqueue::{EventOut, enqueue};
use super::{image, usm_device_alloc};
use crate::handle::Ref;
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::EventList;
use crate::object::queue::Queue;
use crate::object::usm::shared::{self, Purpose};
use crate::object::usm::{self, Request, UsmPool};
use crate::work::{Operand, Work};

/// Rows of pitched USM start where an allocation could.
pub(super) const PITCH_ALIGNMENT: usize = pool::ALIGNMENT;

/// # Safety
/// The descriptor's chain is valid.
pub unsafe fn usm_pitched_alloc_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Option<ur::UsmDesc>,
    pool: Optional<UsmPool>,
    width: usize,
    height: usize,
    _element_size: usize,
    out: Out<*mut c_void>,
    pitch_out: Out<usize>,
) -> Result<()> {
    let pitch = width
        .checked_next_multiple_of(PITCH_ALIGNMENT)
        .unwrap_or(usize::MAX);
    // SAFETY: the same contract.
    unsafe {
        usm_device_alloc(
            context,
            device,
            desc,
            pool,
            pitch.saturating_mul(height),
            out,
        )
    }?;
    pitch_out.write(pitch)
}

pub fn bindless_images_image_allocate_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    &format: &ur::ImageFormat,
    desc: ImageDesc,
    out: Out<usize>,
) -> Result<()> {
    context.check_has(&device)?;
    let layout = layout(&context, format, desc)?;
    let request = Request {
        kind: MemoryKind::Device,
        device: Some(device.share()),
        pool: None,
        size: layout.bytes(),
        alignment: 0,
    };
    let address = usm::allocate(&context, request)?;
    context.bindless_images.lock().insert(address, layout);
    out.write(address)
}

pub fn bindless_images_image_free_exp(
    context: Ref<Context>,
    _: Ref<Device>,
    image: usize,
) -> Result<()> {
    context
        .bindless_images
        .lock()
        .remove(&image)
        .ok_or_else(|| unknown(image))?;
    match shared::free(&context, image, |purpose| purpose == Purpose::Mapped) {
        true => Ok(()),
        false => usm::free(&context, image),
    }
}

/// # Safety
/// `value` is null or has room for the answer: this query is given no size.
pub unsafe fn bindless_images_image_get_info_exp(
    context: Ref<Context>,
    image: usize,
    query: ImageInfo,
    value: *mut c_void,
    size: *mut usize,
) -> Result<()> {
    // SAFETY: the same contract.
    let out = unsafe { InfoOut::new(if value.is_null() { 0 } else { usize::MAX }, value, size) }?;
    image::describe(&find(&context, image)?, query, out)
}

pub fn bindless_images_get_image_memory_handle_type_support_exp(
    context: Ref<Context>,
    _: Ref<Device>,
    desc: ImageDesc,
    &format: &ur::ImageFormat,
    kind: ur::ExpImageMemType,
    out: Out<ur::Bool>,
) -> Result<()> {
    let fits = |layout: Layout| kind == ur::ExpImageMemType::OPAQUE_HANDLE || !layout.has_slices();
    out.write(layout(&context, format, desc).is_ok_and(fits).into())
}

/// The first coordinate of each offset, and the width, are in bytes.
///
/// # Safety
/// Each side is image memory, or a pointer that stays valid until the copy ends.
pub unsafe fn bindless_images_image_copy_exp(
    queue: Ref<Queue>,
    from: NonNull<u8>,
    to: NonNull<u8>,
    from_desc: ImageDesc,
    to_desc: ImageDesc,
    &from_format: &ur::ImageFormat,
    &to_format: &ur::ImageFormat,
    region: ur::ExpImageCopyRegion,
    direction: ur::ExpImageCopyFlags,
    sides: Sides,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    ensure!(
        direction.bits().is_power_of_two(),
        INVALID_VALUE,
        "{direction:?} is not one direction"
    );
    let sizes = [pixel_size(from_format)?, pixel_size(to_format)?];
    ensure!(
        sizes[0] == sizes[1],
        INVALID_ARGUMENT,
        "the pixels differ in size: {sizes:?} bytes"
    );
    // libsycl leaves the dimensions that an image lacks at zero.
    let Extent {
        width,
        height,
        depth,
    } = extent(region.copy_extent);
    let extent = Extent {
        width,
        height: height.max(1),
        depth: depth.max(1),
    };

    let side = |pointer: NonNull<u8>, is_image: bool, ImageDesc(desc), offset| -> Result<Operand> {
        // SAFETY: an offset holds no pointer.
        let origin = unsafe { FromRaw::from_raw(offset, "an offset") }?;
        let span = match is_image {
            true => find(&queue.context, pointer.addr().get())?.part(origin, extent),
            false => region::rect(
                origin,
                extent,
                linear_pitch(&desc, sizes[0], origin, extent),
            ),
        };
        Operand::at(&queue.context, pointer, span?)
    };
    let from = side(
        from,
        matches!(sides, Sides::IMAGE_TO_MEM | Sides::IMAGE_TO_IMAGE),
        from_desc,
        region.src_offset,
    )?;
    let to = side(
        to,
        matches!(sides, Sides::MEM_TO_IMAGE | Sides::IMAGE_TO_IMAGE),
        to_desc,
        region.dst_offset,
    )?;
    // SAFETY: the program keeps each side that is a pointer valid until the copy ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_IMAGE_COPY,
            Work::copy(to, from)?,
            false,
            after,
            event,
        )
    }
}

/// The pitches of linear memory that a descriptor describes, as far as a copy needs them.
fn linear_pitch(
    desc: &ur::ImageDesc,
    pixel_size: usize,
    [_, y, z]: [usize; 3],
    extent: Extent,
) -> Pitch {
    let or = |given, otherwise| if given == 0 { otherwise } else { given };
    let row = or(desc.row_pitch, desc.width.saturating_mul(pixel_size));
    let slice = or(desc.slice_pitch, row.saturating_mul(desc.height.max(1)));
    match (y == 0 && extent.height == 1, z == 0 && extent.depth == 1) {
        (true, true) => Pitch { row: 0, slice: 0 },
        (_, true) => Pitch { row, slice: 0 },
        _ => Pitch { row, slice },
    }
}

pub(super) fn layout(
    context: &Context,
    format: ur::ImageFormat,
    ImageDesc(mut desc): ImageDesc,
) -> Result<Layout> {
    ensure!(
        desc.num_mip_level <= 1
            && ![
                ur::MemType::IMAGE_CUBEMAP_EXP,
                ur::MemType::IMAGE_GATHER_EXP
            ]
            .contains(&desc.ty),
        UNSUPPORTED_FEATURE,
        "mipmaps, cubemaps and gather images are not supported"
    );
    // The memory is ours to lay out.
    (desc.num_mip_level, desc.row_pitch, desc.slice_pitch) = (0, 0, 0);
    image::layout(context, format, &desc)
}

/// Likewise over memory that is not ours, and so has the descriptor's pitches.
pub(super) fn pitched_layout(
    context: &Context,
    format: ur::ImageFormat,
    desc: ImageDesc,
) -> Result<Layout> {
    let (row, slice) = (desc.0.row_pitch, desc.0.slice_pitch);
    let mut layout = layout(context, format, desc)?;
    layout.pitch = layout.on_host(layout.whole().extent, row, slice)?.pitch;
    Ok(layout)
}

fn find(context: &Context, image: usize) -> Result<Layout> {
    context
        .bindless_images
        .lock()
        .get(&image)
        .copied()
        .ok_or_else(|| unknown(image))
}

fn unknown(image: usize) -> ur_api::Error {
    error!(
        INVALID_MEM_OBJECT,
        "{image:#x} is no image memory of this context"
    )
}
