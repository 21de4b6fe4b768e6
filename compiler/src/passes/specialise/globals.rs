//! A variant is a program of its own, but must use the variables of the one that it came from.

use rustc_hash::FxHashSet;

use crate::error::ensure;
use crate::ir::{self, Access, Code, Function, Op, Ty, Value};
use crate::limits::Budget;
use crate::passes::{Rewritten, rewrite};
use crate::{Kernel, Param, ParamKind, Result};

/// Gives the kernel one more parameter for each variable that the host can name, and returns those
/// names. Any other variable is copied, which only a constant table can bear.
pub fn share(
    kernel: &mut Kernel,
    code: &mut Code,
    globals: &mut [ir::Global],
    budget: &Budget,
) -> Result<Vec<String>> {
    let mut shared = Vec::new();
    rewrite(&mut code.main, budget, |b, _, def| {
        let Op::Global(index, offset) = def.op else {
            return Ok(Rewritten::Kept);
        };
        let Some(name) = &globals[index as usize].host_name else {
            return Ok(Rewritten::Kept);
        };
        let position = shared.iter().position(|known| known == name);
        let param = kernel.params.len() + position.unwrap_or(shared.len());
        shared.extend(position.is_none().then(|| name.clone()));
        let argument = b.push(Op::Argument(param as u32), Ty::Ptr, &[]);
        let start = b.load(Ty::Ptr, argument, Access::aligned(8));
        Ok(Rewritten::Into(b.offset_by(start, offset)))
    })?;
    let (kind, size, align) = (ParamKind::Pointer, 8, 8);
    (kernel.params).extend(shared.iter().map(|_| Param { kind, size, align }));

    let may_be_copied = |op| match op {
        Op::Global(index, _) => {
            let global = &globals[index as usize];
            global.read_only && global.host_name.is_none() && global.pointers.is_empty()
        }
        _ => true,
    };
    ensure!(
        (code.functions()).all(|function| function.ops().all(may_be_copied) && !shows_a_globals_address(function)),
        Unsupported,
        "it uses a variable that a variant can neither share nor copy"
    );
    for global in globals
        .iter_mut()
        .filter(|global| global.host_name.is_some())
    {
        *global = ir::Global::default();
    }
    Ok(shared)
}

/// Whether more than a global's contents could affect a result.
fn shows_a_globals_address(function: &Function) -> bool {
    let values = (0..function.defs.len() as u32).map(Value);
    let is_global = |&value: &Value| matches!(function[value].op, Op::Global(..));
    let mut addresses = FxHashSet::from_iter(values.filter(is_global));
    let mut count = 0;
    while std::mem::replace(&mut count, addresses.len()) != count {
        for block in &function.blocks {
            let moved = block
                .body
                .iter()
                .filter(|&&value| matches!(function[value].op, Op::Offset | Op::Select));
            let computed =
                moved.flat_map(|&value| function[value].args.iter().map(move |&arg| (value, arg)));
            let passed = (block.exit.edges().iter()).flat_map(|edge| {
                let params = function.blocks[edge.to].params.iter().copied();
                params.zip(edge.args.iter().copied())
            });
            for (to, from) in computed.chain(passed) {
                addresses.extend(addresses.contains(&from).then_some(to));
            }
        }
    }
    function.operations().any(|value| {
        let (op, args) = (function[value].op, &function[value].args);
        let is_address = |arg: &Value| addresses.contains(arg);
        match op {
            Op::Store(_) => is_address(&args[1]),
            Op::Bitcast | Op::Subroutine(_) => args.iter().any(is_address),
            Op::Compare(_) => is_address(&args[0]) != is_address(&args[1]),
            _ => false,
        }
    })
}
