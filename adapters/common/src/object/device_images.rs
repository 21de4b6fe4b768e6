//! Which device images the process holds.
//!
//! libsycl lists the platforms before it shows an adapter any image. But DPC++ puts a target's
//! images in a section that is named after it, and that survives stripping.

use std::ffi::CStr;
use std::fs::File;
use std::path::Path;

use elf::ElfStream;
use elf::endian::NativeEndian;

use crate::driver::libraries::loaded_files;

const SECTION_PREFIX: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__sycl-";

/// Whether the program, or a library that it has loaded, has an image for a target such as `nvptx64`.
pub fn are_loaded_for(target: &CStr) -> bool {
    let section = [SECTION_PREFIX, target.to_bytes()].concat();
    (loaded_files().iter()).any(|path| has_section(path, &section).unwrap_or(false))
}

/// None if the file cannot be read.
fn has_section(path: &Path, prefix: &[u8]) -> Option<bool> {
    let mut file = ElfStream::<NativeEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let (sections, names) = file.section_headers_with_strtab().ok()?;
    let names = names?;
    let mut names = (sections.iter()).flat_map(|section| names.get_raw(section.sh_name as usize));
    Some(names.any(|name| name.starts_with(prefix)))
}
