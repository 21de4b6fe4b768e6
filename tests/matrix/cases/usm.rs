//! Allocating, querying and freeing USM.

use ur_api::ext::{
    DEVICE_INFO_BLOCKS_HELD as BLOCKS_HELD, DEVICE_INFO_BYTES_IN_USE as BYTES_IN_USE,
};

use crate::client::command::*;
use crate::client::*;

tests![
    allocations_are_distinct_and_aligned,
    any_alignment_is_met,
    hints_and_flags_are_accepted,
    queries_find_interior_addresses,
    queries_know_nothing_of_foreign_addresses,
    pools_serve_every_kind,
    a_pool_may_zero_its_memory,
    an_allocation_outlives_its_pool_handle,
    small_allocations_reuse_driver_blocks,
    free_waits_for_queued_commands,
    free_does_not_wait_for_unrelated_commands,
];

const NO_POOL: UsmPoolHandle = UsmPoolHandle::NULL;

fn allocations_are_distinct_and_aligned(f: &Fixture) {
    let sizes = [
        1,
        1,
        63,
        64,
        65,
        1000,
        4096,
        4097,
        64 * KIB + 1,
        MIB,
        2 * MIB + 1,
    ];
    let mut live = Vec::new();
    for kind in f.usm_kinds() {
        live.extend(
            sizes
                .map(noise)
                .map(|bytes| (f.memory(kind, &bytes), bytes)),
        );
    }
    live.sort_by_key(|(memory, _)| memory.start);
    assert!(
        live.windows(2)
            .all(|pair| pair[0].0.start + pair[0].0.size <= pair[1].0.start)
    );
    for (memory, bytes) in &live {
        assert_eq!(memory.start.0 % 64, 0);
        assert_bytes(&memory.bytes(), bytes);
    }
}

fn any_alignment_is_met(f: &Fixture) {
    for kind in f.usm_kinds() {
        for align in (0..=16).map(|power| 1 << power) {
            case!("{kind:?} aligned to {align}");
            let description = UsmDesc {
                align,
                ..Default::default()
            };
            let live = [1, 100, 5000]
                .map(|size| f.try_allocate(kind, &description, NO_POOL, size).unwrap());
            for memory in &live {
                assert_eq!(memory.start.0 % align as usize, 0);
                assert_eq!(
                    (*f.context, memory.start).info::<Ptr>(UsmAllocInfo::BASE_PTR),
                    memory.start
                );
            }
            let bytes = noise(5000);
            live[2].store(&bytes);
            assert_bytes(&live[2].bytes(), &bytes);
        }
    }
}

fn hints_and_flags_are_accepted(f: &Fixture) {
    let device = UsmDeviceDesc {
        flags: UsmDeviceMemFlags::WRITE_COMBINED | UsmDeviceMemFlags::INITIAL_PLACEMENT,
        ..Default::default()
    };
    let host = UsmHostDesc {
        flags: UsmHostMemFlags::INITIAL_PLACEMENT,
        ..Default::default()
    };
    for kind in f.usm_kinds() {
        let p_next = if kind == Kind::Host {
            (&raw const host).cast()
        } else {
            (&raw const device).cast()
        };
        let description = UsmDesc {
            p_next,
            hints: UsmAdviceFlags::SET_READ_MOSTLY,
            ..Default::default()
        };
        let (memory, bytes) = (
            f.try_allocate(kind, &description, NO_POOL, 100).unwrap(),
            noise(100),
        );
        memory.store(&bytes);
        assert_bytes(&memory.bytes(), &bytes);
    }
}

/// <https://github.com/oneapi-src/unified-runtime/pull/1455>
fn queries_find_interior_addresses(f: &Fixture) {
    for kind in f.usm_kinds() {
        let (ty, device) = match kind {
            Kind::Device => (UsmType::DEVICE, Some(f.device)),
            Kind::Shared => (UsmType::SHARED, Some(f.device)),
            _ => (UsmType::HOST, None),
        };
        for size in [1000, 9 * MIB + 1] {
            let [_before, memory, _after] = [size; 3].map(|size| f.allocate(kind, size));
            for offset in [0, 1, size - 1] {
                case!("{kind:?} of {size} + {offset}");
                let address = (*f.context, memory.start + offset);
                assert_eq!(address.info::<UsmType>(UsmAllocInfo::TYPE), ty);
                assert_eq!(address.info::<Ptr>(UsmAllocInfo::BASE_PTR), memory.start);
                assert_eq!(address.info::<usize>(UsmAllocInfo::SIZE), size);
                assert!(device.is_none_or(|device| device == address.info(UsmAllocInfo::DEVICE)));
            }
        }
    }
}

