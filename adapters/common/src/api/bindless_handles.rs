//! Bindless image handles. Each is the address of the image's description, in device memory.

use std::ptr::NonNull;

use core_mem::image::{Layout, word_size};
use core_mem::region::Span;
use ferrule_jit::{Image, Sampler};
use ur_api::backend::MemoryKind;
use ur_api::ur;
use ur_api::{Result, ensure, error};

use super::args::{ImageDesc, Out, chained, known};
use super::bindless::{layout, pitched_layout};
use super::capabilities::takes_images;
use crate::handle::Ref;
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::mem::{describe_image, describe_sampler};
use crate::object::usm::{self, Request};
use crate::work::{Operand, Work};

pub fn bindless_images_unsampled_image_create_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    memory: usize,
    &format: &ur::ImageFormat,
    desc: ImageDesc,
    out: Out<usize>,
) -> Result<()> {
    let image = describe(&context, &device, memory, format, desc)?;
    out.write(create(&context, &device, image)?)
}

/// # Safety
/// The sampler's chain is valid.
pub unsafe fn bindless_images_sampled_image_create_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    memory: usize,
    &format: &ur::ImageFormat,
    desc: ImageDesc,
    sampler: ur::SamplerDesc,
    out: Out<usize>,
) -> Result<()> {
    let image = Image {
        // SAFETY: the same contract.
        sampler: unsafe { sampler_of(&sampler) }?,
        ..describe(&context, &device, memory, format, desc)?
    };
    out.write(create(&context, &device, image)?)
}

/// Like any USM, the description outlasts the kernels that may still use it.
pub fn bindless_images_unsampled_image_handle_destroy_exp(
    context: Ref<Context>,
    _: Ref<Device>,
    handle: usize,
) -> Result<()> {
    ensure!(
        context.image_handles.lock().remove(&handle),
        INVALID_VALUE,
        "{handle:#x} is no image handle of this context"
    );
    usm::free(&context, handle)
}

pub use bindless_images_unsampled_image_handle_destroy_exp as bindless_images_sampled_image_handle_destroy_exp;

pub fn bindless_images_get_image_unsampled_handle_support_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: ImageDesc,
    &format: &ur::ImageFormat,
    kind: ur::ExpImageMemType,
    out: Out<ur::Bool>,
) -> Result<()> {
    let fits = |layout: Layout| kind == ur::ExpImageMemType::OPAQUE_HANDLE || !layout.has_slices();
    out.write((takes_images(&device) && layout(&context, format, desc).is_ok_and(fits)).into())
}

pub use bindless_images_get_image_unsampled_handle_support_exp as bindless_images_get_image_sampled_handle_support_exp;

/// # Safety
/// The chain is valid.
unsafe fn sampler_of(desc: &ur::SamplerDesc) -> Result<Sampler> {
    // SAFETY: the same contract.
    let each = unsafe { chained::<ur::ExpSamplerAddrModes>(desc.p_next) };
    let modes = each.map_or([desc.addressing_mode; 3], |each| each.addr_modes);
    for mode in modes {
        known(mode, "the sampler's addressing")?;
    }
    let filter = known(desc.filter_mode, "the sampler's filter")?;
    Ok(describe_sampler(desc.normalized_coords, filter, modes))
}

/// `memory` is image memory of that description, or else USM with its pitches.
fn describe(
    context: &Context,
    device: &Device,
    memory: usize,
    format: ur::ImageFormat,
    desc: ImageDesc,
) -> Result<Image> {
    context.check_has(device)?;
    ensure!(
        takes_images(device),
        UNSUPPORTED_FEATURE,
        "the device's kernels take no images"
    );
    let allocated = context.bindless_images.lock().get(&memory).copied();
    let layout = match allocated {
        Some(own) => {
            let wanted = layout(context, format, desc)?;
            ensure!(
                (own.size, own.pixel_size) == (wanted.size, wanted.pixel_size),
                INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "the memory is for {:?} pixels of {} bytes",
                own.size,
                own.pixel_size
            );
            Layout {
                pitch: own.pitch,
                ..wanted
            }
        }
        None => pitched_layout(context, format, desc)?,
    };
    let word = word_size(format.channel_type);
    ensure!(
        (memory | layout.pitch.row | layout.pitch.slice).is_multiple_of(word),
        UNSUPPORTED_ALIGNMENT,
        "the image's address and pitches must be multiples of {word}"
    );
    let is_usm = usm::find(context, memory).is_some();
    let pointer = NonNull::new(memory as *mut u8).filter(|_| is_usm);
    let unusable = || error!(INVALID_MEM_OBJECT, "{memory:#x} is no memory of the device");
    let (located, _) = usm::resolve(context, pointer.ok_or_else(unusable)?, layout.whole())?;
    let region = located.as_seen_by(device.physical).ok_or_else(unusable)?;
    Ok(describe_image(&layout, region.start.address))
}

fn create(context: &Context, device: &Ref<Device>, image: Image) -> Result<usize> {
    let request = Request {
        kind: MemoryKind::Device,
        device: Some(device.share()),
        pool: None,
        size: Image::BYTES,
        alignment: 0,
    };
    let (handle, bytes) = (usm::allocate(context, request)?, image.to_bytes());
    let upload = || {
        let side = |address: usize| {
            let pointer = NonNull::new(address as *mut u8).unwrap_or(NonNull::dangling());
            Operand::at(context, pointer, Span::line(0, Image::BYTES))
        };
        let copy = Work::copy(side(handle)?, side(bytes.as_ptr().expose_provenance())?)?;
        // SAFETY: `run_now` waits for the copy, which `bytes` and the new allocation outlive.
        (device.physical).run_now(|submission| unsafe { copy.run(device.physical, submission) })
    };
    upload().inspect_err(|_| drop(usm::free(context, handle)))?;
    context.image_handles.lock().insert(handle);
    Ok(handle)
}
