//! Images as pitched linear memory: formats, descriptors, and the spans that commands name.

mod format;

use ur_api::backend::{Extent, Pitch};
use ur_api::ur::{ImageDesc, ImageFormat, MemType};
use ur_api::{Result, bail, ensure, error};

pub use format::{Channel, channels, pixel_size, word_size};

use crate::region::{self, Span};

/// The most pixels along a side of a 1D or 2D image.
pub const LONGEST_SIDE: usize = 1 << 16;
pub const LONGEST_3D_SIDE: usize = 1 << 14;
pub const MOST_LAYERS: usize = 2048;

/// Where an image's pixels lie. Layers are its slices, so a 1D array has one row in each.
#[derive(Clone, Copy)]
pub struct Layout {
    pub kind: MemType,
    pub format: ImageFormat,
    pub pixel_size: usize,
    /// In pixels, rows and slices.
    pub size: [usize; 3],
    pub pitch: Pitch,
}

impl Layout {
    /// Checks a descriptor. The extents and pitches that its type does not use are ignored.
    pub fn new(format: ImageFormat, desc: &ImageDesc) -> Result<Self> {
        let ImageDesc {
            ty: kind,
            width,
            height,
            depth,
            array_size: layers,
            ..
        } = *desc;
        let (size, limits) = match kind {
            MemType::IMAGE1D => ([width, 1, 1], [LONGEST_SIDE, 1, 1]),
            MemType::IMAGE1D_ARRAY => ([width, 1, layers], [LONGEST_SIDE, 1, MOST_LAYERS]),
            MemType::IMAGE2D => ([width, height, 1], [LONGEST_SIDE, LONGEST_SIDE, 1]),
            MemType::IMAGE2D_ARRAY => (
                [width, height, layers],
                [LONGEST_SIDE, LONGEST_SIDE, MOST_LAYERS],
            ),
            MemType::IMAGE3D => ([width, height, depth], [LONGEST_3D_SIDE; 3]),
            _ => bail!(
                INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "images of type {kind:?} are not supported"
            ),
        };
        ensure!(
            desc.num_mip_level == 0 && desc.num_samples == 0,
            INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "an image cannot have {} mip levels and {} samples",
            desc.num_mip_level,
            desc.num_samples
        );
        let pixel_size = pixel_size(format)?;
        ensure!(
            (0..3).all(|axis| (1..=limits[axis]).contains(&size[axis])),
            INVALID_IMAGE_SIZE,
            "{kind:?} of {size:?} is empty, or beyond {limits:?}"
        );
        ensure!(
            desc.row_pitch.is_multiple_of(pixel_size),
            INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "rowPitch is {}, not whole pixels of {pixel_size} bytes",
            desc.row_pitch
        );
        let mut layout = Self {
            kind,
            format,
            pixel_size,
            size,
            pitch: Pitch { row: 0, slice: 0 },
        };
        let whole = layout.on_host(layout.extent(size), desc.row_pitch, desc.slice_pitch);
        layout.pitch = whole
            .map_err(|cause| error!(INVALID_IMAGE_FORMAT_DESCRIPTOR, "{cause}"))?
            .pitch;
        Ok(layout)
    }

    /// Every pixel, and none of the padding.
    pub fn whole(&self) -> Span {
        Span {
            start: 0,
            extent: self.extent(self.size),
            pitch: self.pitch,
        }
    }

    /// From the first pixel to the last.
    pub fn bytes(&self) -> usize {
        self.whole().span()
    }

    pub fn has_slices(&self) -> bool {
        !matches!(self.kind, MemType::IMAGE1D | MemType::IMAGE2D)
    }

    /// The span of a box of pixels as `urEnqueueMemImage*` gives it: a 1D array's layer comes second.
    pub fn pixels(&self, mut origin: [usize; 3], region: Extent) -> Result<Span> {
        let mut size = [region.width, region.height, region.depth];
        if self.kind == MemType::IMAGE1D_ARRAY {
            origin.swap(1, 2);
            size.swap(1, 2);
        }
        origin[0] = origin[0].saturating_mul(self.pixel_size);
        self.part(origin, self.extent(size))
    }

    /// The span of a box whose first coordinate and width are in bytes.
    pub fn part(&self, origin: [usize; 3], extent: Extent) -> Result<Span> {
        let whole = self.extent(self.size);
        let sides = [
            (extent.width, whole.width),
            (extent.height, whole.height),
            (extent.depth, whole.depth),
        ];
        let fits = |(start, (size, limit)): (usize, (usize, usize))| {
            start <= limit && size <= limit - start
        };
        ensure!(
            origin.into_iter().zip(sides).all(fits),
            INVALID_SIZE,
            "{extent:?} at {origin:?} leaves an image of {whole:?}"
        );
        region::rect(origin, extent, self.pitch)
    }

    /// The span of host memory that holds a box of this image, with the caller's pitches.
    pub fn on_host(&self, extent: Extent, row: usize, slice: usize) -> Result<Span> {
        let slice = if self.has_slices() { slice } else { 0 };
        region::rect([0; 3], extent, Pitch { row, slice })
    }

    fn extent(&self, [width, height, depth]: [usize; 3]) -> Extent {
        Extent {
            width: width.saturating_mul(self.pixel_size),
            height,
            depth,
        }
    }
}

#[cfg(test)]
mod tests {
    use ur_api::ur::{ImageChannelOrder as Order, ImageChannelType as Type};

    use super::*;

    fn format(channel_order: Order, channel_type: Type) -> ImageFormat {
        ImageFormat {
            channel_order,
            channel_type,
        }
    }

    #[test]
    fn pixels_are_as_large_as_their_channels() {
        let size = |order, kind| pixel_size(format(order, kind)).ok();
        assert_eq!(size(Order::RGBA, Type::FLOAT), Some(16));
        assert_eq!(size(Order::RGB, Type::HALF_FLOAT), Some(6));
        assert_eq!(size(Order::RGB, Type::UNORM_SHORT_565), Some(2));
        assert_eq!(size(Order::LUMINANCE, Type::UNORM_INT16), Some(2));
        assert_eq!(size(Order::LUMINANCE, Type::SIGNED_INT16), None);
        assert_eq!(size(Order::BGRA, Type::FLOAT), None);
        assert_eq!(size(Order::R, Type::INT_101010), None);
    }

    #[test]
    fn the_layers_of_a_1d_array_are_a_slice_pitch_apart() {
        let desc = ImageDesc {
            ty: MemType::IMAGE1D_ARRAY,
            width: 5,
            array_size: 4,
            slice_pitch: 30,
            ..Default::default()
        };
        let layout = Layout::new(format(Order::RG, Type::UNORM_INT8), &desc).unwrap();
        let span = layout
            .pixels(
                [1, 2, 0],
                Extent {
                    width: 3,
                    height: 2,
                    depth: 1,
                },
            )
            .unwrap();
        assert_eq!(region::ranges(&span).collect::<Vec<_>>(), [62..68, 92..98]);
        assert_eq!(layout.bytes(), 100);
    }
}
