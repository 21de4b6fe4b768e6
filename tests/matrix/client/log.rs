//! What Ferrule and its kernels write to the standard streams.

use std::io::{Read, Seek};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

/// What is written to one of the standard streams during `work`.
pub fn captured(stream: RawFd, work: impl FnOnce()) -> String {
    // SAFETY: both are open files of this process, and so are C's streams.
    let send_to = |file: &dyn AsRawFd| unsafe {
        libc::fflush(std::ptr::null_mut());
        assert_eq!(libc::dup2(file.as_raw_fd(), stream), stream);
    };
    // SAFETY: the standard streams are never closed.
    let usual = unsafe { BorrowedFd::borrow_raw(stream) }
        .try_clone_to_owned()
        .unwrap();
    let (mut file, mut text) = (tempfile::tempfile().unwrap(), String::new());
    send_to(&file);
    work();
    send_to(&usual);
    file.rewind().unwrap();
    file.read_to_string(&mut text).unwrap();
    text
}

/// The lines that Ferrule logs during `work`.
pub fn logged(work: impl FnOnce()) -> Vec<String> {
    let text = captured(libc::STDERR_FILENO, work);
    let ours = text
        .lines()
        .filter_map(|line| line.strip_prefix("ferrule: "));
    ours.map(str::to_owned).collect()
}
