//! Finds device addresses that are free on the host too.
//!
//! The driver chooses a buffer's address and knows nothing of the host's mappings, or of another
//! GPU's buffers. All we can do is occupy the addresses that clash, and ask again.

use parking_lot::Mutex;
use ur_api::{Result, bail};

use super::buffer::Buffer;
use super::mapping::{Claim, Mapping};

/// Enough to walk through two slabs in the pools' smallest blocks.
const ATTEMPTS: usize = 80;
/// Spacers double in size, so these cover far more than any GPU's memory.
const SPACERS_PER_CLASH: usize = 256;

/// Occupies device addresses, with next to no memory behind them.
pub struct Spacer {
    pub address: usize,
    pub holder: Box<dyn Send>,
}

/// The spacers that lie over taken ranges. They stay, so that no clash is met twice.
#[derive(Default)]
pub struct Addresses(Mutex<Vec<Box<dyn Send>>>);

impl Addresses {
    /// Makes buffers of `size` bytes until `claim` can take the address of one on the host.
    /// `spacer` must draw its addresses from where `make` does.
    pub fn settle(
        &self,
        size: usize,
        make: impl Fn() -> Result<Buffer>,
        spacer: impl Fn(usize) -> Option<Spacer>,
        claim: impl Fn(&mut Buffer) -> Result<bool>,
    ) -> Result<Buffer> {
        let mut aside = Vec::new();
        for _ in 0..ATTEMPTS {
            let mut buffer = make()?;
            if claim(&mut buffer)? {
                if !aside.is_empty() {
                    drop(aside);
                    self.cover_taken_ranges(size, &spacer);
                }
                return Ok(buffer);
            }
            aside.push(buffer);
            self.cover_taken_ranges(size, &spacer);
        }
        bail!(
            OUT_OF_RESOURCES,
            "each of {ATTEMPTS} device addresses for {size} bytes was already in use on the host"
        )
    }

    /// Lays spacers until the next `size` addresses that the driver would give out are free.
    fn cover_taken_ranges(&self, size: usize, spacer: impl Fn(usize) -> Option<Spacer>) {
        let mut spacers = self.0.lock();
        let mut span = size;
        for _ in 0..SPACERS_PER_CLASH {
            let is_taken =
                |it: &Spacer| matches!(Mapping::reserve(it.address, span), Ok(Claim::Taken));
            match spacer(span).filter(is_taken) {
                Some(spacer) => {
                    spacers.push(spacer.holder);
                    span *= 2;
                }
                None if span > size => span /= 2,
                None => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_few_spacers_cover_a_long_taken_range() {
        let (start, taken, size) = (0x2345_0000_0000, 40 << 30, 2 << 20);
        let _occupant = Mapping::reserve(start, taken).unwrap();

        // A driver that hands out addresses in order, and takes back the last.
        struct Lease(Arc<Mutex<usize>>, usize);
        impl Drop for Lease {
            fn drop(&mut self) {
                *self.0.lock() -= self.1;
            }
        }
        let next = Arc::new(Mutex::new(start));
        let spacer = |span: usize| {
            let address = *next.lock();
            (span < 4 << 30).then(|| {
                *next.lock() += span;
                let holder = Box::new(Lease(next.clone(), span));
                Spacer { address, holder }
            })
        };

        let addresses = Addresses::default();
        addresses.cover_taken_ranges(size, spacer);
        assert!(*next.lock() >= start + taken);
        assert!(addresses.0.lock().len() < 40);
    }
}
