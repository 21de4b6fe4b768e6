//! Bad arguments to the calls that create something. None of them may hand out a result.

use super::UNKNOWN;
use crate::client::*;

tests![
    contexts,
    queues,
    buffers,
    sub_buffers,
    allocations,
    pools,
    partitions
];

fn is_default<T: Default + PartialEq>(value: T) -> bool {
    value == T::default()
}

/// Makes a call that must give this status, and leave its last argument's target alone.
macro_rules! creates_nothing {
    ($status:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = Default::default();
        check(stringify!($function), ur!($function($($argument,)* &raw mut result)), $status);
        assert!(is_default(result), "it gave a result");
    }};
}

/// A structure type that none of these calls takes.
const WRONG_TYPE: StructureType = StructureType::SAMPLER_DESC;

fn contexts(f: &Fixture) {
    creates_nothing!(Status::INVALID_SIZE, urContextCreate(0, &f.device, null()));
    creates_nothing!(
        Status::INVALID_NULL_POINTER,
        urContextCreate(1, null(), null())
    );
    gives!(
        INVALID_NULL_POINTER,
        urContextCreate(1, &f.device, null(), null_mut())
    );
    let good = ContextProperties::default();
    let flags = ContextFlags::from_bits_retain(UNKNOWN);
    creates_nothing!(
        Status::INVALID_ENUMERATION,
        urContextCreate(1, &f.device, &ContextProperties { flags, ..good })
    );
    creates_nothing!(
        Status::INVALID_VALUE,
        urContextCreate(
            1,
            &f.device,
            &ContextProperties {
                stype: WRONG_TYPE,
                ..good
            }
        )
    );
}

fn queues(f: &Fixture) {
    let good = QueueProperties::default();
    let with = |flags| QueueProperties { flags, ..good };
    for (status, properties) in [
        (
            Status::INVALID_ENUMERATION,
            with(QueueFlags::from_bits_retain(UNKNOWN)),
        ),
        (
            Status::INVALID_QUEUE_PROPERTIES,
            with(QueueFlags::PRIORITY_LOW | QueueFlags::PRIORITY_HIGH),
        ),
        (
            Status::INVALID_QUEUE_PROPERTIES,
            with(QueueFlags::SUBMISSION_BATCHED | QueueFlags::SUBMISSION_IMMEDIATE),
        ),
        (
            Status::INVALID_VALUE,
            QueueProperties {
                stype: WRONG_TYPE,
                ..good
            },
        ),
    ] {
        creates_nothing!(status, urQueueCreate(*f.context, f.device, &properties));
    }
    gives!(
        INVALID_NULL_POINTER,
        urQueueCreate(*f.context, f.device, null(), null_mut())
    );
}

fn buffers(f: &Fixture) {
    use MemFlags as F;
    let host = HostMemory::zeroed(0, 64);
    host.protect(libc::PROT_NONE);
    let (none, some) = (Ptr::NULL, host.start());
    for (status, flags, size, host) in [
        (
            Status::INVALID_ENUMERATION,
            F::from_bits_retain(UNKNOWN),
            64,
            none,
        ),
        (
            Status::INVALID_VALUE,
            F::READ_ONLY | F::WRITE_ONLY,
            64,
            none,
        ),
        (
            Status::INVALID_VALUE,
            F::READ_WRITE | F::READ_ONLY,
            64,
            none,
        ),
        (
            Status::INVALID_VALUE,
            F::READ_WRITE | F::WRITE_ONLY,
            64,
            none,
        ),
        (
            Status::INVALID_VALUE,
            F::USE_HOST_POINTER | F::ALLOC_HOST_POINTER,
            64,
            some,
        ),
        (Status::INVALID_BUFFER_SIZE, F::READ_WRITE, 0, none),
        (
            Status::INVALID_BUFFER_SIZE,
            F::READ_WRITE,
            f.largest_allocation() + 1,
            none,
        ),
        (
            Status::INVALID_BUFFER_SIZE,
            F::USE_HOST_POINTER,
            usize::MAX,
            some,
        ),
        (Status::INVALID_HOST_PTR, F::USE_HOST_POINTER, 64, none),
        (
            Status::INVALID_HOST_PTR,
            F::ALLOC_COPY_HOST_POINTER,
            64,
            none,
        ),
        (Status::INVALID_HOST_PTR, F::READ_WRITE, 64, some),
    ] {
        case!("{flags:?}, {size} bytes, {host:x?}");
        let properties = BufferProperties {
            p_host: host.raw(),
            ..Default::default()
        };
        creates_nothing!(
            status,
            urMemBufferCreate(*f.context, flags, size, &properties)
        );
    }
    let mistyped = BufferProperties {
        stype: WRONG_TYPE,
        ..Default::default()
    };
    creates_nothing!(
        Status::INVALID_VALUE,
        urMemBufferCreate(*f.context, F::READ_WRITE, 64, &mistyped)
    );
    creates_nothing!(
        Status::INVALID_HOST_PTR,
        urMemBufferCreate(*f.context, F::USE_HOST_POINTER, 64, null())
    );
    gives!(
        INVALID_NULL_POINTER,
        urMemBufferCreate(*f.context, F::READ_WRITE, 64, null(), null_mut())
    );
}

