//! Strided regions: checking them at the boundary, comparing them, and cutting them up.
//!
//! A region that starts at a `usize` is a span of some allocation, by offset.

mod chunks;
#[cfg(test)]
mod tests;

use std::ops::Range;

use ur_api::backend::{Extent, Pitch, Region};
use ur_api::{Result, ensure, error};

pub use chunks::{Chunk, Chunks};

/// A region given by its offset in a buffer, or by its bare address.
pub type Span = Region<usize>;

/// No process has more addresses than this, so a larger size is a mistake, whatever it is the size of.
pub const ADDRESS_SPACE: usize = 1 << 56;

/// The span of a rect command. A pitch of zero means no gap. Its end cannot wrap.
pub fn rect(origin: [usize; 3], extent: Extent, pitch: Pitch) -> Result<Span> {
    let wraps = || {
        error!(
            INVALID_SIZE,
            "{extent:?} at {origin:?} with {pitch:?} wraps around"
        )
    };
    let Extent {
        width,
        height,
        depth,
    } = extent;
    ensure!(
        width != 0 && height != 0 && depth != 0,
        INVALID_SIZE,
        "{extent:?} is empty"
    );

    let row = if pitch.row == 0 { width } else { pitch.row };
    ensure!(
        row >= width,
        INVALID_SIZE,
        "row pitch {row} is less than the width, {width}"
    );
    let rows = row.checked_mul(height).ok_or_else(wraps)?;
    let slice = if pitch.slice == 0 { rows } else { pitch.slice };
    ensure!(
        slice >= rows && slice.is_multiple_of(row),
        INVALID_SIZE,
        "slice pitch {slice} is not {height} or more whole rows of {row}"
    );

    let offset = |[x, y, z]: [usize; 3]| {
        x.checked_add(y.checked_mul(row)?)?
            .checked_add(z.checked_mul(slice)?)
    };
    let start = offset(origin).ok_or_else(wraps)?;
    let length = offset([width, height - 1, depth - 1]).ok_or_else(wraps)?;
    start.checked_add(length).ok_or_else(wraps)?;
    Ok(Span {
        start,
        extent,
        pitch: Pitch { row, slice },
    })
}

/// Checks that `span` lies within `size` bytes of `what`.
pub fn check_within(span: &Span, size: usize, what: &str) -> Result<()> {
    let (start, length) = (span.start, span.span());
    ensure!(
        start.checked_add(length).is_some_and(|end| end <= size),
        INVALID_SIZE,
        "{length} bytes at offset {start} run past {what} of {size}"
    );
    Ok(())
}

/// From the first byte to the last, gaps included.
pub fn hull(span: &Span) -> Range<usize> {
    span.start..span.start + span.span()
}

/// How far each row is from the region's start, in rising order.
pub fn row_offsets<Start>(region: &Region<Start>) -> impl Iterator<Item = usize> + use<Start> {
    let (extent, pitch) = (region.extent, region.pitch);
    (0..extent.depth)
        .flat_map(move |z| (0..extent.height).map(move |y| z * pitch.slice + y * pitch.row))
}

/// The bytes of a span, in rising order. A span with no gap is one range.
pub fn ranges(span: &Span) -> impl Iterator<Item = Range<usize>> + use<> {
    let (span, _) = simplify(*span, *span);
    row_offsets(&span).map(move |row| span.start + row..span.start + row + span.extent.width)
}

/// Whether the two share a byte. Interleaved rows do not.
pub fn overlap(a: &Span, b: &Span) -> bool {
    let (hull_a, hull_b) = (hull(a), hull(b));
    if hull_a.start.max(hull_b.start) >= hull_a.end.min(hull_b.end) {
        return false;
    }
    let mut others = ranges(b).peekable();
    ranges(a).any(|row| {
        while others.next_if(|other| other.end <= row.start).is_some() {}
        others.peek().is_some_and(|other| other.start < row.end)
    })
}

/// The same pair of regions in as few dimensions as both allow.
pub fn simplify<A, B>(mut a: Region<A>, mut b: Region<B>) -> (Region<A>, Region<B>) {
    let mut width = a.extent.width;
    if a.extent == Extent::line(width) {
        return (Region::line(a.start, width), Region::line(b.start, width));
    }
    let mut outer = [(1, 0, 0); 2];
    let mut used = 0;
    for (count, pitch_a, pitch_b) in [
        (a.extent.height, a.pitch.row, b.pitch.row),
        (a.extent.depth, a.pitch.slice, b.pitch.slice),
    ] {
        let (rows, row_a, row_b) = outer[0];
        if count == 1 {
        } else if used == 0 && (pitch_a, pitch_b) == (width, width) {
            width *= count;
        } else if used == 1 && (pitch_a, pitch_b) == (rows * row_a, rows * row_b) {
            outer[0].0 *= count;
        } else {
            outer[used] = (count, pitch_a, pitch_b);
            used += 1;
        }
    }
    let [(height, row_a, row_b), (depth, slice_a, slice_b)] = outer;
    let pitch = |row, slice| {
        let row = if height == 1 { width } else { row };
        let slice = if depth == 1 { row * height } else { slice };
        Pitch { row, slice }
    };
    a.extent = Extent {
        width,
        height,
        depth,
    };
    b.extent = a.extent;
    a.pitch = pitch(row_a, slice_a);
    b.pitch = pitch(row_b, slice_b);
    (a, b)
}

/// Gathers rising ranges into spans, so that evenly spaced rows move in one copy.
pub fn gather(ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for range in ranges {
        if let Some(last) = spans.last_mut() {
            let height = last.extent.height;
            let row = range.start - (last.start + (height - 1) * last.pitch.row);
            if last.extent.width == range.len() && (height == 1 || row == last.pitch.row) {
                last.extent.height += 1;
                last.pitch = Pitch {
                    row,
                    slice: row * (height + 1),
                };
                continue;
            }
        }
        spans.push(Span::line(range.start, range.len()));
    }
    spans
}
