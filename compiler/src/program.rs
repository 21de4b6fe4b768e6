//! Linking. Modules keep their own ids, and an import is a reference into another module.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op};

use crate::error::{bail, ensure};
use crate::lower::Import;
use crate::module::{Id, Index};
use crate::{Module, Result, Target, Translation};

/// Values for specialisation constants, by id, as little-endian bytes of the constant's size.
/// Ids that the program lacks are ignored.
pub type SpecValues = BTreeMap<u32, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    pub id: u32,
    /// In bytes. A boolean has one.
    pub size: usize,
}

/// An id, and the module that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol {
    pub module: usize,
    pub id: Id,
}

/// Modules whose kernels can reach every function that they call.
#[derive(Clone, Debug)]
pub struct Program {
    modules: Vec<Module>,
    exports: FxHashMap<String, Symbol>,
    spec_constants: Vec<SpecConstant>,
}

impl Program {
    /// Links one module or several.
    ///
    /// An import that no kernel calls is no error, nor is one of the device library's. Where
    /// several modules export a name, the first is taken.
    pub fn link(modules: impl IntoIterator<Item = Module>) -> Result<Self> {
        let modules: Vec<Module> = modules.into_iter().collect();
        let mut exports = FxHashMap::default();
        let mut sizes = BTreeMap::new();
        for (module, Module(index)) in modules.iter().enumerate() {
            for (&id, name) in &index.exports {
                exports.entry(name.clone()).or_insert(Symbol { module, id });
            }
            for &constant in &index.spec_constants {
                if let Some(id) = index.decoration_value(constant, Decoration::SpecId)? {
                    sizes.insert(id, scalar_size(index, constant)?);
                }
            }
        }
        let spec_constants = sizes
            .into_iter()
            .map(|(id, size)| SpecConstant { id, size })
            .collect();
        let program = Self {
            modules,
            exports,
            spec_constants,
        };

        let (mut names, mut reached) = (FxHashSet::default(), FxHashSet::default());
        for (name, function) in program.kernels() {
            ensure!(names.insert(name), Link, "kernel {name:?} is defined twice");
            let checked = program.check_calls(function, &mut reached);
            checked.map_err(|error| error.within(format_args!("kernel {name:?}")))?;
        }
        Ok(program)
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels().map(|(name, _)| name)
    }

    /// In order of id.
    pub fn spec_constants(&self) -> &[SpecConstant] {
        &self.spec_constants
    }

    /// Translates every kernel. The same input always gives the same text.
    pub fn translate(&self, target: Target, values: &SpecValues) -> Result<Translation> {
        crate::emit::translate(self, target, values)
    }

    pub(crate) fn modules(&self) -> impl Iterator<Item = (usize, &Index)> {
        self.modules.iter().map(|module| &*module.0).enumerate()
    }

    pub(crate) fn module(&self, module: usize) -> &Index {
        &self.modules[module].0
    }

    pub(crate) fn kernels(&self) -> impl Iterator<Item = (&str, Symbol)> {
        self.modules().flat_map(|(module, index)| {
            let kernels = index.kernels.iter();
            kernels.map(move |(name, id)| (name.as_str(), Symbol { module, id: *id }))
        })
    }

    /// Follows an import to its definition, or gives the name that nothing defines.
    pub(crate) fn resolve(&self, symbol: Symbol) -> Result<Symbol, &str> {
        match self.module(symbol.module).imports.get(&symbol.id) {
            Some(name) => self.exported(name).ok_or(name),
            None => Ok(symbol),
        }
    }

    pub(crate) fn exported(&self, name: &str) -> Option<Symbol> {
        self.exports.get(name).copied()
    }

    fn check_calls(&self, kernel: Symbol, reached: &mut FxHashSet<Symbol>) -> Result<()> {
        let mut pending = vec![kernel];
        while let Some(Symbol { module, id }) = pending.pop() {
            let index = self.module(module);
            for &(id, at) in &index.function(id)?.calls {
                match self.resolve(Symbol { module, id }) {
                    Ok(callee) if reached.insert(callee) => pending.push(callee),
                    Ok(_) => {}
                    Err(name) if Import::named(name).is_some() => {}
                    Err(name) => bail!(Link, "{}: no module defines {name:?}", index.at(at)),
                }
            }
        }
        Ok(())
    }
}

fn scalar_size(index: &Index, constant: Id) -> Result<usize> {
    let constant = index.definition(constant)?;
    let ty = index.definition(constant.word(0)?)?;
    match ty.op() {
        Some(Op::TypeBool) => Ok(1),
        Some(Op::TypeInt | Op::TypeFloat) => Ok(ty.word(1)? as usize / 8),
        _ => bail!(Malformed, "{constant} is not a scalar"),
    }
}
