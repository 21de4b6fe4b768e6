use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::testing::{FakeDevice, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn pieces_are_aligned_and_apart_and_all_come_back(
        steps in vec((0..27u32, 1..4000usize, 0..23u32, any::<Option<usize>>()), 1..60),
    ) {
        let device = FakeDevice::with_memory(usize::MAX);
        let pool = Pool::new(device.clone(), Limits::caching(64 * MIB), Arc::default());
        let mut live: Vec<Piece> = Vec::new();
        for (scale, extra, alignment, victim) in steps {
            let (size, alignment) = ((1 << scale) + extra, 1 << alignment);
            let piece = pool.allocate(MemoryKind::Device, size, alignment).unwrap();
            let start = piece.start.address;
            prop_assert!(start.is_multiple_of(alignment) && device.holds(start..start + size));
            for Piece { start: other, size: length, .. } in &live {
                prop_assert!(start + size <= other.address || other.address + length <= start);
            }
            prop_assert!(!pool.is_vacant(start) && !pool.is_vacant(start + size - 1));
            prop_assert_eq!(pool.usage().reserved.now, device.bytes_held());
            live.push(piece);
            if let Some(victim) = victim {
                // SAFETY: no command uses it.
                unsafe { pool.free(live.swap_remove(victim % live.len())) }.unwrap();
            }
        }
        // SAFETY: no command uses them.
        live.into_iter().try_for_each(|piece| unsafe { pool.free(piece) }).unwrap();
        pool.trim().unwrap();
        let Usage { blocks, reserved, used } = pool.usage();
        prop_assert_eq!([used.now, reserved.now, blocks, device.bytes_held()], [0; 4]);
    }
}

#[test]
fn a_gap_follows_each_piece_while_there_is_room() {
    let limits = Limits {
        leaves_gaps: true,
        ..Limits::caching(0)
    };
    let device = FakeDevice::with_memory(usize::MAX);
    let pool = Pool::new(device.clone(), limits, Arc::default());
    let sizes = [256, 256, 255, 4096, 2 * MIB, 2 * MIB, 64 * MIB, 64 * MIB];
    let pieces = sizes.map(|size| pool.allocate(MemoryKind::Device, size, 0).unwrap());
    for (piece, size) in pieces.iter().zip(sizes) {
        let start = piece.start.address;
        assert!(device.holds(start..start + size + 1));
        assert!(
            pieces
                .iter()
                .all(|other| other.start.address != start + size)
        );
    }
    assert_eq!(pool.usage().used.now, sizes.iter().sum::<usize>() + 1);
    for piece in pieces {
        // SAFETY: no command uses it.
        unsafe { pool.free(piece) }.unwrap();
    }
    assert_eq!(device.bytes_held(), 0);

    for size in [2 * MIB, 64 * MIB] {
        let full = Pool::new(FakeDevice::with_memory(size), limits, Arc::default());
        let piece = full.allocate(MemoryKind::Device, size, 0).unwrap();
        // SAFETY: no command uses it.
        unsafe { full.free(piece) }.unwrap();
    }
}

#[test]
fn under_any_schedule_every_slab_goes_back_to_the_driver() {
    parking_lot::explore(|| {
        let device = FakeDevice::with_memory(usize::MAX);
        let pool = Pool::new(device.clone(), Limits::caching(0), Arc::default());
        let allocate = || pool.allocate(MemoryKind::Device, 100, 0).unwrap();
        let pieces = parking_lot::thread::scope(|scope| {
            let rival = scope.spawn(allocate);
            [allocate(), rival.join().unwrap()]
        });
        for piece in pieces {
            // SAFETY: no command uses it.
            unsafe { pool.free(piece) }.unwrap();
        }
        assert_eq!([pool.usage().blocks, device.bytes_held()], [0, 0]);
    });
}

#[test]
fn a_large_piece_takes_a_gap_when_memory_runs_out() {
    let device = FakeDevice::with_memory(256 * MIB);
    let pool = Pool::new(device.clone(), Limits::caching(0), Arc::default());
    let allocate = |size| pool.allocate(MemoryKind::Device, size * MIB, 0).unwrap();
    let small = [32; 5].map(allocate);
    assert_eq!(device.bytes_held(), 256 * MIB);
    for piece in small.into_iter().chain([allocate(96)]) {
        // SAFETY: no command uses it.
        unsafe { pool.free(piece) }.unwrap();
    }
    assert_eq!(device.bytes_held(), 0);
}

#[test]
fn the_cache_gives_way_when_memory_runs_out() {
    let pool = Pool::new(
        FakeDevice::with_memory(100 * MIB),
        Limits::caching(usize::MAX),
        Arc::default(),
    );
    let first = pool.allocate(MemoryKind::Host, 80 * MIB, 0).unwrap();
    let refused = pool.allocate(MemoryKind::Device, 40 * MIB, 0).unwrap_err();
    assert!(refused.is_out_of_memory());
    // SAFETY: no command uses it.
    unsafe { pool.free(first) }.unwrap();
    pool.allocate(MemoryKind::Device, 40 * MIB, 0).unwrap();
    assert_eq!(pool.usage().blocks, 1);
}

#[test]
fn an_exportable_piece_shares_no_page_unless_its_slab_is_exported() {
    let limits = Limits {
        leaves_gaps: true,
        is_exportable: true,
        ..Limits::caching(0)
    };
    let pool = Pool::new(FakeDevice::with_memory(usize::MAX), limits, Arc::default());
    let sizes = [1, 70_000, 4096, 64 * KIB, 300, MIB + 1, 40 * MIB + 1];
    let pieces = sizes.map(|size| pool.allocate(MemoryKind::Device, size, 0).unwrap());
    for (piece, size) in pieces.into_iter().zip(sizes) {
        let is_paged = (piece.start.address | piece.room()).is_multiple_of(page_size());
        assert_eq!(piece.is_exported(), size < SMALLEST_PAGED);
        assert!(piece.room() > size && (is_paged || piece.is_exported()));
        // SAFETY: no command uses it.
        unsafe { pool.free(piece) }.unwrap();
    }
    assert_eq!(pool.usage().blocks, 0);
}
