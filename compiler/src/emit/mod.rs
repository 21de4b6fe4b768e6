//! From the IR to what a target runs: source for a compiler, or shaders for Vulkan.

mod cpu;
mod expression;
mod globals;
mod gpu;
mod library;
mod scalar;
mod source;
mod vulkan;

use crate::error::ensure;
use crate::limits::Budget;
use crate::lower::{Lowerer, ModuleState};
use crate::{Facts, Kernel, Maths, Program, Refusal, Result, Target, Translation, ir, passes};

/// Appends a formatted line to a `String`.
macro_rules! put {
    ($text:expr, $($format:tt)+) => {{
        let line = format!($($format)+);
        $text.push_str(&line);
        $text.push('\n');
    }};
}
use put;

/// Gathers the code of a program's kernels.
trait Emitter {
    /// Adds a kernel, or else nothing. It may complete the kernel's description.
    fn kernel(
        &mut self,
        kernel: &mut Kernel,
        code: ir::Code,
        globals: &[ir::Global],
        budget: &Budget,
    ) -> Result<()>;

    /// Defines the globals, and gives all the code to the translation.
    fn finish(self, globals: &[ir::Global], into: &mut Translation, budget: &Budget) -> Result<()>;
}

/// One kernel, and what is known of its launches.
pub type Wanted<'a> = (&'a str, &'a Facts);

/// Translates every kernel, or else a variant of one.
pub fn translate(
    program: &Program,
    target: Target,
    variant: Option<Wanted>,
) -> Result<Translation> {
    let width = target.sub_group_size();
    if let Target::Vulkan(profile) = target {
        ensure!(
            width.is_power_of_two() && width <= 64,
            Unsupported,
            "a sub-group cannot have {width} lanes"
        );
        return translate_with(
            program,
            target,
            variant,
            vulkan::ShaderEmitter::new(profile),
        );
    }
    ensure!(
        matches!(width, 32 | 64),
        Unsupported,
        "a wavefront has 32 or 64 lanes, not {width}"
    );
    let emitter = source::SourceEmitter::new(target, program)?;
    translate_with(program, target, variant, emitter)
}

fn translate_with(
    program: &Program,
    target: Target,
    variant: Option<Wanted>,
    mut emitter: impl Emitter,
) -> Result<Translation> {
    let budget = Budget::new();
    let mut shared = ModuleState::new(program);
    if variant.is_none() {
        budget.share(|budget| Lowerer::new(program, target, budget, &mut shared).host_globals())?;
    }

    let mut translation = Translation::default();
    let kernels = program.kernels().enumerate();
    for (number, (name, symbol)) in
        kernels.filter(|(_, (name, _))| variant.is_none_or(|(wanted, _)| wanted == *name))
    {
        let outcome = budget.share(|budget| -> Result<Kernel> {
            let lowerer = Lowerer::new(program, target, budget, &mut shared);
            let (mut kernel, mut code) = lowerer.kernel(number, name, symbol)?;
            passes::prepare(&mut code, &kernel.params, budget)?;
            describe(&mut kernel, &code);
            if target != Target::C || program.maths != Maths::Precise {
                (code.functions_mut())
                    .try_for_each(|function| passes::contract(function, budget))?;
            }
            if let Some((_, known)) = variant {
                let globals = &mut shared.globals;
                kernel.assumed =
                    passes::specialise(&mut kernel, &mut code, globals, known, target, budget)?;
            }
            emitter.kernel(&mut kernel, code, &shared.globals, budget)?;
            Ok(kernel)
        });
        match outcome {
            Ok(kernel) => translation.kernels.push(kernel),
            Err(error) => translation.refusals.push(Refusal {
                kernel: name.to_owned(),
                error: error.within(format_args!("kernel {name:?}")),
            }),
        }
    }
    if translation.kernels.is_empty() && !translation.refusals.is_empty() {
        return Err(translation.refusals.swap_remove(0).error);
    }
    translation.globals = globals::named(&shared.globals);
    emitter.finish(&shared.globals, &mut translation, &budget)?;
    Ok(translation)
}

/// Completes a kernel's description with what its code tells.
fn describe(kernel: &mut Kernel, code: &ir::Code) {
    kernel.memory = passes::memory_use(code, &kernel.params);
    let variables = code.functions().flat_map(ir::Function::live_variables);
    kernel.private_bytes = variables.map(|(_, variable)| variable.size).sum();
    let mut ops = code.functions().flat_map(ir::Function::ops);
    kernel.needs_whole_groups = ops.any(ir::Op::needs_whole_group);
}
