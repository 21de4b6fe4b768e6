//! Pools, and allocating and freeing in a queue's order.

use UsmPoolInfo as Info;

use crate::client::command::*;
use crate::client::pool::*;
use crate::client::*;

tests![
    figures_follow_allocations,
    trimming_and_the_threshold_give_memory_back,
    a_maximum_size_holds,
    limits_shape_the_drivers_blocks,
    the_current_pool_serves_ordered_allocations,
    ordered_calls_never_wait,
    a_queue_reuses_what_it_freed,
    a_queue_leaves_what_another_still_uses,
    bad_input_changes_nothing,
    freed_pointers_are_refused,
    the_context_copies_between_all_kinds,
    a_device_waits_for_all_its_queues,
];

fn allocate<'f>(f: &'f Fixture, pool: &Pool, size: usize) -> Memory<'f> {
    f.usm_kinds();
    f.try_allocate(Kind::Device, null(), **pool, size).unwrap()
}

fn set(pool: &Pool, name: Info, mut value: usize) -> Status {
    ur!(urUSMPoolSetInfoExp(
        **pool,
        name,
        (&raw mut value).cast(),
        8
    ))
}

/// What is reserved, and what is used.
fn figures(pool: &Pool) -> [usize; 2] {
    [Info::RESERVED_CURRENT_EXP, Info::USED_CURRENT_EXP].map(|name| {
        let mut value = usize::MAX;
        ok!(urUSMPoolGetInfoExp(
            **pool,
            name,
            (&raw mut value).cast(),
            null_mut()
        ));
        value
    })
}

fn figures_follow_allocations(f: &Fixture) {
    let (pool, other) = (device_pool(f, 0, usize::MAX), device_pool(f, 0, 0));
    let small = allocate(f, &pool, PAGE);
    drop(allocate(f, &pool, 40 * MIB));
    assert_eq!(
        (figures(&pool), figures(&other)),
        ([42 * MIB, PAGE], [0, 0])
    );
    assert_eq!(pool.info::<usize>(Info::USED_HIGH_EXP), 40 * MIB + PAGE);
    drop(small);
    ok!(urUSMPoolTrimToExp(*f.context, f.device, *pool, 0));
    assert_eq!(pool.info::<usize>(Info::RESERVED_HIGH_EXP), 42 * MIB);
    for name in [Info::RESERVED_HIGH_EXP, Info::USED_HIGH_EXP] {
        assert_eq!(set(&pool, name, 0), Status::SUCCESS);
        assert_eq!(pool.info::<usize>(name), 0);
    }
}

fn trimming_and_the_threshold_give_memory_back(f: &Fixture) {
    let pool = device_pool(f, 0, 200 * MIB);
    assert_eq!(pool.info::<usize>(Info::RELEASE_THRESHOLD_EXP), 200 * MIB);
    drop([34; 4].map(|size| allocate(f, &pool, size * MIB)));
    assert_eq!(figures(&pool), [136 * MIB, 0]);
    ok!(urUSMPoolTrimToExp(*f.context, f.device, *pool, 70 * MIB));
    assert_eq!(figures(&pool), [102 * MIB, 0]);
    assert_eq!(
        set(&pool, Info::RELEASE_THRESHOLD_EXP, 40 * MIB),
        Status::SUCCESS
    );
    assert_eq!(figures(&pool), [34 * MIB, 0]);
    let blocks = f.counter(ext::DEVICE_INFO_BLOCKS_HELD);
    ok!(urUSMPoolDestroyExp(
        *f.context,
        f.device,
        **std::mem::ManuallyDrop::new(pool)
    ));
    assert!(f.counter(ext::DEVICE_INFO_BLOCKS_HELD) < blocks);
}

fn a_maximum_size_holds(f: &Fixture) {
    let pool = device_pool(f, 3 * MIB, 0);
    assert_eq!(pool.info::<usize>(Info::MAXIMUM_SIZE_EXP), 3 * MIB);
    let all = [MIB; 3].map(|size| allocate(f, &pool, size));
    let refused = f.try_allocate(Kind::Device, null(), *pool, 1).err();
    assert_eq!(refused, Some(Status::OUT_OF_DEVICE_MEMORY));
    drop(all);
    let _whole = allocate(f, &pool, 3 * MIB);
    assert_eq!(pool.info::<usize>(Info::RESERVED_HIGH_EXP), 3 * MIB);
}

