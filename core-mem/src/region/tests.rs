use std::collections::BTreeSet;

use proptest::prelude::*;
use ur_api::backend::{MemoryKind, Place};
use ur_api::ur::Status;

use super::*;
use crate::testing::{seeded, span, spans};

fn bytes_of(span: &Span) -> Vec<usize> {
    let row = |offset| span.start + offset..span.start + offset + span.extent.width;
    row_offsets(span).flat_map(row).collect()
}

#[test]
fn rect_refuses_what_wraps_or_does_not_fit_its_pitches() {
    let extent = Extent {
        width: 8,
        height: 4,
        depth: 2,
    };
    let huge = usize::MAX / 2;
    for (origin, row, slice) in [
        ([0, 0, 0], 7, 0),
        ([0, 0, 0], 8, 24),
        ([0, 0, 0], 8, 33),
        ([0, 0, 0], huge, 0),
        ([usize::MAX - 8, 0, 0], 0, 0),
        ([0, huge, 0], 0, 0),
        ([0, 0, huge], 0, 0),
    ] {
        let refused = rect(origin, extent, Pitch { row, slice }).unwrap_err();
        assert_eq!(refused.status(), Status::INVALID_SIZE, "{refused}");
    }
    let span = rect([1, 2, 3], extent, Pitch { row: 10, slice: 0 }).unwrap();
    assert_eq!(hull(&span), 141..219);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn overlap_means_a_shared_byte(a in span(), b in span()) {
        let in_a: BTreeSet<_> = bytes_of(&a).into_iter().collect();
        prop_assert_eq!(overlap(&a, &b), bytes_of(&b).iter().any(|byte| in_a.contains(byte)));
    }

    #[test]
    fn simplifying_keeps_the_bytes_and_their_order((a, b) in spans()) {
        let (simple_a, simple_b) = simplify(a, b);
        prop_assert_eq!(bytes_of(&simple_a), bytes_of(&a));
        prop_assert_eq!(bytes_of(&simple_b), bytes_of(&b));
        if a.is_contiguous() && b.is_contiguous() {
            prop_assert_eq!(simple_a, Span::line(a.start, a.bytes()));
        }
    }

    #[test]
    fn gathering_undoes_ranges(span in span()) {
        let gathered = gather(ranges(&span));
        prop_assert_eq!(gathered.iter().flat_map(bytes_of).collect::<Vec<_>>(), bytes_of(&span));
        prop_assert!(span.extent.depth > 1 || gathered.len() == 1);
    }

    #[test]
    fn chunks_cover_a_region_in_order(span in span(), limit in 1..200usize) {
        let region = span.at(Place::new(MemoryKind::Device, span.start as *mut u8));
        let chunks = Chunks::new(span.extent, limit);
        let mut seen = Vec::new();
        while let Some(chunk) = chunks.claim() {
            prop_assert!(chunk.extent.bytes() <= limit);
            prop_assert_eq!(chunk.first_byte, seen.len());
            let part = chunk.of(&region);
            seen.extend(bytes_of(&part.at(part.start.address)));
        }
        prop_assert_eq!(seen, bytes_of(&span));
    }
}
