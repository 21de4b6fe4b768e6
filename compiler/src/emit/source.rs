//! Source for a C, CUDA or HIP compiler. Operations are written alike in every dialect; what
//! differs is the library that they call, and how a kernel's blocks are run.

use super::library::Prelude;
use super::{Emitter, cpu, globals, gpu};
use crate::limits::Budget;
use crate::{Kernel, Program, Result, Target, Translation, ir};

pub struct SourceEmitter {
    target: Target,
    mask_seed: Option<u64>,
    prelude: Prelude,
    kernels: String,
}

impl SourceEmitter {
    pub fn new(target: Target, program: &Program) -> Result<Self> {
        Ok(Self {
            target,
            mask_seed: program.mask_seed,
            prelude: Prelude::new(target, program.own_maths)?,
            kernels: String::new(),
        })
    }
}

impl Emitter for SourceEmitter {
    fn kernel(
        &mut self,
        kernel: &mut Kernel,
        code: ir::Code,
        _: &[ir::Global],
        budget: &Budget,
    ) -> Result<()> {
        let source = match self.target {
            Target::C => cpu::kernel(kernel, code, self.mask_seed, budget),
            target => gpu::kernel(kernel, code, target, budget),
        }?;
        self.prelude.define_all(&source)?;
        self.kernels += &source;
        Ok(())
    }

    fn finish(self, globals: &[ir::Global], into: &mut Translation, budget: &Budget) -> Result<()> {
        let definitions = globals::define(globals, self.target, budget)?;
        into.source = self.prelude.text + &definitions + &self.kernels;
        Ok(())
    }
}
