//! What a kernel is told of an image and of a sampler.

/// An image parameter is these bytes, and a bindless handle is their address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// The device address of the first pixel, which is also the first eight bytes.
    pub pixels: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
    /// In pixels, rows and slices. Layers are slices.
    pub size: [u32; 3],
    /// For red, green, blue and alpha: the first bit in a pixel, and how many there are, if any.
    pub places: [u8; 4],
    pub widths: [u8; 4],
    pub pixel_size: u32,
    /// The bytes of a channel, or of a packed pixel.
    pub word_size: u32,
    /// SPIR-V's enumerators.
    pub channel_type: u32,
    pub channel_order: u32,
    /// That of a sampled handle.
    pub sampler: Sampler,
}

/// A sampler parameter is these bits, widened to 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler(pub u32);

impl Image {
    pub const BYTES: usize = 64;
    /// Where the bytes have each field.
    pub(crate) const SIZE: u64 = 24;
    pub(crate) const CHANNEL_TYPE: u64 = 52;
    pub(crate) const CHANNEL_ORDER: u64 = 56;
    pub(crate) const SAMPLER: u64 = 60;

    /// Laid out as `Image` in `lower/image/library.cl`.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let wide = [self.pixels, self.row_pitch, self.slice_pitch].map(u64::to_le_bytes);
        let sizes = [self.pixel_size, self.word_size];
        let format = [self.channel_type, self.channel_order, self.sampler.0];
        let bytes = [
            wide.as_flattened(),
            self.size.map(u32::to_le_bytes).as_flattened(),
            &self.places,
            &self.widths,
            sizes.map(u32::to_le_bytes).as_flattened(),
            format.map(u32::to_le_bytes).as_flattened(),
        ]
        .concat();
        std::array::from_fn(|index| bytes[index])
    }
}

impl Sampler {
    /// The bits that say how a float is taken for a place, which an integer already is.
    pub(crate) const FILTERING: u64 = 3;

    /// `addressing` has SPIR-V's enumerator for each axis.
    pub fn new(is_normalised: bool, is_linear: bool, addressing: [u32; 3]) -> Self {
        let modes = (addressing.iter().rev()).fold(0, |modes, mode| modes << 3 | mode & 7);
        Self(modes << 2 | u32::from(is_linear) << 1 | u32::from(is_normalised))
    }
}
