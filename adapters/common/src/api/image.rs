//! Images, and the commands on them. Each is `unsafe` if its caller must keep a pointer valid.

use std::ffi::c_void;
use std::ptr::NonNull;

use core_mem::flags::{Access, Backing};
use core_mem::image::Layout;
use core_mem::region::Span;
use ur_api::backend::{Extent, Pitch};
use ur_api::ur::{self, CommandType, ImageInfo, MemType};
use ur_api::{InfoOut, Result, ensure};

use super::args::{ImageDesc, Out};
use super::enqueue::{EventOut, enqueue};
use super::unanswered;
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::event::EventList;
use crate::object::mem::{Mem, Storage};
use crate::object::queue::Queue;
use crate::work::{Operand, Work};

pub unsafe fn mem_image_create(
    context: Ref<Context>,
    flags: ur::MemFlags,
    &format: &ur::ImageFormat,
    desc: ImageDesc,
    host: *mut c_void,
    out: Out<ur::MemHandle>,
) -> Result<()> {
    let access = Access::of(flags)?;
    let backing = Backing::of(flags, host.cast())?;
    let ImageDesc(desc) = desc;
    ensure!(
        !host.is_null() || (desc.row_pitch == 0 && desc.slice_pitch == 0),
        INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "pitches describe host memory, but pHost is null"
    );
    let layout = layout(&context, format, &desc)?;
    // SAFETY: the program's pointer holds the whole image, and stays valid while the image borrows
    // it.
    let storage = unsafe { Storage::new(context.share(), layout.bytes(), access, backing) }?;
    out.write(Mem::image(storage, layout, access).into_handle())
}

pub(super) fn layout(
    context: &Context,
    format: ur::ImageFormat,
    desc: &ur::ImageDesc,
) -> Result<Layout> {
    let layout = Layout::new(format, desc)?;
    let (size, limit) = (layout.bytes(), context.largest_allocation());
    ensure!(
        size <= limit,
        INVALID_IMAGE_SIZE,
        "the image takes {size} bytes, of at most {limit}"
    );
    Ok(layout)
}

pub fn mem_image_get_info(image: Ref<Mem>, query: ImageInfo, out: InfoOut) -> Result<()> {
    describe(image.layout()?, query, out)
}

/// What a type of image does not have is zero.
pub(super) fn describe(layout: &Layout, query: ImageInfo, out: InfoOut) -> Result<()> {
    let [width, height, slices] = layout.size;
    let only_for = |kinds: &[MemType], value: usize| {
        if kinds.contains(&layout.kind) {
            value
        } else {
            0
        }
    };
    match query {
        ImageInfo::FORMAT => out.value(layout.format),
        ImageInfo::ELEMENT_SIZE => out.value(layout.pixel_size),
        ImageInfo::ROW_PITCH => out.value(layout.pitch.row),
        ImageInfo::SLICE_PITCH => out.value(if layout.has_slices() {
            layout.pitch.slice
        } else {
            0
        }),
        ImageInfo::WIDTH => out.value(width),
        ImageInfo::HEIGHT => out.value(only_for(
            &[MemType::IMAGE2D, MemType::IMAGE2D_ARRAY, MemType::IMAGE3D],
            height,
        )),
        ImageInfo::DEPTH => out.value(only_for(&[MemType::IMAGE3D], slices)),
        ImageInfo::ARRAY_SIZE => out.value(only_for(
            &[MemType::IMAGE1D_ARRAY, MemType::IMAGE2D_ARRAY],
            slices,
        )),
        ImageInfo::NUM_MIP_LEVELS | ImageInfo::NUM_SAMPLES => out.value(0u32),
        _ => unanswered(query),
    }
}

pub unsafe fn enqueue_mem_image_read(
    queue: Ref<Queue>,
    image: Ref<Mem>,
    blocking: bool,
    origin: [usize; 3],
    region: Extent,
    row: usize,
    slice: usize,
    to: NonNull<u8>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let from = pixels(&queue, &image, origin, region)?;
    let target = image.layout()?.on_host(from.span().extent, row, slice)?;
    let work = Work::copy(Operand::at(&queue.context, to, target)?, from)?;
    // SAFETY: the program keeps the region at `to` writable until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_IMAGE_READ,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub unsafe fn enqueue_mem_image_write(
    queue: Ref<Queue>,
    image: Ref<Mem>,
    blocking: bool,
    origin: [usize; 3],
    region: Extent,
    row: usize,
    slice: usize,
    from: NonNull<u8>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let to = pixels(&queue, &image, origin, region)?;
    let source = image.layout()?.on_host(to.span().extent, row, slice)?;
    let work = Work::copy(to, Operand::at(&queue.context, from, source)?)?;
    // SAFETY: the program keeps the region at `from` readable until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_IMAGE_WRITE,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub fn enqueue_mem_image_copy(
    queue: Ref<Queue>,
    from: Ref<Mem>,
    to: Ref<Mem>,
    from_origin: [usize; 3],
    to_origin: [usize; 3],
    region: Extent,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let format = |image: &Mem| {
        image
            .layout()
            .map(|layout| (layout.format.channel_order, layout.format.channel_type))
    };
    let formats = [format(&from)?, format(&to)?];
    ensure!(
        formats[0] == formats[1],
        INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "the images' formats differ: {formats:?}"
    );
    let source = pixels(&queue, &from, from_origin, region)?;
    let target = pixels(&queue, &to, to_origin, region)?;
    // A 1D array's layers are the other image's rows.
    let work = match source.span().extent == target.span().extent {
        true => Work::copy(target, source),
        false => Work::copy(slices_as_rows(target), slices_as_rows(source)),
    }?;
    // SAFETY: it names only images.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_IMAGE_COPY,
            work,
            false,
            after,
            event,
        )
    }
}

fn pixels(queue: &Queue, image: &Mem, origin: [usize; 3], region: Extent) -> Result<Operand> {
    queue
        .context
        .check_owns(&image.storage.context, "the image")?;
    Ok(Operand::Buffer(
        image.storage.clone(),
        image.layout()?.pixels(origin, region)?,
    ))
}

fn slices_as_rows(mut operand: Operand) -> Operand {
    if let Operand::Buffer(_, Span { extent, pitch, .. }) = &mut operand
        && extent.height == 1
    {
        (extent.height, extent.depth) = (extent.depth, 1);
        *pitch = Pitch {
            row: pitch.slice,
            slice: pitch.slice * extent.height,
        };
    }
    operand
}
