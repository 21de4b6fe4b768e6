//! Checks a freshly lowered function, and clears away what lowering leaves behind.

use super::graph::{Dominators, predecessors, reverse_postorder, successors};
use crate::Result;
use crate::error::ensure;
use crate::ir::{Block, Exit, Function, Value};
use crate::limits::Budget;

/// A use that its definition does not dominate would read an unset variable in the source.
pub fn check(function: &mut Function, budget: &Budget) -> Result<()> {
    reorder(function);
    check_dominance(function, budget)
}

/// Leaves the blocks in reverse postorder, so a definition comes before its uses.
pub fn simplify(function: &mut Function, budget: &Budget) -> Result<()> {
    budget.spend(function.defs.len() + function.blocks.len())?;
    reorder(function);
    merge_blocks(function);
    skip_empty_blocks(function);
    reorder(function);
    remove_dead_values(function);
    Ok(())
}

/// Sorts the blocks, and drops those that cannot be reached.
pub fn reorder(function: &mut Function) {
    let order = reverse_postorder(0, &successors(function));
    let mut rank = vec![0; function.blocks.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(at, &block)| rank[block] = at);
    function.blocks = order
        .iter()
        .map(|&block| std::mem::take(&mut function.blocks[block]))
        .collect();
    for edge in function
        .blocks
        .iter_mut()
        .flat_map(|block| block.exit.edges_mut())
    {
        edge.to = rank[edge.to];
    }
}

pub fn check_dominance(function: &Function, budget: &Budget) -> Result<()> {
    let dominators = Dominators::from_entry(function, budget)?;
    let mut home = vec![None; function.defs.len()];
    for (id, block) in function.blocks.iter().enumerate() {
        block
            .values()
            .for_each(|value| home[value.index()] = Some(id));
    }
    for block in 0..function.blocks.len() {
        for value in function.uses(block) {
            let def = &function[value];
            let reaches = def.op.is_invariant()
                || home[value.index()].is_some_and(|home| dominators.dominates(home, block));
            ensure!(
                reaches,
                Malformed,
                "{}: its result is used where it may not have run",
                def.origin
            );
        }
    }
    Ok(())
}

/// Appends a block to its only predecessor, if that one goes nowhere else.
fn merge_blocks(function: &mut Function) {
    let predecessors = predecessors(function);
    let mut same: Vec<Value> = (0..function.defs.len() as u32).map(Value).collect();
    for id in 0..function.blocks.len() {
        while let Exit::Jump(edge) = &function.blocks[id].exit
            && predecessors[edge.to].len() == 1
            && function.synchroniser(edge.to).is_none()
        {
            let (to, args) = (edge.to, edge.args.clone());
            let Block { params, body, exit } = std::mem::take(&mut function.blocks[to]);
            for (param, arg) in params.into_iter().zip(args) {
                same[param.index()] = same[arg.index()];
            }
            function.blocks[id].body.extend(body);
            function.blocks[id].exit = exit;
        }
    }
    let replace = |value: &mut Value| *value = same[value.index()];
    function
        .defs
        .iter_mut()
        .flat_map(|def| &mut def.args)
        .for_each(replace);
    for block in &mut function.blocks {
        block.exit.replace_uses(|value| same[value.index()]);
    }
}

fn skip_empty_blocks(function: &mut Function) {
    let predecessors = predecessors(function);
    for (id, predecessors) in predecessors.into_iter().enumerate() {
        let block = &function.blocks[id];
        if let (Exit::Jump(onward), 0, &[from]) =
            (&block.exit, block.values().count(), &predecessors[..])
        {
            let onward = onward.clone();
            if let Some(edge) = function.blocks[from]
                .exit
                .edges_mut()
                .iter_mut()
                .find(|edge| edge.to == id)
            {
                *edge = onward;
            }
        }
    }
}

pub fn remove_dead_values(function: &mut Function) {
    let mut incoming = vec![Vec::new(); function.defs.len()];
    for edge in function.blocks.iter().flat_map(|block| block.exit.edges()) {
        for (param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
            incoming[param.index()].push(arg);
        }
    }
    let effects = function
        .operations()
        .filter(|&value| function[value].op.has_effect());
    let conditions = function
        .blocks
        .iter()
        .filter_map(|block| block.exit.condition());
    let (mut pending, mut live): (Vec<Value>, _) = (
        effects.chain(conditions).collect(),
        vec![false; function.defs.len()],
    );
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value.index()], true) {
            pending.extend(function[value].args.iter().chain(&incoming[value.index()]));
        }
    }

    let params: Vec<_> = function
        .blocks
        .iter()
        .map(|block| block.params.clone())
        .collect();
    for block in &mut function.blocks {
        block.params.retain(|value| live[value.index()]);
        block.body.retain(|value| live[value.index()]);
        for edge in block.exit.edges_mut() {
            let mut params = params[edge.to].iter();
            edge.args
                .retain(|_| params.next().is_some_and(|param| live[param.index()]));
        }
    }
}
