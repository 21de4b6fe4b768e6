//! What OpenCL's specification says that reading an image gives, in doubles.

use ImageChannelOrder as Order;
use ImageChannelType as Type;
use SamplerAddressingMode as Mode;

use crate::client::*;

pub type Colour = [f64; 4];

pub struct Picture {
    pub format: ImageFormat,
    /// Pixels, rows, and slices or layers.
    pub size: [usize; 3],
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub is_normalised: bool,
    pub is_linear: bool,
    pub modes: [Mode; 3],
}

pub fn is_integer(ty: Type) -> bool {
    ty.name().unwrap().contains("SIGNED")
}

fn stored(order: Order) -> &'static str {
    match order {
        Order::INTENSITY => "I",
        Order::LUMINANCE => "L",
        _ => order.name().unwrap().trim_start_matches('S'),
    }
}

fn packed_bits(ty: Type) -> Option<[u32; 3]> {
    match ty {
        Type::UNORM_SHORT_565 => Some([5, 6, 5]),
        Type::UNORM_SHORT_555 => Some([5, 5, 5]),
        Type::INT_101010 => Some([10, 10, 10]),
        _ => None,
    }
}

pub fn word_size(ty: Type) -> usize {
    match ty {
        Type::FLOAT | Type::INT_101010 | Type::SIGNED_INT32 | Type::UNSIGNED_INT32 => 4,
        _ if ty.name().unwrap().ends_with("INT8") => 1,
        _ => 2,
    }
}

pub fn pixel_size(format: ImageFormat) -> usize {
    let words = packed_bits(format.channel_type).map_or(stored(format.channel_order).len(), |_| 1);
    words * word_size(format.channel_type)
}

fn word(bytes: &[u8]) -> u32 {
    (bytes.iter().rev()).fold(0, |word, byte| word << 8 | u32::from(*byte))
}

fn decode(ty: Type, bytes: &[u8]) -> f64 {
    let (raw, bits) = (word(bytes), 8 * bytes.len() as i32);
    let signed = f64::from((raw << (32 - bits)) as i32 >> (32 - bits));
    match ty {
        Type::FLOAT => f32::from_bits(raw).into(),
        Type::HALF_FLOAT => {
            let magnitude = f64::from(raw & 1023 | 1024) * 2f64.powi((raw >> 10 & 31) as i32 - 25);
            magnitude.copysign(signed)
        }
        Type::UNORM_INT8 | Type::UNORM_INT16 => f64::from(raw) / (2f64.powi(bits) - 1.0),
        Type::SNORM_INT8 | Type::SNORM_INT16 => (signed / (2f64.powi(bits - 1) - 1.0)).max(-1.0),
        Type::SIGNED_INT8 | Type::SIGNED_INT16 | Type::SIGNED_INT32 => signed,
        _ => raw.into(),
    }
}

impl Picture {
    pub fn pixel(&self, place: [i64; 3]) -> Colour {
        let (ty, order) = (self.format.channel_type, self.format.channel_order);
        let (names, size) = (stored(order), pixel_size(self.format));
        if !(0..3).all(|axis| (0..self.size[axis] as i64).contains(&place[axis])) {
            return [0.0, 0.0, 0.0, f64::from(!names.contains(['A', 'X', 'I']))];
        }
        let [x, y, z] = place.map(|it| it as usize);
        let bytes = &self.bytes[((z * self.size[1] + y) * self.size[0] + x) * size..][..size];
        let mut colour = [0.0, 0.0, 0.0, 1.0];
        if let Some(widths) = packed_bits(ty) {
            let mut rest = word(bytes);
            for channel in [2, 1, 0] {
                let most = (1 << widths[channel]) - 1;
                colour[channel] = f64::from(rest & most) / f64::from(most);
                rest >>= widths[channel];
            }
            return colour;
        }
        for (name, bytes) in names.chars().zip(bytes.chunks(word_size(ty))) {
            let channels = match name {
                'I' => 0..4,
                'L' => 0..3,
                _ => "RGBA".find(name).map_or(0..0, |it| it..it + 1),
            };
            colour[channels].fill(decode(ty, bytes));
        }
        for c in colour[..3].iter_mut().filter(|_| order == Order::SRGBA) {
            *c = match *c <= 0.04045 {
                true => *c / 12.92,
                false => ((*c + 0.055) / 1.055).powf(2.4),
            };
        }
        colour
    }

    /// With fewer than three `axes`, the last coordinate is a layer.
    pub fn sample(&self, how: Sampling, axes: usize, place: [f64; 3]) -> Colour {
        let taps = |axis: usize| match self.size[axis] as i64 {
            size if axis < axes => taps(how, how.modes[axis], place[axis], size),
            size => vec![(
                (place[axis].round_ties_even() as i64).clamp(0, size - 1),
                1.0,
            )],
        };
        let mut sum = [0.0; 4];
        for (x, along_x) in taps(0) {
            for (y, along_y) in taps(1) {
                for (z, along_z) in taps(2) {
                    let (colour, weight) = (self.pixel([x, y, z]), along_x * along_y * along_z);
                    (0..4).for_each(|channel| sum[channel] += weight * colour[channel]);
                }
            }
        }
        sum
    }
}

/// The pixels that count along one axis, each with its weight.
fn taps(how: Sampling, mode: Mode, s: f64, size: i64) -> Vec<(i64, f64)> {
    let place = |index: i64| match mode {
        Mode::CLAMP => index,
        Mode::REPEAT => index.rem_euclid(size),
        Mode::MIRRORED_REPEAT => {
            let index = index.rem_euclid(2 * size);
            index.min(2 * size - 1 - index)
        }
        _ => index.clamp(0, size - 1),
    };
    let u = if how.is_normalised {
        s * size as f64
    } else {
        s
    };
    if !how.is_linear {
        return vec![(place(u.floor() as i64), 1.0)];
    }
    let (first, weight) = ((u - 0.5).floor() as i64, (u - 0.5).rem_euclid(1.0));
    vec![(place(first), 1.0 - weight), (place(first + 1), weight)]
}
