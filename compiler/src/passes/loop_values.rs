//! Rewrites that let more of a loop's values be the same for all lanes.

use std::mem;

use rustc_hash::FxHashMap;

use super::simplify::reorder;
use super::{Divergence, Dominators, Nest, predecessors};
use crate::ir::{Binary, Block, BlockId, Builder, Def, Exit, Function, Op, Ty, Value};

/// Puts a block between a loop's exit and the next loop's header, where the first one's lanes meet.
/// The nest is then out of date.
pub fn separate_loops(function: &mut Function, nest: Nest) {
    for from in 0..function.blocks.len() {
        for side in 0..function.blocks[from].exit.edges().len() {
            let between = function.blocks.len();
            let edge = &mut function.blocks[from].exit.edges_mut()[side];
            if edge.to > from
                && nest.is_header(edge.to)
                && nest.left(from, edge.to).next().is_some()
            {
                let exit = Exit::Jump(mem::replace(edge, between.into()));
                function.blocks.push(Block {
                    exit,
                    ..Block::default()
                });
            }
        }
    }
    reorder(function);
}

/// Passes what the code after a divergent loop uses of it as parameters. Lanes leave such a loop at
/// different times, so those vary, but the values in the loop need not.
pub fn pass_results(
    function: &mut Function,
    nest: &Nest,
    dominators: &Dominators,
    divergence: &Divergence,
) {
    let (predecessors, mut params) = (predecessors(function), FxHashMap::default());
    for (value, home, user) in nest.late_uses(function) {
        let above = std::iter::successors(Some(user), |&block| dominators.parent[block]);
        let exit = above
            .take_while(|&block| nest.left(home, block).next().is_some())
            .last();
        let may_have_params = |&exit: &BlockId| function.synchroniser(exit).is_none();
        let Some(exit) = exit.filter(|exit| divergence.is_divergent(home) && may_have_params(exit))
        else {
            continue;
        };
        let param = *params.entry((value, exit)).or_insert_with(|| {
            let param = define(function, value, Op::Param, &[]);
            function.blocks[exit].params.push(param);
            let count = function.blocks[exit].params.len();
            for &from in &predecessors[exit] {
                let edges = function.blocks[from].exit.edges_mut().iter_mut();
                (edges.filter(|edge| edge.to == exit)).for_each(|edge| {
                    edge.args
                        .resize(count, if from < exit { value } else { param })
                });
            }
            param
        });
        let replace = |used| if used == value { param } else { used };
        for operation in &function.blocks[user].body {
            let args = &mut function.defs[operation.index()].args;
            args.iter_mut().for_each(|arg| *arg = replace(*arg));
        }
        function.blocks[user].exit.replace_uses(replace);
    }
}

/// Writes a counter whose start varies, but not its stride, as that start plus a uniform distance.
/// The lanes' addresses are then seen to stay adjacent.
pub fn split_counters(function: &mut Function, nest: &Nest, divergence: &Divergence) {
    let (predecessors, wide_uses) = (predecessors(function), wide_uses(function));
    for header in (0..function.blocks.len()).filter(|&block| nest.is_header(block)) {
        let &[entry, latch] = &predecessors[header][..] else {
            continue;
        };
        for at in 0..function.blocks[header].params.len() {
            let counter = function.blocks[header].params[at];
            let [start, next] = [entry, latch].map(|from| *argument(function, from, header, at));
            let ty = function[counter].ty;
            let is_narrow = ty == Ty::U32 || ty == Ty::U64 && !wide_uses[counter.index()];
            let Some((op, stride)) = advance(function, counter, next, is_narrow) else {
                continue;
            };
            if !divergence.varies(start) || divergence.varies(stride) {
                continue;
            }
            let mut b = Builder::new(mem::take(function));
            b.block = latch;
            let (zero, distance) = (
                b.constant(ty.as_integer(), 0),
                b.param(header, ty.as_integer()),
            );
            let stride = b.resize(stride, ty.as_integer());
            let further = b.binary(op, distance, stride);
            *function = b.function;
            function.blocks[header].params.swap_remove(at);
            *argument(function, entry, header, at) = zero;
            *argument(function, latch, header, at) = further;

            let def = &mut function.defs[counter.index()];
            def.args = [start, distance][..].into();
            def.op = match ty {
                Ty::Ptr => Op::Offset,
                _ => Op::Binary(Binary::Add),
            };
            function.blocks[header].body.insert(0, counter);
        }
    }
}

/// How `next` moves a counter on, if it does. Of one that `is_narrow`, only the low 32 bits count.
fn advance(
    function: &Function,
    counter: Value,
    next: Value,
    is_narrow: bool,
) -> Option<(Binary, Value)> {
    let is_word = |value: Value| matches!(function[value].ty, Ty::U32 | Ty::U64);
    let unconverted = |mut value: Value| {
        while let (true, Op::Convert { .. }, &[from]) =
            (is_narrow, function[value].op, &function[value].args[..])
            && is_word(from)
        {
            value = from;
        }
        value
    };
    let next = &function[unconverted(next)];
    match (next.op, &next.args[..]) {
        _ if next.ty.is_float() => None,
        (Op::Binary(Binary::Add) | Op::Offset, &[a, b]) if unconverted(a) == counter => {
            Some((Binary::Add, b))
        }
        (Op::Binary(Binary::Add), &[a, b]) if unconverted(b) == counter => Some((Binary::Add, a)),
        (Op::Binary(Binary::Sub), &[a, b]) if unconverted(a) == counter => Some((Binary::Sub, b)),
        _ => None,
    }
}

/// For each value, whether anything but a conversion to 32 bits uses it.
fn wide_uses(function: &Function) -> Vec<bool> {
    let narrows = |def: &&Def| matches!(def.op, Op::Convert { .. }) && def.ty == Ty::U32;
    let users = function.operations().map(|value| &function[value]);
    let operands = users
        .filter(|def| !narrows(def))
        .flat_map(|def| def.args.iter().copied());
    let mut is_used = vec![false; function.defs.len()];
    (operands.chain(function.blocks.iter().flat_map(|block| block.exit.uses())))
        .for_each(|value| is_used[value.index()] = true);
    is_used
}

fn argument(function: &mut Function, from: BlockId, to: BlockId, at: usize) -> &mut Value {
    let mut edges = function.blocks[from].exit.edges_mut().iter_mut();
    let edge = edges.find(|edge| edge.to == to);
    &mut edge.expect("a predecessor has an edge").args[at]
}

/// A new value, of the type of `like`, which is in no block yet.
fn define(function: &mut Function, like: Value, op: Op, args: &[Value]) -> Value {
    let def = Def {
        op,
        args: args.into(),
        ..function[like]
    };
    function.defs.push(def);
    Value(function.defs.len() as u32 - 1)
}
