//! A kernel for CUDA or HIP, where a work-item is a thread and a sub-group is a warp.

use super::expression::{declarations, invariant, operation, parallel_copy};
use super::put;
use crate::ir::{BlockId, Collective, Edge, Exit, Function, Op, Ty, Value};
use crate::limits::{ALIGNMENT, Budget};
use crate::passes::Divergence;
use crate::{Kernel, Param, ParamKind, Result, Target};

pub fn kernel(
    kernel: &Kernel,
    function: &Function,
    target: Target,
    budget: &Budget,
) -> Result<String> {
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

    let mut text = String::new();
    put!(
        text,
        "\nextern \"C\" __global__ void __launch_bounds__({threads})"
    );
    put!(
        text,
        "{}({params}Words<u64, 3, 8> offset) {{",
        kernel.symbol
    );
    if !function.may_contract && target != Target::Cuda {
        put!(text, "#pragma clang fp contract(off)");
    }
    put!(text, "  BUILT_INS");
    if kernel.static_local_bytes > 0 {
        put!(
            text,
            "  __shared__ char static_local[{}] __attribute__((aligned({ALIGNMENT})));",
            kernel.static_local_bytes
        );
    }
    for (index, variable) in function.variables.iter().enumerate() {
        put!(
            text,
            "  char var{index}[{}] __attribute__((aligned({})));",
            variable.size,
            variable.align
        );
    }
    text += &declarations(
        function,
        function.blocks.iter().flat_map(|block| block.values()),
    );

    let writer = Writer {
        function,
        target,
        divergence: Divergence::new(function, false, budget)?,
    };
    for (id, block) in function.blocks.iter().enumerate() {
        let start = text.len();
        put!(text, "b{id}:");
        for &value in &block.body {
            match function[value].ty {
                Ty::Void => put!(text, "  {};", writer.operation(id, value)),
                _ => put!(text, "  {value} = {};", writer.operation(id, value)),
            }
        }
        put!(text, "  {}", writer.exit(&block.exit));
        budget.spend(text.len() - start)?;
    }
    Ok(text + "}\n")
}

fn param_type(param: &Param) -> String {
    // Whole words, as NVRTC would put the fields of a byte array together a byte at a time.
    let word = param.align.min(8);
    match param.kind {
        ParamKind::Pointer => "ptr".into(),
        ParamKind::Value => format!(
            "Words<u{}, {}, {}>",
            word * 8,
            (param.size / word).max(1),
            param.align
        ),
        ParamKind::Local | ParamKind::Image | ParamKind::Sampler => "u64".into(),
    }
}

struct Writer<'a> {
    function: &'a Function,
    target: Target,
    divergence: Divergence,
}

impl Writer<'_> {
    fn name(&self, value: Value) -> String {
        let def = &self.function[value];
        if def.op.is_invariant() {
            invariant(def)
        } else {
            value.to_string()
        }
    }

    fn operation(&self, block: BlockId, value: Value) -> String {
        let def = &self.function[value];
        let mut args: Vec<_> = def.args.iter().map(|&arg| self.name(arg)).collect();
        match def.op {
            Op::Barrier => "__syncthreads()".into(),
            Op::Collective { kind, convergent } => {
                // Where all lanes must come, naming them makes the warp wait for stragglers.
                let all = convergent || !self.divergence.is_divergent(block);
                args.push(
                    if all {
                        "all_lanes"
                    } else {
                        "fr_active_lanes()"
                    }
                    .into(),
                );
                if !matches!(
                    kind,
                    Collective::Barrier | Collective::Ballot | Collective::Shuffle
                ) {
                    args.push("lane".into());
                }
                format!(
                    "{}({})",
                    super::library::collective(kind, def.ty),
                    args.join(", ")
                )
            }
            _ => operation(self.function, def, &args, self.target),
        }
    }

    fn jump(&self, edge: &Edge) -> String {
        let pairs = self.function.blocks[edge.to].params.iter().zip(&edge.args);
        let moves: Vec<_> = pairs
            .map(|(&param, &arg)| (self.function[param].ty, param.to_string(), self.name(arg)))
            .collect();
        format!("{}goto b{};", parallel_copy(&moves), edge.to)
    }

    fn exit(&self, exit: &Exit) -> String {
        match exit {
            Exit::Jump(edge) => self.jump(edge),
            Exit::Branch(condition, [then, otherwise]) => {
                format!(
                    "if ({}) {{ {} }}\n  {}",
                    self.name(*condition),
                    self.jump(then),
                    self.jump(otherwise)
                )
            }
            Exit::Return => "return;".into(),
            Exit::Trap => "TRAP(); return;".into(),
        }
    }
}
