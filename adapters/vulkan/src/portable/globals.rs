//! The one block of device memory that holds a program's variables.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ferrule_jit::vulkan::{self, Variable};
use ur_api::Result;
use ur_api::backend::{Block, Command, MemoryKind, Place, Priority, Region, Stream, StreamRole};

use crate::memory::page_size;
use crate::owned_block::OwnedBlock;
use crate::stream::{DIRECT_TRANSFER, Shared, VulkanStream};

#[derive(Default)]
pub struct Globals {
    /// `None` for a program that has no variable.
    block: Option<OwnedBlock>,
    /// By their symbols.
    ranges: HashMap<String, Range<usize>>,
}

impl Globals {
    pub fn new(shared: &Arc<Shared>, mut globals: vulkan::Globals) -> Result<Self> {
        if globals.variables.is_empty() {
            return Ok(Self::default());
        }
        let size = (globals.size as usize).next_multiple_of(page_size());
        let block = OwnedBlock::new(&shared.memory, MemoryKind::Device, size)?;
        for Variable {
            bytes, pointers, ..
        } in &mut globals.variables
        {
            let words = bytes.as_chunks_mut().0;
            for &at in &*pointers {
                let word = &mut words[at as usize / 8];
                *word = (u64::from_le_bytes(*word).wrapping_add(block.start.address as u64))
                    .to_le_bytes();
            }
        }
        initialise(shared, &block, &globals.variables)?;
        let range = |Variable {
                         symbol,
                         offset,
                         size,
                         ..
                     }| (symbol, offset as usize..(offset + size) as usize);
        Ok(Self {
            block: Some(block),
            ranges: globals.variables.into_iter().map(range).collect(),
        })
    }

    pub fn address(&self) -> u64 {
        (self.block.as_ref()).map_or(0, |block| block.start.address as u64)
    }

    pub fn find(&self, symbol: &str) -> Option<Block> {
        let range = self.ranges.get(symbol)?;
        Some(Block {
            start: self.block.as_ref()?.start.advance(range.start),
            size: range.len(),
        })
    }
}

fn initialise(shared: &Arc<Shared>, block: &OwnedBlock, variables: &[Variable]) -> Result<()> {
    // A device that shares the host's memory may have one queue, where a kernel could hold a copy up.
    if let Some(host) = block
        .coherent_host()
        .filter(|_| shared.gpu.physical.is_unified())
    {
        // SAFETY: the block is new and mapped, and each variable lies within it.
        unsafe {
            host.write_bytes(0, block.size);
            for Variable { offset, bytes, .. } in variables {
                (host.add(*offset as usize).as_ptr())
                    .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
        }
        return Ok(());
    }
    let stream = VulkanStream::new(shared.clone(), StreamRole::Queue(Priority::High));
    let to = Region::line(block.start, block.size);
    // SAFETY: the stream finishes, at the latest when it is dropped, while the block is still alive.
    unsafe { stream.submit(&Command::Fill { to, pattern: &[0] }) }?;
    for Variable { offset, bytes, .. } in variables {
        for (part, at) in bytes
            .chunks(DIRECT_TRANSFER)
            .zip((*offset as usize..).step_by(DIRECT_TRANSFER))
        {
            let to = Region::line(block.start.advance(at), part.len());
            let from = to.at(Place::new(MemoryKind::Pageable, part.as_ptr().cast_mut()));
            // SAFETY: as above, and an upload this short has read its source when it returns.
            unsafe { stream.submit(&Command::Copy { to, from }) }?;
        }
    }
    stream.finish()
}
