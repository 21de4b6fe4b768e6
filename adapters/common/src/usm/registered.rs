//! The program's own memory, pinned so that transfers skip staging.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use core_mem::host::{self, PAGE};
use ferrule_trace::log;
use parking_lot::{Mutex, RwLock};
use ur_api::backend::{Block, MemoryKind, Place};
use ur_api::ur::Status;
use ur_api::{Result, bail, ensure};

use super::{Allocation, Origin};
use crate::context::Context;
use crate::hardware::{Hardware, Memory, warn_on_failure};
use crate::queue::Uses;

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
    hardware: &'static Hardware,
    range: Range<usize>,
    block: Option<Block>,
}

/// What is registered with an adapter's driver, and the device's address for each.
#[derive(Default)]
pub struct Pins {
    ranges: RwLock<Vec<(Range<usize>, usize)>>,
    /// Spares the lock for the many programs that register nothing.
    any: AtomicBool,
}

impl Pins {
    /// Whether `range` shares a page with a pin. A driver refuses to copy such memory as pageable.
    pub fn meet(&self, range: Range<usize>) -> bool {
        let meets = |(it, _): &(Range<usize>, usize)| {
            it.start / PAGE * PAGE < range.end && range.start < it.end.next_multiple_of(PAGE)
        };
        self.any.load(Relaxed) && self.ranges.read().iter().any(meets)
    }

    /// The address by which a kernel knows the byte at `address`.
    pub fn device_address(&self, address: usize) -> usize {
        if !self.any.load(Relaxed) {
            return address;
        }
        let ranges = self.ranges.read();
        let pin = ranges.iter().find(|(it, _)| it.contains(&address));
        pin.map_or(address, |(it, start)| start + (address - it.start))
    }

    fn change(&self, change: impl FnOnce(&mut Vec<(Range<usize>, usize)>)) {
        let mut ranges = self.ranges.write();
        change(&mut ranges);
        self.any.store(!ranges.is_empty(), Relaxed);
    }
}

/// # Safety
/// The range stays mapped until it is unregistered.
pub unsafe fn register(
    context: &Context,
    host: NonNull<u8>,
    size: usize,
    purpose: Purpose,
) -> Result<()> {
    let (address, hardware) = (host.addr().get(), context.hardware[0]);
    let range = address..address.saturating_add(size);
    let driver = hardware.open_driver()?;
    let _alone = REGISTERING.lock();
    let is_known = driver.identify(address).is_some()
        || context.usm.space.is_reserved(address)
        || (context.hardware.iter()).any(|it| it.footprint.contains(address));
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
    let (start, pin) = if hardware.is_the_host() {
        (Place::new(MemoryKind::Imported, host.as_ptr()), None)
    } else {
        // SAFETY: the caller vouches for the range.
        match hardware.with_room(|| unsafe { driver.import(host, size, read_only) }) {
            Ok(block) => (block.start, Some(Pin::new(context, range.clone(), block))),
            Err(cause) if purpose == Purpose::Import || is_a_lack(cause.status()) => {
                log::info!("{host:p} will be staged: {cause}");
                (Place::new(MemoryKind::Pageable, host.as_ptr()), None)
            }
            Err(cause) => return Err(cause),
        }
    };
    let allocation = Allocation {
        memory: Memory::borrowed(hardware, start),
        size,
        context: context.id(),
        device: None,
        pool: Weak::new(),
        uses: Uses::default(),
        origin: Origin::Registered(Box::new(Registration {
            purpose,
            range,
            pin: Mutex::new(pin),
        })),
    };
    super::enter(context, Arc::new(allocation));
    Ok(())
}

/// Ends a registration that starts at `address`, once no command uses it. False if there is none.
pub fn unregister(context: &Context, address: usize, imported: bool) -> bool {
    let is_wanted = |it: &Allocation| {
        (it.registration()).is_some_and(|it| (it.purpose == Purpose::Import) == imported)
    };
    let Some(allocation) = super::withdraw(context, address, is_wanted) else {
        return false;
    };
    // The program may unmap it next, so kernels cannot be left to end in the background.
    warn_on_failure(allocation.uses.wait());
    if !imported {
        warn_on_failure(context.launches.wait());
    }
    // A command buffer may keep the allocation, but must not keep the pages pinned.
    drop(allocation.registration().map(|it| it.pin.lock().take()));
    true
}

fn is_a_lack(status: Status) -> bool {
    [Status::UNSUPPORTED_FEATURE, Status::UNSUPPORTED_ALIGNMENT].contains(&status)
}

impl Pin {
    fn new(context: &Context, range: Range<usize>, block: Block) -> Self {
        let hardware = context.hardware[0];
        let entry = (range.clone(), block.start.address);
        hardware.pins.change(|ranges| ranges.push(entry));
        Self {
            hardware,
            range,
            block: Some(block),
        }
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            // SAFETY: `unregister` has waited for its commands, or the context's queues are gone.
            unsafe { self.hardware.release(block) };
        }
        let pins = self.hardware.pins;
        pins.change(|ranges| ranges.retain(|(range, _)| *range != self.range));
    }
}
