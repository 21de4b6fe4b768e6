use core_mem::image::{self, Layout};
use ur_api::backend::Extent;
/// Which channels a pixel has, as the Unified Runtime names them.
pub use ur_api::ur::ImageChannelOrder as ChannelOrder;
/// How a channel is stored, as the Unified Runtime names it.
pub use ur_api::ur::ImageChannelType as ChannelType;
use ur_api::ur::{self, MemType};

use crate::error::{check_multiple, check_within};
use crate::grid::padded;
use crate::interface::ImageKind;
use crate::launch::ImageBinding;
use crate::{Buffer, Error, Pod, Queue, Region, Result, Usm};

/// What a pixel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format(pub ChannelOrder, pub ChannelType);

impl Format {
    /// Every format that an image can have, on any device.
    pub fn supported() -> impl Iterator<Item = Self> {
        let with_each_type = |&order| {
            ChannelType::KNOWN
                .iter()
                .map(move |&kind| Self(order, kind))
        };
        ChannelOrder::KNOWN
            .iter()
            .flat_map(with_each_type)
            .filter(|format| format.pixel_size().is_ok())
    }

    /// The bytes in a pixel.
    pub fn pixel_size(self) -> Result<usize> {
        image::pixel_size(self.raw()).map_err(Error::invalid)
    }

    pub(crate) fn raw(self) -> ur::ImageFormat {
        ur::ImageFormat {
            channel_order: self.0,
            channel_type: self.1,
        }
    }
}

/// An image's type, and its size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// A width.
    D1(usize),
    /// A width and a height.
    D2(usize, usize),
    /// A width, a height and a depth.
    D3(usize, usize, usize),
    /// A width, and a count of layers.
    D1Array(usize, usize),
    /// A width, a height, and a count of layers.
    D2Array(usize, usize, usize),
}

impl Shape {
    pub(crate) fn descriptor(self, [row_pitch, slice_pitch]: [usize; 2]) -> ur::ImageDesc {
        let (ty, width, height, depth) = match self {
            Self::D1(width) => (MemType::IMAGE1D, width, 1, 1),
            Self::D2(width, height) => (MemType::IMAGE2D, width, height, 1),
            Self::D3(width, height, depth) => (MemType::IMAGE3D, width, height, depth),
            Self::D1Array(width, layers) => (MemType::IMAGE1D_ARRAY, width, 1, layers),
            Self::D2Array(width, height, layers) => (MemType::IMAGE2D_ARRAY, width, height, layers),
        };
        ur::ImageDesc {
            ty,
            width,
            height,
            depth,
            array_size: depth,
            row_pitch,
            slice_pitch,
            ..Default::default()
        }
    }
}

/// Pixels in pitched linear memory: a buffer, and a way to name boxes of it.
///
/// It is also an [`Argument`](crate::Argument), on Ferrule's own adapters. A kernel works in place on
/// an image over its device's USM. Any other image is copied there for each launch, and back if the
/// kernel may write it.
///
/// ```
/// # use ferrule::{ChannelOrder, ChannelType, Device, Format, Image, Queue, Shape};
/// let queue = Queue::on(Device::all()?[0])?;
/// let image = Image::new(Format(ChannelOrder::RGB, ChannelType::UNORM_INT8), Shape::D2(2, 2))?;
/// queue.fill(&image.pixels([1, 0], [1, 2])?, [1_u8, 2, 3])?;
/// assert_eq!(*image.buffer().map()?, [0, 0, 0, 1, 2, 3, 0, 0, 0, 1, 2, 3]);
/// # Ok::<(), ferrule::Error>(())
/// ```
#[derive(Clone)]
pub struct Image<'a> {
    buffer: Buffer<'a, u8>,
    shape: Shape,
    layout: Layout,
}

impl Image<'static> {
    /// A zeroed image with no gaps.
    pub fn new(format: Format, shape: Shape) -> Result<Self> {
        let size = layout(format, shape, [0, 0])?.bytes();
        Self::over(&Buffer::<u8>::zeroed(size)?, format, shape, [0, 0])
    }
}

