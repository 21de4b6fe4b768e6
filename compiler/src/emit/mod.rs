//! From the IR to source. Operations are written alike in every dialect; what differs is the
//! library that they call, and how a kernel's blocks are run.

mod cpu;
mod expression;
mod globals;
mod gpu;
mod library;

use crate::error::ensure;
use crate::limits::Budget;
use crate::lower::Lowerer;
use crate::{Program, Result, Target, Translation, passes};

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
    let mut lowerer = Lowerer::new(program, target, &budget);
    lowerer.host_globals()?;

    let (mut code, mut kernels) = (String::new(), Vec::new());
    for (name, symbol) in program.kernels() {
        let mut translate_kernel = || -> Result<()> {
            let (mut kernel, mut function) = lowerer.kernel(kernels.len(), name, symbol)?;
            passes::simplify(&mut function, &budget)?;
            passes::forward_arguments(&mut function, &kernel.params);
            kernel.memory = passes::memory_use(&function, &kernel.params);
            code += &match target {
                Target::C => cpu::kernel(&mut kernel, function, &budget)?,
                _ => gpu::kernel(&kernel, &function, target, &budget)?,
            };
            kernels.push(kernel);
            Ok(())
        };
        translate_kernel().map_err(|error| error.within(format_args!("kernel {name:?}")))?;
    }
    let (definitions, globals) = globals::define(&lowerer.globals, target, &budget)?;
    let source = library::prelude(&code, target)? + &definitions + &code;
    Ok(Translation {
        source,
        kernels,
        globals,
    })
}
