//! Asks the kernel about single mappings, which Linux can answer from 6.11 on.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// The start of the kernel's `struct procmap_query`, which takes any such prefix.
#[derive(Default)]
#[repr(C)]
struct Query {
    size: u64,
    flags: u64,
    address: u64,
    start: u64,
    end: u64,
    permissions: u64,
}

/// The request's number holds the size of the whole structure.
const PROCMAP_QUERY: libc::Ioctl = libc::_IOWR::<[u64; 13]>(b'f' as u32, 17);
const WRITABLE: u64 = 0x02;
const COVERING_OR_NEXT: u64 = 0x10;

/// Whether every mapping that meets the range may be written. It fails on an older kernel.
pub fn is_writable(range: &Range<usize>) -> io::Result<bool> {
    let maps = File::open("/proc/self/maps")?;
    let (mut address, end) = (range.start as u64, range.end as u64);
    while address < end {
        let mut query = Query {
            size: size_of::<Query>() as u64,
            flags: COVERING_OR_NEXT,
            address,
            ..Query::default()
        };
        // SAFETY: the kernel touches no more of the query than its `size` says that it has.
        if unsafe { libc::ioctl(maps.as_raw_fd(), PROCMAP_QUERY, &mut query) } != 0 {
            let cause = io::Error::last_os_error();
            let is_past_the_last = cause.kind() == io::ErrorKind::NotFound;
            return is_past_the_last.then_some(true).ok_or(cause);
        }
        if query.start < end && query.permissions & WRITABLE == 0 {
            return Ok(false);
        }
        address = query.end;
    }
    Ok(true)
}
