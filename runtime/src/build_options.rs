use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::element::Type;
use crate::interface::Interface;
use crate::{Element, Error, Result};

/// How [`Program::from_spirv_with`](crate::Program::from_spirv_with) builds a module.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BuildOptions {
    pub(crate) flags: String,
    constants: BTreeMap<u32, (Type, Vec<u8>)>,
}

impl BuildOptions {
    /// Sets the options for the adapter's compiler, such as `-cl-fast-relaxed-math`. Ferrule's own
    /// adapters accept any, and heed only those for fast maths, when `FERRULE_FAST_MATH=1` allows it.
    pub fn flags(mut self, flags: &str) -> Self {
        flags.clone_into(&mut self.flags);
        self
    }

    /// Gives a specialisation constant a value of its own type, or a `u8` for a `bool`.
    ///
    /// OpenCL C reads one by calling this function with literals for the id and the default:
    /// ```c
    /// float __attribute__((overloadable)) __spirv_SpecConstant(int id, float otherwise);
    /// ```
    pub fn constant<T: Element>(mut self, id: u32, value: T) -> Self {
        let bytes = bytemuck::bytes_of(&value).to_vec();
        self.constants.insert(id, (Type::of::<T>(), bytes));
        self
    }

    /// The module with its constants fixed. Not every platform takes them apart from it.
    pub(crate) fn apply<'m>(
        &self,
        module: &'m [u8],
        interface: &Interface,
    ) -> Result<Cow<'m, [u8]>> {
        let mut values = Vec::new();
        for (&id, (given, bytes)) in &self.constants {
            let expected = interface.constants.get(&id);
            if expected != Some(given) {
                return Err(Error::Constant {
                    id,
                    expected: expected.map(Type::to_string),
                    given: given.to_string(),
                });
            }
            values.push((id, &bytes[..]));
        }
        if values.is_empty() {
            return Ok(module.into());
        }
        let fixed = ferrule_jit::spirv::specialise(module, &values);
        Ok(fixed.map_err(Error::from_adapter_error)?.into())
    }
}
