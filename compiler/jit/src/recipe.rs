//! All that a program's code is made from: its plain executable, and variants of its kernels.

use std::sync::Arc;
use std::time::Instant;

use ferrule_compiler::{Assumed, Facts, Maths, OUTPUT_VERSION, Program};
use ferrule_trace::{Activity, Stopwatch, log};
use serde::{Deserialize, Serialize};
use ur_api::Result;
use ur_api::backend::Compiler;

use crate::build::{generate, translate_with};
use crate::cache::{Cache, Key};
use crate::{Executable, settings};

/// How many of a kernel's variants the cache keeps: the latest.
pub const CACHED_VARIANTS: usize = 4;

pub struct Recipe<'a> {
    modules: Vec<Arc<[u8]>>,
    maths: Maths,
    compiler: &'a dyn Compiler,
    cache: Option<&'a Cache>,
    key: Key,
}

/// A binary with one kernel, which has the plain one's symbol. This type is a format of the cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub assumed: Assumed,
    pub code: Vec<u8>,
}

impl<'a> Recipe<'a> {
    pub fn new(
        modules: Vec<Arc<[u8]>>,
        options: &str,
        compiler: &'a dyn Compiler,
        cache: Option<&'a Cache>,
    ) -> Result<Self> {
        let (fingerprint, maths) = (compiler.identify()?.fingerprint, settings::maths(options));
        let target = format!("{:?} {maths:?}", compiler.dialect());
        let version = env!("CARGO_PKG_VERSION");
        let setting = [version, OUTPUT_VERSION, &target, &fingerprint, options].map(str::as_bytes);
        let key = Key::of(
            setting
                .into_iter()
                .chain(modules.iter().map(|module| &**module)),
        );
        Ok(Self {
            modules,
            maths,
            compiler,
            cache,
            key,
        })
    }

    /// Links and compiles the modules, unless the cache has the result.
    pub fn executable(&self) -> Result<Executable> {
        if let Some(executable) = self.cache.and_then(|cache| cache.find(self.key)) {
            return Ok(executable);
        }
        let (began, mut watch) = (Instant::now(), Stopwatch::start());
        let dialect = self.compiler.dialect();
        let translation = translate_with(&self.modules, self.maths, dialect, Program::translate)?;
        let code = generate(&translation, self.compiler)?;
        let executable = Executable::new(translation, code);
        // libsycl adds wrappers around a kernel, which have longer names.
        let names = executable.kernels.iter().map(|kernel| kernel.name.as_str());
        let name = names.min_by_key(|name| name.len()).unwrap_or("no kernel");
        watch.lap(Activity::Compile(self.bytes(), name));
        log::debug!("compiled {} in {:.0?}", self.key, began.elapsed());
        self.cache
            .inspect(|cache| cache.keep(self.key, &executable));
        Ok(executable)
    }

    /// The variants of a kernel that earlier runs have made, the oldest first.
    pub fn cached_variants(&self, kernel: &str) -> Vec<Variant> {
        let found = (self.cache).and_then(|cache| cache.find_variants(self.key.of_kernel(kernel)));
        found.unwrap_or_default()
    }

    /// Compiles a kernel for launches of which `known` holds, and adds it to the cached ones.
    pub fn variant(&self, kernel: &str, known: &Facts) -> Result<Variant> {
        let (began, mut watch) = (Instant::now(), Stopwatch::start());
        let specialise = |program: &Program, target| program.specialise(target, kernel, known);
        let dialect = self.compiler.dialect();
        let mut translation = translate_with(&self.modules, self.maths, dialect, specialise)?;
        let variant = Variant {
            code: generate(&translation, self.compiler)?,
            assumed: translation.kernels.swap_remove(0).assumed,
        };
        watch.lap(Activity::Compile(self.bytes(), kernel));
        log::debug!("specialised {kernel} in {:.0?}", began.elapsed());
        if let Some(cache) = self.cache {
            // Of two processes that do this at once, one loses its variant and makes it again.
            let mut all = self.cached_variants(kernel);
            all.retain(|other| other.assumed != variant.assumed);
            all.push(variant.clone());
            let latest = &all[all.len().saturating_sub(CACHED_VARIANTS)..];
            cache.keep_variants(self.key.of_kernel(kernel), latest);
        }
        Ok(variant)
    }

    fn bytes(&self) -> usize {
        self.modules.iter().map(|module| module.len()).sum()
    }
}
