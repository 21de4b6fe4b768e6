//! From the IR to source. Operations are written alike in every dialect; what differs is the
//! library that they call, and how a kernel's blocks are run.

mod cpu;
mod expression;
mod globals;
mod gpu;
mod library;
mod scalar;

use crate::error::ensure;
use crate::limits::Budget;
use crate::lower::{Lowerer, ModuleState};
use crate::{Kernel, Program, Refusal, Result, Target, Translation, ir, passes};
use library::Prelude;

/// Appends a formatted line to a `String`.
macro_rules! put {
    ($text:expr, $($format:tt)+) => {{
        let line = format!($($format)+);
        $text.push_str(&line);
        $text.push('\n');
    }};
}
use put;

pub fn translate(program: &Program, target: Target) -> Result<Translation> {
    let width = target.sub_group_size();
    ensure!(
        matches!(width, 32 | 64),
        Unsupported,
        "a wavefront has 32 or 64 lanes, not {width}"
    );
    let budget = Budget::new();
    let mut shared = ModuleState::new(program);
    budget.share(|budget| Lowerer::new(program, target, budget, &mut shared).host_globals())?;

    let (mut prelude, mut text) = (Prelude::new(target, program.own_maths)?, String::new());
    let (mut kernels, mut refusals) = (Vec::new(), Vec::new());
    for (number, (name, symbol)) in program.kernels().enumerate() {
        let outcome = budget.share(|budget| -> Result<()> {
            let lowerer = Lowerer::new(program, target, budget, &mut shared);
            let (mut kernel, code) = lowerer.kernel(number, name, symbol)?;
            let source = write_kernel(&mut kernel, code, target, budget)?;
            prelude.define_all(&source)?;
            text += &source;
            kernels.push(kernel);
            Ok(())
        });
        refusals.extend(outcome.err().map(|error| Refusal {
            kernel: name.to_owned(),
            error: error.within(format_args!("kernel {name:?}")),
        }));
    }
    if kernels.is_empty() && !refusals.is_empty() {
        return Err(refusals.swap_remove(0).error);
    }
    let (definitions, globals) = globals::define(&shared.globals, target, &budget)?;
    Ok(Translation {
        source: prelude.text + &definitions + &text,
        kernels,
        refusals,
        globals,
    })
}

/// Gives the kernel's source, and completes its description.
fn write_kernel(
    kernel: &mut Kernel,
    mut code: ir::Code,
    target: Target,
    budget: &Budget,
) -> Result<String> {
    passes::prepare(&mut code, &kernel.params, budget)?;
    kernel.memory = passes::memory_use(&code, &kernel.params);
    let variables = code.functions().flat_map(ir::Function::live_variables);
    kernel.private_bytes = variables.map(|(_, variable)| variable.size).sum();
    let mut ops = code.functions().flat_map(ir::Function::ops);
    kernel.needs_whole_groups = ops.any(ir::Op::needs_whole_group);
    drop(ops);
    match target {
        Target::C => cpu::kernel(kernel, code, budget),
        _ => gpu::kernel(kernel, code, target, budget),
    }
}
