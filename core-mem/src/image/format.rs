use ur_api::ur::{Enumerated, ImageChannelOrder as Order, ImageChannelType as Type, ImageFormat};
use ur_api::{Result, ensure, error};

/// The bytes in one pixel. A pairing of order and type that means nothing is unsupported.
pub fn pixel_size(format: ImageFormat) -> Result<usize> {
    let ImageFormat {
        channel_order: order,
        channel_type: kind,
    } = format;
    ensure!(
        order.is_known() && kind.is_known(),
        INVALID_ENUMERATION,
        "{order:?} of {kind:?} is not defined"
    );
    let size = match order {
        Order::RGB | Order::RGBX if packed_size(kind).is_some() => packed_size(kind),
        Order::BGRA | Order::ARGB | Order::ABGR => {
            channel_size(kind).filter(|size| *size == 1).map(|_| 4)
        }
        Order::SRGBA => (kind == Type::UNORM_INT8).then_some(4),
        Order::INTENSITY | Order::LUMINANCE => channel_size(kind).filter(|_| !is_integer(kind)),
        Order::A | Order::R => channel_size(kind),
        Order::RG | Order::RA | Order::RX => channel_size(kind).map(|size| 2 * size),
        Order::RGB | Order::RGX => channel_size(kind).map(|size| 3 * size),
        _ => channel_size(kind).map(|size| 4 * size),
    };
    size.ok_or_else(|| {
        error!(
            UNSUPPORTED_IMAGE_FORMAT,
            "{order:?} cannot be stored as {kind:?}"
        )
    })
}

/// Where a pixel keeps one of red, green, blue and alpha.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    /// Its lowest bit.
    pub place: u8,
    /// Zero if the format lacks it.
    pub bits: u8,
}

/// Red, green, blue and alpha, for a format that has a [`pixel_size`].
pub fn channels(format: ImageFormat) -> [Channel; 4] {
    let packed = |[red, green, blue]: [u8; 3]| {
        [(green + blue, red), (blue, green), (0, blue), (0, 0)]
            .map(|(place, bits)| Channel { place, bits })
    };
    let bits = match format.channel_type {
        Type::UNORM_SHORT_565 => return packed([5, 6, 5]),
        Type::UNORM_SHORT_555 => return packed([5; 3]),
        Type::INT_101010 => return packed([10; 3]),
        kind => 8 * word_size(kind) as u8,
    };
    // What each word of a pixel gives.
    let words: &[&str] = match format.channel_order {
        Order::A => &["a"],
        Order::R | Order::RX => &["r"],
        Order::RG | Order::RGX => &["r", "g"],
        Order::RA => &["r", "a"],
        Order::RGB | Order::RGBX => &["r", "g", "b"],
        Order::BGRA => &["b", "g", "r", "a"],
        Order::ARGB => &["a", "r", "g", "b"],
        Order::ABGR => &["a", "b", "g", "r"],
        Order::INTENSITY => &["rgba"],
        Order::LUMINANCE => &["rgb"],
        _ => &["r", "g", "b", "a"],
    };
    ['r', 'g', 'b', 'a'].map(|name| {
        let word = words.iter().position(|word| word.contains(name));
        let place = word.map(|word| word as u8 * bits);
        place.map_or_else(Channel::default, |place| Channel { place, bits })
    })
}

/// The bytes of a channel, or of a pixel that is packed.
pub fn word_size(kind: Type) -> usize {
    channel_size(kind).or(packed_size(kind)).unwrap_or(1)
}

fn channel_size(kind: Type) -> Option<usize> {
    match kind {
        Type::SNORM_INT8 | Type::UNORM_INT8 | Type::SIGNED_INT8 | Type::UNSIGNED_INT8 => Some(1),
        Type::SNORM_INT16
        | Type::UNORM_INT16
        | Type::SIGNED_INT16
        | Type::UNSIGNED_INT16
        | Type::HALF_FLOAT => Some(2),
        Type::SIGNED_INT32 | Type::UNSIGNED_INT32 | Type::FLOAT => Some(4),
        _ => None,
    }
}

/// For the types that hold three channels in one word.
fn packed_size(kind: Type) -> Option<usize> {
    match kind {
        Type::UNORM_SHORT_565 | Type::UNORM_SHORT_555 => Some(2),
        Type::INT_101010 => Some(4),
        _ => None,
    }
}

fn is_integer(kind: Type) -> bool {
    (Type::SIGNED_INT8.0..=Type::UNSIGNED_INT32.0).contains(&kind.0)
}
