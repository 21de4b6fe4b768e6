//! The checks that build and run the kernels of `check.spvasm`.

use anyhow::{Result, ensure};

use super::trips::holds;
use crate::data::{Noise, POISON};
use crate::memory::{DeviceMemory, Route};
use crate::ur::{Argument, Code, Kernel, Queue, SharedMemory};

const MODULE: &[u8] = include_bytes!("../../kernels/check.spv");
const GROUP: usize = 64;
const ITEMS: usize = 65 * GROUP;
const WORD: usize = size_of::<u32>();

type Update = fn(u32, u32) -> u32;

/// Each total's name, its first value, and what an item does to it.
const TOTALS: [(&str, u32, Update); 6] = [
    ("add", 0, u32::wrapping_add),
    ("and", u32::MAX, |total, value| total & value),
    ("or", 0, |total, value| total | value & 0x0ff0_f00f),
    ("xor", 0, |total, value| total ^ value),
    ("minimum", u32::MAX, u32::min),
    ("maximum", 0, u32::max),
];

fn words(bytes: &[u8]) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(bytes)
}

pub fn reverse_in_groups(queue: &Queue) -> Result<()> {
    const FACTOR: u32 = 69069;
    const GUARD: [u8; 17 * WORD] = [POISON; _];
    let kernel = Kernel::new(queue, Code::Portable(MODULE), c"reverse")?;
    let mut noise = Noise::default();
    let source = noise.first(ITEMS * WORD);
    let memory = DeviceMemory::poisoned(queue, source.len() + 2 * GUARD.len())?;
    memory.upload(GUARD.len(), source)?;
    let data = Argument::Pointer(memory.at(GUARD.len(), source.len()));
    // SAFETY: each item has a word there, and dropping the memory waits for the queue.
    unsafe { kernel.enqueue(queue, ITEMS, GROUP, [data, Argument::Word(&FACTOR)]) }?;

    let mut model = words(source);
    model.chunks_mut(GROUP).for_each(<[_]>::reverse);
    model
        .iter_mut()
        .for_each(|word| *word = word.wrapping_mul(FACTOR));
    holds(
        &memory,
        &[&GUARD, bytemuck::cast_slice(&model), &GUARD].concat(),
    )
}

pub fn atomics_on_shared_memory(queue: &Queue) -> Result<()> {
    let kernel = Kernel::new(queue, Code::Portable(MODULE), c"update")?;
    let mut values = SharedMemory::new(queue, ITEMS * WORD)?;
    values.copy_from_slice(Noise::default().first(ITEMS * WORD));
    let mut totals = SharedMemory::new(queue, TOTALS.len() * WORD)?;
    totals.copy_from_slice(bytemuck::bytes_of(&TOTALS.map(|(_, first, _)| first)));
    let arguments = [totals.as_mut_ptr(), values.as_mut_ptr()].map(Argument::Pointer);
    // SAFETY: there is a value for each item, and nothing touches either until the queue has finished.
    unsafe { kernel.enqueue(queue, ITEMS, GROUP, arguments) }?;
    queue.finish()?;

    for ((name, first, update), found) in TOTALS.into_iter().zip(words(&totals)) {
        let wanted = words(&values).into_iter().fold(first, update);
        ensure!(
            found == wanted,
            "atomic {name} gave {found:#x}, not {wanted:#x}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    #[ignore = "needs spirv-as"]
    fn the_module_matches_its_text() {
        let text = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/check.spvasm");
        let mut assembler = Command::new("spirv-as");
        assembler.args(["--target-env", "spv1.2", "-o", "-", text]);
        assert!(assembler.output().unwrap().stdout == super::MODULE);
    }
}
