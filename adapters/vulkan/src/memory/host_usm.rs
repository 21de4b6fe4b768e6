//! Host and shared USM, in the best way that the driver allows.

use std::sync::Arc;

use ur_api::{Result, bail};

use super::addresses::Spacer;
use super::buffer::{Binding, Buffer};
use super::mapping::{Claim, Mapping, Pages};
use super::window::{GRANULE, Slot, TABLE_BYTES, Window};
use super::{Memory, ensure_room, is_at_its_address, page_size};

pub enum HostUsm {
    Absent,
    /// The host maps the memory at its device address.
    Mirrored,
    Windowed(Arc<Window>),
}

impl Memory {
    /// Only trying tells: a driver may import no shared mapping, or use addresses out of the host's reach.
    pub(super) fn find_host_usm(&self) -> HostUsm {
        let (gpu, page) = (&self.heaps.gpu, page_size());
        if gpu.physical.import_alignment.is_none() && !gpu.physical.places_maps {
            return HostUsm::Absent;
        }
        if !gpu.switches().host_window && self.mirrored(page).is_ok() {
            return HostUsm::Mirrored;
        }
        match self.open_window() {
            Ok(window) if self.windowed(&window, page).is_ok() => HostUsm::Windowed(window),
            _ => HostUsm::Absent,
        }
    }

    pub(super) fn host_usm(&self, size: usize) -> Result<Buffer> {
        match &self.host_usm {
            HostUsm::Absent => bail!(UNSUPPORTED_FEATURE, "the driver has no host or shared USM"),
            HostUsm::Mirrored => self.mirrored(size),
            HostUsm::Windowed(window) => self.windowed(window, size),
        }
    }

    /// Host memory, mapped once for the driver to import, and again at the address that it got.
    fn mirrored(&self, size: usize) -> Result<Buffer> {
        let size = size.next_multiple_of(self.import_alignment()?);
        let pages = Pages::new(size)?;
        let make = || self.over_mapping(pages.map()?, size);
        let spacer = |span| self.host_spacer(span);
        self.addresses.settle(size, make, spacer, |buffer| {
            if is_at_its_address(buffer) {
                return Ok(true);
            }
            match pages.map_at(buffer.address)? {
                Claim::Granted(view) => {
                    buffer.host = Some(view.start());
                    buffer.mappings.push(view);
                    Ok(true)
                }
                Claim::Taken => Ok(false),
                Claim::OutOfReach => bail!(
                    UNSUPPORTED_FEATURE,
                    "the host cannot map the device address {:#x}",
                    buffer.address
                ),
            }
        })
    }

    fn open_window(&self) -> Result<Arc<Window>> {
        let table = self.whole(TABLE_BYTES, Binding::Allocated, |needs| {
            self.heaps.allocate_near_device(needs)
        })?;
        // SAFETY: such memory is mapped and coherent, and it has the table's size.
        unsafe { Window::new(table) }
    }

    fn windowed(&self, window: &Arc<Window>, size: usize) -> Result<Buffer> {
        let physical = &self.heaps.gpu.physical;
        let size = size.next_multiple_of(physical.import_alignment.unwrap_or(GRANULE));
        let slot = window.take(size)?;
        let mut buffer = if physical.places_maps {
            self.placed(&slot, size)
        } else if physical.runs_on_host && self.heaps.gpu.switches().host_window {
            self.aliased(&slot, size)
        } else {
            slot.commit(size)?;
            // SAFETY: the pages are mapped and aligned, and the buffer keeps their slot.
            unsafe { self.over_host_memory(slot.start(), size) }
        }?;
        slot.publish(buffer.address);
        buffer.host = Some(slot.start());
        buffer.slot = Some(slot);
        Ok(buffer)
    }

    /// The driver's own memory, which it maps in the slot.
    fn placed(&self, slot: &Slot, size: usize) -> Result<Buffer> {
        self.whole(size, Binding::Allocated, |needs| {
            ensure_room(needs, size)?;
            // SAFETY: the device places maps, and the slot has room. The caller keeps it for as
            // long as the buffer.
            unsafe { self.heaps.allocate_placed(slot.start(), needs) }
        })
    }

    /// For the switch `host-window`. A CPU would know imported pages by their host address, and
    /// leave the table nothing to do, so it is given a second mapping of them.
    fn aliased(&self, slot: &Slot, size: usize) -> Result<Buffer> {
        let pages = Pages::new(size)?;
        // SAFETY: the slot has room for the pages, and nothing in it yet.
        unsafe { pages.map_over(slot.start().addr().get(), size) }?;
        self.over_mapping(pages.map()?, size)
    }

    /// An import of a few pages many times over, since host memory has addresses of its own.
    fn host_spacer(&self, span: usize) -> Option<Spacer> {
        const PAGES: usize = 2 << 20;
        let pages = (!self.exceeds_one_allocation(span))
            .then(|| Pages::new(PAGES))?
            .ok()?;
        let buffer = self
            .over_mapping(pages.map_repeated(span).ok()?, span)
            .ok()?;
        Some(Spacer {
            address: buffer.address,
            holder: Box::new(buffer),
        })
    }

    fn over_mapping(&self, mapping: Mapping, size: usize) -> Result<Buffer> {
        // SAFETY: the mapping is whole pages, and the buffer keeps it.
        let mut buffer = unsafe { self.over_host_memory(mapping.start(), size) }?;
        buffer.mappings.push(mapping);
        Ok(buffer)
    }
}
