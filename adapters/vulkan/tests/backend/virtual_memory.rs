use ur_api::backend::{Region, VirtualMemory};
use ur_api::ur::Status;

use crate::rig::{MIB, Rig, assert_same, noise, open_all, skip};

fn virtual_memory(rig: &Rig) -> Option<&dyn VirtualMemory> {
    let found = rig.0.virtual_memory();
    if found.is_none() {
        skip("the driver has no partly bound buffers");
    }
    found
}

#[test]
#[ignore = "needs a Vulkan device"]
fn two_mappings_of_the_same_memory_keep_a_streams_order() {
    let rig = Rig::open("allocation-mib=2");
    let Some(space) = virtual_memory(&rig) else {
        return;
    };
    let (memory, queue) = (space.create(6 * MIB).unwrap(), rig.queue());
    let start = space.reserve(0, 16 * MIB).unwrap();
    // The second shows the middle of the first, over parts of three allocations.
    let (whole, middle) = (start..start + 6 * MIB, start + 8 * MIB..start + 12 * MIB);
    let line = |address, size| Region::line(space.place(address).unwrap(), size);
    // SAFETY: the ranges are reserved and apart, and the stream has finished before each change.
    unsafe {
        space.map(whole.clone(), memory, 0).unwrap();
        space.map(middle.clone(), memory, MIB).unwrap();
        let (outer, inner) = (noise(3, 0), noise(8, 1));
        queue.fill(line(whole.start, 6 * MIB), &outer);
        queue.fill(line(middle.start, 4 * MIB), &inner);
        queue.finish().unwrap();
        space.unmap(middle).unwrap();

        let mut expected = outer.repeat(2 * MIB);
        expected[MIB..5 * MIB].copy_from_slice(&inner.repeat(MIB / 2));
        assert_same(&rig.read(line(start, 1).start, 6 * MIB), &expected);
        space.unmap(whole).unwrap();
        space.destroy(memory).unwrap();
        space.unreserve(start..start + 16 * MIB).unwrap();
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn reservations_lie_apart_and_end_at_the_drivers_limit() {
    let rig = Rig::open("");
    let Some(space) = virtual_memory(&rig) else {
        return;
    };
    let size = rig.0.description().memory.largest_allocation as usize / (8 * MIB) * (2 * MIB);
    let mut starts = Vec::new();
    let refusal = loop {
        match space.reserve(0, size) {
            Ok(start) => starts.push(start),
            Err(refusal) => break refusal,
        }
    };
    let exhausted = [Status::OUT_OF_DEVICE_MEMORY, Status::OUT_OF_RESOURCES];
    assert!(exhausted.contains(&refusal.status()), "{refusal}");
    starts.sort();
    assert!(starts.len() > 1 && starts.array_windows().all(|[a, b]| a + size < *b));
    for start in starts {
        // SAFETY: it is one whole reservation, with nothing mapped.
        unsafe { space.unreserve(start..start + size) }.unwrap();
    }
    space.reserve(0, size).unwrap();
    let refusal = space.reserve(0, 1 << 60).unwrap_err();
    assert_eq!(refusal.status(), Status::OUT_OF_RESOURCES);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_device_maps_nothing_in_anothers_reservation() {
    let mut devices = open_all("twice").into_iter();
    let rigs = [(); 2].map(|()| Rig(devices.next().unwrap().unwrap()));
    let [Some(first), Some(second)] = rigs.each_ref().map(virtual_memory) else {
        return;
    };
    let start = first.reserve(0, 2 * MIB).unwrap();
    let memory = second.create(2 * MIB).unwrap();
    // SAFETY: the range is reserved and unmapped, and the memory stays so.
    unsafe {
        let refusal = second.map(start..start + 2 * MIB, memory, 0).unwrap_err();
        assert_eq!(refusal.status(), Status::UNSUPPORTED_FEATURE);
        second.destroy(memory).unwrap();
    }
}
