//! Entries of version 2, which hold every kernel of their modules and say nothing of its groups.

use serde::Deserialize;

use crate::{Access, Global, Parameter};

/// Version 1 differs only in its kernels.
#[derive(Deserialize)]
pub struct Executable<K> {
    kernels: Vec<K>,
    globals: Vec<Global>,
    code: Vec<u8>,
}

#[derive(Deserialize)]
pub struct Kernel {
    description: Description<Parameter>,
    indirect: Access,
    globals: Access,
}

/// All that version 1 says of a kernel. In postcard a nested struct is just its fields.
#[derive(Deserialize)]
pub struct Description<P> {
    name: String,
    symbol: String,
    parameters: Vec<P>,
    local_bytes: u64,
    private_bytes: u64,
    required_group: Option<[u32; 3]>,
    largest_group: Option<[u32; 3]>,
    required_sub_group: Option<u32>,
}

impl<K: Into<crate::Kernel>> From<Executable<K>> for crate::Executable {
    fn from(old: Executable<K>) -> Self {
        Self {
            kernels: old.kernels.into_iter().map(Into::into).collect(),
            globals: old.globals,
            code: old.code,
            refusals: Vec::new(),
        }
    }
}

impl From<Kernel> for crate::Kernel {
    fn from(old: Kernel) -> Self {
        Self {
            indirect: old.indirect,
            globals: old.globals,
            ..old.description.into()
        }
    }
}

/// The kernel is said to write everything.
impl<P: Into<Parameter>> From<Description<P>> for crate::Kernel {
    fn from(old: Description<P>) -> Self {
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
            needs_whole_groups: true,
            has_root_barrier: false,
        }
    }
}
