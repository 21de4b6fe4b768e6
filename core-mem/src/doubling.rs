//! Fills a region by copying its start over the rest.

use std::iter;

use ur_api::backend::{Extent, Pitch};

use crate::region::Span;

/// The copies, each as `(to, from)`, that spread the first `seed` bytes of `span` over all of it.
///
/// Each copy doubles what is filled: along the first row, then in rows, then in slices. So they
/// must run in order, and every row starts as the first does. `seed` is from 1 to the width.
pub fn doubling_copies(span: Span, seed: usize) -> impl Iterator<Item = (Span, Span)> {
    let whole = [span.extent.width, span.extent.height, span.extent.depth];
    let strides = [1, span.pitch.row, span.pitch.slice];
    let mut filled = [seed, 1, 1];
    iter::from_fn(move || {
        let axis = (0..3).find(|&axis| filled[axis] < whole[axis])?;
        let mut step = filled;
        step[axis] = filled[axis].min(whole[axis] - filled[axis]);
        let [width, height, depth] = step;
        // Adapters check even a pitch that the copy does not use, so that one is the tightest.
        let row = if axis == 0 { width } else { span.pitch.row };
        let slice = if axis == 2 { strides[2] } else { row * height };
        let from = Span {
            start: span.start,
            extent: Extent {
                width,
                height,
                depth,
            },
            pitch: Pitch { row, slice },
        };
        let to = from.at(span.start + filled[axis] * strides[axis]);
        filled[axis] += step[axis];
        Some((to, from))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::region;
    use crate::testing::{LARGEST_END, seeded, span};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn fills_every_row_and_no_gap(span in span(), seed in 1..12usize) {
            let seed = seed.min(span.extent.width);
            let (mut actual, mut expected) = (vec![0; LARGEST_END], vec![0; LARGEST_END]);
            for row in region::row_offsets(&span) {
                for column in 0..span.extent.width {
                    expected[span.start + row + column] = 1 + column % seed;
                }
            }
            actual[span.start..][..seed].copy_from_slice(&expected[span.start..][..seed]);
            for (to, from) in doubling_copies(span, seed) {
                prop_assert!(!region::overlap(&to, &from));
                let [targets, sources] = [to, from].map(|side| region::ranges(&side).flatten());
                targets.zip(sources).for_each(|(target, source)| actual[target] = actual[source]);
            }
            prop_assert_eq!(actual, expected);
        }
    }

    #[test]
    fn takes_a_logarithmic_number_of_copies() {
        let extent = Extent {
            width: 3 << 10,
            height: 1000,
            depth: 5,
        };
        let copies = doubling_copies(Span::packed(7, extent), 3);
        assert_eq!(copies.count(), 10 + 10 + 3);
    }
}
