//! The host's own memory, and the work that its cores do on it.

mod cores;
mod descriptor;
mod numa;
mod pages;
mod pattern;
mod stores;
mod team;

use ur_api::backend::Region;

pub use cores::process_cores;
pub use descriptor::{Descriptor, adopt_descriptor, duplicate, hand_over};
pub use numa::cores_near;
pub use pages::{PAGE, Pages, is_file_backed, is_mapped, is_writable, page_size, page_start};
pub use pattern::{Tile, shortest_period};
pub(crate) use stores::copy_region_over_others;
pub use stores::{Stores, copy_region};
pub use team::{Seat, Team};

use crate::region::{Chunk, Chunks};
use crate::{KIB, MIB};

/// Below this, waking another thread costs more than it saves.
const SHARED_FROM: usize = 2 * MIB;
const CHUNK: usize = 512 * KIB;

/// Copies between two regions that the host can touch, with the team's help if they are large.
///
/// # Safety
/// `to` is writable, `from` is readable, and they have one extent and do not overlap.
pub unsafe fn copy(team: &Team, to: &Region, from: &Region) {
    let stores = Stores::for_size(to.bytes());
    // SAFETY: a chunk is part of both regions, and no two chunks overlap.
    in_chunks(team, to, |chunk| unsafe {
        copy_region(&chunk.of(to), &chunk.of(from), stores)
    });
}

/// Repeats `pattern` through a region that the host can touch.
///
/// # Safety
/// `to` is writable.
pub unsafe fn fill(team: &Team, to: &Region, pattern: &[u8]) {
    let stores = Stores::for_size(to.bytes());
    let tile = Tile::new(pattern, to.extent.width);
    // SAFETY: a chunk is part of the region, and no two chunks overlap.
    in_chunks(team, to, |chunk| unsafe {
        tile.fill(&chunk.of(to), chunk.first_byte, stores)
    });
}

fn in_chunks(team: &Team, region: &Region, work: impl Fn(Chunk) + Sync) {
    if region.bytes() < SHARED_FROM {
        return work(Chunk::whole(region.extent));
    }
    let chunks = Chunks::new(region.extent, CHUNK);
    team.run(chunks.count() / 2, &|_| {
        while let Some(chunk) = chunks.claim() {
            work(chunk);
        }
    });
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::region::{self, Span};
    use crate::testing::{LARGEST_END, noise, pageable, seeded, spans, team};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn strided_copies_and_fills_touch_only_their_rows(
            (to, from) in spans(),
            pattern in vec(any::<u8>(), 1..40),
        ) {
            let mut source = noise(LARGEST_END);
            let (mut actual, mut expected) = (vec![0xEE; LARGEST_END], vec![0xEE; LARGEST_END]);
            let targets = || region::ranges(&to).flatten();

            // SAFETY: both spans lie within their vectors.
            unsafe { copy(&team(), &pageable(&mut actual, to), &pageable(&mut source, from)) };
            targets().zip(region::ranges(&from).flatten()).for_each(|(t, f)| expected[t] = source[f]);
            prop_assert_eq!(&actual, &expected);

            // SAFETY: as above.
            unsafe { fill(&team(), &pageable(&mut actual, to), &pattern) };
            targets().zip(pattern.iter().cycle()).for_each(|(t, byte)| expected[t] = *byte);
            prop_assert_eq!(&actual, &expected);
        }
    }

    #[test]
    fn every_kind_of_store_copies_exactly_its_bytes() {
        let mut source = noise(6000);
        for stores in [Some(Stores::Cached), Some(Stores::Streaming), None] {
            for (start, size) in (0..64).flat_map(|at| [1, 255, 256, 5003].map(|size| (at, size))) {
                let (mut actual, mut expected) = (vec![0; 6000], vec![0; 6000]);
                expected[start..][..size].copy_from_slice(&source[3..][..size]);
                let to = pageable(&mut actual, Span::line(start, size));
                let from = pageable(&mut source, Span::line(3, size));
                // SAFETY: each span lies within its vector.
                unsafe {
                    match stores {
                        Some(stores) => copy_region(&to, &from, stores),
                        None => copy_region_over_others(&to, &from),
                    }
                }
                assert!(actual == expected, "{stores:?}: {size} bytes at {start}");
            }
        }
    }

    #[test]
    fn large_fills_and_copies_keep_their_phase_across_threads() {
        let span = Span::line(1, 33 * MIB + 5);
        let (mut filled, mut copied) = (vec![0; span.bytes() + 2], vec![0; span.bytes() + 2]);
        for length in [1, 3, 127, 10_007] {
            let pattern = noise(length);
            let (to, from) = (pageable(&mut copied, span), pageable(&mut filled, span));
            // SAFETY: the span lies within both vectors.
            unsafe {
                fill(&team(), &from, &pattern);
                copy(&team(), &to, &from);
            }
            let body = &copied[region::hull(&span)];
            assert!(
                body.chunks(length)
                    .all(|repeat| pattern.starts_with(repeat))
            );
            assert!(copied == filled && copied[0] == 0 && copied[span.bytes() + 1] == 0);
        }
    }
}
