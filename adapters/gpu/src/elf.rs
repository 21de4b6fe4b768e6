//! Cubins and HIP code objects are 64-bit ELF files, which both drivers read with no length.

const NO_BITS: u64 = 8;

/// How long the file's headers and sections say it is. None if the headers are themselves cut off.
pub fn elf_size(file: &[u8]) -> Option<u64> {
    let field = |at: u64, size: usize| {
        let bytes = file.get(usize::try_from(at).ok()?..)?.get(..size)?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0, |value, byte| value << 8 | u64::from(*byte)),
        )
    };
    let table_end = |start, entry_size, count| {
        field(start, 8)?.checked_add(field(entry_size, 2)? * field(count, 2)?)
    };
    let mut size = table_end(0x20, 0x36, 0x38)?.max(table_end(0x28, 0x3A, 0x3C)?);
    for index in 0..field(0x3C, 2)? {
        let section = field(0x28, 8)? + index * field(0x3A, 2)?;
        let at = |offset: u64, size| field(section.checked_add(offset)?, size);
        // NVIDIA gives shared memory and the like section types of its own, with no bytes either.
        if at(4, 4)? != NO_BITS && at(4, 4)? < 0x7000_0000 {
            size = size.max(at(0x18, 8)?.checked_add(at(0x20, 8)?)?);
        }
    }
    Some(size)
}

#[cfg(test)]
mod tests {
    use super::elf_size;

    #[test]
    fn this_program_is_as_long_as_it_claims_and_a_part_of_it_is_not() {
        let file = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        assert_eq!(elf_size(&file), Some(file.len() as u64));
        for length in [0, 20, 64, file.len() / 2, file.len() - 1] {
            assert!(elf_size(&file[..length]).is_none_or(|size| size > length as u64));
        }
    }
}
