//! What this process has mapped, for Ferrule's own crates.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! The libraries that read this list fail on all of it if one file's name is not UTF-8.

mod query;

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub use query::is_writable;

#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mapping {
    pub addresses: Range<usize>,
    pub writable: bool,
    pub file: Option<PathBuf>,
}

/// It is slow, and empty where `/proc` is not mounted.
pub fn list() -> Vec<Mapping> {
    let lines = fs::read("/proc/self/maps").unwrap_or_default();
    let lines = lines.split(|byte| *byte == b'\n');
    lines.filter_map(parse).collect()
}

fn parse(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
    let writable = fields.next()?.contains(&b'w');
    let name = fields.nth(3).unwrap_or_default().trim_ascii_start();
    Some(Mapping {
        addresses: start?..end?,
        writable,
        file: (name.starts_with(b"/")).then(|| OsStr::from_bytes(name).into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_the_bytes_and_spaces_of_its_name() {
        let expected = Mapping {
            addresses: 0x7f00..0x8000,
            writable: false,
            file: Some(OsStr::from_bytes(b"/caf\xe9 w/lib.so").into()),
        };
        let line = b"7f00-8000 r-xp 00001000 fe:00 12      /caf\xe9 w/lib.so";
        assert_eq!(parse(line), Some(expected));
    }

    #[test]
    fn anonymous_memory_has_no_file_even_with_a_name() {
        for name in ["", " ", "    [heap]", "    [anon:a/b]"] {
            let mapping = parse(format!("1000-2000 rw-p 00000000 00:00 0{name}").as_bytes());
            assert!(mapping.is_some_and(|found| found.writable && found.file.is_none()));
        }
    }
}