impl<'a> Image<'a> {
    /// An image in any buffer, be that the user's memory, USM or a native handle. It shares the
    /// buffer's bytes and access. `pitches` are as [`pitches`](Self::pitches), or zero for no gap.
    pub fn over<T: Pod>(
        buffer: &Buffer<'a, T>,
        format: Format,
        shape: Shape,
        pitches: [usize; 2],
    ) -> Result<Self> {
        let layout = layout(format, shape, pitches)?;
        Ok(Self {
            buffer: buffer.cast()?.slice(..layout.bytes())?,
            shape,
            layout,
        })
    }

    /// A box of pixels, each a `P`. An array's layer is the coordinate after its last dimension.
    pub fn pixels<P: Pod, const N: usize>(
        &self,
        origin: [usize; N],
        size: [usize; N],
    ) -> Result<Region<'a, P>> {
        let pixel = self.layout.pixel_size;
        if size_of::<P>() != pixel {
            return Err(Error::Mismatch {
                to: [size_of::<P>(), 1, 1],
                from: [pixel, 1, 1],
            });
        }
        check_multiple(self.buffer.offset(), align_of::<P>())?;
        let (origin, size @ [width, height, depth]) = (padded(origin, 0), padded(size, 1));
        let mut limits = self.layout.size;
        if let Shape::D1Array(..) = self.shape {
            limits.swap(1, 2);
        }
        for axis in 0..3 {
            check_within(
                origin[axis]..origin[axis].saturating_add(size[axis]),
                limits[axis],
            )?;
        }
        if size.contains(&0) {
            return self.buffer.slice(..0)?.cast()?.rect([0], [0], [0, 0]);
        }
        let span = self
            .layout
            .pixels(
                origin,
                Extent {
                    width,
                    height,
                    depth,
                },
            )
            .map_err(Error::invalid)?;
        self.buffer
            .checked_at(span.at(self.buffer.offset() + span.start))
    }

    /// Its bytes, from the first pixel to the last.
    pub fn buffer(&self) -> &Buffer<'a, u8> {
        &self.buffer
    }

    /// What its pixels are.
    pub fn format(&self) -> Format {
        Format(
            self.layout.format.channel_order,
            self.layout.format.channel_type,
        )
    }

    /// Its type and size.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The bytes from one row to the next, and from one slice or layer to the next.
    pub fn pitches(&self) -> [usize; 2] {
        [self.layout.pitch.row, self.layout.pitch.slice]
    }

    pub(crate) fn kind(&self) -> ImageKind {
        let (dimensions, is_array) = match self.shape {
            Shape::D1(..) => (1, false),
            Shape::D2(..) => (2, false),
            Shape::D3(..) => (3, false),
            Shape::D1Array(..) => (1, true),
            Shape::D2Array(..) => (2, true),
        };
        ImageKind {
            dimensions,
            is_array,
        }
    }

    /// The image as a kernel on `queue` takes it.
    pub(crate) fn bind(&self, queue: &Queue, writes: bool) -> Result<ImageBinding> {
        let (context, device, own) = (queue.context(), queue.device(), &self.buffer);
        let is_aligned = (own.offset()).is_multiple_of(image::word_size(self.format().1));
        let is_there = (own.operand.memory.lock().usm_block())
            .is_some_and(|block| block.is_allocated_on(device));
        let (pixels, original) = match is_aligned && is_there {
            true => (own.operand.clone(), None),
            false => {
                let copy = context.alloc::<u8>(Usm::Device(device), own.len())?;
                (copy.operand.clone(), Some(own.operand.clone()))
            }
        };
        let object = (pixels.memory.lock().usm_block().ok_or(Error::Closed)?).image((
            pixels.span.start,
            self.format(),
            self.shape,
            self.pitches(),
        ))?;
        Ok(ImageBinding {
            object,
            pixels,
            original,
            writes,
        })
    }
}

fn layout(format: Format, shape: Shape, pitches: [usize; 2]) -> Result<Layout> {
    Layout::new(format.raw(), &shape.descriptor(pitches)).map_err(Error::invalid)
}
