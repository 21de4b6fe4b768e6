//! Finds SPIR-V in shared libraries, which hold modules back to back and state no length nearby.

use std::path::Path;

use anyhow::Result;
use spirv::Op;

const HEADER_BYTES: usize = 20;

pub fn modules(folder: &Path) -> Result<Vec<Vec<u8>>> {
    let pattern = glob::Pattern::escape(&folder.to_string_lossy()) + "/**/*.so*";
    let mut modules = Vec::new();
    for path in glob::glob(&pattern)? {
        let bytes = std::fs::read(path?)?;
        let mut rest = bytes.as_slice();
        while let Some(start) = rest
            .array_windows()
            .position(|&word| word == spirv::MAGIC_NUMBER.to_le_bytes())
        {
            let length = module_length(&rest[start..]);
            modules.extend(length.map(|length| rest[start..][..length].to_vec()));
            rest = &rest[start + length.unwrap_or(4)..];
        }
    }
    Ok(modules)
}

/// A module ends with the first `OpFunctionEnd` that no function follows.
fn module_length(bytes: &[u8]) -> Option<usize> {
    let instruction = |at: usize| {
        let word = u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?);
        Some((Op::from_u32(word & 0xffff)?, 4 * (word >> 16) as usize))
            .filter(|&(_, length)| length > 0)
    };
    let mut at = HEADER_BYTES;
    loop {
        let (op, length) = instruction(at)?;
        at += length;
        if op == Op::FunctionEnd && instruction(at) != Some((Op::Function, 20)) {
            return Some(at);
        }
    }
}
