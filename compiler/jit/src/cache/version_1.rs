//! Entries of version 1, which do not say what memory a kernel uses.

use serde::Deserialize;

use super::version_2::Description;
use crate::{Access, PointerUse};

pub type Kernel = Description<Parameter>;

#[derive(Deserialize)]
pub struct Parameter {
    size: u64,
    is_local: bool,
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
