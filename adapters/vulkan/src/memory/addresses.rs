//! Finds device addresses that are free on the host, and on every other device, too.
//!
//! The driver chooses a buffer's address and knows nothing of the host's mappings, or of another
//! GPU's buffers. All we can do is occupy the addresses that clash, and ask again.

use parking_lot::Mutex;
use ur_api::{Result, bail};

use super::buffer::Buffer;
use super::heaps::SLAB;
use super::mapping::{Claim, Mapping, is_beyond_user_space};
use super::zones::Tenant;

/// Enough to walk through two slabs in the pools' smallest blocks.
const ATTEMPTS: usize = 80;
/// Spacers double in size, so these cover far more than any GPU's memory.
const SPACERS_PER_CLASH: usize = 256;

/// Occupies device addresses, with next to no memory behind them.
pub struct Spacer {
    pub address: usize,
    pub holder: Box<dyn Send>,
}

pub struct Addresses {
    /// Those that lie over taken ranges. They stay, so that no clash is met twice.
    spacers: Mutex<Vec<Box<dyn Send>>>,
    tenant: Tenant,
}

impl Addresses {
    pub fn new() -> Self {
        Self {
            spacers: Mutex::default(),
            tenant: Tenant::unique(),
        }
    }

    /// Keeps other devices off the addresses of a buffer that the host cannot reserve.
    pub fn claim_zones(&self, buffer: &Buffer, size: usize) -> bool {
        let (_, offset) = buffer.place_in_allocation();
        self.tenant.claim(buffer.address - offset, offset + size)
    }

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
            // Zones refuse whole slabs, and a smaller spacer might land where no slab would.
            let span = match is_beyond_user_space(buffer.address) {
                true => size.max(SLAB),
                false => size,
            };
            if claim(&mut buffer)? {
                if !aside.is_empty() {
                    drop(aside);
                    self.cover_taken_ranges(span, &spacer);
                }
                return Ok(buffer);
            }
            aside.push(buffer);
            self.cover_taken_ranges(span, &spacer);
        }
        bail!(
            OUT_OF_RESOURCES,
            "each of {ATTEMPTS} device addresses for {size} bytes was already in use, \
             on the host or by another device"
        )
    }

    /// Lays spacers until the next `size` addresses that the driver would give out are free.
    fn cover_taken_ranges(&self, size: usize, spacer: impl Fn(usize) -> Option<Spacer>) {
        let mut spacers = self.spacers.lock();
        let mut span = size;
        for _ in 0..SPACERS_PER_CLASH {
            match spacer(span).filter(|spacer| self.is_taken(spacer.address, span)) {
                Some(spacer) => {
                    spacers.push(spacer.holder);
                    span *= 2;
                }
                None if span > size => span /= 2,
                None => return,
            }
        }
    }

    fn is_taken(&self, address: usize, size: usize) -> bool {
        match Mapping::reserve(address, size) {
            Ok(Claim::Taken) => true,
            Ok(Claim::OutOfReach) => self.tenant.would_clash(address, size),
            Ok(Claim::Granted(_)) | Err(_) => false,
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

        let addresses = Addresses::new();
        addresses.cover_taken_ranges(size, spacer);
        assert!(*next.lock() >= start + taken);
        assert!(addresses.spacers.lock().len() < 40);
    }
}
