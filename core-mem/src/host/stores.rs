//! The raw copy under every host-side transfer.

use std::ptr::{self, NonNull};

use ur_api::backend::Region;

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
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming && size >= 4 * CACHE_LINE && is_x86_feature_detected!("avx") {
            // SAFETY: the processor has AVX, and the caller vouches for the rest.
            return unsafe { stream(to, from, size) };
        }
        // SAFETY: the caller vouches for both ranges.
        unsafe { ptr::copy_nonoverlapping(from, to, size) }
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
    let (target, source) = (host_pointer(to), host_pointer(from));
    for (to_row, from_row) in row_offsets(to).zip(row_offsets(from)) {
        // SAFETY: each row lies within its region.
        unsafe { stores.copy(target.add(to_row), source.add(from_row), to.extent.width) };
    }
    stores.publish();
}

pub(super) fn host_pointer(region: &Region) -> *mut u8 {
    let host = region.start.host.map(NonNull::as_ptr);
    host.expect("only memory that the host can touch is routed to it")
}

/// Streams the whole cache lines of `to`, and copies the ends plainly.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`], with `size` at least one cache line.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn stream(to: *mut u8, from: *const u8, size: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch, _mm256_loadu_si256, _mm256_stream_si256};

    let head = to.align_offset(CACHE_LINE);
    let tail = size - (size - head) % CACHE_LINE;
    // SAFETY: every access is within `size`, and the streamed ones are aligned by `head`.
    unsafe {
        ptr::copy_nonoverlapping(from, to, head);
        for line in (head..tail).step_by(CACHE_LINE) {
            // The processor's own prefetcher stops at the end of a page.
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(line + 4096).cast());
            let low = _mm256_loadu_si256(from.add(line).cast());
            let high = _mm256_loadu_si256(from.add(line + 32).cast());
            _mm256_stream_si256(to.add(line).cast(), low);
            _mm256_stream_si256(to.add(line + 32).cast(), high);
        }
        ptr::copy_nonoverlapping(from.add(tail), to.add(tail), size - tail);
    }
}
