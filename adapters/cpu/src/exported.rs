//! The pages of ordinary blocks that have moved to a file, where another process can map them.
//!
//! Blocks start as private memory, since only that has huge pages by default.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::slice;

use core_mem::host::{self, Descriptor, PAGE, page_size};
use parking_lot::Mutex;
use rangemap::RangeSet;
use ur_api::backend::{Block, Place};
use ur_api::{Result, ensure, error};

use crate::virtual_memory::{READ_WRITE, map};

/// By the address of their block.
static FILES: Mutex<BTreeMap<usize, BlockFile>> = Mutex::new(BTreeMap::new());

/// A byte has the same offset in the file as in its block.
struct BlockFile {
    file: Descriptor,
    moved: RangeSet<usize>,
}

/// The file that holds these bytes from now on.
///
/// # Safety
/// They lie in a live block. If they are whole pages that have not moved, nothing is using them.
pub unsafe fn export(start: Place, size: usize) -> Result<OwnedFd> {
    let (block, range) = (
        start.address - start.offset,
        start.offset..start.offset + size,
    );
    let mut files = FILES.lock();
    let BlockFile { file, moved } = match files.entry(block) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert(BlockFile {
            file: Descriptor::in_memory(c"ferrule-exported", 0)?,
            moved: RangeSet::new(),
        }),
    };
    for gap in Vec::from_iter(moved.gaps(&range)) {
        ensure!(
            (range.start | range.end).is_multiple_of(page_size()),
            UNSUPPORTED_FEATURE,
            "{:#x} shares a private page with other memory; allocate it from the default pool",
            start.address
        );
        // SAFETY: the gap is whole pages of the caller's range, which have not moved.
        unsafe { move_pages(file, block, gap.clone()) }?;
        moved.insert(gap);
    }
    host::duplicate(file)
}

/// For a block that is about to be unmapped.
pub fn forget(block: &Block) {
    FILES.lock().remove(&block.start.address);
}

/// Gives a block private pages again, in place of those that have moved.
///
/// # Safety
/// The block is live, and nothing needs its bytes.
pub unsafe fn make_private(&Block { start, size }: &Block) {
    let (mut files, start) = (FILES.lock(), start.address);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the range is the block's, whose bytes the caller gives up.
    if files.contains_key(&start) && unsafe { map(start, size, READ_WRITE, flags, -1, 0) }.is_ok() {
        // SAFETY: only a hint, on that same range.
        unsafe { libc::madvise(start as _, size, libc::MADV_HUGEPAGE) };
        files.remove(&start);
    }
}

/// # Safety
/// `pages` are offsets of whole pages in the live block at `block`, and nothing is using them.
unsafe fn move_pages(file: &Descriptor, block: usize, pages: Range<usize>) -> Result<()> {
    file.grow_to(pages.end)?;
    // SAFETY: the pages are mapped, and nothing writes them meanwhile.
    let bytes = unsafe { slice::from_raw_parts((block + pages.start) as *const u8, pages.len()) };
    // Pages that were never touched must not cost memory now.
    for (page, offset) in bytes.chunks(PAGE).zip(pages.clone().step_by(PAGE)) {
        if page != [0; PAGE] {
            let written = file.write_all_at(page, offset as u64);
            written.map_err(|cause| error!(OUT_OF_HOST_MEMORY, "sharing memory: {cause}"))?;
        }
    }
    let (start, flags) = (block + pages.start, libc::MAP_SHARED | libc::MAP_FIXED);
    let (file, offset) = (file.as_raw_fd(), pages.start as u64);
    // SAFETY: the file now holds the same bytes as the pages that it replaces.
    unsafe { map(start, pages.len(), READ_WRITE, flags, file, offset) }.map(drop)
}
