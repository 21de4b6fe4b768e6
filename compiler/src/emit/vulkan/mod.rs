//! From the IR to Vulkan's SPIR-V.
//!
//! A kernel is rewritten, step by step, until each of its operations is one that a shader has.
//! Then its control flow is structured, and `function` writes it out.

mod collective;
mod expand;
mod function;
mod inputs;
mod instruction;
mod interface;
mod log;
mod memory;
mod module;
mod ordering;

use super::library::{self, Library};
use super::{Emitter, globals};
use crate::error::ensure;
use crate::ir::{self, Op, Ty};
use crate::limits::{Budget, OBJECT_BYTES};
use crate::vulkan::{Features, Globals, Profile, Shader, Shaders, Variable};
use crate::{Kernel, Result, Target, Translation, passes};

/// The launch's local memory is aligned for the widest vector.
const LOCAL_ALIGNMENT: u64 = 128;

pub struct ShaderEmitter {
    profile: Profile,
    library: Library,
    shaders: Shaders,
}

/// What the steps share while they rewrite one kernel.
struct Context<'a> {
    profile: Profile,
    kernel: &'a Kernel,
    library: &'a mut Library,
    budget: &'a Budget,
}

impl ShaderEmitter {
    pub fn new(profile: Profile) -> Self {
        let dialects = library::dialects(Target::Vulkan(profile), true);
        Self {
            profile,
            library: Library::new(dialects, expand::native),
            shaders: Shaders::default(),
        }
    }

    /// Gives a place to each global that has none yet.
    fn lay_out(&mut self, all: &[ir::Global], budget: &Budget) -> Result<()> {
        let Globals { size, variables } = &mut self.shaders.globals;
        for (global, index) in all.iter().zip(0..).skip(variables.len()) {
            budget.spend(global.bytes.len())?;
            let mut bytes = global.bytes.clone();
            for (&at, &(target, offset)) in &global.pointers {
                let offset = variables[target as usize].offset.wrapping_add(offset);
                bytes[at as usize..][..8].copy_from_slice(&offset.to_le_bytes());
            }
            let offset = size.next_multiple_of(global.align.max(8));
            *size = offset + global.size.max(1);
            variables.push(Variable {
                symbol: globals::symbol(index),
                offset,
                size: global.size,
                bytes,
                pointers: global.pointers.keys().copied().collect(),
            });
        }
        ensure!(
            *size <= OBJECT_BYTES,
            TooLarge,
            "the globals take over {OBJECT_BYTES} bytes"
        );
        Ok(())
    }
}

impl Emitter for ShaderEmitter {
    fn kernel(
        &mut self,
        kernel: &mut Kernel,
        code: ir::Code,
        globals: &[ir::Global],
        budget: &Budget,
    ) -> Result<()> {
        self.lay_out(globals, budget)?;
        let (profile, local_bytes) = (
            self.profile,
            kernel.static_local_bytes.next_multiple_of(LOCAL_ALIGNMENT),
        );
        let mut context = Context {
            profile,
            kernel,
            library: &mut self.library,
            budget,
        };
        let function = &mut passes::flatten(code, budget)?;
        inputs::pass_arguments(function, &context)?;
        passes::improve(function, &[], budget)?;
        if kernel.assumed.is_variant() {
            passes::unroll(function);
        }
        let messages = log::report(function, &mut context)?;
        collective::widen(function, &mut context)?;
        inputs::derive(function, &context, &self.shaders.globals)?;
        expand::expand(function, &mut context)?;
        let arrays = memory::place(function, &mut context, local_bytes)?;
        require_types(function, profile)?;

        let structure = passes::structure(function, budget)?;
        let (pushed, spilled) = inputs::distribute(function, profile);
        let interface = interface::Interface {
            profile,
            arrays: &arrays,
            pushed: &pushed,
            spilled: &spilled,
        };
        self.shaders.kernels.push(Shader {
            symbol: kernel.symbol.clone(),
            words: function::write(function, &structure, interface, budget)?,
            pushed,
            spilled,
            local_bytes: (arrays.iter().any(|array| array.length.is_none()))
                .then_some(local_bytes as u32),
            needs_whole_groups: kernel.needs_whole_groups,
            operations: (!structure.has_loops).then(|| function.operations().count() as u32),
            messages,
        });
        Ok(())
    }

    fn finish(
        mut self,
        globals: &[ir::Global],
        into: &mut Translation,
        budget: &Budget,
    ) -> Result<()> {
        self.lay_out(globals, budget)?;
        into.shaders = Some(self.shaders);
        Ok(())
    }
}

impl Context<'_> {
    /// Inlines a library function. One that gives nothing gives its first argument.
    fn call(&mut self, b: &mut ir::Builder, name: &str, args: &[ir::Value]) -> Result<ir::Value> {
        Ok(self
            .library
            .call(b, name, args, self.budget)?
            .unwrap_or(args[0]))
    }
}

fn require_types(function: &ir::Function, profile: Profile) -> Result<()> {
    let is_double = |def: &&ir::Def| def.ty == Ty::F64 && !matches!(def.op, Op::Param);
    let mut doubles = function.defs.iter().filter(is_double);
    match doubles.find(|_| !profile.has(Features::FLOAT64)) {
        Some(def) => Err(lacks(def, "shaderFloat64")),
        None => Ok(()),
    }
}

/// The error for an operation that needs a feature, which has its name in Vulkan.
fn lacks(def: &ir::Def, feature: &str) -> crate::Error {
    crate::error::error!(Unsupported, "{}: the device lacks {feature}", def.origin)
}
