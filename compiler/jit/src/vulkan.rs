//! The shaders of a translation, as the one binary that a Vulkan device loads.

pub use ferrule_compiler::vulkan::*;
use ur_api::{Result, error};

use crate::sealed::Format;

/// It is stored only inside a cache entry, whose key covers the translator that wrote it.
const FORMAT: Format = Format {
    magic: b"FRSHADER",
    version: 1,
};

pub(crate) fn pack(shaders: &Shaders) -> Vec<u8> {
    FORMAT.seal(shaders)
}

pub fn is_packed(binary: &[u8]) -> bool {
    binary.starts_with(FORMAT.magic)
}

pub fn unpack(binary: &[u8]) -> Result<Shaders> {
    (FORMAT.open(binary))
        .map_err(|fault| error!(PROGRAM_BUILD_FAILURE, "the translated program is {fault}"))
}
