//! Two Vulkan devices whose driver gives both the same addresses, which the host cannot reserve.

use crate::client::command::{copy, fill};
use crate::client::*;

tests![Alone: each_allocation_has_a_pointer_of_its_own, mappings_take_commands];

const SWITCHES: &str = "FERRULE_VULKAN_TESTING";
/// Whole words are filled, and this many are read back, with no shader to follow the addresses.
const CHECKED: usize = MIB;

fn switch_on() {
    let switches = std::env::var(SWITCHES).unwrap_or_default();
    if !switches.contains("twice") {
        skip!("only two Vulkan devices can be given the same addresses");
    }
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var(SWITCHES, switches + ",high-addresses") };
}

fn each_allocation_has_a_pointer_of_its_own() {
    switch_on();
    let devices = &all_devices()[..2];
    let f = Fixture::over(devices);
    let queues = [0, 1].map(|index| f.queue_on(devices[index], QueueFlags::empty()));

    // The devices take turns, in shared slabs and blocks of their own, until each has over 1 GiB.
    let sizes = [1, 3, 40, 1, 300, 20, 700, 1, 50, 30].map(|mib| mib * MIB);
    let mut live = Vec::new();
    for (size, index) in sizes.into_iter().flat_map(|size| [(size, 0), (size, 1)]) {
        let (device, pool) = (devices[index], UsmPoolHandle::NULL);
        let start: *mut _ = get!(urUSMDeviceAlloc(*f.context, device, null(), pool, size));
        let (start, value) = (Ptr(start as usize), live.len() as u8);
        assert!(start.0 > isize::MAX as usize, "{start:x?} is not high");
        queues[index].run(fill(start, &[value], CHECKED));
        live.push((f.adopt(Kind::Device, start, size), device, value));
    }

    live.sort_by_key(|(memory, ..)| memory.start);
    for [(lower, ..), (upper, ..)] in live.array_windows() {
        assert!(lower.start + lower.size <= upper.start, "two overlap");
    }
    for (memory, device, value) in &live {
        let owner: DeviceHandle = (*f.context, memory.start).info(UsmAllocInfo::DEVICE);
        assert_eq!(owner, *device);
        assert_repeats(&memory.part(0, CHECKED), &[*value]);
    }
}

fn mappings_take_commands() {
    switch_on();
    let f = Fixture::new();
    if !f.device.flag(DeviceInfo::VIRTUAL_MEMORY_SUPPORT) {
        skip!(machine: "the driver has no virtual memory");
    }
    let (size, access) = (2 * MIB, VirtualMemAccessFlags::READ_WRITE);
    let start: *mut _ = get!(urVirtualMemReserve(*f.context, null(), size));
    assert!(start.addr() > isize::MAX as usize, "{start:p} is not high");
    let memory = Owned(get!(urPhysicalMemCreate(
        *f.context,
        f.device,
        size,
        null()
    )));
    ok!(urVirtualMemMap(*f.context, start, size, *memory, 0, access));
    let (mapped, mut bytes) = (Ptr(start.addr()), vec![0; CHECKED]);
    f.queue.run(fill(mapped, &[7], CHECKED));
    f.queue.run(copy(Ptr::of_mut(&mut bytes), mapped, CHECKED));
    assert_repeats(&bytes, &[7]);
    ok!(urVirtualMemUnmap(*f.context, start, size));
    ok!(urVirtualMemFree(*f.context, start, size));
}
