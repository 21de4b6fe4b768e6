//! The frame of a pass that replaces operations by other code, branches included.

use std::mem;

use super::simplify::simplify;
use crate::Result;
use crate::error::ensure;
use crate::ir::{Builder, Def, Function, Value};
use crate::limits::{Budget, FUNCTION_OPERATIONS};

/// What became of an operation.
pub enum Rewritten {
    Kept,
    /// The code that replaces it has no value.
    Removed,
    Into(Value),
}

impl From<Option<Value>> for Rewritten {
    fn from(result: Option<Value>) -> Self {
        result.map_or(Self::Removed, Self::Into)
    }
}

/// Offers `replace` each operation: as it was, and with its operands as they are now. The invariant
/// ones come first, and their code goes at the function's start. What is kept is folded if it can be.
pub fn rewrite(
    function: &mut Function,
    budget: &Budget,
    mut replace: impl FnMut(&mut Builder, Value, &Def) -> Result<Rewritten>,
) -> Result<()> {
    let blocks = function.blocks.len();
    let mut invariants: Vec<Value> = (0..blocks).flat_map(|block| function.uses(block)).collect();
    invariants.retain(|&value| function[value].op.is_invariant());
    invariants.sort_unstable();
    invariants.dedup();

    let mut current: Vec<Value> = (0..function.defs.len() as u32).map(Value).collect();
    let mut b = Builder::new(mem::take(function));
    for block in 0..blocks {
        b.block = block;
        let body = mem::take(&mut b.function.blocks[block].body);
        let mut exit = mem::take(&mut b.function.blocks[block].exit);
        for value in mem::take(&mut invariants).into_iter().chain(body) {
            let (mut def, before) = (b.function[value].clone(), b.function.defs.len());
            (def.args.iter_mut()).for_each(|arg| *arg = current[arg.index()]);
            b.origin = def.origin;
            match replace(&mut b, value, &def)? {
                Rewritten::Removed => {}
                Rewritten::Into(new) => current[value.index()] = new,
                Rewritten::Kept if def.op.is_invariant() => {}
                Rewritten::Kept => current[value.index()] = b.copy(&def, &def.args),
            }
            budget.spend(4 * (b.function.defs.len() - before))?;
        }
        exit.replace_uses(|value| current[value.index()]);
        b.end_folded(exit);
    }
    *function = b.function;
    simplify(function, budget)?;
    compact(function);
    ensure!(
        function.defs.len() <= FUNCTION_OPERATIONS,
        TooLarge,
        "the kernel has over {FUNCTION_OPERATIONS} operations once inlined"
    );
    Ok(())
}

/// Forgets the definitions that nothing uses any more.
fn compact(function: &mut Function) {
    let mut live = vec![false; function.defs.len()];
    for (id, block) in function.blocks.iter().enumerate() {
        (block.values().chain(function.uses(id))).for_each(|value| live[value.index()] = true);
    }
    let mut count = 0;
    let number = |&is_live: &bool| {
        count += u32::from(is_live);
        Value(count.saturating_sub(1))
    };
    let renumbered: Vec<Value> = live.iter().map(number).collect();
    let renumber = |value: &mut Value| *value = renumbered[value.index()];

    let mut live = live.into_iter();
    function.defs.retain(|_| live.next() == Some(true));
    (function.defs.iter_mut().flat_map(|def| &mut def.args)).for_each(renumber);
    for block in &mut function.blocks {
        (block.params.iter_mut().chain(&mut block.body)).for_each(renumber);
        block.exit.replace_uses(|value| renumbered[value.index()]);
    }
}
