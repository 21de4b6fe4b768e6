//! Pools of one device, and allocating and freeing in a queue's order.

use super::*;

pub type Pool = Owned<UsmPoolHandle>;

/// Gives `create` the description of a pool with these two limits.
pub fn describe_pool<T>(limits: [usize; 2], create: impl FnOnce(*mut UsmPoolDesc) -> T) -> T {
    let limits = UsmPoolLimitsDesc {
        max_poolable_size: limits[0],
        min_driver_alloc_size: limits[1],
        ..Default::default()
    };
    create(&mut UsmPoolDesc {
        p_next: (&raw const limits).cast(),
        ..Default::default()
    })
}

pub fn device_pool(f: &Fixture, maximum: usize, threshold: usize) -> Pool {
    describe_pool([maximum, threshold], |description| {
        Owned(get!(urUSMPoolCreateExp(*f.context, f.device, description)))
    })
}

pub fn allocation(kind: Kind, pool: UsmPoolHandle, size: usize, out: *mut Ptr) -> Command<'static> {
    let (kind, function): (_, unsafe extern "C" fn(_, _, _, _, _, _, _, _) -> _) = match kind {
        Kind::Host => (
            CommandType::ENQUEUE_USM_HOST_ALLOC_EXP,
            ferrule_loader::urEnqueueUSMHostAllocExp,
        ),
        Kind::Shared => (
            CommandType::ENQUEUE_USM_SHARED_ALLOC_EXP,
            ferrule_loader::urEnqueueUSMSharedAllocExp,
        ),
        _ => (
            CommandType::ENQUEUE_USM_DEVICE_ALLOC_EXP,
            ferrule_loader::urEnqueueUSMDeviceAllocExp,
        ),
    };
    // SAFETY: as for `ur!`.
    Command::new(kind, move |call| unsafe {
        function(
            call.queue,
            pool,
            size,
            null(),
            call.count,
            call.waits,
            out.cast(),
            call.event,
        )
    })
}

pub fn allocate_on(queue: &Queue, kind: Kind, pool: UsmPoolHandle, size: usize) -> Ptr {
    let mut start = Ptr::NULL;
    queue.push(allocation(kind, pool, size, &raw mut start));
    start
}

pub fn free(pool: UsmPoolHandle, start: Ptr) -> Command<'static> {
    command!(ENQUEUE_USM_FREE_EXP, urEnqueueUSMFreeExp(pool, start.raw()))
}

impl Memory<'_> {
    /// The command that frees it in a queue's order.
    pub fn into_free(self) -> Command<'static> {
        free(UsmPoolHandle::NULL, std::mem::ManuallyDrop::new(self).start)
    }
}