fn queries_know_nothing_of_foreign_addresses(f: &Fixture) {
    let other = Fixture::new();
    let (heap, stack) = (noise(100), [0u8; 8]);
    let (live, theirs) = (
        f.allocate(Kind::Device, 1000),
        other.allocate(Kind::Device, 1000),
    );
    let freed = f.allocate(Kind::Device, 1000).start;
    for address in [
        Ptr::of(&heap),
        Ptr::of(&stack),
        live.start + 1000,
        theirs.start,
        freed,
        Ptr(usize::MAX),
    ] {
        case!("{address:x?}");
        assert_eq!(
            (*f.context, address).info::<UsmType>(UsmAllocInfo::TYPE),
            UsmType::UNKNOWN
        );
    }
}

fn pools_serve_every_kind(f: &Fixture) {
    assert!(f.device.flag(DeviceInfo::USM_POOL_SUPPORT));
    let limits = UsmPoolLimitsDesc {
        max_poolable_size: 4096,
        min_driver_alloc_size: MIB,
        ..Default::default()
    };
    let mut description = UsmPoolDesc {
        p_next: (&raw const limits).cast(),
        ..Default::default()
    };
    let limited: Owned<UsmPoolHandle> =
        Owned(get!(urUSMPoolCreate(*f.context, &raw mut description)));
    for pool in [f.new_pool(UsmPoolFlags::empty()), limited] {
        for (kind, size) in f
            .usm_kinds()
            .into_iter()
            .flat_map(|kind| [(kind, 100), (kind, MIB + 1)])
        {
            let (memory, bytes) = (
                f.try_allocate(kind, null(), *pool, size).unwrap(),
                noise(size),
            );
            assert_eq!(
                (*f.context, memory.start + 1).info::<UsmPoolHandle>(UsmAllocInfo::POOL),
                *pool
            );
            memory.store(&bytes);
            assert_bytes(&memory.bytes(), &bytes);
        }
    }
}

fn a_pool_may_zero_its_memory(f: &Fixture) {
    for kind in f.usm_kinds() {
        case!("{kind:?}");
        drop(f.memory(kind, &noise(PAGE)));
        let pool = f.new_pool(UsmPoolFlags::ZERO_INITIALIZE_BLOCK);
        assert_repeats(
            &f.try_allocate(kind, null(), *pool, PAGE).unwrap().bytes(),
            &[0],
        );
    }
}

fn an_allocation_outlives_its_pool_handle(f: &Fixture) {
    for kind in f.usm_kinds() {
        let (pool, bytes) = (f.new_pool(UsmPoolFlags::empty()), noise(PAGE));
        let memory = f.try_allocate(kind, null(), *pool, PAGE).unwrap();
        memory.store(&bytes);
        drop(pool);
        let _neighbour = f.memory(kind, &noise(PAGE));
        assert_bytes(&memory.bytes(), &bytes);
    }
}

fn small_allocations_reuse_driver_blocks(f: &Fixture) {
    for kind in f.usm_kinds() {
        let mut live = Vec::new();
        let [blocks, bytes] = f.rise([BLOCKS_HELD, BYTES_IN_USE], || {
            live.extend((0..256).map(|_| f.allocate(kind, PAGE)))
        });
        assert!(
            blocks <= 16 && bytes >= MIB,
            "{kind:?}: {blocks} blocks hold {bytes} bytes"
        );
        live.clear();
        assert_eq!(
            f.rise([BLOCKS_HELD], || (0..1000)
                .for_each(|_| drop(f.allocate(kind, PAGE)))),
            [0]
        );
    }
}

fn free_waits_for_queued_commands(f: &Fixture) {
    for kind in f.usm_kinds() {
        case!("{kind:?}");
        let bytes = noise(MIB);
        let (source, target) = (f.memory(kind, &bytes), f.allocate(kind, MIB));
        let gate = f.queue.gate();
        f.queue.push(copy(target.start, source.start, MIB));
        gate.open_during(|| drop(source));
        assert_bytes(&target.bytes(), &bytes);

        let gate = f.queue.gate();
        f.queue.push(fill(target.start + 5, &[1], 5));
        gate.open_during(|| drop(target));
    }
}

fn free_does_not_wait_for_unrelated_commands(f: &Fixture) {
    let (busy, idle) = (
        f.allocate(Kind::Device, PAGE),
        f.memory(Kind::Device, &noise(PAGE)),
    );
    let gate = f.queue.gate();
    let event = f.queue.submit(fill(busy.start, &[1], PAGE), &[]);
    drop(idle);
    assert!(!event.is_complete());
    gate.open();
}
