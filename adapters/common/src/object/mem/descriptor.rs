//! An image and a sampler, in the translator's terms.

use core_mem::image::{Layout, channels, word_size};
use ferrule_jit::{Image, Sampler};
use ur_api::ur::{self, ImageChannelOrder as Order};

pub fn describe_image(layout: &Layout, pixels: usize) -> Image {
    let channels = channels(layout.format);
    Image {
        pixels: pixels as u64,
        row_pitch: layout.pitch.row as u64,
        slice_pitch: layout.pitch.slice as u64,
        size: layout.size.map(|size| size as u32),
        places: channels.map(|channel| channel.place),
        widths: channels.map(|channel| channel.bits),
        pixel_size: layout.pixel_size as u32,
        word_size: word_size(layout.format.channel_type) as u32,
        // SPIR-V numbers the types alike, but not the orders.
        channel_type: layout.format.channel_type.0,
        channel_order: match layout.format.channel_order {
            Order::R => 0,
            Order::A => 1,
            Order::ABGR => 19,
            Order::SRGBA => 17,
            order if order.0 > Order::ABGR.0 => order.0 - 1,
            order => order.0,
        },
        sampler: Sampler::default(),
    }
}

pub fn describe_sampler(
    is_normalised: bool,
    filter: ur::SamplerFilterMode,
    addressing: [ur::SamplerAddressingMode; 3],
) -> Sampler {
    let is_linear = filter == ur::SamplerFilterMode::LINEAR;
    // SPIR-V numbers the modes alike.
    Sampler::new(is_normalised, is_linear, addressing.map(|mode| mode.0))
}
