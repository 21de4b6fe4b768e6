//! Replaces the branches around a little arithmetic with selects, which lanes can run in step.

use std::mem;

use super::predecessors;
use super::simplify::simplify;
use crate::Result;
use crate::ir::{Binary, BlockId, Builder, Edge, Exit, Function, Op, Value};
use crate::limits::Budget;

/// The most operations that a lane does in vain, for each branch.
const LONGEST_ARM: usize = 24;
/// Each round opens one more level of nested branches.
const ROUNDS: usize = 4;

pub fn form_selects(function: &mut Function, budget: &Budget) -> Result<()> {
    for _ in 0..ROUNDS {
        let entries = Vec::from_iter(predecessors(function).iter().map(Vec::len));
        let (mut b, mut changed) = (Builder::new(mem::take(function)), false);
        for block in (0..entries.len()).rev() {
            b.block = block;
            if let Exit::Branch(condition, edges) = b.function.blocks[block].exit.clone()
                && let Some(exit) =
                    (0..2).find_map(|side| absorb(&mut b, &entries, condition, &edges, side))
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
    condition: Value,
    edges: &[Edge; 2],
    side: usize,
) -> Option<Exit> {
    let exit_of_arm = |edge: &Edge| {
        let block = &b.function.blocks[edge.to];
        let is_small = block.body.len() <= LONGEST_ARM
            && (block.body.iter()).all(|&value| is_light(b.function[value].op));
        (entries[edge.to] == 1 && block.params.is_empty() && is_small).then(|| block.exit.clone())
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
            hoist(b, arm.to);
            Some(Exit::Jump(either(
                b,
                condition,
                ordered(onward, other.clone()),
            )))
        }
        (Exit::Jump(onward), Some(Exit::Jump(theirs))) if onward.to == theirs.to => {
            hoist(b, arm.to);
            hoist(b, other.to);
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
            "mad" | "fma" | "fmin" | "fmax" | "fabs" | "negate" | "copysign"
        ),
        Op::Binary(Div | Rem | SignedDiv | SignedRem) => false,
        op => !op.has_effect() && !op.reads(),
    }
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
