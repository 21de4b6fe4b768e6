//! The raw copy under every host-side transfer.

use std::ptr::{self, NonNull};

use ur_api::backend::Region;

use super::PAGE;
use crate::MIB;
use crate::region::row_offsets;

pub(super) const CACHE_LINE: usize = 64;

/// How bytes are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    /// Through the cache, for data that fits there and may be read soon.
    Cached,
    /// Around the cache, which saves reading each line only to overwrite it.
    Streaming,
}

impl Stores {
    pub fn for_size(bytes: usize) -> Self {
        if bytes < 32 * MIB {
            Self::Cached
        } else {
            Self::Streaming
        }
    }

    /// # Safety
    /// As for [`ptr::copy_nonoverlapping`], and [`Self::publish`] follows before the bytes are used.
    pub(super) unsafe fn copy(self, to: *mut u8, from: *const u8, size: usize) {
        // SAFETY: our caller passes two valid ranges of `size` bytes that do not overlap.
        unsafe {
            match self {
                Self::Cached => ptr::copy_nonoverlapping(from, to, size),
                Self::Streaming => copy_ahead::<true>(to, from, size, PAGE),
            }
        }
    }

    /// Orders streaming stores before whatever tells another thread, or a device, to look.
    pub(super) fn publish(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            // SAFETY: every x86-64 processor has SSE.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

/// Copies one region to another on this thread.
///
/// # Safety
/// The host can write `to` and read `from`, and they have one extent and do not overlap.
pub unsafe fn copy_region(to: &Region, from: &Region, stores: Stores) {
    // SAFETY: each row lies within its region.
    each_row(to, from, |to, from, size, ahead| unsafe {
        match stores {
            Stores::Cached => ptr::copy_nonoverlapping(from, to, size),
            Stores::Streaming => copy_ahead::<true>(to, from, size, ahead),
        }
    });
    stores.publish();
}

/// Copies through the cache, onto lines that other cores wrote last. It asks for each one early.
///
/// # Safety
/// As for [`copy_region`].
pub(crate) unsafe fn copy_region_over_others(to: &Region, from: &Region) {
    // SAFETY: each row lies within its region.
    each_row(to, from, |to, from, size, ahead| unsafe {
        copy_ahead::<false>(to, from, size, ahead)
    });
}

/// Also gives how far ahead the source is worth fetching: a page's worth of bytes, less any gaps.
fn each_row(to: &Region, from: &Region, copy: impl Fn(*mut u8, *const u8, usize, usize)) {
    let (target, source, width) = (host_pointer(to), host_pointer(from), to.extent.width);
    let ahead = match width {
        1..=PAGE if to.extent.height > 1 => from.pitch.row.wrapping_mul(PAGE / width),
        _ => PAGE,
    };
    for (to, from) in row_offsets(to).zip(row_offsets(from)) {
        copy(
            target.wrapping_add(to),
            source.wrapping_add(from),
            width,
            ahead,
        );
    }
}

pub(super) fn host_pointer(region: &Region) -> *mut u8 {
    let host = region.start.host.map(NonNull::as_ptr);
    host.expect("only memory that the host can touch is routed to it")
}

/// Copies with prefetches, where the processor and the size allow.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
unsafe fn copy_ahead<const STREAMS: bool>(to: *mut u8, from: *const u8, size: usize, ahead: usize) {
    #[cfg(target_arch = "x86_64")]
    if size >= 4 * CACHE_LINE && is_x86_feature_detected!("avx") {
        // SAFETY: the processor has AVX, and our caller passes valid ranges that do not overlap.
        return unsafe { copy_lines::<STREAMS>(to, from, size, ahead) };
    }
    // SAFETY: our caller passes two valid ranges of `size` bytes that do not overlap.
    unsafe { ptr::copy_nonoverlapping(from, to, size) }
}

/// Writes the whole cache lines of `to` with vectors, and the ends plainly.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`], with `size` at least one cache line.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn copy_lines<const STREAMS: bool>(to: *mut u8, from: *const u8, size: usize, ahead: usize) {
    use std::arch::asm;
    use std::arch::x86_64::{
        _MM_HINT_T1, _mm_prefetch, _mm256_loadu_si256, _mm256_store_si256, _mm256_stream_si256,
    };

    let head = to.align_offset(CACHE_LINE);
    let tail = size - (size - head) % CACHE_LINE;
    // SAFETY: every access is within `size`, the vector stores are aligned by `head`, and a
    // prefetch accesses nothing.
    unsafe {
        ptr::copy_nonoverlapping(from, to, head);
        for line in (head..tail).step_by(CACHE_LINE) {
            let (to, from) = (to.add(line), from.add(line));
            // The processor's own prefetcher stops at the end of a page.
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(ahead).cast());
            let low = _mm256_loadu_si256(from.cast());
            let high = _mm256_loadu_si256(from.add(32).cast());
            if STREAMS {
                _mm256_stream_si256(to.cast(), low);
                _mm256_stream_si256(to.add(32).cast(), high);
            } else {
                // Stable Rust has no target feature that makes the intrinsic emit this.
                asm!("prefetchw [{} + 1024]", in(reg) to, options(nostack, preserves_flags, readonly));
                _mm256_store_si256(to.cast(), low);
                _mm256_store_si256(to.add(32).cast(), high);
            }
        }
        ptr::copy_nonoverlapping(from.add(tail), to.add(tail), size - tail);
    }
}
