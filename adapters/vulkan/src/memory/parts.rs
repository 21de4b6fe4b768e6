//! Cuts a copy or a fill into parts whose offsets fit the built-in shaders' 32 bits.

use ur_api::Result;
use ur_api::backend::{Extent, Region};

/// A row is cut at a multiple of this, so that each part keeps its alignment.
const GRAIN: usize = 256;

/// Calls `run` on each part of the operands in order, with the number of bytes before it. No part
/// spans more than `limit` bytes, which is at least two grains.
pub fn for_each_part<const N: usize>(
    operands: [Region; N],
    limit: usize,
    mut run: impl FnMut([Region; N], usize) -> Result<()>,
) -> Result<()> {
    cut(operands, 0, limit, &mut run)
}

fn cut<const N: usize>(
    operands: [Region; N],
    before: usize,
    limit: usize,
    run: &mut impl FnMut([Region; N], usize) -> Result<()>,
) -> Result<()> {
    if operands.iter().all(|operand| operand.span() <= limit) {
        return run(operands, before);
    }
    let halves = operands.map(halve);
    let [first, second] = [0, 1].map(|half| halves.map(|halves| halves[half]));
    cut(first, before, limit, run)?;
    cut(second, before + first[0].bytes(), limit, run)
}

/// Cuts across the outermost dimension, so that the bytes of each half are consecutive.
fn halve(region: Region) -> [Region; 2] {
    let (mut first, mut second) = (region, region);
    let split = |first: &mut usize, second: &mut usize, grain| {
        *first = (*first / 2).next_multiple_of(grain);
        *second -= *first;
        *first
    };
    let (near, far) = (&mut first.extent, &mut second.extent);
    let distance = match region.extent {
        Extent { depth: 2.., .. } => split(&mut near.depth, &mut far.depth, 1) * region.pitch.slice,
        Extent { height: 2.., .. } => {
            split(&mut near.height, &mut far.height, 1) * region.pitch.row
        }
        _ => split(&mut near.width, &mut far.width, GRAIN),
    };
    second.start = region.start.advance(distance);
    [first, second]
}

#[cfg(test)]
mod tests {
    use core_mem::region::ranges;
    use proptest::prelude::*;
    use ur_api::backend::{MemoryKind, Pitch, Place};

    use super::*;

    fn addresses(region: &Region) -> impl Iterator<Item = usize> + use<> {
        ranges(&region.at(region.start.address)).flatten()
    }

    proptest! {
        #[test]
        fn the_parts_are_short_and_hold_every_byte_in_order(
            (width, height, depth) in (1..1500usize, 1..5usize, 1..4usize),
            gaps in any::<[(u8, u8); 2]>(),
            limit in 2 * GRAIN..4000,
        ) {
            let operands = gaps.map(|(row_gap, slice_gap)| {
                let row = width + usize::from(row_gap);
                Region {
                    start: Place::new(MemoryKind::Device, 4096 as *mut u8),
                    extent: Extent { width, height, depth },
                    pitch: Pitch { row, slice: row * height + usize::from(slice_gap) },
                }
            });
            let mut seen = [Vec::new(), Vec::new()];
            for_each_part(operands, limit, |parts, before| {
                for (part, seen) in parts.iter().zip(&mut seen) {
                    assert!((1..=limit).contains(&part.span()));
                    assert_eq!(before, seen.len());
                    seen.extend(addresses(part));
                }
                Ok(())
            })
            .unwrap();
            assert_eq!(seen, operands.map(|operand| Vec::from_iter(addresses(&operand))));
        }
    }
}
