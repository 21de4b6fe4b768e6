use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;

use ur_api::backend::MemoryKind;
use ur_api::ur::Status;

use crate::rig::{MIB, Rig, assert_same, noise};

#[test]
#[ignore = "needs a Vulkan device"]
fn host_usm_has_one_address_for_the_host_and_for_shaders() {
    let rig = Rig::open("");
    for kind in [MemoryKind::Host, MemoryKind::Shared] {
        let (mut block, queue) = (rig.allocate(kind, 2 * MIB), rig.queue());
        assert_eq!(block.bytes().as_ptr().addr(), block.at(0).address);
        queue.fill(block.line(1, 300), &[1, 2, 3]);
        queue.finish().unwrap();
        assert_same(&block.bytes()[1..301], &[1, 2, 3].repeat(100));
    }
}

/// Occupies whatever is free of the host's addresses in a range.
struct Squatter(Vec<usize>);

impl Squatter {
    fn new(range: Range<usize>) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: the flags leave every existing mapping alone.
        let take = |&at: &usize| unsafe { libc::mmap(at as _, MIB, libc::PROT_NONE, flags, -1, 0) } as usize == at;
        Self(range.step_by(MIB).filter(take).collect())
    }

    fn touches(&self, start: usize, size: usize) -> bool {
        self.0
            .iter()
            .any(|&at| at < start + size && start < at + MIB)
    }
}

impl Drop for Squatter {
    fn drop(&mut self) {
        for &at in &self.0 {
            // SAFETY: the range is ours.
            unsafe { libc::munmap(at as _, MIB) };
        }
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn usm_keeps_clear_of_addresses_that_the_host_is_using() {
    for (kind, reach) in [
        (MemoryKind::Device, 4096 * MIB),
        (MemoryKind::Host, 300 * MIB),
    ] {
        let rig = Rig::open("");
        let usual = rig.allocate(kind, 2 * MIB).at(0).address;
        let squatter = Squatter::new(usual.saturating_sub(reach).max(MIB)..usual + reach);
        let queue = rig.queue();
        let mut blocks = Vec::new();
        for size in [2, 2, 70, 2].map(|size| size * MIB) {
            let block = rig.allocate(kind, size);
            assert!(!squatter.touches(block.at(0).address, size));
            assert!(
                Squatter::new(block.at(0).address..block.at(size).address)
                    .0
                    .is_empty()
            );
            queue.fill(block.line(size - 3, 3), &[1, 2, 3]);
            queue.finish().unwrap();
            assert_same(&rig.read(block.at(size - 3), 3), &[1, 2, 3]);
            blocks.push(block);
        }
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn exhausted_memory_is_reported_and_comes_back() {
    let rig = Rig::open("");
    let limits = &rig.0.description().memory;
    let size = (limits.largest_allocation / 4) as usize;
    let mut blocks = Vec::new();
    let error = loop {
        match rig.try_allocate(MemoryKind::Device, size) {
            Ok(block) => blocks.push(block),
            Err(error) => break error,
        }
        assert!((blocks.len() * size) as u64 <= limits.size);
    };
    assert_eq!(error.status(), Status::OUT_OF_DEVICE_MEMORY, "{error}");
    assert!(error.to_string().contains(&size.to_string()), "{error}");
    blocks.clear();
    rig.allocate(MemoryKind::Device, size);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn blocks_share_allocations_and_never_pass_the_drivers_count() {
    let rig = Rig::open("allocations=12");
    let _shared: Vec<_> = (0..100)
        .map(|_| rig.allocate(MemoryKind::Device, 2 * MIB))
        .collect();
    let own: Vec<_> = (0..12)
        .map(|_| rig.try_allocate(MemoryKind::Host, 2 * MIB))
        .collect();
    let refused = own.into_iter().find_map(Result::err).unwrap();
    assert!(refused.is_out_of_memory());
    assert_eq!(refused.to_string(), "the driver allows only 12 allocations");
    rig.allocate(MemoryKind::Host, 2 * MIB);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn an_aligned_pointer_is_used_in_place_unless_the_driver_refuses() {
    let rig = Rig::open("");
    let layout =
        Layout::from_size_align(16384, rig.0.description().host_pointers.alignment).unwrap();
    // SAFETY: the layout is not empty.
    let host = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).unwrap();
    // SAFETY: each range lies in the allocation, which outlives the blocks.
    let import = |rig: &Rig, offset| unsafe { rig.0.import(host.add(offset), 5000, false) };
    assert!(import(&rig, 4).is_err());
    assert!(import(&Rig::open("refuse-imports"), 0).is_err());

    let (mut block, queue) = (rig.hold(import(&rig, 0).unwrap()), rig.queue());
    let pattern = noise(5, 0);
    queue.fill(block.line(0, 5000), &pattern);
    queue.finish().unwrap();
    assert_eq!(block.at(0).host, Some(host));
    assert_same(block.bytes(), &pattern.repeat(1000));
    drop(block);
    // SAFETY: nothing uses the allocation any more.
    unsafe { alloc::dealloc(host.as_ptr(), layout) };
}
