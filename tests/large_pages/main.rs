//! The CPU adapter on a machine whose pages are not 4 KiB.

// SAFETY, for every block below: each handle is live, and each range was allocated or mapped here.
#![allow(clippy::undocumented_unsafe_blocks)]

mod kernel;

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::slice;
use std::sync::Once;

use ferrule_loader::*;
use kernel::PAGE;
use ur_api::ur::*;

macro_rules! ok {
    ($call:expr) => {
        assert_eq!(unsafe { $call }, Status::SUCCESS, stringify!($call))
    };
}

fn cpu() -> (ContextHandle, DeviceHandle) {
    static START: Once = Once::new();
    START.call_once(|| {
        // Every test waits here before it reads a variable.
        unsafe { std::env::set_var("FERRULE_ADAPTERS", "cpu") };
        ok!(urLoaderInit(
            DeviceInitFlags::empty(),
            LoaderConfigHandle::NULL
        ));
    });
    let (mut adapter, mut platform, mut device, mut context) = Default::default();
    ok!(urAdapterGet(1, &mut adapter, null_mut()));
    ok!(urPlatformGet(adapter, 1, &mut platform, null_mut()));
    ok!(urDeviceGet(
        platform,
        DeviceType::ALL,
        1,
        &mut device,
        null_mut()
    ));
    ok!(urContextCreate(1, &device, null(), &mut context));
    (context, device)
}

fn bytes<'a>(start: *mut c_void, size: usize) -> &'a mut [u8] {
    unsafe { slice::from_raw_parts_mut(start.cast(), size) }
}

#[test]
fn host_memory_is_imported_anywhere_and_registered_by_whole_pages() {
    let (context, _) = cpu();
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let start = unsafe {
        libc::mmap(
            null_mut(),
            PAGE,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        )
    };
    let inside = start.wrapping_byte_add(5000);
    ok!(urUSMImportExp(context, inside, 100));
    ok!(urUSMReleaseExp(context, inside));

    let register = |size| unsafe { urUSMHostAllocRegisterExp(context, start, size, null()) };
    assert_eq!(
        [4096, PAGE].map(register),
        [Status::INVALID_VALUE, Status::SUCCESS]
    );
    ok!(urUSMHostAllocUnregisterExp(context, start));
}

#[test]
fn a_second_granule_of_physical_memory_is_mapped() {
    let (context, device) = cpu();
    let (mut granule, least) = (0_usize, VirtualMemGranularityInfo::MINIMUM);
    let answer = (&raw mut granule).cast();
    ok!(urVirtualMemGranularityGetInfo(
        context,
        device,
        1,
        least,
        8,
        answer,
        null_mut()
    ));
    let (mut start, mut memory) = (null_mut(), PhysicalMemHandle::NULL);
    ok!(urVirtualMemReserve(
        context,
        null(),
        2 * granule,
        &mut start
    ));
    ok!(urPhysicalMemCreate(
        context,
        device,
        2 * granule,
        null(),
        &mut memory
    ));
    let (second, access) = (
        start.wrapping_byte_add(granule),
        VirtualMemAccessFlags::READ_WRITE,
    );
    for view in [start, second] {
        ok!(urVirtualMemMap(
            context, view, granule, memory, granule, access
        ));
    }
    bytes(start, granule).fill(7);
    assert_eq!(bytes(second, granule), vec![7; granule]);
}

#[test]
fn small_and_large_allocations_are_shared_through_handles() {
    let (context, device) = cpu();
    for (size, byte) in [5000, 5000, PAGE + 5000, PAGE + 5000].into_iter().zip(1..) {
        let (mut start, mut handle, mut length, mut opened) =
            (null_mut(), null_mut(), 0, null_mut());
        ok!(urUSMDeviceAlloc(
            context,
            device,
            null(),
            UsmPoolHandle::NULL,
            size,
            &mut start
        ));
        ok!(urIPCGetMemHandleExp(
            context,
            start,
            &mut handle,
            &mut length
        ));
        ok!(urIPCOpenMemHandleExp(
            context,
            device,
            handle,
            length,
            &mut opened
        ));
        bytes(start, size).fill(byte);
        assert_eq!(bytes(opened, size), vec![byte; size]);
        ok!(urIPCCloseMemHandleExp(context, opened));
    }
}
