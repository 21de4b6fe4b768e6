//! How each supported oneAPI release lays out its dispatch tables.
//!
//! This module is internal to Ferrule, and may change in any release.

pub use crate::generated::layouts::*;
pub use crate::ur::*;

#[derive(Debug)]
pub struct Layout {
    /// Such as "2025.3".
    pub release: &'static str,
    /// In the order of `ur_dditable_t`: each table's getter, and the function in each of its slots.
    /// A slot that the release does not use has an empty name.
    pub tables: &'static [(&'static str, &'static [&'static str])],
    /// The functions that differ from 2026.2's, each with its name in `for_each_adapted_call!`.
    pub adapted: &'static [(&'static str, &'static str)],
}

/// The layout of [`Tables`].
pub const CURRENT: &Layout = &LAYOUTS[LAYOUTS.len() - 1];

impl Layout {
    /// The function in each slot of all the tables.
    pub fn functions(&self) -> impl Iterator<Item = &'static str> {
        let tables = self.tables.iter();
        tables.flat_map(|(_, functions)| functions.iter().copied())
    }

    /// The slots that a getter fills, counted from the start of the first table.
    pub fn slots_of(&self, getter: &str) -> Option<std::ops::Range<usize>> {
        let mut start = 0;
        for (name, functions) in self.tables {
            if *name == getter {
                return Some(start..start + functions.len());
            }
            start += functions.len();
        }
        None
    }
}

/// "2025.3, 2026.0, 2026.1 and 2026.2", for messages.
pub fn releases() -> String {
    let mut names: Vec<_> = LAYOUTS.iter().map(|layout| layout.release).collect();
    names.sort_unstable();
    let last = names.pop().unwrap_or_default();
    format!("{} and {last}", names.join(", "))
}
