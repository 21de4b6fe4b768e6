//! Physical memory at a range of reserved addresses.

use std::ops::Range;
use std::sync::Arc;

use ur_api::Result;
use ur_api::backend::{Place, Protection};

use super::physical::Backing;
use crate::driver::warn_on_failure;
use crate::memory::PhysicalDevice;

/// Its owner must not change or drop it while a command uses it.
pub struct Mapping {
    pub range: Range<usize>,
    /// What commands call its first byte.
    pub start: Place,
    pub protection: Protection,
    /// A change has failed, so some device may allow more than that.
    is_unsettled: bool,
    pub backing: Arc<Backing>,
    /// The devices of the context that can reach the memory.
    pub users: Vec<&'static PhysicalDevice>,
}

impl Mapping {
    /// # Safety
    /// The range is an unmapped part of one reservation, and the memory covers it from `offset`.
    pub unsafe fn new(
        range: Range<usize>,
        backing: Arc<Backing>,
        offset: usize,
        devices: &[&'static PhysicalDevice],
    ) -> Result<Self> {
        let owner = backing.device.physical;
        let mut users = Vec::new();
        for &device in devices {
            if device.driver.link(&owner.driver)?.access {
                users.push(device);
            }
        }
        let start = (owner.driver).virtual_memory(|driver| driver.place(range.start))?;
        // SAFETY: the same contract.
        (owner.driver).virtual_memory(|driver| unsafe {
            driver.map(range.clone(), backing.memory, offset)
        })?;
        Ok(Self {
            range,
            start,
            protection: Protection::NoAccess,
            is_unsettled: false,
            backing,
            users,
        })
    }

    pub fn protect(&mut self, protection: Protection) -> Result<()> {
        if protection != self.protection || self.is_unsettled {
            // Should a device refuse, commands are held to the lesser of the two.
            (self.protection, self.is_unsettled) = (self.protection.min(protection), true);
            for user in &self.users {
                // SAFETY: it is one whole mapping, and the owner has waited for its commands.
                (user.driver).virtual_memory(|driver| unsafe {
                    driver.protect(self.range.clone(), protection)
                })?;
            }
            (self.protection, self.is_unsettled) = (protection, false);
        }
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let driver = &self.backing.device.physical.driver;
        // SAFETY: as above.
        warn_on_failure(
            driver.virtual_memory(|driver| unsafe { driver.unmap(self.range.clone()) }),
        );
    }
}
