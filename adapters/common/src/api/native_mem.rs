//! Native handles of buffers and images.
//!
//! Each import is `unsafe` because the program must pass a live native handle of the right kind.

use std::sync::Arc;

use core_mem::flags::Access;
use core_mem::image::Layout;
use ur_api::ur::{self, NativeHandle};
use ur_api::{Result, ensure};

use super::args::{ImageDesc, Optional, Out, Owned};
use super::image::layout;
use super::native::Known;
use crate::handle::opencl;
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::mem::{Adopted, Mem, Storage};
use crate::schedule::Command;

pub fn mem_get_native_handle(
    mem: Ref<Mem>,
    Optional(device): Optional<Device>,
    out: Out<NativeHandle>,
) -> Result<()> {
    let context = &mem.storage.context;
    device
        .iter()
        .try_for_each(|device| context.check_has(device))?;
    if !context.has_native_handles() {
        return out.write(opencl::handle(&mem));
    }
    ensure!(
        device.is_some() || context.physical_devices.len() == 1,
        INVALID_NULL_HANDLE,
        "hDevice is null, but the context has several devices"
    );
    if !Command::is_running() {
        mem.storage.usage().fence().wait_for_success()?;
    }
    let physical = device.map_or(context.physical_devices[0], |device| device.physical);
    let address = mem.storage.lend(physical, &mem.span())?;
    context.adapter().exposed.memory.note(address, &mem);
    out.write(address)
}

pub unsafe fn mem_buffer_create_with_native_handle(
    native: NativeHandle,
    context: Ref<Context>,
    owned: Owned,
    out: Out<ur::MemHandle>,
) -> Result<()> {
    // SAFETY: the same contract.
    unsafe { import(native, &context, None, owned, out) }
}

pub unsafe fn mem_image_create_with_native_handle(
    native: NativeHandle,
    context: Ref<Context>,
    &format: &ur::ImageFormat,
    ImageDesc(desc): ImageDesc,
    owned: Owned,
    out: Out<ur::MemHandle>,
) -> Result<()> {
    let layout = layout(&context, format, &desc)?;
    // SAFETY: the same contract.
    unsafe { import(native, &context, Some(layout), owned, out) }
}

unsafe fn import(
    native: NativeHandle,
    context: &Arc<Context>,
    image: Option<Layout>,
    owned: Owned,
    out: Out<ur::MemHandle>,
) -> Result<()> {
    let adapter = context.adapter();
    let known = match adapter.exposed.memory.find(native) {
        Some(mem) => Known::Exposed(mem),
        None if context.has_native_handles() || adapter.allocations.find(native).is_some() => {
            return out.write(adopt(native, context, image, owned)?.into_handle());
        }
        // SAFETY: on an OpenCL platform, our caller passes a live OpenCL memory object.
        None => Known::OpenCl(unsafe { opencl::object::<Mem>(native) }?),
    };
    match image {
        None => known.object().check_is_buffer()?,
        Some(asked) => {
            let shape = |layout: &Layout| {
                (
                    layout.kind,
                    layout.size,
                    layout.format.channel_order,
                    layout.format.channel_type,
                )
            };
            ensure!(
                shape(known.object().layout()?) == shape(&asked),
                INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "hNativeMem is an image of another format or size"
            );
        }
    }
    known.import(context, |mem| &mem.storage.context, owned, out)
}

fn adopt(
    address: usize,
    context: &Arc<Context>,
    image: Option<Layout>,
    Owned(owned): Owned,
) -> Result<Arc<Mem>> {
    let mut memory = Adopted::at(context, address)?;
    let (size, needed) = (memory.size, image.map_or(0, |layout| layout.bytes()));
    ensure!(
        needed <= size,
        INVALID_IMAGE_SIZE,
        "the image takes {needed} bytes, but hNativeMem has {size}"
    );
    if owned {
        memory.own()?;
    }
    let storage = Storage::adopt(context.clone(), memory);
    let mem = match image {
        Some(layout) => Mem::image(storage, layout, Access::ReadWrite),
        None => Mem::new(storage, 0, size, Access::ReadWrite),
    };
    if owned {
        context.adapter().exposed.memory.note(address, &mem);
    }
    Ok(mem)
}
