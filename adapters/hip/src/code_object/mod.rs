//! A code object: an ELF file with a note that describes its kernels. The runtime tells neither
//! their names nor their parameters, and reads as many arguments as the note says.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};

use elf::ElfBytes;
use elf::abi::{EM_AMDGPU, ET_DYN, SHT_NOTE};
use elf::endian::LittleEndian;
use elf::note::Note;
use serde::Deserialize;
use ur_api::backend::KernelDescription;
use ur_api::{Result, ensure, error};

/// `NT_AMDGPU_METADATA`, whose contents are MessagePack from code object version 3 on.
const METADATA_NOTE: u64 = 32;

pub struct CodeObject {
    /// The file, aligned as its headers need.
    words: Vec<u64>,
    target: Option<String>,
    kernels: Vec<Kernel>,
    /// The index of each.
    by_name: HashMap<String, usize>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    parameters: Vec<Parameter>,
    #[serde(rename = ".max_flat_workgroup_size")]
    largest_group: usize,
    #[serde(rename = ".reqd_workgroup_size")]
    required_group: Option<[usize; 3]>,
    #[serde(rename = ".group_segment_fixed_size")]
    local_memory: usize,
    #[serde(rename = ".private_segment_fixed_size")]
    private_memory: usize,
    #[serde(rename = ".vgpr_count")]
    registers: u32,
}

#[derive(Deserialize)]
struct Parameter {
    #[serde(rename = ".size")]
    size: usize,
    #[serde(rename = ".value_kind")]
    kind: String,
}

impl CodeObject {
    pub fn new(file: &[u8]) -> Result<Self> {
        let length = file.len();
        ensure!(
            file.starts_with(&elf::abi::ELFMAGIC),
            PROGRAM_BUILD_FAILURE,
            "the binary is neither a code object nor an offload bundle"
        );
        ensure!(
            ferrule_gpu::elf_size(file).is_some_and(|size| size <= length as u64),
            PROGRAM_BUILD_FAILURE,
            "the code object is cut short at {length} bytes"
        );
        let metadata = metadata(file).map_err(|cause| {
            error!(
                PROGRAM_BUILD_FAILURE,
                "the code object cannot be used: {cause}"
            )
        })?;

        let mut words = vec![0u64; length.div_ceil(8)];
        // SAFETY: the words have room for the file.
        unsafe {
            words
                .as_mut_ptr()
                .cast::<u8>()
                .copy_from(file.as_ptr(), length)
        };
        let target = metadata.first().and_then(|note| note.target.clone());
        let kernels: Vec<_> = metadata.into_iter().flat_map(|note| note.kernels).collect();
        let by_name = (kernels.iter().map(|kernel| kernel.name.clone()).zip(0..)).collect();
        Ok(Self {
            words,
            target,
            kernels,
            by_name,
        })
    }

    pub fn as_ptr(&self) -> *const c_void {
        self.words.as_ptr().cast()
    }

    pub fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    pub fn kernel_names(&self) -> Vec<String> {
        self.kernels
            .iter()
            .map(|kernel| kernel.name.clone())
            .collect()
    }

    pub fn kernel(&self, name: &CStr) -> Option<KernelDescription> {
        let kernel = &self.kernels[*self.by_name.get(name.to_str().ok()?)?];
        // The runtime supplies the hidden ones.
        let given = kernel
            .parameters
            .iter()
            .filter(|argument| !argument.kind.starts_with("hidden_"));
        Some(KernelDescription {
            parameters: Some(given.map(|parameter| parameter.size).collect()),
            largest_group: kernel.largest_group,
            required_group: kernel.required_group.filter(|size| *size != [0; 3]),
            local_memory: kernel.local_memory,
            private_memory: kernel.private_memory,
            registers: kernel.registers,
        })
    }
}

/// A file that was linked from several has a note from each.
fn metadata(file: &[u8]) -> Result<Vec<Metadata>, Box<dyn std::error::Error>> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(file)?;
    if file.ehdr.e_machine != EM_AMDGPU {
        return Err("it is not for an AMD GPU".into());
    }
    if file.ehdr.e_type != ET_DYN {
        return Err("it has not been linked".into());
    }
    for segment in file.segments().into_iter().flatten() {
        file.segment_data(&segment)?;
    }

    let mut found = Vec::new();
    let sections = file.section_headers().into_iter().flatten();
    for section in sections.filter(|section| section.sh_type == SHT_NOTE) {
        for note in file.section_data_as_notes(&section)? {
            if let Note::Unknown(note) = note
                && note.n_type == METADATA_NOTE
            {
                found.push(rmp_serde::from_slice(note.desc)?);
            }
        }
    }
    if found.is_empty() {
        return Err("it has no metadata of code object version 3 or later".into());
    }
    Ok(found)
}

#[cfg(test)]
mod tests;
