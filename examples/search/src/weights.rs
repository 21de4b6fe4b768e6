//! A safetensors file as a buffer.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ferrule::Buffer;
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};

pub struct Weights {
    /// All the tensors, where the file is mapped.
    pub data: Buffer<'static, u8>,
    index: Metadata,
}

/// The tensors follow a header of any length, so their address suits no device. That is for the
/// host-pointer contract to mend: a GPU's adapter stages them, and on the CPU they get one shadow.
struct AfterHeader(Mmap, usize);

impl AsRef<[u8]> for AfterHeader {
    fn as_ref(&self) -> &[u8] {
        &self.0[self.1..]
    }
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: like any loader of models, we count on nobody changing the file while we run.
        let map = unsafe { Mmap::map(&File::open(path)?) }?;
        let (header, index) = SafeTensors::read_metadata(&map)?;
        let data = Buffer::from_read_only_owner(AfterHeader(map, size_of::<u64>() + header));
        Ok(Self { data, index })
    }

    /// A view of one tensor. Kernels stay within it because its shape is checked here.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Buffer<'static, f32>> {
        let info = (self.index.info(name)).with_context(|| format!("the model has no {name}"))?;
        let (dtype, found) = (info.dtype, &info.shape);
        ensure!(
            dtype == Dtype::F32 && found == shape,
            "{name} is {dtype:?} {found:?}, not F32 {shape:?}"
        );
        let (start, end) = info.data_offsets;
        Ok(self.data.slice(start..end)?.cast()?)
    }
}
