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
