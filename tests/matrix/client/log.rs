//! What Ferrule writes to standard error.

use std::io::{Read, Seek};
use std::os::fd::{AsFd, AsRawFd};

/// The lines that Ferrule logs during `work`.
pub fn logged(work: impl FnOnce()) -> Vec<String> {
    // SAFETY: both are open files of this process.
    let send_to = |file: &dyn AsRawFd| assert_eq!(unsafe { libc::dup2(file.as_raw_fd(), 2) }, 2);
    let usual = std::io::stderr().as_fd().try_clone_to_owned().unwrap();
    let (mut file, mut text) = (tempfile::tempfile().unwrap(), String::new());
    send_to(&file);
    work();
    send_to(&usual);
    file.rewind().unwrap();
    file.read_to_string(&mut text).unwrap();
    let ours = text
        .lines()
        .filter_map(|line| line.strip_prefix("ferrule: "));
    ours.map(str::to_owned).collect()
}
