//! Replaces the branches around a little arithmetic with selects, which lanes can run in step.

use std::mem;

use rustc_hash::FxHashMap;

use super::predecessors;
use super::simplify::simplify;
use crate::Result;
use crate::ir::{Binary, BlockId, Builder, Edge, Exit, Function, Op, Value};
use crate::limits::Budget;

/// Each round opens one more level of nested branches.
const ROUNDS: usize = 4;

pub fn form_selects(function: &mut Function, longest_arm: usize, budget: &Budget) -> Result<()> {
    for _ in 0..ROUNDS {
        let entries = Vec::from_iter(predecessors(function).iter().map(Vec::len));
        let (mut b, mut changed) = (Builder::new(mem::take(function)), false);
        for block in (0..entries.len()).rev() {
            b.block = block;
            if let Exit::Branch(condition, edges) = b.function.blocks[block].exit.clone()
                && let Some(exit) = (0..2)
                    .find_map(|side| absorb(&mut b, &entries, longest_arm, condition, &edges, side))
            {
                b.function.blocks[block].exit = exit;
                changed = true;
            }
        }
        *function = b.function;
        simplify(function, budget)?;
        if !changed {
            break;
        }
    }
    Ok(())
}

/// Moves the block on one side of the current block's branch into it, if that block leads to where
/// the other side does. Returns the new exit.
fn absorb(
    b: &mut Builder,
    entries: &[usize],
    longest_arm: usize,
    condition: Value,
    edges: &[Edge; 2],
    side: usize,
) -> Option<Exit> {
    // Such a block is no arm: what follows it may use its values.
    if edges[0].to == edges[1].to {
        return Some(Exit::Jump(either(b, condition, edges.clone())));
    }
    let exit_of_arm = |edge: &Edge| {
        let block = &b.function.blocks[edge.to];
        let is_small = block.body.len() <= longest_arm
            && (block.body.iter()).all(|&value| is_light(b.function[value].op));
        let may_move = entries[edge.to] == 1 || matches!(block.exit, Exit::Jump(_));
        (may_move && block.params.is_empty() && is_small).then(|| block.exit.clone())
    };
    let (arm, other) = (&edges[side], &edges[1 - side]);
    let ordered = |mine, theirs| {
        if side == 0 {
            [mine, theirs]
        } else {
            [theirs, mine]
        }
    };
    match (exit_of_arm(arm)?, exit_of_arm(other)) {
        (Exit::Jump(onward), _) if onward.to == other.to => {
            let onward = take_arm(b, entries, arm.to, onward);
            Some(Exit::Jump(either(
                b,
                condition,
                ordered(onward, other.clone()),
            )))
        }
        (Exit::Jump(onward), Some(Exit::Jump(theirs))) if onward.to == theirs.to => {
            let onward = take_arm(b, entries, arm.to, onward);
            let theirs = take_arm(b, entries, other.to, theirs);
            Some(Exit::Jump(either(b, condition, ordered(onward, theirs))))
        }
        (Exit::Branch(second, onward), _) => {
            let shared = onward.iter().position(|edge| edge.to == other.to)?;
            hoist(b, arm.to);
            let enters = if side == 0 {
                condition
            } else {
                b.not(condition)
            };
            let passes = if shared == 1 { second } else { b.not(second) };
            let both = b.binary(Binary::And, enters, passes);
            let joint = either(b, condition, ordered(onward[shared].clone(), other.clone()));
            Some(Exit::Branch(both, [onward[1 - shared].clone(), joint]))
        }
        _ => None,
    }
}

/// Whether an operation takes an instruction or two, and may be done when it is not needed.
pub fn is_light(op: Op) -> bool {
    use Binary::{Div, Rem, SignedDiv, SignedRem};
    match op {
        Op::Call(name) => matches!(
            name,
            "mad" | "fma" | "fmin" | "fmax" | "fabs" | "negate" | "native_negate" | "copysign"
        ),
        Op::Binary(Div | Rem | SignedDiv | SignedRem) => false,
        op => !op.has_effect() && !op.reads(),
    }
}

/// Moves an arm here, or copies it if other branches lead to it too. Returns its way on.
fn take_arm(b: &mut Builder, entries: &[usize], arm: BlockId, mut onward: Edge) -> Edge {
    if entries[arm] == 1 {
        hoist(b, arm);
        return onward;
    }
    let mut copies = FxHashMap::default();
    let rename = |copies: &FxHashMap<Value, Value>, args: &mut [Value]| {
        (args.iter_mut()).for_each(|arg| *arg = *copies.get(arg).unwrap_or(arg));
    };
    for value in b.function.blocks[arm].body.clone() {
        let mut def = b.function[value].clone();
        rename(&copies, &mut def.args);
        b.origin = def.origin;
        copies.insert(value, b.copy(&def, &def.args));
    }
    rename(&copies, &mut onward.args);
    onward
}

fn hoist(b: &mut Builder, arm: BlockId) {
    let body = mem::take(&mut b.function.blocks[arm]).body;
    b.function.blocks[b.block].body.extend(body);
}

/// One edge that stands for two to the same block.
fn either(b: &mut Builder, condition: Value, [then, otherwise]: [Edge; 2]) -> Edge {
    let choose = |(a, c): (Value, Value)| if a == c { a } else { b.select(condition, a, c) };
    Edge {
        to: then.to,
        args: then
            .args
            .into_iter()
            .zip(otherwise.args)
            .map(choose)
            .collect(),
    }
}
