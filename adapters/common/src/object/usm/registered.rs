//! The program's own memory, pinned so that transfers skip staging.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use core_mem::host;
use ferrule_trace::log;
use parking_lot::Mutex;
use ur_api::backend::{Block, MemoryKind, Place};
use ur_api::ur::Status;
use ur_api::{Result, bail, ensure};

use super::{Allocation, Origin};
use crate::memory::{Fenced, Passed, PhysicalDevice, Reach, Resource};
use crate::object::context::Context;

/// Makes one step of finding a range unknown and entering it.
static REGISTERING: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It is to be used as host USM is.
    Register { read_only: bool },
    /// It is only to be copied faster, so nothing that worked before may fail.
    Import,
}

pub struct Registration {
    pub purpose: Purpose,
    pub range: Range<usize>,
    pin: Mutex<Option<Pin>>,
}

struct Pin {
    physical: &'static PhysicalDevice,
    block: Block,
}

/// # Safety
/// The range stays mapped until it is unregistered.
pub unsafe fn register(
    context: &Context,
    host: NonNull<u8>,
    size: usize,
    purpose: Purpose,
) -> Result<()> {
    let (address, physical) = (host.addr().get(), context.physical_devices[0]);
    let range = address..address.saturating_add(size);
    let driver = &physical.driver;
    let _alone = REGISTERING.lock();
    let is_known = driver
        .call_once(|device| Ok(device.identify(address)))?
        .is_some()
        || context.usm.space.is_reserved(address)
        || (context.physical_devices.iter()).any(|physical| physical.pools_hold(address));
    if !is_known && !host::is_mapped(range.clone()) {
        match purpose {
            Purpose::Import => bail!(INVALID_SIZE, "{range:x?} is not all mapped"),
            _ => bail!(INVALID_VALUE, "{range:x?} is not all mapped"),
        }
    }
    if is_known || context.adapter().allocations.meets(&range) {
        ensure!(
            purpose == Purpose::Import,
            INVALID_VALUE,
            "some of the {size} bytes at {host:p} are USM, or are registered already"
        );
        return Ok(());
    }

    let read_only = purpose == Purpose::Register { read_only: true };
    let (start, pin) = if physical.is_the_host() {
        (Place::new(MemoryKind::Imported, host.as_ptr()), None)
    } else {
        // SAFETY: our caller keeps the range mapped until it is unregistered.
        match driver.call(|device| unsafe { device.import(host, size, read_only) }) {
            Ok(block) => {
                physical.pins.insert(range.clone(), block.start.address);
                (block.start, Some(Pin { physical, block }))
            }
            Err(cause)
                if purpose == Purpose::Import || is_a_lack(cause.status(), &range, read_only) =>
            {
                log::info!("{host:p} will be staged: {cause}");
                (Place::new(MemoryKind::Pageable, host.as_ptr()), None)
            }
            Err(cause) => return Err(cause),
        }
    };
    let pin = Mutex::new(pin);
    let registration = Registration {
        purpose,
        range,
        pin,
    };
    let reach = match purpose {
        Purpose::Register { .. } => Reach::Addressable,
        Purpose::Import => Reach::Named,
    };
    let allocation = Allocation {
        physical,
        start,
        size,
        context: context.id(),
        device: None,
        pool: Weak::new(),
        origin: Origin::Registered(Fenced::new(registration, reach, &context.releases)),
    };
    super::enter(context, Arc::new(allocation));
    Ok(())
}

/// Ends a registration that starts at `address`, once no command uses it. False if there is none.
pub fn unregister(context: &Context, address: usize, imported: bool) -> Result<bool> {
    let is_wanted =
        |found: &Allocation| found.registration().is_some() && found.is_import() == imported;
    let Some(allocation) = super::withdraw(context, address, is_wanted) else {
        return Ok(false);
    };
    if let Some(registration) = allocation.registration() {
        // The program may unmap it next, so nothing can be left to end in the background.
        let fence = registration.fence();
        (fence.check_can_pass()).inspect_err(|_| _ = super::enter(context, allocation.clone()))?;
        // A command buffer may keep the allocation, but must not keep the pages pinned.
        registration.unpin(&Passed::after_waiting_for(&fence));
    }
    Ok(true)
}

/// Whether a driver that failed to pin a range can pin none of its kind.
fn is_a_lack(status: Status, range: &Range<usize>, read_only: bool) -> bool {
    match status {
        Status::UNSUPPORTED_FEATURE | Status::UNSUPPORTED_ALIGNMENT => true,
        Status::DEVICE_LOST => false,
        // Some pin only anonymous memory that can be written, and have no code to say so.
        _ => read_only || host::is_file_backed(range),
    }
}

impl Registration {
    fn unpin(&self, passed: &Passed) {
        if let Some(Pin { physical, block }) = self.pin.lock().take() {
            // SAFETY: this driver imported the block, and the fence was the registration's own.
            unsafe { physical.free_block(block, passed) };
            physical.pins.remove(self.range.start);
        }
    }
}

impl Resource for Registration {
    fn release(self, passed: &Passed) {
        self.unpin(passed);
    }
}
