//! The code of one work-item: a kernel on a GPU, and a subroutine anywhere.

use super::expression::{declarations, invariant, operation, parallel_copy};
use super::put;
use crate::ir::{BlockId, Edge, Exit, Function, Op, Ty, Value};
use crate::limits::Budget;
use crate::passes::Divergence;
use crate::{Kernel, Result, Target};

/// Declares and defines a kernel's subroutines. Each begins with what `prologue` gives for it.
pub fn subroutines(
    kernel: &Kernel,
    subroutines: &[Function],
    target: Target,
    prologue: impl Fn(&Function) -> String,
    budget: &Budget,
) -> Result<String> {
    if subroutines.is_empty() {
        return Ok(String::new());
    }
    let heading = |index: usize| {
        let params = subroutines[index].params.iter().enumerate();
        let params: String = params.map(|(at, ty)| format!(", {ty} param{at}")).collect();
        format!("OUTLINED STATUS SUBROUTINE({index})(CONTEXT_PARAMETERS{params})")
    };
    let symbol = &kernel.symbol;
    let mut text = format!("\n#undef SUBROUTINE\n#define SUBROUTINE(n) sub##n##_{symbol}\n");
    (0..subroutines.len()).for_each(|index| put!(text, "{};", heading(index)));
    for (index, function) in subroutines.iter().enumerate() {
        let start = heading(index);
        budget.spend(2 * start.len())?;
        put!(text, "\n{start} {{");
        text += &body(function, target, &prologue(function), budget)?;
    }
    Ok(text)
}

/// All that follows a function's opening brace.
pub fn body(
    function: &Function,
    target: Target,
    prologue: &str,
    budget: &Budget,
) -> Result<String> {
    let mut text = String::new();
    if matches!(target, Target::Hip { .. }) {
        put!(text, "#pragma clang fp contract(off)");
    }
    text += prologue;
    let values = function.blocks.iter().flat_map(|block| block.values());
    text += &declarations(function, values);

    let has_collectives = function.ops().any(|op| matches!(op, Op::Collective { .. }));
    let divergence = has_collectives.then(|| Divergence::new(function, false, budget));
    let writer = Writer {
        function,
        target,
        divergence: divergence.transpose()?,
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

struct Writer<'a> {
    function: &'a Function,
    target: Target,
    divergence: Option<Divergence>,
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
                let parted =
                    (self.divergence.as_ref()).is_some_and(|lanes| lanes.is_divergent(block));
                args.push(match convergent || !parted {
                    true => "SUB_GROUP(all_lanes)".into(),
                    false => "SUB_GROUP(all_lanes & fr_active_lanes())".into(),
                });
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
            Exit::Return => "RETURN;".into(),
            Exit::Trap => "TRAP;".into(),
        }
    }
}
