//! Which other GPUs' memory a device may name.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Release};

use ur_api::backend::{Device, Link, Peers};
use ur_api::{Result, bail};

use crate::{Driver, Gpu};

impl<D: Driver> Gpu<D> {
    pub(crate) fn has_access_to(&self, owner: &Self) -> bool {
        self.peers.load(Acquire) & owner.bit() != 0
    }

    /// Its place in another's set of peers. From the 65th on, devices have none.
    fn bit(&self) -> u64 {
        1u64.checked_shl(self.shared.driver.ordinal()).unwrap_or(0)
    }

    fn as_peer(device: &dyn Device) -> Option<&Self> {
        let gpu = (device as &dyn Any).downcast_ref::<Self>();
        gpu.filter(|gpu| gpu.bit() != 0)
    }
}

impl<D: Driver> Peers for Gpu<D> {
    fn link(&self, peer: &dyn Device) -> Result<Link> {
        Self::as_peer(peer).map_or(Ok(Link::default()), |peer| {
            self.shared.with(|driver| driver.link(&peer.shared.driver))
        })
    }

    fn set_access(&self, peer: &dyn Device, on: bool) -> Result<()> {
        let Some(peer) = Self::as_peer(peer) else {
            bail!(INVALID_DEVICE, "the device is no peer of this one");
        };
        // Commands may count on access only while the driver grants it.
        self.peers.fetch_and(!peer.bit(), Release);
        (self.shared).with(|driver| driver.set_peer_access(&peer.shared.driver, on))?;
        if on {
            self.peers.fetch_or(peer.bit(), Release);
        }
        Ok(())
    }
}
