//! A program on one device, and how far it has been built there.

use std::sync::Arc;

use parking_lot::Mutex;
use ur_api::{Error, Result, error, ur};

use super::built_in::BuiltInProgram;
use super::loaded::{Loaded, compiler_for, slices};
use crate::object::device::Device;

/// One binary, or the inputs of a link.
pub type Binaries = Vec<Arc<[u8]>>;

pub struct Target {
    pub device: Arc<Device>,
    pub build: Mutex<Build>,
}

#[derive(Default)]
pub struct Build {
    pub binaries: Binaries,
    pub options: String,
    pub stage: Stage,
    /// Everything that was ever loaded, since the addresses of its variables may be in use.
    history: Vec<Arc<Loaded>>,
}

#[derive(Default)]
pub enum Stage {
    #[default]
    Created,
    Compiled,
    Loaded(Arc<Loaded>),
    /// The error's message is the log.
    Failed(Error),
}

impl Target {
    pub fn new(device: Arc<Device>, binaries: Binaries) -> Self {
        let build = Mutex::new(Build {
            binaries,
            ..Build::default()
        });
        Self { device, build }
    }

    /// Code is generated when everything is linked, so this only checks what it can.
    pub fn compile(&self, module: Option<Arc<[u8]>>, options: &str) -> Result<()> {
        self.advance(module, options, |binaries| {
            let binaries = &slices(binaries);
            let is_built_in = BuiltInProgram::is_named_by(binaries);
            if !is_built_in && compiler_for(&self.device, binaries)?.is_some() {
                binaries
                    .iter()
                    .try_for_each(|binary| ferrule_jit::check(binary))?;
            }
            Ok(Stage::Compiled)
        })
    }

    pub fn load(&self, module: Option<Arc<[u8]>>, options: &str) -> Result<()> {
        self.advance(module, options, |binaries| {
            let loaded = Loaded::new(&self.device, binaries, options)?;
            Ok(Stage::Loaded(Arc::new(loaded)))
        })
    }

    pub fn loaded(&self) -> Result<Arc<Loaded>> {
        match &self.build.lock().stage {
            Stage::Loaded(program) => Ok(program.clone()),
            _ => Err(error!(
                INVALID_PROGRAM_EXECUTABLE,
                "the program has not been built"
            )),
        }
    }

    /// What `urProgramCreateWithBinary` takes back.
    pub fn binary(&self) -> Vec<u8> {
        ferrule_jit::bundle::pack(&slices(&self.build.lock().binaries))
    }

    /// `module` is the program's IL as it is specialised now. What is loaded stays, with the
    /// values of its variables, unless that has changed.
    fn advance(
        &self,
        module: Option<Arc<[u8]>>,
        options: &str,
        step: impl FnOnce(&Binaries) -> Result<Stage>,
    ) -> Result<()> {
        let mut build = self.build.lock();
        build.options = options.to_owned();
        match module.map(|module| vec![module]) {
            Some(binaries) if binaries != build.binaries => build.binaries = binaries,
            _ if matches!(build.stage, Stage::Loaded(_)) => return Ok(()),
            _ => {}
        }
        build.stage = step(&build.binaries).unwrap_or_else(Stage::Failed);
        let Build { stage, history, .. } = &mut *build;
        match stage {
            Stage::Failed(error) => return Err(error.clone()),
            Stage::Loaded(loaded) => history.push(loaded.clone()),
            _ => {}
        }
        Ok(())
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
            Self::Loaded(loaded) => loaded.log(),
            _ => String::new(),
        }
    }
}
