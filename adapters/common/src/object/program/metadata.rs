//! What DPC++ says of a native binary beside it, in entries named `SUBJECT@TAG`.

use std::collections::HashMap;
use std::ffi::{CStr, CString};

#[derive(Default)]
pub struct Metadata {
    symbols: HashMap<Vec<u8>, CString>,
    required_groups: HashMap<Vec<u8>, [usize; 3]>,
}

impl Metadata {
    /// Takes note of a byte array, whose first eight bytes give its length. Most tags mean nothing here.
    pub fn add(&mut self, name: &CStr, array: &[u8]) {
        let (name, value) = (name.to_bytes(), array.get(8..).unwrap_or_default());
        if let Some(variable) = name.strip_suffix(b"@global_id_mapping") {
            let symbol = value.split(|byte| *byte == 0).next().unwrap_or_default();
            self.symbols
                .insert(variable.to_vec(), CString::new(symbol).unwrap_or_default());
        } else if let Some(kernel) = name.strip_suffix(b"@reqd_work_group_size") {
            let mut size = [1; 3];
            for (size, word) in size.iter_mut().zip(value.as_chunks().0) {
                *size = u32::from_ne_bytes(*word) as usize;
            }
            self.required_groups.insert(kernel.to_vec(), size);
        }
    }

    pub fn union<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.symbols.extend(part.symbols.clone());
            all.required_groups.extend(part.required_groups.clone());
        }
        all
    }

    /// What a device global is called in the binary.
    pub fn symbol_of(&self, variable: &CStr) -> Option<&CStr> {
        self.symbols.get(variable.to_bytes()).map(CString::as_c_str)
    }

    pub fn required_group(&self, kernel: &CStr) -> Option<[usize; 3]> {
        self.required_groups.get(kernel.to_bytes()).copied()
    }
}
