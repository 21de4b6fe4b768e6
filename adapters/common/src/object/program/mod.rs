//! Programs: their binaries, and what building them has given on each device.

pub mod background;
mod built_in;
mod groups;
mod kernel;
mod loaded;
mod metadata;
mod portable;
mod preset;
mod target;
mod variants;
mod watch;

use std::ffi::CStr;
use std::sync::Arc;

use ferrule_jit::spirv;
use parking_lot::Mutex;
use ur_api::backend::Block;
use ur_api::{Result, bail, ensure, error};

pub use built_in::{BuiltInKernel, Route};
pub use groups::{Groups, PORTABLE_GROUPS};
pub use kernel::{DeviceKernel, Kernel};
pub use metadata::Metadata;
pub use preset::Preset;
pub use target::Target;
pub use variants::{Variant, Variants};
pub use watch::Outline;

use crate::handle::{Header, Object, object};
use crate::memory::{Fenced, Reach, Resource};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::schedule::Usage;

#[repr(C)]
pub struct Program {
    header: Header,
    targets: Fenced<Vec<Target>>,
    pub context: Arc<Context>,
    pub metadata: Metadata,
    pub il: Option<Il>,
}
object!(Program, ProgramHandle, b"FRprogrm", INVALID_PROGRAM);

/// The module that a program was created from.
pub struct Il {
    pub original: Arc<[u8]>,
    /// With the specialisation constants that have been set, for the next build.
    specialised: Mutex<Arc<[u8]>>,
}

impl Program {
    pub fn new(context: Arc<Context>, targets: Vec<Target>, metadata: Metadata) -> Arc<Self> {
        Self::with(context, targets, metadata, None)
    }

    /// All but the first word is checked by a build, which has a log to explain itself in.
    pub fn from_il(context: Arc<Context>, il: &[u8], metadata: Metadata) -> Result<Arc<Self>> {
        ensure!(spirv::is_module(il), INVALID_BINARY, "the IL is not SPIR-V");
        let original = Arc::<[u8]>::from(il);
        let target = |device: &Arc<Device>| Target::new(device.clone(), vec![original.clone()]);
        let targets = context.devices.iter().map(target).collect();
        let specialised = Mutex::new(original.clone());
        Ok(Self::with(
            context,
            targets,
            metadata,
            Some(Il {
                original,
                specialised,
            }),
        ))
    }

    fn with(
        context: Arc<Context>,
        targets: Vec<Target>,
        metadata: Metadata,
        il: Option<Il>,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: context.header().child::<Self>(),
            // The program may have the addresses of its variables.
            targets: Fenced::new(targets, Reach::Addressable, &context.releases),
            context,
            metadata,
            il,
        })
    }

    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// The transfers to and from its variables. Its kernels keep it for their launches.
    pub fn usage(&self) -> &Usage {
        self.targets.usage()
    }

    /// The inputs' binaries side by side, for each of `devices`, not yet built.
    pub fn combine(
        context: Arc<Context>,
        devices: &[Arc<Device>],
        inputs: &[Arc<Self>],
    ) -> Result<Arc<Self>> {
        let target = |device: &Arc<Device>| {
            let mut binaries = Vec::new();
            for input in inputs {
                binaries.extend_from_slice(&input.target(device)?.build.lock().binaries);
            }
            Ok(Target::new(device.clone(), binaries))
        };
        let targets = devices.iter().map(target).collect::<Result<_>>()?;
        Ok(Self::new(
            context,
            targets,
            Metadata::union(inputs.iter().map(|input| &input.metadata)),
        ))
    }

    pub fn devices(&self) -> Vec<Arc<Device>> {
        self.targets
            .iter()
            .map(|target| target.device.clone())
            .collect()
    }

    /// A sub-device runs what its parent does.
    pub fn target(&self, device: &Device) -> Result<&Target> {
        let found = self
            .targets
            .iter()
            .find(|target| target.device.physical == device.physical);
        found.ok_or_else(|| error!(INVALID_DEVICE, "the program is not for this device"))
    }

    /// Sets all of the constants, or none.
    pub fn specialise(&self, values: &[(u32, &[u8])]) -> Result<()> {
        let Some(il) = &self.il else {
            bail!(INVALID_PROGRAM, "the program was not created from IL")
        };
        let mut module = il.specialised.lock();
        *module = spirv::specialise(&module, values)?.into();
        Ok(())
    }

    pub fn compile(&self, devices: &[Arc<Device>], options: &str) -> Result<()> {
        self.on_each(devices, |target, module| target.compile(module, options))
    }

    /// The message of an error is the log.
    pub fn build(&self, devices: &[Arc<Device>], options: &str) -> Result<()> {
        self.on_each(devices, |target, module| target.load(module, options))
    }

    /// Every device gets its log, whichever fails first.
    fn on_each(
        &self,
        devices: &[Arc<Device>],
        step: impl Fn(&Target, Option<Arc<[u8]>>) -> Result<()>,
    ) -> Result<()> {
        let module = self.il.as_ref().map(|il| il.specialised.lock().clone());
        let outcomes = devices
            .iter()
            .map(|device| step(self.target(device)?, module.clone()));
        outcomes.reduce(Result::and).unwrap_or(Ok(()))
    }

    /// None before a build.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let loaded = self.targets.iter().find_map(|target| target.loaded().ok());
        loaded.map_or(Ok(Vec::new()), |loaded| loaded.kernel_names())
    }

    pub fn global(&self, device: &Device, name: &CStr) -> Result<Block> {
        let loaded = self.target(device)?.loaded()?;
        let by_symbol = self
            .metadata
            .symbol_of(name)
            .and_then(|symbol| loaded.global(symbol).ok());
        by_symbol.map_or_else(|| loaded.global(name), Ok)
    }
}

impl Resource for Vec<Target> {}
