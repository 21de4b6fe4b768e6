//! The memory in which one batch's translated shaders leave their prints and traps.

use std::slice;
use std::sync::Arc;

use ferrule_jit::vulkan::Shader;
use ferrule_jit::vulkan::log::{ASKED, BYTES, HEADER_BYTES, TRAPPED, WRITTEN};
use ferrule_trace::log;
use ur_api::backend::MemoryKind;
use ur_api::{Result, error};

use super::host;
use crate::memory::Memory;
use crate::owned_block::OwnedBlock;
use crate::portable::print_record;

pub struct Log {
    block: OwnedBlock,
    /// The shader of each launch, by its tag less one.
    writers: Vec<Arc<Shader>>,
}

impl Log {
    pub fn new(memory: &Memory) -> Result<Self> {
        let mut log = Self {
            block: OwnedBlock::new(memory, MemoryKind::Staging, BYTES)?,
            writers: Vec::new(),
        };
        // SAFETY: the block is new.
        unsafe { log.clear() }.map(|()| log)
    }

    /// Gives the log's address, and the tag for a launch of the shader.
    pub fn admit(&mut self, shader: &Arc<Shader>) -> (u64, u64) {
        self.writers.push(shader.clone());
        (self.block.start.address as u64, self.writers.len() as u64)
    }

    /// Prints what the launches left, and empties the log. It fails if one of them trapped.
    ///
    /// # Safety
    /// Every launch that it has admitted has ended.
    pub unsafe fn drain(&mut self) -> Result<()> {
        let writers = std::mem::take(&mut self.writers);
        // SAFETY: the device is done with the block, and staging memory is mapped.
        let bytes = unsafe {
            self.block.invalidate(0..BYTES)?;
            slice::from_raw_parts(host(self.block.start)?.as_ptr(), BYTES)
        };
        let [asked, written, trapped] = [ASKED, WRITTEN, TRAPPED]
            .map(|at| u32::from_le_bytes(bytes.as_chunks().0[at / 4]) as usize);
        let records = bytes[HEADER_BYTES..].get(..written);
        // A kernel may overwrite any memory, so nothing here is trusted.
        if records
            .and_then(|records| print_all(records.as_chunks().0, &writers))
            .is_none()
        {
            log::warn!("what a kernel printed was overwritten");
        } else if asked > written {
            log::warn!("a kernel printed more than {BYTES} bytes, and the rest is lost");
        }
        // SAFETY: as above.
        unsafe { self.clear() }?;
        match trapped.checked_sub(1).and_then(|index| writers.get(index)) {
            Some(shader) => {
                let what = "failed an assertion, or reached code that it must not";
                Err(
                    error!(INVALID_OPERATION, "a work-item of {} {what}", shader.symbol)
                        .into_failed_assertion(),
                )
            }
            None => Ok(()),
        }
    }

    /// # Safety
    /// No unfinished launch uses the log.
    unsafe fn clear(&mut self) -> Result<()> {
        // SAFETY: the header lies in the block, which has no other user.
        unsafe {
            host(self.block.start)?.write_bytes(0, HEADER_BYTES);
            self.block.flush(0..HEADER_BYTES)
        }
    }
}

fn print_all(mut words: &[[u8; 8]], writers: &[Arc<Shader>]) -> Option<()> {
    while let Some(&heading) = words.split_off_first() {
        let heading = u64::from_le_bytes(heading);
        let (number, tag) = (heading as u32 as usize, (heading >> 32) as usize);
        print_record(
            writers.get(tag.checked_sub(1)?)?.messages.get(number)?,
            &mut words,
        )?;
    }
    Some(())
}
