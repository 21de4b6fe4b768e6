use std::thread;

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
        let (rings, lent) = (Rings::new(device.clone(), LIMITS), Mutex::new(Vec::new()));
        let borrow = || {
            let Ok(ring) = rings.take() else {
                return assert_eq!(MEMORY, 0, "there was a ring to make or to wait for");
            };
            let start = ring.start().address;
            assert!(!lent.lock().contains(&start));
            lent.lock().push(start);
            switch();
            assert!(device.holds(start..start + ring.size()));
            assert!(device.bytes_held() <= LIMITS.pinned);
            lent.lock().retain(|it| *it != start);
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