fn sub_buffers(f: &Fixture) {
    use MemFlags as F;
    let bytes = noise(100);
    let parent = f.create_buffer(
        F::READ_ONLY | F::ALLOC_COPY_HOST_POINTER,
        100,
        Ptr::of(&bytes),
    );
    let (ty, region) = (BufferCreateType::REGION, |origin, size| BufferRegion {
        origin,
        size,
        ..Default::default()
    });
    for (status, flags, region) in [
        (Status::INVALID_BUFFER_SIZE, F::READ_ONLY, region(0, 0)),
        (Status::INVALID_BUFFER_SIZE, F::READ_ONLY, region(1, 100)),
        (
            Status::INVALID_BUFFER_SIZE,
            F::READ_ONLY,
            region(usize::MAX, 2),
        ),
        (
            Status::INVALID_ENUMERATION,
            F::from_bits_retain(UNKNOWN),
            region(0, 1),
        ),
        (Status::INVALID_VALUE, F::READ_WRITE, region(0, 1)),
        (Status::INVALID_VALUE, F::WRITE_ONLY, region(0, 1)),
        (
            Status::INVALID_VALUE,
            F::READ_ONLY,
            BufferRegion {
                stype: WRONG_TYPE,
                ..region(0, 1)
            },
        ),
    ] {
        case!("{flags:?}, {} bytes at {}", region.size, region.origin);
        creates_nothing!(status, urMemBufferPartition(*parent, flags, ty, &region));
    }
    creates_nothing!(
        Status::INVALID_ENUMERATION,
        urMemBufferPartition(
            *parent,
            F::READ_ONLY,
            BufferCreateType(UNKNOWN),
            &region(0, 1)
        )
    );
    creates_nothing!(
        Status::INVALID_NULL_POINTER,
        urMemBufferPartition(*parent, F::READ_ONLY, ty, null())
    );
    gives!(
        INVALID_NULL_POINTER,
        urMemBufferPartition(*parent, F::READ_ONLY, ty, &region(0, 1), null_mut())
    );
    assert_bytes(&f.queue.read(&parent), &bytes);
}

fn allocations(f: &Fixture) {
    let foreign_pool = Fixture::new().new_pool(UsmPoolFlags::empty());
    let (good, no_pool) = (UsmDesc::default(), UsmPoolHandle::NULL);
    for kind in f.usm_kinds() {
        for (status, description, pool, size) in [
            (Status::INVALID_USM_SIZE, good, no_pool, 0),
            (
                Status::INVALID_USM_SIZE,
                good,
                no_pool,
                f.largest_allocation() + 1,
            ),
            (
                Status::INVALID_USM_SIZE,
                UsmDesc {
                    align: 4096,
                    ..good
                },
                no_pool,
                usize::MAX,
            ),
            (
                Status::INVALID_VALUE,
                UsmDesc { align: 24, ..good },
                no_pool,
                8,
            ),
            (
                Status::INVALID_VALUE,
                UsmDesc {
                    stype: WRONG_TYPE,
                    ..good
                },
                no_pool,
                8,
            ),
            (
                Status::INVALID_ENUMERATION,
                UsmDesc {
                    hints: UsmAdviceFlags::from_bits_retain(UNKNOWN),
                    ..good
                },
                no_pool,
                8,
            ),
            (Status::INVALID_CONTEXT, good, *foreign_pool, 8),
            (
                Status::INVALID_ARGUMENT,
                good,
                UsmPoolHandle(f.queue.0.0),
                8,
            ),
        ] {
            case!("{size} bytes of {kind:?}");
            assert_eq!(
                f.try_allocate(kind, &description, pool, size).err(),
                Some(status)
            );
        }
        assert_eq!(
            kind.allocate(*f.context, f.device, null(), no_pool, 8, null_mut()),
            Status::INVALID_NULL_POINTER
        );
    }
}

fn pools(f: &Fixture) {
    let good = UsmPoolDesc::default();
    let flags = UsmPoolFlags::from_bits_retain(UNKNOWN);
    creates_nothing!(
        Status::INVALID_NULL_POINTER,
        urUSMPoolCreate(*f.context, null_mut())
    );
    creates_nothing!(
        Status::INVALID_ENUMERATION,
        urUSMPoolCreate(*f.context, &mut UsmPoolDesc { flags, ..good })
    );
    creates_nothing!(
        Status::INVALID_VALUE,
        urUSMPoolCreate(
            *f.context,
            &mut UsmPoolDesc {
                stype: WRONG_TYPE,
                ..good
            }
        )
    );
    gives!(
        INVALID_NULL_POINTER,
        urUSMPoolCreate(*f.context, &mut { good }, null_mut())
    );
}

fn partitions(f: &Fixture) {
    creates_nothing!(
        Status::INVALID_NULL_POINTER,
        urDevicePartition(f.device, null(), 0, null_mut())
    );
    creates_nothing!(
        Status::INVALID_NULL_POINTER,
        urDevicePartition(f.device, &Default::default(), 0, null_mut())
    );
    assert!(Fixture::partition(f.device, DevicePartition(UNKNOWN), &[1]).is_err());
    assert!(Fixture::partition(f.device, DevicePartition::BY_COUNTS, &[u32::MAX, 2]).is_err());
}
