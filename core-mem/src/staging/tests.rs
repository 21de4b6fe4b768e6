use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use ur_api::backend::{Extent, Pitch};
use ur_api::ur::Status;

use super::*;
use crate::KIB;
use crate::region::{self, Span};
use crate::testing::{FakeDevice, noise, pageable, team};

const LIMITS: Limits = Limits {
    chunk: 256 * KIB,
    pinned: 4 * MIB,
};

fn stager(device: &Arc<FakeDevice>) -> Stager {
    Stager::new(device.clone(), Arc::new(team()), LIMITS)
}

/// Sends `span` of some noise up and down again, and checks that nothing else came back.
fn round_trip(stager: &Stager, span: Span) -> Result<()> {
    let size = region::hull(&span).end + 1;
    let (mut source, mut on_device, mut back) = (noise(size), vec![0; size], vec![0; size]);
    let on_device = pageable(&mut on_device, span);
    // SAFETY: the span lies within each vector, and the fake device reaches any memory.
    unsafe {
        stager.upload(&on_device, &pageable(&mut source, span))?;
        stager.download(&pageable(&mut back, span), &on_device)?;
    }
    let mut expected = vec![0; size];
    region::ranges(&span).for_each(|row| expected[row.clone()].copy_from_slice(&source[row]));
    assert!(back == expected, "{span:?}");
    Ok(())
}

#[test]
fn many_transfers_of_every_shape_share_a_bounded_pool() {
    let device = FakeDevice::with_memory(LIMITS.pinned);
    let stager = stager(&device);
    thread::scope(|scope| {
        for (width, height, depth) in [
            (1, 1, 1),
            (9 * MIB + 3, 1, 1),
            (400_001, 5, 2),
            (70, 999, 90),
        ] {
            let extent = Extent {
                width,
                height,
                depth,
            };
            let span = region::rect(
                [1, 1, 0],
                extent,
                Pitch {
                    row: width + 5,
                    slice: 0,
                },
            );
            scope.spawn(|| round_trip(&stager, span.unwrap()).unwrap());
        }
    });
    assert_eq!(stager.bytes_pinned(), device.bytes_held());
    stager.trim().unwrap();
    assert_eq!(device.bytes_held(), 0);
}

/// Where in the ring each piece of a transfer lay, and whether the device lagged then.
fn pieces(stager: &Stager, direction: Direction, size: usize) -> Vec<(usize, bool)> {
    let (mut on_device, seen) = (vec![0; size], Mutex::new(Vec::new()));
    let note = |slot: &Region, _, lags| seen.lock().unwrap().push((slot.start.address, lags));
    let on_device = pageable(&mut on_device, Span::line(0, size));
    // SAFETY: the region is the vector.
    unsafe { stager.pass(direction, &on_device, &note) }.unwrap();
    seen.into_inner().unwrap()
}

#[test]
fn the_host_hears_that_a_device_lags_only_if_it_does() {
    let lags = |device: Arc<FakeDevice>| {
        let alone = Team::new(1, Duration::ZERO, Vec::new());
        let stager = Stager::new(device, Arc::new(alone), LIMITS);
        let pieces = pieces(&stager, Direction::Up, 4 * MIB);
        pieces[..32].iter().filter(|(_, lags)| *lags).count()
    };
    assert_eq!(lags(FakeDevice::with_memory(usize::MAX)), 0);
    // All but the four pieces of each of the first two batches.
    assert_eq!(lags(FakeDevice::slow()), 24);
}

#[test]
fn a_long_upload_to_a_slow_device_changes_stores_and_loses_nothing() {
    let stager = Stager::new(FakeDevice::slow(), Arc::new(team()), Limits::default());
    round_trip(&stager, Span::line(1, LONG_UPLOAD + 3)).unwrap();
}

#[test]
fn short_downloads_go_round_the_whole_ring() {
    let stager = stager(&FakeDevice::with_memory(usize::MAX));
    let start = || {
        pieces(&stager, Direction::Down, 640 * KIB)
            .into_iter()
            .min()
    };
    let starts = [(); 5].map(|()| start().unwrap().0);
    assert_eq!(
        starts.map(|start| (start - starts[0]) / KIB),
        [0, 640, 1280, 0, 640]
    );
}

#[test]
fn a_large_team_gets_a_deeper_ring_of_the_same_batches() {
    for (threads, mib) in [(2, 32), (8, 32), (16, 48), (256, 64)] {
        let rings = Rings::new(FakeDevice::slow(), Limits::default(), threads);
        let ring = rings.take(&team()).unwrap();
        assert_eq!([ring.size(), ring.largest_batch()], [mib * MIB, 4 * MIB]);
    }
}

#[test]
fn a_ring_shrinks_to_the_memory_there_is_and_none_is_an_error() {
    let span = Span::line(1, MIB);
    round_trip(&stager(&FakeDevice::with_memory(40 * KIB)), span).unwrap();
    let refused = round_trip(&stager(&FakeDevice::with_memory(0)), span).unwrap_err();
    assert!(refused.is_out_of_memory());
}

#[test]
fn a_failed_chunk_fails_its_transfer_and_not_the_next() {
    let device = FakeDevice::with_memory(usize::MAX);
    let (stager, span) = (stager(&device), Span::line(1, 64 * KIB));
    for copy in 1..=8 {
        device.fail_copy(copy);
        assert_eq!(
            round_trip(&stager, span).unwrap_err().status(),
            Status::DEVICE_LOST
        );
        round_trip(&stager, span).unwrap();
    }
}

#[test]
fn a_staged_fill_keeps_its_phase_across_chunks() {
    let (pattern, mut bytes) = (noise(1000), vec![0; 99_000]);
    let region = pageable(&mut bytes, Span::line(0, 99_000));
    // SAFETY: the region is the vector.
    unsafe { stager(&FakeDevice::with_memory(usize::MAX)).fill(&region, &pattern) }.unwrap();
    assert!(bytes == pattern.repeat(99));
}

#[test]
fn under_any_schedule_a_ring_has_one_borrower_and_none_waits_for_ever() {
    use parking_lot::{Mutex, explore, switch, thread};
    const RING: usize = 8 * 8 * KIB;
    const LIMITS: Limits = Limits {
        chunk: 8 * KIB,
        pinned: 2 * RING,
    };
    fn borrow_and_trim<const MEMORY: usize>() {
        let device = FakeDevice::with_memory(MEMORY);
        let (rings, lent) = (
            Rings::new(device.clone(), LIMITS, 1),
            Mutex::new(Vec::new()),
        );
        let borrow = || {
            let Ok(ring) = rings.take(&team()) else {
                return assert_eq!(MEMORY, 0, "there was a ring to make or to wait for");
            };
            let start = ring.start().address;
            assert!(!lent.lock().contains(&start));
            lent.lock().push(start);
            switch();
            assert!(device.holds(start..start + ring.size()));
            assert!(device.bytes_held() <= LIMITS.pinned);
            lent.lock().retain(|address| *address != start);
        };
        thread::scope(|scope| {
            (0..3).for_each(|_| drop(scope.spawn(borrow)));
            borrow();
            rings.trim().unwrap();
        });
        rings.trim().unwrap();
        assert_eq!([rings.bytes_pinned(), device.bytes_held()], [0, 0]);
    }
    explore(borrow_and_trim::<{ usize::MAX }>);
    explore(borrow_and_trim::<{ RING + RING / 2 }>);
    explore(borrow_and_trim::<{ RING / 2 }>);
    explore(borrow_and_trim::<0>);
}
