//! Linking. Modules keep their own ids, and an import is a reference into another module.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{bail, ensure};
use crate::module::{ASSERT_FAIL, Id, Index};
use crate::{Facts, Maths, Module, Result, Target, Translation};

/// What image instructions call. It is linked into each program that has an image.
static IMAGE_LIBRARY: LazyLock<Module> = LazyLock::new(|| {
    Module::parse(include_bytes!("lower/image/library.spv")).expect("our own module is well formed")
});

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
    /// The definition of each import that has one.
    links: FxHashMap<Symbol, Symbol>,
    pub(crate) maths: Maths,
    pub(crate) own_maths: bool,
    pub(crate) mask_seed: Option<u64>,
}

impl Program {
    /// Links one module or several.
    ///
    /// An import that no kernel calls is no error, nor is one that the device should supply.
    /// Where several modules export a name, the first is taken.
    pub fn link(modules: impl IntoIterator<Item = Module>) -> Result<Self> {
        let mut modules: Vec<Module> = modules.into_iter().collect();
        if modules.iter().any(|module| module.0.has_images()) {
            modules.push(IMAGE_LIBRARY.clone());
        }
        let mut exports = FxHashMap::default();
        for (module, Module(index)) in modules.iter().enumerate() {
            for (&id, name) in &index.exports {
                exports.entry(name.clone()).or_insert(Symbol { module, id });
            }
        }
        let mut links = FxHashMap::default();
        for (module, Module(index)) in modules.iter().enumerate() {
            let link = |(&id, name)| Some((Symbol { module, id }, *exports.get(name)?));
            links.extend(index.imports.iter().filter_map(link));
        }
        let program = Self {
            modules,
            exports,
            links,
            maths: Maths::Precise,
            own_maths: false,
            mask_seed: None,
        };

        let (mut names, mut reached) = (FxHashSet::default(), FxHashSet::default());
        for (name, function) in program.kernels() {
            ensure!(names.insert(name), Link, "kernel {name:?} is defined twice");
            let checked = program.check_calls(function, &mut reached);
            checked.map_err(|error| error.within(format_args!("kernel {name:?}")))?;
        }
        Ok(program)
    }

    #[must_use]
    pub fn with_maths(mut self, maths: Maths) -> Self {
        self.maths = maths;
        self
    }

    /// Has C use Ferrule's own maths library, as Vulkan does, and not the system's.
    #[must_use]
    pub fn with_own_maths(mut self) -> Self {
        self.own_maths = true;
        self
    }

    /// Has C mask a seeded choice of branches, and not those where it pays. It is for tests.
    #[must_use]
    pub fn with_random_masks(mut self, seed: u64) -> Self {
        self.mask_seed = Some(seed);
        self
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels().map(|(name, _)| name)
    }

    /// Translates every kernel that it can, and fails only if that is none of them. The same input
    /// always gives the same text.
    pub fn translate(&self, target: Target) -> Result<Translation> {
        crate::emit::translate(self, target, None)
    }

    /// Translates one kernel for launches of which `known` holds. The variant gives the same results
    /// as the plain kernel, for each launch that passes [its guard](crate::Assumed).
    pub fn specialise(&self, target: Target, kernel: &str, known: &Facts) -> Result<Translation> {
        ensure!(
            self.kernel_names().any(|name| name == kernel),
            Link,
            "no kernel is named {kernel:?}"
        );
        crate::emit::translate(self, target, Some((kernel, known)))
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
        let module = self.module(symbol.module);
        match module.imports.get(&symbol.id) {
            // A fallback body only notes the failure, for a host that we do not ask to look.
            _ if module.assert_fail == Some(symbol.id) => Err(ASSERT_FAIL),
            Some(name) => self.links.get(&symbol).copied().ok_or(name),
            None => Ok(symbol),
        }
    }

    /// The functions that a call through a pointer may reach, each once.
    pub(crate) fn addressed(&self) -> Vec<Symbol> {
        let named = self.modules().flat_map(|(module, index)| {
            let addressed = index.addressed.iter();
            addressed.map(move |&id| Symbol { module, id })
        });
        let mut seen = FxHashSet::default();
        let defined = named.filter_map(|symbol| self.resolve(symbol).ok());
        defined.filter(|&symbol| seen.insert(symbol)).collect()
    }

    pub(crate) fn exported(&self, name: &str) -> Option<Symbol> {
        self.exports.get(name).copied()
    }

    fn check_calls(&self, kernel: Symbol, reached: &mut FxHashSet<Symbol>) -> Result<()> {
        let mut pending = Vec::from_iter(reached.insert(kernel).then_some(kernel));
        while let Some(Symbol { module, id }) = pending.pop() {
            let index = self.module(module);
            for &(id, at) in &index.function(id)?.calls {
                match self.resolve(Symbol { module, id }) {
                    Ok(callee) if reached.insert(callee) => pending.push(callee),
                    Ok(_) => {}
                    Err(name) if is_reserved(name) => {}
                    Err(name) => bail!(Link, "{}: no module defines {name:?}", index.at(at)),
                }
            }
        }
        Ok(())
    }
}

/// Whether a name is the device's to define. If we lack it, only the kernels that call it fail.
fn is_reserved(name: &str) -> bool {
    name.starts_with("__") || name.starts_with("llvm.") || name.contains("__spirv_")
}
