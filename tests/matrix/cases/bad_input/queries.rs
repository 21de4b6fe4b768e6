//! Info queries and lists with bad names or too little room.

use super::UNKNOWN;
use crate::client::*;

tests![
    info_queries_check_their_room,
    profiling_queries_check_their_room,
    lists_check_their_room
];

/// `name` has an answer of at least two bytes.
#[track_caller]
fn check_room<H: Queried>(handle: H, name: H::Name, unknown: H::Name) {
    let answer = handle.list::<u8>(name);
    let (needed, mut size) = (answer.len(), usize::MAX);
    let room = HostMemory::new(1, &vec![0xCC; needed + 8]);
    let value = room.start().raw();
    assert_eq!(
        handle.query(name, needed - 1, value, &mut size),
        Status::INVALID_SIZE
    );
    assert_eq!(
        handle.query(name, 0, value, &mut size),
        Status::INVALID_SIZE
    );
    assert_eq!(
        handle.query(name, needed, null_mut(), &mut size),
        Status::INVALID_NULL_POINTER
    );
    assert_eq!(
        handle.query(name, 0, null_mut(), null_mut()),
        Status::INVALID_NULL_POINTER
    );
    assert_eq!(
        handle.query(unknown, needed, value, &mut size),
        Status::INVALID_ENUMERATION
    );
    assert_repeats(room.bytes(), &[0xCC]);
    assert_eq!(size, usize::MAX);

    // Room to spare is left as it is, and need not be aligned.
    assert_eq!(
        handle.query(name, needed + 8, value, &mut size),
        Status::SUCCESS
    );
    assert_eq!(size, needed);
    assert_bytes(room.bytes(), &[answer, vec![0xCC; 8]].concat());
}

fn info_queries_check_their_room(f: &Fixture) {
    check_room(f.adapter, AdapterInfo::BACKEND, AdapterInfo(UNKNOWN));
    check_room(f.platform, PlatformInfo::NAME, PlatformInfo(UNKNOWN));
    check_room(f.device, DeviceInfo::NAME, DeviceInfo(UNKNOWN));
    check_room(
        f.device,
        ext::DEVICE_INFO_HOST_PTR_ALIGNMENT,
        DeviceInfo(0x4652_FFFF),
    );
    check_room(*f.context, ContextInfo::DEVICES, ContextInfo(UNKNOWN));
    check_room(*f.queue, QueueInfo::FLAGS, QueueInfo(UNKNOWN));
    check_room(
        *f.queue.submit(command::marker(), &[]),
        EventInfo::CONTEXT,
        EventInfo(UNKNOWN),
    );
    check_room(*f.buffer(&[0]), MemInfo::SIZE, MemInfo(UNKNOWN));
    check_room(
        *f.new_pool(UsmPoolFlags::empty()),
        UsmPoolInfo::CONTEXT,
        UsmPoolInfo(UNKNOWN),
    );
    check_room(
        (*f.context, f.allocate(Kind::Device, 8).start),
        UsmAllocInfo::SIZE,
        UsmAllocInfo(UNKNOWN),
    );
    assert_eq!(
        (*f.context, Ptr::NULL).query(UsmAllocInfo::TYPE, 0, null_mut(), &mut 0),
        Status::INVALID_NULL_POINTER
    );
}

fn profiling_queries_check_their_room(f: &Fixture) {
    let event = f
        .new_queue(QueueFlags::PROFILING_ENABLE)
        .submit(command::marker(), &[]);
    let (name, mut time) = (ProfilingInfo::COMMAND_END, 0u64);
    let value = (&raw mut time).cast();
    gives!(
        INVALID_VALUE,
        urEventGetProfilingInfo(*event, name, 0, value, null_mut())
    );
    gives!(
        INVALID_SIZE,
        urEventGetProfilingInfo(*event, name, 7, value, null_mut())
    );
    gives!(
        INVALID_ENUMERATION,
        urEventGetProfilingInfo(*event, ProfilingInfo(UNKNOWN), 8, value, null_mut())
    );
    assert_eq!(time, 0);
}

fn lists_check_their_room(f: &Fixture) {
    gives!(
        INVALID_SIZE,
        urAdapterGet(0, &mut Default::default(), &mut 0)
    );
    gives!(
        INVALID_SIZE,
        urPlatformGet(f.adapter, 0, &mut Default::default(), &mut 0)
    );
    gives!(
        INVALID_VALUE,
        urPlatformGet(f.adapter, 0, null_mut(), null_mut())
    );
    gives!(
        INVALID_NULL_POINTER,
        urPlatformGetApiVersion(f.platform, null_mut())
    );
    gives!(
        INVALID_SIZE,
        urDeviceGet(
            f.platform,
            DeviceType::ALL,
            0,
            &mut Default::default(),
            &mut 0
        )
    );
    gives!(
        INVALID_NULL_POINTER,
        urDeviceGet(f.platform, DeviceType::ALL, 1, null_mut(), &mut 0)
    );
    gives!(
        INVALID_ENUMERATION,
        urDeviceGet(f.platform, DeviceType(UNKNOWN), 0, null_mut(), &mut 0)
    );
}
