//! Stops the work-items that only fill a range's last group up.

use crate::ir::{Binary, Builder, Builtin, Compare, Edge, Exit, Function, Ty};

/// Puts a test along these axes ahead of the kernel.
pub fn return_past_the_end(function: &mut Function, axes: &[u8]) {
    let mut b = Builder::new(std::mem::take(function));
    let [body, end] = [b.new_block(), b.new_block()];
    b.function.blocks.swap(0, body);
    let mut is_inside = b.constant(Ty::Bool, 1);
    for &axis in axes {
        let [start, local, size] = [Builtin::GroupStart, Builtin::LocalId, Builtin::GlobalSize]
            .map(|id| b.builtin(id(axis)));
        let global = b.binary(Binary::Add, start, local);
        let fits = b.compare(Compare::Lt, global, size);
        is_inside = b.binary(Binary::And, fits, is_inside);
    }
    b.end(Exit::Branch(is_inside, [body, end].map(Edge::from)));
    for block in b
        .function
        .blocks
        .iter_mut()
        .filter(|block| matches!(block.exit, Exit::Return))
    {
        block.exit = Exit::Jump(end.into());
    }
    b.function.blocks[end].exit = Exit::Return;
    *function = b.function;
}
