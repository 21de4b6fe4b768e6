//! Environment variables, in the forms that upstream's loader reads.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};

use ferrule_trace::typed_path;

/// The items of a comma-separated list, as absolute paths.
pub fn paths(name: &str) -> Vec<PathBuf> {
    let expanded = split(name, b",")
        .into_iter()
        .map(|item| typed_path::expand(item.as_ref()));
    expanded
        .map(|item| path::absolute(&item).unwrap_or(item))
        .collect()
}

/// The items of a list with any of `separators`, each of which may be in quotes.
pub fn split(name: &str, separators: &[u8]) -> Vec<OsString> {
    let value = env::var_os(name).unwrap_or_default();
    let items = value.as_bytes().split(|byte| separators.contains(byte));
    items
        .map(|item| match item.trim_ascii() {
            [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
            bare => bare,
        })
        .filter(|item| !item.is_empty())
        .map(|item| OsStr::from_bytes(item).to_owned())
        .collect()
}

pub fn is_on(name: &str) -> bool {
    let value = env::var(name).unwrap_or_default().to_lowercase();
    !matches!(value.trim(), "" | "0" | "n" | "no" | "f" | "false" | "off")
}
