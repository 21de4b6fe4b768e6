//! Repeats the body of a short loop whose trip count is a constant. On the CPU, what the lanes carry
//! from one iteration to the next otherwise goes through memory each time.

use std::mem;

use rustc_hash::FxHashMap;

use super::predecessors;
use super::selects::is_light;
use crate::ir::{Binary, BlockId, Builder, Compare, Exit, Function, Op, Value};

const MOST_REPEATS: u64 = 16;
/// The most operations in a body, once it is repeated.
const LONGEST: usize = 224;
/// The most that a function grows by.
const GROWTH: usize = 4 * LONGEST;

pub fn unroll(function: &mut Function) {
    let (predecessors, limit) = (predecessors(function), function.defs.len() + GROWTH);
    for (header, sources) in predecessors.iter().enumerate() {
        let &[entry, body] = &sources[..] else {
            continue;
        };
        let blocks = [header, body].map(|block| &function.blocks[block]);
        let is_plain = predecessors[body] == [header]
            && matches!(blocks[1].exit, Exit::Jump(_))
            && blocks[0].params.len() > 1
            && (blocks.iter().flat_map(|block| &block.body))
                .all(|&value| is_simple(function[value].op));
        if let Some(trips) = trip_count(function, entry, header, body).filter(|_| is_plain)
            && function.defs.len() < limit
        {
            let most = (LONGEST / (blocks[0].body.len() + blocks[1].body.len())) as u64;
            let repeats = (1..=most.min(MOST_REPEATS)).rfind(|repeats| trips % repeats == 0);
            let operations = [&blocks[0].body[..], &blocks[1].body].concat();
            let next = Vec::from_iter(blocks[1].exit.uses());
            for _ in 1..repeats.unwrap_or(1) {
                repeat(function, header, body, &operations, &next);
            }
        }
    }
}

fn is_simple(op: Op) -> bool {
    is_light(op) || op.reads() || matches!(op, Op::Store(_) | Op::StoreInterleaved(_))
}

/// Of a loop whose header goes on to `body` while a counter is below a constant.
fn trip_count(function: &Function, entry: BlockId, header: BlockId, body: BlockId) -> Option<u64> {
    let Exit::Branch(condition, [stay, _]) = &function.blocks[header].exit else {
        return None;
    };
    let (Op::Compare(Compare::Lt | Compare::SignedLt), &[counter, end]) =
        (function[*condition].op, &function[*condition].args[..])
    else {
        return None;
    };
    let at = (function.blocks[header].params.iter()).position(|&param| param == counter)?;
    let passed = |from: BlockId| {
        let mut edges = function.blocks[from].exit.edges().iter();
        edges
            .find(|edge| edge.to == header)
            .map(|edge| edge.args[at])
    };
    let next = &function[passed(body)?];
    let ty = next.ty;
    let counts = next.op == Op::Binary(Binary::Add)
        && ty.is_integer()
        && next.args[0] == counter
        && function.constant(next.args[1]) == Some(1);
    let [start, end] = [function.constant(passed(entry)?)?, function.constant(end)?];
    let is_signed = function[*condition].op == Op::Compare(Compare::SignedLt);
    let bias = if is_signed { ty.sign_bit() } else { 0 };
    (end ^ bias)
        .checked_sub(start ^ bias)
        .filter(|_| counts && stay.to == body && stay.args.is_empty())
}

/// Appends one more iteration to the body. `next` is what the first one passed on.
fn repeat(
    function: &mut Function,
    header: BlockId,
    body: BlockId,
    operations: &[Value],
    next: &[Value],
) {
    let params = function.blocks[header].params.iter().copied();
    let mut copies: FxHashMap<_, _> = params.zip(function.blocks[body].exit.uses()).collect();
    let copy_of = |copies: &FxHashMap<_, _>, value: &Value| *copies.get(value).unwrap_or(value);
    let mut b = Builder::new(mem::take(function));
    b.block = body;
    for &value in operations {
        let def = b.function[value].clone();
        let args = Vec::from_iter(def.args.iter().map(|arg| copy_of(&copies, arg)));
        copies.insert(value, b.copy(&def, &args));
    }
    *function = b.function;
    function.blocks[body].exit.edges_mut()[0].args =
        next.iter().map(|arg| copy_of(&copies, arg)).collect();
}
