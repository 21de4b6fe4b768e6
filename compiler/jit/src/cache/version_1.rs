//! Entries of version 1, which do not say what memory a kernel uses.

use serde::Deserialize;

use crate::{Access, Global, PointerUse};

#[derive(Deserialize)]
pub struct Executable {
    kernels: Vec<Kernel>,
    globals: Vec<Global>,
    code: Vec<u8>,
}

#[derive(Deserialize)]
struct Kernel {
    name: String,
    symbol: String,
    parameters: Vec<Parameter>,
    local_bytes: u64,
    private_bytes: u64,
    required_group: Option<[u32; 3]>,
    largest_group: Option<[u32; 3]>,
    required_sub_group: Option<u32>,
}

#[derive(Deserialize)]
struct Parameter {
    size: u64,
    is_local: bool,
}

impl From<Executable> for crate::Executable {
    fn from(old: Executable) -> Self {
        Self {
            kernels: old.kernels.into_iter().map(Into::into).collect(),
            globals: old.globals,
            code: old.code,
        }
    }
}

/// The kernel is said to write everything.
impl From<Kernel> for crate::Kernel {
    fn from(old: Kernel) -> Self {
        Self {
            name: old.name,
            symbol: old.symbol,
            parameters: old.parameters.into_iter().map(Into::into).collect(),
            local_bytes: old.local_bytes,
            private_bytes: old.private_bytes,
            required_group: old.required_group,
            largest_group: old.largest_group,
            required_sub_group: old.required_sub_group,
            indirect: Access::Write,
            globals: Access::Write,
        }
    }
}

impl From<Parameter> for crate::Parameter {
    fn from(Parameter { size, is_local }: Parameter) -> Self {
        let may_point = !is_local && size >= 8;
        let access = match may_point {
            true => Access::Write,
            false => Access::None,
        };
        Self {
            size,
            is_local,
            pointers: Vec::from_iter(may_point.then_some(PointerUse { offset: 0, access })),
            anywhere: access,
        }
    }
}
