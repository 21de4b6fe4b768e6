//! Programs: their binaries, and what building them has given on each device.

mod kernel;
mod metadata;

use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::Mutex;
use ur_api::backend::{self, Block};
use ur_api::{Error, Result, error, ur};

pub use kernel::Kernel;
pub use metadata::Metadata;

use crate::abi::handle::{Header, Object, object};
use crate::context::Context;
use crate::device::Device;

#[repr(C)]
pub struct Program {
    header: Header,
    pub context: Arc<Context>,
    pub targets: Vec<Target>,
    pub metadata: Metadata,
}
object!(Program, ProgramHandle, b"FRprogrm", INVALID_PROGRAM);

/// The program on one device.
pub struct Target {
    pub device: Arc<Device>,
    /// One, or the inputs of a link.
    pub binaries: Vec<Arc<[u8]>>,
    pub build: Mutex<Build>,
}

#[derive(Default)]
pub struct Build {
    pub options: String,
    pub stage: Stage,
}

#[derive(Default)]
pub enum Stage {
    #[default]
    Created,
    Compiled,
    Loaded(Arc<dyn backend::Program>),
    /// The error's message is the log.
    Failed(Error),
}

impl Program {
    pub fn new(context: Arc<Context>, targets: Vec<Target>, metadata: Metadata) -> Arc<Self> {
        Arc::new(Self {
            header: context.header().child::<Self>(),
            context,
            targets,
            metadata,
        })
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
                binaries.extend_from_slice(&input.target(device)?.binaries);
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
            .find(|target| target.device.hardware == device.hardware);
        found.ok_or_else(|| error!(INVALID_DEVICE, "the program is not for this device"))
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

impl Target {
    pub fn new(device: Arc<Device>, binaries: Vec<Arc<[u8]>>) -> Self {
        Self {
            device,
            binaries,
            build: Mutex::default(),
        }
    }

    /// A native binary needs no compiling, so this only notes that it may be linked.
    pub fn compile(&self, options: &str) {
        let mut build = self.build.lock();
        if !matches!(build.stage, Stage::Loaded(_)) {
            *build = Build {
                options: options.to_owned(),
                stage: Stage::Compiled,
            };
        }
    }

    /// Once loaded it stays so, since kernels and the addresses of globals refer to it.
    pub fn load(&self, options: &str) -> Result<()> {
        let mut build = self.build.lock();
        if matches!(build.stage, Stage::Loaded(_)) {
            return Ok(());
        }
        let binaries: Vec<_> = self.binaries.iter().map(|binary| &**binary).collect();
        let outcome = self.device.hardware.driver.load_program(&binaries);
        let stage = outcome.clone().map_or_else(Stage::Failed, Stage::Loaded);
        *build = Build {
            options: options.to_owned(),
            stage,
        };
        outcome.map(drop)
    }

    pub fn loaded(&self) -> Result<Arc<dyn backend::Program>> {
        match &self.build.lock().stage {
            Stage::Loaded(program) => Ok(program.clone()),
            _ => Err(error!(
                INVALID_PROGRAM_EXECUTABLE,
                "the program has not been built"
            )),
        }
    }
}

impl Stage {
    pub fn status(&self) -> ur::ProgramBuildStatus {
        match self {
            Self::Created => ur::ProgramBuildStatus::NONE,
            Self::Compiled | Self::Loaded(_) => ur::ProgramBuildStatus::SUCCESS,
            Self::Failed(_) => ur::ProgramBuildStatus::ERROR,
        }
    }

    pub fn binary_type(&self) -> ur::ProgramBinaryType {
        match self {
            Self::Created | Self::Failed(_) => ur::ProgramBinaryType::NONE,
            Self::Compiled => ur::ProgramBinaryType::COMPILED_OBJECT,
            Self::Loaded(_) => ur::ProgramBinaryType::EXECUTABLE,
        }
    }

    pub fn log(&self) -> String {
        match self {
            Self::Failed(error) => error.to_string(),
            _ => String::new(),
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.context
            .drop_after_kernels(std::mem::take(&mut self.targets));
    }
}
