//! How SPIR-V's bytes divide into words and instructions, whatever the instructions mean.

use spirv::MAGIC_NUMBER;

pub use super::inst::Inst;
use crate::Result;
use crate::error::{bail, ensure};

/// The words before the first instruction.
pub const HEADER_WORDS: usize = 5;

/// Whether `bytes` begin as SPIR-V does, in either byte order.
pub fn is_module(bytes: &[u8]) -> bool {
    word_decoder(bytes).is_some()
}

/// A module's words, from either byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let Some(decode) = word_decoder(bytes) else {
        bail!(
            Malformed,
            "this is not binary SPIR-V: it lacks the magic number"
        );
    };
    let (chunks, odd_bytes) = bytes.as_chunks();
    let length = bytes.len();
    ensure!(
        odd_bytes.is_empty(),
        Malformed,
        "the module is cut short, at {length} bytes"
    );
    Ok(chunks.iter().copied().map(decode).collect())
}

/// The instructions that follow the header. The first error is the last item.
pub fn instructions(words: &[u32]) -> impl Iterator<Item = Result<Inst<'_>>> {
    let read = |at| (at < words.len()).then(|| Inst::read(words, at));
    std::iter::successors(read(HEADER_WORDS), move |inst| {
        read(inst.as_ref().ok()?.end())
    })
}

/// The opcode and the number of words that an instruction's first word states.
pub fn opcode_and_length(first: u32) -> (u32, usize) {
    (first & 0xffff, (first >> 16) as usize)
}

fn word_decoder(bytes: &[u8]) -> Option<fn([u8; 4]) -> u32> {
    let first = *bytes.first_chunk()?;
    let decoders = [u32::from_le_bytes, u32::from_be_bytes];
    decoders
        .into_iter()
        .find(|decode| decode(first) == MAGIC_NUMBER)
}
