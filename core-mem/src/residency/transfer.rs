//! Moves a set of bytes between two replicas, in a number of copies that its shape cannot inflate.

use std::ptr::NonNull;

use ur_api::Result;
use ur_api::backend::{MemoryKind, Place, Region};

use super::byte_set::ByteSet;
use crate::host::Pages;
use crate::region::{self, Chunks, Span};
use crate::{KIB, MIB};

/// A copy costs about as much as moving this many bytes more, and a row as much as this many.
const COPY_COST: usize = 256 * KIB;
const ROW_COST: usize = 256;
/// So few are never worth a merge.
const FEW_COPIES: usize = 4;
const FEW_ROWS: usize = 1024;
/// A merge takes about this much of the buffer at a time.
const WINDOW: usize = 16 * MIB;

/// One step in bringing a replica up to date.
///
/// Scattered bytes are merged on the host: all of `span` is fetched from the source, and only the
/// stale bytes are kept. A target that the host cannot touch is fetched too and sent back whole, so
/// its fresh bytes within `span` are rewritten with the values that they have.
#[derive(Debug)]
pub struct Transfer {
    /// The replica that has the bytes.
    pub source: usize,
    /// It lies within the span that was asked for.
    pub span: Span,
    /// The stale bytes, where they are only some of the span's.
    scattered: Option<ByteSet>,
}

/// An operand of one of a transfer's copies.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    /// The transfer's span of the replica that has the bytes.
    Source,
    /// Its span of the replica that lacks them.
    Target,
    /// Pageable memory of the transfer's own.
    Scratch(Region),
}

impl Transfer {
    /// The transfers of `stale`, which is a part of `wanted` and not empty.
    pub(super) fn plan(source: usize, stale: &ByteSet, wanted: &Span) -> Vec<Self> {
        let whole = |span| Self {
            source,
            span,
            scattered: None,
        };
        if stale.len() == wanted.bytes() {
            return vec![whole(*wanted)];
        }
        let (bounds, hull) = (stale.bounds(), region::hull(wanted));
        let mut rows = stale.ranges();
        let spans = region::gather(rows.by_ref().take(FEW_ROWS + bounds.len() / ROW_COST));
        if rows.next().is_none() && spans.len() <= FEW_COPIES + bounds.len() / COPY_COST {
            return spans.into_iter().map(whole).collect();
        }

        // Another command may be writing between the rows that are wanted, so only those move.
        let (start, end) = (bounds.start.max(hull.start), bounds.end.min(hull.end));
        let moved = match wanted.is_contiguous() {
            true => Span::line(start, end - start),
            false => *wanted,
        };
        let bytes_in_window = WINDOW.div_ceil(moved.span() / moved.bytes());
        let windows = Chunks::new(moved.extent, bytes_in_window);
        let merge = |span: Span| {
            let part = stale.within(&ByteSet::of(&span));
            (!part.is_empty()).then(|| Self {
                scattered: Some(part),
                ..whole(span)
            })
        };
        std::iter::from_fn(|| windows.claim())
            .filter_map(|window| merge(window.of_span(&moved)))
            .collect()
    }

    /// How many stale bytes it brings.
    pub fn bytes(&self) -> usize {
        (self.scattered.as_ref()).map_or(self.span.bytes(), ByteSet::len)
    }

    pub(super) fn into_bytes(self) -> ByteSet {
        self.scattered.unwrap_or_else(|| ByteSet::of(&self.span))
    }

    /// Does the transfer through `copy(to, from)`, which returns only when its copy has ended.
    /// `target` is where the host sees the span's first byte in the target, if it can.
    ///
    /// # Safety
    /// `target` is good for the span, and no command writes the span in the target meanwhile.
    pub unsafe fn run(
        &self,
        target: Option<NonNull<u8>>,
        mut copy: impl FnMut(Side, Side) -> Result<()>,
    ) -> Result<()> {
        let Some(stale) = &self.scattered else {
            return copy(Side::Target, Side::Source);
        };
        let scratch = |pages: &Pages| {
            let start = Place::new(MemoryKind::Pageable, pages.start().as_ptr());
            Side::Scratch(self.span.at(start))
        };
        let source = Pages::new(self.span.span())?;
        copy(scratch(&source), Side::Source)?;
        // SAFETY: the stale bytes lie in the span, and both sides hold it: our own pages by their
        // size, and the target by the caller's promise.
        let merge_into = |to: NonNull<u8>| unsafe {
            stale.copy(self.span.start, to.as_ptr(), source.start().as_ptr())
        };
        if let Some(target) = target {
            merge_into(target);
            return Ok(());
        }
        let merged = Pages::new(self.span.span())?;
        copy(scratch(&merged), Side::Target)?;
        merge_into(merged.start());
        copy(Side::Target, scratch(&merged))
    }
}
