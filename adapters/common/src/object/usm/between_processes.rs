//! Giving a device allocation to another process, and opening one of its.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use core_mem::host::Descriptor;
use parking_lot::Mutex;
use ur_api::backend::{MemoryKind, Shareable};
use ur_api::{Result, bail, ensure, error};

use super::shared::{Purpose, Shared};
use super::{Allocation, Origin};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::ipc::{Answer, IpcHandle, Kind, Reply, Subject};

/// What a context has open, by address. A driver may give one allocation the same address twice.
#[derive(Default)]
pub(super) struct Opened(Mutex<HashMap<usize, Opening>>);

struct Opening {
    /// The exporter, and its name for the allocation.
    source: ([u8; 16], usize),
    count: usize,
}

pub fn export(context: &Context, address: usize) -> Result<*const IpcHandle> {
    let allocation = super::find(context, address).filter(|found| found.start.address == address);
    let Some((allocation, device)) =
        allocation.and_then(|found| Some((found.clone(), found.device.clone()?)))
    else {
        bail!(
            INVALID_VALUE,
            "no device allocation of this context starts at {address:#x}"
        );
    };
    let (Origin::Pooled(memory, is_exported), MemoryKind::Device) =
        (&allocation.origin, allocation.start.kind)
    else {
        bail!(
            INVALID_VALUE,
            "{address:#x} is not from urUSMDeviceAlloc or its ordered form"
        );
    };
    if memory.moves_on_export() && !allocation.is_exported() {
        let commands = memory.fence();
        commands.check_can_pass().and_then(|()| commands.wait())?;
    }
    // SAFETY: if this moves it, its commands have ended. The program enqueues none during the call.
    unsafe { memory.export(allocation.size) }?;
    is_exported.store(true, Release);

    let (subject, allocation) = (
        Subject::new(Kind::Memory, &device),
        Arc::downgrade(&allocation),
    );
    context.exports.add(subject, move || {
        let current = device.platform.adapter.allocations.find(address);
        let live = current.filter(|current| Arc::as_ptr(current) == allocation.as_ptr());
        describe(live.ok_or_else(|| error!(INVALID_VALUE, "{address:#x} has been freed"))?)
    })
}

fn describe(allocation: Arc<Allocation>) -> Result<Answer> {
    let Origin::Pooled(memory, _) = &allocation.origin else {
        bail!(INVALID_VALUE, "only pooled memory is exported");
    };
    let reply = Reply {
        // SAFETY: it has been exported before, so nothing moves.
        block: unsafe { memory.export(allocation.size) }?,
        size: allocation.size,
        identity: Arc::as_ptr(&allocation).addr(),
    };
    let lease = Some(allocation as _);
    Ok(Answer { reply, lease })
}

pub fn open(context: &Context, device: &Arc<Device>, handle: &IpcHandle) -> Result<usize> {
    let (reply, connection) = handle.open()?;
    let source = (handle.server, reply.identity);
    let mut opened = context.usm.opened.0.lock();
    if let Some((address, opening)) = opened.iter_mut().find(|(_, open)| open.source == source) {
        opening.count += 1;
        return Ok(*address);
    }
    let driver = &device.physical.driver;
    let block = driver.sharing(Shareable::Blocks, |driver| driver.open_block(&reply.block))?;
    let descriptors = reply
        .block
        .descriptor
        .map(Descriptor::new)
        .into_iter()
        .chain([connection]);
    let shared = Shared {
        purpose: Purpose::Opened,
        block: block.into(),
        descriptors: descriptors.map(Arc::new).collect(),
    };
    let whole = 0..reply.size;
    ensure!(
        !context
            .adapter()
            .allocations
            .meets(&shared.addresses(&whole)),
        INVALID_CONTEXT,
        "the driver lets only one context of a process have an allocation open"
    );
    let address = shared.enter(context, device, whole);
    opened.insert(address, Opening { source, count: 1 });
    Ok(address)
}

pub fn close(context: &Context, address: usize) -> Result<()> {
    let mut opened = context.usm.opened.0.lock();
    let Some(opening) = opened.get_mut(&address) else {
        bail!(
            INVALID_VALUE,
            "this context has opened nothing at {address:#x}"
        );
    };
    opening.count -= 1;
    if opening.count == 0 {
        opened.remove(&address);
        // Under the lock, so that an opening of the same allocation finds its addresses unused.
        let allocation = super::withdraw(context, address, |_| true);
        drop(opened);
        allocation.inspect(|allocation| super::finish_free(context, allocation));
    }
    Ok(())
}
