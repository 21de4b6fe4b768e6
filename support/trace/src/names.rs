//! Kernels' names as people write them. SYCL names a kernel by a mangled C++ type.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};
use parking_lot::Mutex;

/// In bytes. A short symbol can stand for an enormous name.
const LONGEST: usize = 400;

/// Demangling takes longer than a launch.
static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub fn readable(symbol: &str) -> String {
    let mut known = KNOWN.lock();
    if let Some(name) = known.get(symbol) {
        return name.clone();
    }
    let name = demangle(symbol).unwrap_or_else(|| symbol.into());
    known.insert(symbol.into(), name.clone());
    name
}

fn demangle(symbol: &str) -> Option<String> {
    // Without this prefix it would take a kernel `f` for the type `float`.
    let parsed = Symbol::new(symbol)
        .ok()
        .filter(|_| symbol.starts_with("_Z"))?;
    let mut name = Clipped(String::new());
    if parsed
        .structured_demangle(&mut name, &DemangleOptions::new())
        .is_err()
    {
        name.0.push('…');
    }
    let name = name.0.trim_start_matches("typeinfo name for ");
    Some(name.replace("sycl::_V1::", "sycl::"))
}

struct Clipped(String);

impl Write for Clipped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = text.floor_char_boundary(LONGEST - self.0.len());
        self.0 += &text[..room];
        if room < text.len() {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mangled_name_is_spelt_out_and_any_other_is_left() {
        for (symbol, name) in [
            ("_ZTS5ScaleIfLi256EE", "Scale<float, 256>"),
            ("_ZTS4TileIN4sycl3_V14halfEE", "Tile<sycl::half>"),
            ("_Z5saxpyfPf", "saxpy(float, float*)"),
            ("f", "f"),
            ("_Zebra", "_Zebra"),
        ] {
            assert_eq!([readable(symbol), readable(symbol)], [name; 2]);
        }
    }

    #[test]
    fn a_long_name_is_clipped() {
        let name = readable(&format!("_ZTS4ListI{}E", "y".repeat(500)));
        assert!(name.starts_with("List<unsigned long long, ") && name.ends_with('…'));
        assert!(name.len() <= LONGEST);
    }
}
