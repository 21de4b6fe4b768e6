//! Keeps the loader and each adapter's library from all telling of one mistake.

use std::ffi::CString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr;

/// Whether no library of this process has asked about `message` before.
///
/// The libraries share no symbol, so the mark is the name of an empty mapping.
pub fn is_news(message: &str) -> bool {
    let mut hasher = DefaultHasher::new();
    message.hash(&mut hasher);
    let mark = format!("ferrule-said-{:x}", hasher.finish());
    let mut files = ferrule_mappings::list()
        .into_iter()
        .filter_map(|mapping| mapping.file);
    if files.any(|file| file.to_string_lossy().contains(&mark)) {
        return false;
    }
    let mark = CString::new(mark).unwrap_or_default();
    // SAFETY: the name is a C string, and the kernel picks the address. A failure only leaves no mark.
    unsafe {
        let file = libc::memfd_create(mark.as_ptr(), libc::MFD_CLOEXEC);
        libc::mmap(
            ptr::null_mut(),
            1,
            libc::PROT_NONE,
            libc::MAP_PRIVATE,
            file,
            0,
        );
        libc::close(file);
    }
    true
}
