//! A kernel that is launched often is compiled again, for what its launches have had in common.

use std::ffi::CString;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use ferrule_jit::{CACHED_VARIANTS, Facts, LaunchWords, Target};
use ferrule_trace::log;
use parking_lot::Mutex;
use ur_api::Result;
use ur_api::backend;

use super::background;
use super::portable::Plain;
use super::watch::{COMPILED_VARIANTS, Outline, Watch};
use crate::driver::settings::{self, Specialising};

pub struct Variants {
    plain: Arc<Plain>,
    name: String,
    symbol: CString,
    /// Filled from the front and never emptied, so a launch takes no lock, and a recorded command
    /// buffer may keep what it chose.
    ready: [OnceLock<Variant>; CACHED_VARIANTS + COMPILED_VARIANTS],
    is_watching: AtomicBool,
    watch: Mutex<Watch>,
}

pub struct Variant {
    guard: Facts,
    pub native: Arc<dyn backend::Kernel>,
    /// The addresses that it takes after the kernel's own arguments.
    pub globals: Vec<[u8; size_of::<usize>()]>,
    /// Each of its groups runs 2 to this power of the launch's, along the first axis.
    pub merged_log2: u32,
}

impl Variants {
    /// It starts with those of earlier runs. They are loaded now, as a launch must not wait for that.
    pub(super) fn new(plain: Arc<Plain>, name: &str, symbol: CString) -> Arc<Self> {
        let is_on = settings::specialising() != Specialising::Off;
        let variants = Self {
            plain,
            name: name.to_owned(),
            symbol,
            ready: Default::default(),
            is_watching: AtomicBool::new(is_on),
            watch: Mutex::default(),
        };
        let cached = is_on.then(|| variants.plain.recipe.cached_variants(name));
        for cached in cached.iter().flatten().take(CACHED_VARIANTS) {
            match variants.load(cached) {
                Ok(variant) => variants.add(variant),
                Err(error) => log::info!("passing over a cached variant of {name}: {error}"),
            }
        }
        Arc::new(variants)
    }

    /// The variant whose guard a launch passes. Without one, the launch counts towards the next.
    #[inline]
    pub fn choose(self: &Arc<Self>, launch: &LaunchWords, outline: Outline) -> Option<&Variant> {
        self.find(launch).or_else(|| {
            let is_due = self.is_watching.load(Relaxed) && self.watch.lock().note(launch, outline);
            is_due.then(|| self.start(launch, outline))?
        })
    }

    #[inline]
    fn find(&self, launch: &LaunchWords) -> Option<&Variant> {
        let mut ready = self.ready.iter().map_while(OnceLock::get);
        ready.find(|variant| variant.guard.hold_for(launch))
    }

    #[cold]
    fn start(self: &Arc<Self>, launch: &LaunchWords, outline: Outline) -> Option<&Variant> {
        if settings::specialising() == Specialising::AtOnce {
            self.adopt(self.compile(outline), outline);
            return self.find(launch);
        }
        let weak = Arc::downgrade(self);
        background::compile(move || {
            if let Some(variants) = weak.upgrade() {
                variants.compile_in_background(outline);
            }
        });
        None
    }

    fn compile(&self, outline: Outline) -> Result<ferrule_jit::Variant> {
        let common = self.watch.lock().common(outline);
        self.plain.recipe.variant(&self.name, &common)
    }

    fn compile_in_background(self: &Arc<Self>, outline: Outline) {
        let (compiled, weak) = (self.compile(outline), Arc::downgrade(self));
        let adopt = move || {
            if let Some(variants) = weak.upgrade() {
                variants.adopt(compiled, outline);
            }
        };
        match self.plain.physical.target() {
            // CUDA loads a module only when every kernel has ended, and holds all other calls up
            // until then. A kernel may be waiting for the program, and so for one of those calls.
            Some(Target::Cuda | Target::Hip { .. }) => self.plain.physical.when_idle.push(adopt),
            _ => adopt(),
        }
    }

    /// After a failure the kernel gets no more variants.
    fn adopt(&self, compiled: Result<ferrule_jit::Variant>, outline: Outline) {
        let made = compiled.and_then(|compiled| {
            let variant = self.load(&compiled)?;
            let prepare = |_: &_| {
                variant
                    .native
                    .prepare(outline.group_size, outline.local_memory)
            };
            self.plain.physical.driver.call_once(prepare)?;
            self.add(variant);
            Ok(())
        });
        if let Err(error) = &made {
            log::info!("{} is not specialised: {error}", self.name);
        }
        let may_go_on = self.watch.lock().note_compiled(outline);
        self.is_watching
            .fetch_and(made.is_ok() && may_go_on, Relaxed);
    }

    fn load(&self, compiled: &ferrule_jit::Variant) -> Result<Variant> {
        let address = |name: &String| Ok(self.plain.global(name)?.start.address.to_ne_bytes());
        // A variant is not worth reclaiming memory for, which would wait for the device.
        self.plain.physical.driver.call_once(|device| {
            Ok(Variant {
                merged_log2: compiled.assumed.merged_log2,
                guard: compiled.assumed.guard.clone(),
                native: device
                    .load_program(&[&compiled.code])?
                    .kernel(&self.symbol)?,
                globals: compiled
                    .assumed
                    .globals
                    .iter()
                    .map(address)
                    .collect::<Result<_>>()?,
            })
        })
    }

    fn add(&self, variant: Variant) {
        if let Some(free) = self.ready.iter().find(|slot| slot.get().is_none()) {
            free.get_or_init(|| variant);
            log::debug!("loaded a variant of {}", self.name);
        }
    }
}
