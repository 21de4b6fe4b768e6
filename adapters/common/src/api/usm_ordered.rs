//! Allocating and freeing in a queue's order.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ur_api::backend::MemoryKind;
use ur_api::ur::{self, CommandType};
use ur_api::{Result, ensure};

use super::args::{Data, Optional, Out, known};
use super::enqueue::{EventOut, check_events, enqueue, marker};
use super::usm::check_request;
use crate::driver::libsycl;
use crate::handle::Ref;
use crate::object::event::EventList;
use crate::object::queue::Queue;
use crate::object::usm::{self, Allocation, DevicePools, Request, Retiring, UsmPool};
use crate::work::Work;

macro_rules! allocators {
    ($($name:ident: $kind:ident, $command:ident;)*) => {$(
        pub fn $name(
            queue: Ref<Queue>,
            Optional(pool): Optional<UsmPool>,
            size: usize,
            properties: Option<ur::ExpAsyncUsmAllocProperties>,
            after: EventList,
            out: Out<*mut c_void>,
            event: EventOut,
        ) -> Result<()> {
            known(properties.unwrap_or_default().flags, "pProperties->flags")?;
            check_events(&queue.context, &after)?;
            let allocation = obtain(&queue, MemoryKind::$kind, pool, size)?;
            let held = hold(&queue, CommandType::$command, &allocation, after, event);
            if held.is_err() {
                Retiring::add(&queue, allocation);
                return held;
            }
            out.write(usm::enter(&queue.context, allocation) as *mut c_void)
        }
    )*};
}

allocators! {
    enqueue_usm_device_alloc_exp: Device, ENQUEUE_USM_DEVICE_ALLOC_EXP;
    enqueue_usm_shared_alloc_exp: Shared, ENQUEUE_USM_SHARED_ALLOC_EXP;
    enqueue_usm_host_alloc_exp: Host, ENQUEUE_USM_HOST_ALLOC_EXP;
}

pub fn enqueue_usm_free_exp(
    queue: Ref<Queue>,
    Optional(pool): Optional<UsmPool>,
    pointer: Data,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let command = CommandType::ENQUEUE_USM_FREE_EXP;
    let Data(Some(pointer)) = pointer else {
        return marker(&queue, command, false, after, event);
    };
    let (context, address) = (&queue.context, pointer.addr().get());
    check_events(context, &after)?;
    if let Some((pool, allocation)) = pool.zip(usm::find(context, address)) {
        ensure!(
            ptr::eq(allocation.pool.as_ptr(), &**pool)
                || (pool.is_default() && allocation.pool.strong_count() == 0),
            INVALID_VALUE,
            "{pointer:p} is not from pPool"
        );
    }
    context.releases.wait_for_room();
    let allocation = usm::take(context, address)?;
    let held = hold(&queue, command, &allocation, after, event);
    match held {
        Ok(()) => Retiring::add(&queue, allocation),
        Err(_) => drop(usm::enter(context, allocation)),
    }
    held
}

fn obtain(
    queue: &Queue,
    kind: MemoryKind,
    pool: Option<Ref<UsmPool>>,
    size: usize,
) -> Result<Arc<Allocation>> {
    let Queue {
        context, device, ..
    } = queue;
    let current = || DevicePools::current_of(context, device.physical);
    let request = Request {
        kind,
        device: (kind != MemoryKind::Host).then(|| device.clone()),
        pool: (pool.map(|pool| pool.share()))
            .or_else(|| (kind == MemoryKind::Device).then(current)),
        // libsycl passes an empty request on, and later frees what it got.
        size: size.max(libsycl::is_caller().into()),
        alignment: 0,
    };
    check_request(context, &request)?;
    Retiring::reclaim(queue, &request).map_or_else(|| usm::obtain(context, request), Ok)
}

fn hold(
    queue: &Arc<Queue>,
    command: CommandType,
    allocation: &Arc<Allocation>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let work = Work::Ordered(allocation.clone());
    // SAFETY: there is no pointer.
    unsafe { enqueue(queue, command, work, false, after, event) }
}
