//! The bytes that checks and benchmarks move. Data is always odd, so it is never zero and never
//! mistaken for [`POISON`].

use anyhow::{Result, bail, ensure};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// What a destination holds beforehand, and what its guard bytes hold afterwards.
pub const POISON: u8 = 0xee;

/// Bytes without a period, so that a chunk in the wrong place shows. They live on the ordinary
/// heap, and every page has been touched.
#[derive(Default)]
pub struct Noise(Vec<u8>);

impl Noise {
    /// The first `size` bytes, which are made when first asked for.
    pub fn first(&mut self, size: usize) -> &[u8] {
        let words = self.0.len() / 8..size.div_ceil(8);
        self.0.reserve_exact(words.len() * 8);
        for index in words {
            let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let word = (mixed ^ (mixed >> 29)) | 0x0101_0101_0101_0101;
            self.0.extend_from_slice(&word.to_le_bytes());
        }
        &self.0[..size]
    }
}

/// A fill pattern of up to 128 bytes, all distinct, so that no shorter pattern can stand in for it.
pub fn pattern(length: usize) -> Vec<u8> {
    (1..=u8::MAX).step_by(2).take(length).collect()
}

/// Names the first wrong byte, given that `actual` starts `offset` bytes into its memory.
pub fn compare(offset: usize, actual: &[u8], expected: &[u8]) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    for (at, (found, wanted)) in (offset..).zip(actual.iter().zip(expected)) {
        ensure!(
            found == wanted,
            "byte {at} is {found:#04x}, not {wanted:#04x}"
        );
    }
    bail!("there are {} bytes, not {}", actual.len(), expected.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_odd_and_the_same_however_it_grew() {
        let mut grown = Noise::default();
        grown.first(13);
        assert_eq!(grown.first(999), Noise::default().first(999));
        assert!(grown.first(999).iter().all(|byte| byte % 2 == 1));
    }

    #[test]
    fn a_difference_is_named_by_its_place_in_the_memory() {
        let error = compare(100, &[1, POISON, 0], &[1, 3, 5]).unwrap_err();
        assert_eq!(error.to_string(), "byte 101 is 0xee, not 0x03");
        assert!(compare(0, &[1], &[1, 3]).is_err());
    }
}
