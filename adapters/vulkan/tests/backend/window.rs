//! Host and shared USM whose pointers are not device addresses.

use ferrule_vulkan::testing::{device_address, host_window};
use ur_api::backend::{Command, Launch, MemoryKind};

use crate::rig::{MIB, Rig, assert_same, noise, open_all, skip};

/// The device with each way of filling the window that its driver has.
fn rigs() -> impl Iterator<Item = Rig> {
    let rigs = ["host-window", "placed-maps"].into_iter().map(Rig::open);
    rigs.enumerate().filter_map(|(way, rig)| {
        if way == 1 && !rig.0.description().memory.host_usm {
            skip("the driver cannot place maps");
            return None;
        }
        Some(rig)
    })
}

#[test]
#[ignore = "needs a Vulkan device"]
fn copies_and_fills_reach_the_bytes_at_the_programs_pointer() {
    for rig in rigs() {
        let [mut from, mut to] =
            [MemoryKind::Host, MemoryKind::Shared].map(|kind| rig.allocate(kind, 3 * MIB));
        let pointer = to.at(0).address as u64;
        assert_eq!(to.bytes().as_ptr().addr() as u64, pointer);
        assert_ne!(device_address(&*rig.0, pointer), pointer);

        let (mut expected, queue) = (noise(3 * MIB, 0), rig.queue());
        from.bytes().copy_from_slice(&expected);
        queue.copy(to.line(0, 3 * MIB), from.line(0, 3 * MIB));
        queue.fill(to.line(2 * MIB - 5, 300), &[1, 2, 3]);
        queue.finish().unwrap();
        expected[2 * MIB - 5..][..300].copy_from_slice(&[1, 2, 3].repeat(100));
        assert_same(to.bytes(), &expected);
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_kernel_finds_each_new_block_in_the_table() {
    for rig in rigs() {
        let window = host_window(&*rig.0).unwrap();
        let code: &[u8] = include_bytes!("kernels/translate.spv");
        let program = rig.0.load_program(&[code]).unwrap();
        let (kernel, queue) = (program.kernel(c"translate").unwrap(), rig.queue());
        let mut kept = Vec::new();
        for (round, size) in [4096, 5 * MIB, 2 * MIB, 4 * MIB].into_iter().enumerate() {
            let mut block = rig.allocate(MemoryKind::Shared, size);
            for offset in [0, size - 8] {
                let pointer = block.at(offset).address as u64;
                let job = [window.start, window.table, pointer].map(u64::to_ne_bytes);
                let launch = Launch {
                    kernel: &*kernel,
                    dimensions: 1,
                    groups: [1; 3],
                    group_size: [1; 3],
                    offset: [0; 3],
                    arguments: &[job.as_flattened()],
                    local_memory: 0,
                };
                queue.try_submit(Command::Launch(launch)).unwrap();
                queue.finish().unwrap();
                let expected = device_address(&*rig.0, pointer).to_ne_bytes();
                assert_same(&block.bytes()[offset..][..8], &expected);
            }
            // The others' entries are written again for the next block.
            if round % 2 == 0 {
                kept.push(block);
            }
        }
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn only_the_pointers_of_live_blocks_are_translated() {
    for rig in rigs() {
        let translate = |pointer: usize| device_address(&*rig.0, pointer as u64) as usize;
        let blocks = [(); 2].map(|()| rig.allocate(MemoryKind::Host, 2 * MIB));
        let pointer = blocks[0].at(0).address;
        assert_eq!(translate(pointer + 2 * MIB), translate(pointer) + 2 * MIB);
        let device = rig.allocate(MemoryKind::Device, MIB).at(0).address;
        for other in [0, device, usize::MAX] {
            assert_eq!(translate(other), other);
        }
        drop(blocks);
        assert_eq!(translate(pointer), pointer);
        let larger = rig.allocate(MemoryKind::Host, 6 * MIB);
        assert_eq!(
            larger.at(0).address,
            pointer,
            "the granules did not come back"
        );
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn each_device_has_a_window_of_its_own() {
    let mut devices = open_all("twice,host-window").into_iter();
    let rigs = [(); 2].map(|()| Rig(devices.next().unwrap().unwrap()));
    let mut blocks = [0, 1].map(|index| rigs[index].allocate(MemoryKind::Shared, MIB));
    for index in [0, 1] {
        rigs[index].write(blocks[index].at(0), &[index as u8 + 1]);
        let pointer = blocks[index].at(0).address as u64;
        assert_eq!(device_address(&*rigs[1 - index].0, pointer), pointer);
    }
    assert_eq!(blocks.each_mut().map(|block| block.bytes()[0]), [1, 2]);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_device_without_host_usm_has_no_window() {
    assert_eq!(host_window(&*Rig::open("no-host-import").0), None);
}
