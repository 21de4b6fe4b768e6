//! Blocks that are larger than one of the driver's allocations, and commands that are cut.

use ur_api::backend::{Extent, MemoryKind, Pitch, Region};
use ur_api::ur::Status;

use crate::rig::{MIB, Rig, assert_same, noise, skip};

#[test]
#[ignore = "needs a Vulkan device"]
fn commands_run_across_the_allocations_of_a_block() {
    const SIZE: usize = 7 * MIB;
    for guise in ["", "discrete", "host-window"] {
        let rig = Rig::open(&format!("allocation-mib=2,{guise}"));
        let largest = rig.0.description().memory.largest_allocation as usize;
        if largest < SIZE {
            assert_eq!(largest, 2 * MIB);
            let refusal = rig.try_allocate(MemoryKind::Device, SIZE).err().unwrap();
            assert_eq!(refusal.status(), Status::OUT_OF_DEVICE_MEMORY);
            return skip("the driver has no sparse binding");
        }
        let [device, mut host] =
            [MemoryKind::Device, MemoryKind::Host].map(|kind| rig.allocate(kind, SIZE));
        let (mut expected, queue) = (noise(SIZE, 0), rig.queue());
        host.bytes().copy_from_slice(&expected);
        queue.copy(device.line(0, SIZE), host.line(0, SIZE));

        let (pattern, width) = (noise(7, 1), 1000);
        queue.fill(device.line(5, 3 * MIB), &pattern);
        let mut endless = pattern.iter().copied().cycle();
        expected[5..][..3 * MIB].fill_with(|| endless.next().unwrap());

        let (row, height) = (MIB + 1, 4);
        let rows = Region {
            start: device.at(3 * MIB + 9),
            extent: Extent {
                width,
                height,
                depth: 1,
            },
            pitch: Pitch {
                row,
                slice: row * height,
            },
        };
        queue.fill(rows, &pattern);
        let mut endless = pattern.iter().copied().cycle();
        for bytes in expected[3 * MIB + 9..].chunks_mut(row) {
            bytes[..width].fill_with(|| endless.next().unwrap());
        }

        queue.copy(host.line(0, SIZE - 3), device.line(3, SIZE - 3));
        queue.finish().unwrap();
        assert_same(&host.bytes()[..SIZE - 3], &expected[3..]);
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_block_that_fails_halfway_is_reported_whole_and_leaves_nothing() {
    let rig = Rig::open("allocation-mib=128,allocations=8");
    let size = 1024 * MIB;
    for _ in 0..3 {
        let refusal = rig.try_allocate(MemoryKind::Device, size).err().unwrap();
        assert_eq!(refusal.status(), Status::OUT_OF_DEVICE_MEMORY);
        assert!(refusal.to_string().contains(&size.to_string()), "{refusal}");
        rig.allocate(MemoryKind::Device, 128 * MIB);
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn every_kind_of_block_may_pass_4_gib() {
    const SIZE: usize = 4100 * MIB;
    for (guise, kind) in [
        ("", MemoryKind::Device),
        ("", MemoryKind::Shared),
        ("host-window", MemoryKind::Shared),
    ] {
        let rig = Rig::open(guise);
        if rig.0.description().memory.largest_allocation < SIZE as u64 {
            return skip("the driver's largest buffer is under 4 GiB");
        }
        let (block, queue) = (rig.allocate(kind, SIZE), rig.queue());
        let copy = rig.allocate(MemoryKind::Device, SIZE);
        for pattern in [noise(4, 0), noise(7, 1)] {
            queue.fill(block.line(0, SIZE), &pattern);
            queue.copy(copy.line(0, SIZE - 1), block.line(1, SIZE - 1));
            queue.finish().unwrap();
            for seam in [1, 2050, 4094, 4096, 4099].map(|mib| mib * MIB) {
                let expected = (seam - 49..seam + 51).map(|at| pattern[at % pattern.len()]);
                assert_same(
                    &rig.read(copy.at(seam - 50), 100),
                    &Vec::from_iter(expected),
                );
            }
        }
    }
}