fn limits_shape_the_drivers_blocks(f: &Fixture) {
    let pool = describe_pool([PAGE, 6 * MIB], |desc| {
        Owned(get!(urUSMPoolCreate(*f.context, desc)))
    });
    let _small = allocate(f, &pool, PAGE);
    assert_eq!(figures(&pool), [6 * MIB, PAGE]);
    let large = allocate(f, &pool, 2 * PAGE);
    assert_eq!(figures(&pool), [8 * MIB, 3 * PAGE]);
    drop(large);
    assert_eq!(figures(&pool), [6 * MIB, PAGE]);
}

fn the_current_pool_serves_ordered_allocations(f: &Fixture) {
    f.usm_kinds();
    let default: UsmPoolHandle = get!(urUSMPoolGetDefaultDevicePoolExp(*f.context, f.device));
    assert_eq!(default.info::<ContextHandle>(Info::CONTEXT), *f.context);
    let assert_serves = |pool: UsmPoolHandle| {
        let current: UsmPoolHandle = get!(urUSMPoolGetDevicePoolExp(*f.context, f.device));
        assert_eq!(current, pool);
        let start = allocate_on(&f.queue, Kind::Device, UsmPoolHandle::NULL, PAGE);
        assert_eq!(
            (*f.context, start).info::<UsmPoolHandle>(UsmAllocInfo::POOL),
            pool
        );
        assert!(pool.info::<usize>(Info::USED_CURRENT_EXP) >= PAGE);
        f.queue.run(free(pool, start));
    };
    assert_serves(default);
    let pool = device_pool(f, 0, 0);
    ok!(urUSMPoolSetDevicePoolExp(*f.context, f.device, *pool));
    assert_serves(*pool);
    drop(pool);
    assert_eq!(default.release(), Status::SUCCESS);
    gives!(
        INVALID_VALUE,
        urUSMPoolDestroyExp(*f.context, f.device, default)
    );
    assert_serves(default);
}

fn ordered_calls_never_wait(f: &Fixture) {
    for kind in f.usm_kinds() {
        case!("{kind:?}");
        let (pool, mut result, mut start) = (device_pool(f, 0, 0), vec![0; MIB], Ptr::NULL);
        let gate = f.queue.gate();
        let made = f
            .queue
            .submit(allocation(kind, *pool, MIB, &raw mut start), &[]);
        f.queue.push(fill(start, &[7], MIB));
        f.queue.push(copy(Ptr::of_mut(&mut result), start, MIB));
        let freed = f.queue.submit(free(*pool, start), &[*made]);
        f.queue
            .refuses(Status::INVALID_MEM_OBJECT, fill(start, &[1], 1));
        let other = f.new_queue(QueueFlags::empty());
        let elsewhere = allocate_on(&other, kind, *pool, MIB);
        assert!(elsewhere != start && !freed.is_complete());
        other.run(free(*pool, elsewhere));
        assert_eq!(figures(&pool)[1], MIB);
        gate.open();
        freed.wait();
        f.queue.finish();
        assert_eq!(figures(&pool), [0, 0]);
        assert_repeats(&result, &[7]);
    }
}

fn a_queue_reuses_what_it_freed(f: &Fixture) {
    f.usm_kinds();
    let (pool, mut results) = (device_pool(f, 2 * MIB, 0), vec![0; 100]);
    let gate = f.queue.gate();
    for round in 0..100 {
        let start = allocate_on(&f.queue, Kind::Device, *pool, 2 * MIB);
        f.queue.push(fill(start, &[round as u8], PAGE));
        f.queue
            .push(copy(Ptr::of_mut(&mut results) + round, start, 1));
        f.queue.push(free(*pool, start));
    }
    gate.open();
    f.queue.finish();
    assert!(results.into_iter().eq(0..100u8));
    assert_eq!(figures(&pool), [0, 0]);
}

fn a_queue_leaves_what_another_still_uses(f: &Fixture) {
    f.usm_kinds();
    let (pool, other) = (device_pool(f, 0, 0), f.new_queue(QueueFlags::empty()));
    let (start, mut seen) = (
        allocate_on(&f.queue, Kind::Device, *pool, PAGE),
        vec![0; PAGE],
    );
    f.queue.run(fill(start, &[1], PAGE));
    let gate = other.gate();
    other.push(copy(Ptr::of_mut(&mut seen), start, PAGE));
    f.queue.push(free(*pool, start));
    let next = allocate_on(&f.queue, Kind::Device, *pool, PAGE);
    f.queue.run(fill(next, &[2], PAGE));
    gate.open_during(|| other.finish());
    assert_repeats(&seen, &[1]);
    f.queue.run(free(*pool, next));
}

