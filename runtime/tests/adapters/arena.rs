//! Virtual pointers against a plain model.

use std::num::NonZeroUsize;
use std::ops::Range;

use ferrule::{Access, Arena, Error, Result};

use crate::{Rig, cases, refused};

cases![random_calls_match_a_model, pointers_stay_in_their_range];

const BASE: usize = 0x1000_0003;

/// The smallest gap between the taken ranges that fits, and of those the lowest.
fn best_fit(taken: &[&Range<usize>], size: usize) -> usize {
    let padded = |range: &Range<usize>| range.start + range.len().next_multiple_of(16);
    let gap = |start| {
        let end = taken
            .iter()
            .map(|range| range.start)
            .filter(|&next| next >= start)
            .min();
        (end.unwrap_or(usize::MAX) - start, start)
    };
    let gaps = taken
        .iter()
        .map(|range| padded(range))
        .chain([BASE])
        .map(gap);
    gaps.filter(|&(length, _)| length >= size).min().unwrap().1
}

fn random_calls_match_a_model(_: &Rig) -> Result<()> {
    let (arena, mut random) = (
        Arena::new(NonZeroUsize::new(BASE).unwrap()),
        fastrand::Rng::with_seed(8),
    );
    let (mut live, mut retired) = (Vec::<Range<usize>>::new(), Vec::new());
    for _ in 0..2000 {
        match random.u8(..100) {
            0 => {
                arena.free_all();
                live.clear();
            }
            1..55 => {
                let size = random.usize(1..200);
                let start = best_fit(&live.iter().chain(&retired).collect::<Vec<_>>(), size);
                assert_eq!(arena.malloc(size)?, start);
                live.push(start..start + size);
            }
            _ if live.is_empty() => {}
            choice => {
                let range = live.swap_remove(random.usize(..live.len()));
                refused!(arena.free(range.start + 1), Error::BadAddress { .. });
                if choice < 58 {
                    arena.retire(range.start)?;
                    retired.push(range.clone());
                } else {
                    arena.free(range.start)?;
                }
                refused!(arena.free(range.start), Error::BadAddress { .. });
            }
        }
        let address = BASE - 10 + random.usize(..8000);
        let holder = live.iter().find(|range| range.contains(&address));
        let expected = holder
            .map(|range| (range.len(), address - range.start))
            .ok_or(Error::BadAddress { address });
        assert_eq!(
            arena
                .resolve(address)
                .map(|(buffer, offset)| (buffer.len(), offset)),
            expected
        );
        assert_eq!(arena.count(), live.len());
    }
    Ok(())
}

fn pointers_stay_in_their_range(_: &Rig) -> Result<()> {
    let arena = Arena::default();
    assert_eq!(
        (arena.malloc(0)?, arena.free(0), arena.count()),
        (0, Ok(()), 0)
    );
    assert!(
        arena
            .pointer::<u32>(0, 0, Access::Read)?
            .buffer()
            .is_empty()
    );
    refused!(arena.malloc(usize::MAX), Error::OutOfMemory { .. });
    let address = arena.malloc(40)?;
    refused!(
        arena.pointer::<u32>(address + 8, 9, Access::Read),
        Error::OutOfBounds { .. }
    );
    refused!(
        arena.pointer::<u32>(address + 2, 1, Access::Read),
        Error::Misaligned { .. }
    );
    let pointer = arena.pointer::<u32>(address + 8, 4, Access::Read)?;
    let moved = pointer.offset(4)?.offset(-1)?;
    assert_eq!(
        (
            moved.buffer().offset(),
            moved.buffer().len(),
            moved.buffer().device_access()
        ),
        (20, 1, Access::Read)
    );
    refused!(pointer.offset(5), Error::OutOfBounds { .. });
    refused!(pointer.offset(-1), Error::Invalid(_));
    Ok(())
}
