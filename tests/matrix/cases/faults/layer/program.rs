//! Compilers, programs and recordings.

use std::ffi::CStr;
use std::sync::Arc;

use ur_api::Result;
use ur_api::backend::*;

use super::{Over, admit, admit_hungry, state};

pub struct LayerRecorder(pub Box<dyn Recorder>);

/// The command with the backend's own kernel or recording in it.
pub fn unlayered<'a>(command: &Command<'a>) -> Command<'a> {
    match *command {
        Command::Launch(launch) => {
            let (items, largest) = (
                launch.groups.iter().chain(&launch.group_size).product(),
                &mut state().largest_launch,
            );
            *largest = usize::max(*largest, items);
            let kernel = Over::<Arc<dyn Kernel>>::beneath(launch.kernel);
            Command::Launch(Launch { kernel, ..launch })
        }
        Command::Replay(recording) => {
            Command::Replay(Over::<Arc<dyn Recording>>::beneath(recording))
        }
        other => other,
    }
}

impl Compiler for Over<Box<dyn Compiler>> {
    fn dialect(&self) -> Dialect {
        self.inner.dialect()
    }

    fn identify(&self) -> Result<CompilerIdentity> {
        admit("identify").and_then(|()| self.inner.identify())
    }

    fn compile(&self, source: &str, flags: &[&str]) -> Result<Vec<u8>> {
        admit("compile").and_then(|()| self.inner.compile(source, flags))
    }
}

impl Program for Over<Arc<dyn Program>> {
    fn kernel_names(&self) -> Result<Vec<String>> {
        admit("kernel_names").and(self.inner.kernel_names())
    }

    fn kernel(&self, name: &CStr) -> Result<Arc<dyn Kernel>> {
        admit_hungry("kernel", 0)?;
        Ok(Arc::new(Over::new("kernel", self.inner.kernel(name)?)))
    }

    fn global(&self, name: &CStr) -> Result<Block> {
        admit("global").and(self.inner.global(name))
    }
}

impl Kernel for Over<Arc<dyn Kernel>> {
    fn description(&self) -> &KernelDescription {
        self.inner.description()
    }

    fn follows_stored_pointers(&self) -> bool {
        self.inner.follows_stored_pointers()
    }

    fn most_items_at_once(&self) -> usize {
        self.inner.most_items_at_once().min(state().launch_limit)
    }
}

impl Recorder for LayerRecorder {
    unsafe fn add(&mut self, command: &Command<'_>) -> Result<()> {
        admit_hungry("add", 0)?;
        // SAFETY: the same contract.
        unsafe { self.0.add(&unlayered(command)) }
    }

    fn finish(self: Box<Self>) -> Result<Arc<dyn Recording>> {
        admit_hungry("finish a recording", 0)?;
        Ok(Arc::new(Over::new("recording", self.0.finish()?)))
    }
}

impl Recording for Over<Arc<dyn Recording>> {}