fn bad_input_changes_nothing(f: &Fixture) {
    let (pool, other, stranger) = (device_pool(f, 0, 0), device_pool(f, 0, 0), Fixture::new());
    let (memory, mut out) = (allocate(f, &pool, PAGE), Ptr::NULL);
    let mut ordered = |pool: &Pool, size| allocation(Kind::Device, **pool, size, &raw mut out);
    for size in [0, usize::MAX] {
        f.queue
            .refuses(Status::INVALID_USM_SIZE, ordered(&pool, size));
    }
    stranger
        .queue
        .refuses(Status::INVALID_CONTEXT, ordered(&pool, 1));
    f.queue.refuses(
        Status::INVALID_NULL_POINTER,
        allocation(Kind::Device, *pool, 1, null_mut()),
    );
    f.queue
        .refuses(Status::INVALID_VALUE, free(*other, memory.start));
    f.queue
        .refuses(Status::INVALID_MEM_OBJECT, free(*pool, memory.start + 1));
    stranger.queue.refuses(
        Status::INVALID_CONTEXT,
        free(UsmPoolHandle::NULL, memory.start),
    );
    gives!(
        INVALID_CONTEXT,
        urUSMPoolSetDevicePoolExp(*stranger.context, f.device, *pool)
    );
    gives!(
        INVALID_CONTEXT,
        urUSMPoolDestroyExp(*stranger.context, f.device, *pool)
    );
    gives!(
        INVALID_NULL_POINTER,
        urUSMPoolGetInfoExp(*pool, Info::CONTEXT, null_mut(), null_mut())
    );
    gives!(
        INVALID_SIZE,
        urUSMPoolSetInfoExp(*pool, Info::RELEASE_THRESHOLD_EXP, (&raw mut out).cast(), 4)
    );
    assert_eq!(set(&pool, Info::USED_HIGH_EXP, 1), Status::INVALID_VALUE);
    assert_eq!(
        set(&pool, Info::USED_CURRENT_EXP, 0),
        Status::UNSUPPORTED_ENUMERATION
    );
    assert_eq!((out, figures(&pool)[1]), (Ptr::NULL, PAGE));
}

fn freed_pointers_are_refused(f: &Fixture) {
    for kind in f.usm_kinds() {
        let (pool, mut byte) = (device_pool(f, 0, usize::MAX), [0u8]);
        for size in [100, 2 * MIB, 40 * MIB] {
            case!("{size} bytes of {kind:?}");
            let stale = f.try_allocate(kind, null(), *pool, size).unwrap().start + (size - 1);
            f.queue
                .refuses(Status::INVALID_MEM_OBJECT, fill(stale, &[1], 1));
            f.queue.refuses(
                Status::INVALID_MEM_OBJECT,
                copy(Ptr::of_mut(&mut byte), stale, 1),
            );
        }
    }
}

fn the_context_copies_between_all_kinds(f: &Fixture) {
    let copy = |to: Ptr, from: Ptr, size| {
        ur!(urUSMContextMemcpyExp(
            *f.context,
            to.raw(),
            from.raw(),
            size
        ))
    };
    for (to, from) in f
        .kinds()
        .into_iter()
        .flat_map(|to| f.kinds().into_iter().map(move |from| (to, from)))
    {
        for size in [100, MIB + 1] {
            case!("{size} bytes from {from:?} to {to:?}");
            let bytes = noise(size);
            let (target, source) = (f.allocate(to, size), f.memory(from, &bytes));
            assert_eq!(copy(target.start, source.start, size), Status::SUCCESS);
            assert_eq!(copy(target.start, source.start, 0), Status::INVALID_SIZE);
            if to != Kind::Pageable {
                assert_eq!(
                    copy(target.start + 1, source.start, size),
                    Status::INVALID_SIZE
                );
            }
            assert_bytes(&target.bytes(), &bytes);
        }
    }
}

fn a_device_waits_for_all_its_queues(f: &Fixture) {
    assert!(f.device.flag(DeviceInfo::DEVICE_WAIT_SUPPORT_EXP));
    let stranger = Fixture::new();
    for queue in [&f.queue, &stranger.queue] {
        let gate = queue.gate();
        let last = queue.submit(marker(), &[]);
        gate.open_during(|| ok!(urDeviceWaitExp(f.device)));
        assert!(last.is_complete());
    }
    gives!(INVALID_NULL_HANDLE, urDeviceWaitExp(DeviceHandle::NULL));
}
