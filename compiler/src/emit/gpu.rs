//! A kernel for CUDA or HIP, where a work-item is a thread and a sub-group is a warp or part of one.

use super::{put, scalar};
use crate::ir::{Code, Function, Op, Variable};
use crate::limits::{ALIGNMENT, Budget};
use crate::{Kernel, Param, ParamKind, Result, Target, passes};

/// The cost at which a function is cut into pieces. A GPU's compiler bears far more than C's does.
const HUGE: usize = 40_000;

pub fn kernel(kernel: &Kernel, mut code: Code, target: Target, budget: &Budget) -> Result<String> {
    (code.functions_mut()).try_for_each(|function| passes::fold_signs(function, budget))?;
    // A piece's results seem to differ between lanes, and a collective might then not wait for all.
    if !code
        .main
        .ops()
        .any(|op| matches!(op, Op::Collective { .. }))
    {
        passes::outline(&mut code, HUGE, budget)?;
    }
    // Without a bound, a kernel may take so many registers that a full group cannot be launched.
    let stated = kernel.required_group_size.or(kernel.max_group_size);
    let threads = stated.map_or(u32::MAX, |size| {
        size.into_iter().fold(1, u32::saturating_mul)
    });
    let threads = threads.clamp(1, target.max_group_size());
    let params: String = kernel
        .params
        .iter()
        .enumerate()
        .map(|(at, param)| format!("{} arg{at}, ", param_type(param)))
        .collect();

    let prologue = |function: &Function| prologue(function, kernel);
    let mut text = scalar::subroutines(kernel, &code.subroutines, target, prologue, budget)?;
    put!(
        text,
        "\nextern \"C\" __global__ void __launch_bounds__({threads})"
    );
    put!(text, "{}({params}const Grid grid) {{", kernel.symbol);
    let mut start = match kernel.static_local_bytes {
        0 => "  const ptr static_local = 0;\n".into(),
        size => format!(
            "  __shared__ char static_local[{size}] __attribute__((aligned({ALIGNMENT})));\n"
        ),
    };
    start += &prologue(&code.main);
    if !kernel.needs_whole_groups {
        put!(
            start,
            "  if (IS_PAST(0) || IS_PAST(1) || IS_PAST(2)) return;"
        );
    }
    Ok(text + &scalar::body(&code.main, target, &start, budget)?)
}

fn prologue(function: &Function, kernel: &Kernel) -> String {
    // Known sizes make a constant of each collective's mask, which is far quicker.
    let sizes = match kernel.required_group_size {
        Some([x, y, z]) => format!("{x}, {y}, {z}"),
        None => "blockDim.x, blockDim.y, blockDim.z".into(),
    };
    let mut text = format!("  BUILT_INS({}, {sizes})\n", kernel.sub_group_size);
    for (index, Variable { size, align }) in function.live_variables() {
        put!(
            text,
            "  char var{index}[{size}] __attribute__((aligned({align})));"
        );
    }
    text
}

fn param_type(param: &Param) -> String {
    // Whole words, as NVRTC would put the fields of a byte array together a byte at a time.
    let word = param.align.min(8);
    match param.kind {
        ParamKind::Pointer => "ptr".into(),
        ParamKind::Value | ParamKind::Image => format!(
            "Words<u{}, {}, {}>",
            word * 8,
            (param.size / word).max(1),
            param.align
        ),
        ParamKind::Local | ParamKind::Sampler => "u64".into(),
    }
}
