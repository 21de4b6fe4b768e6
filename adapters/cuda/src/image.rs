//! A binary in the form that the driver reads: aligned, ended by a nul, and as long as it claims.
//! The driver is given no length, so a truncated one would have it read past the end.

use std::ffi::c_void;

use cudarc::driver::sys::CUjitInputType;
use ur_api::{Result, ensure};

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &0xBA55_ED50u32.to_le_bytes();

pub struct Image {
    words: Vec<u64>,
    pub size: usize,
    pub kind: CUjitInputType,
}

impl Image {
    pub fn new(binary: &[u8]) -> Result<Self> {
        let (kind, claimed) = if binary.starts_with(ELF_MAGIC) {
            (
                CUjitInputType::CU_JIT_INPUT_CUBIN,
                ferrule_gpu::elf_size(binary),
            )
        } else if binary.starts_with(FATBIN_MAGIC) {
            (CUjitInputType::CU_JIT_INPUT_FATBINARY, fatbin_size(binary))
        } else {
            (CUjitInputType::CU_JIT_INPUT_PTX, Some(0))
        };
        ensure!(
            claimed.is_some_and(|size| size <= binary.len() as u64),
            PROGRAM_BUILD_FAILURE,
            "the binary is cut short at {} bytes",
            binary.len()
        );
        let (whole, rest) = binary.as_chunks();
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        let words = whole
            .iter()
            .copied()
            .chain([last])
            .map(u64::from_ne_bytes)
            .collect();
        let size = binary.len() + usize::from(kind == CUjitInputType::CU_JIT_INPUT_PTX);
        Ok(Self { words, size, kind })
    }

    pub fn as_ptr(&self) -> *const c_void {
        self.words.as_ptr().cast()
    }
}

fn fatbin_size(binary: &[u8]) -> Option<u64> {
    let header = u16::from_le_bytes(*binary.get(6..)?.first_chunk()?);
    u64::from_le_bytes(*binary.get(8..)?.first_chunk()?).checked_add(header.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fatbin_is_refused_at_every_length_but_its_own() {
        let fatbin = [FATBIN_MAGIC, &[1, 0, 16, 0], &5u64.to_le_bytes(), b"hello"].concat();
        assert_eq!(Image::new(&fatbin).map(|image| image.size).ok(), Some(21));
        assert!((4..21).all(|length| Image::new(&fatbin[..length]).is_err()));
    }

    #[test]
    fn a_damaged_container_is_refused_or_ends_within_its_copy() {
        let fatbin = [FATBIN_MAGIC, &[1, 0, 16, 0], &5u64.to_le_bytes(), b"hello"].concat();
        // One section, whose header follows the file's and whose bytes are the last eight.
        let mut cubin = [ELF_MAGIC, &[0; 132]].concat();
        for (at, byte) in [
            (0x28, 64),
            (0x3A, 64),
            (0x3C, 1),
            (68, 1),
            (88, 128),
            (96, 8),
        ] {
            cubin[at] = byte;
        }
        ferrule_fuzz::fuzz(&[fatbin, cubin, b".version 7.0".into()], |binary| {
            Image::new(binary).is_ok_and(|image| {
                let copy: Vec<_> = image
                    .words
                    .iter()
                    .flat_map(|word| word.to_ne_bytes())
                    .collect();
                assert!(copy.starts_with(binary) && copy[binary.len()] == 0);
                assert!((binary.len()..=copy.len()).contains(&image.size));
                true
            })
        });
    }
}
