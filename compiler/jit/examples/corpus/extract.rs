//! Finds SPIR-V in shared libraries, which hold modules back to back and state no length nearby.

use std::path::Path;

use anyhow::Result;
use ferrule_compiler::framing::{HEADER_WORDS, opcode_and_length};
use spirv::Op;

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
        let (opcode, words) = opcode_and_length(word);
        (words > 0).then_some((Op::from_u32(opcode)?, 4 * words))
    };
    let mut at = 4 * HEADER_WORDS;
    loop {
        let (op, length) = instruction(at)?;
        at += length;
        if op == Op::FunctionEnd && instruction(at) != Some((Op::Function, 20)) {
            return Some(at);
        }
    }
}
