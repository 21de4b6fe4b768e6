//! Parts two loops that share a header, where only the outer one synchronises.
//!
//! Taken as one loop, lanes that go round the inner way would pass the barrier by while the others
//! wait at it. With a header for each, they all leave the inner loop first.

use rustc_hash::FxHashSet;

use crate::Result;
use crate::ir::{BlockId, Builder, Edge, Exit, Function};
use crate::limits::Budget;
use crate::passes::graph::{Edges, predecessors};
use crate::passes::loops::Loops;

pub fn separate(function: &mut Function, budget: &Budget) -> Result<()> {
    if !function.ops().any(|op| op.synchronises()) {
        return Ok(());
    }
    let (loops, predecessors) = (Loops::find(function, budget)?, predecessors(function));
    let mut outer_sources = Vec::new();
    for header in (0..function.blocks.len()).filter(|&block| loops.is_entry[block]) {
        let is_inside = |block| {
            loops
                .outwards(block)
                .any(|unit| Some(unit) == loops.enclosing[header])
        };
        let synchronises = |&block: &BlockId| function.synchroniser(block).is_some();
        let leaves = |&block: &BlockId| {
            let mut targets = function.blocks[block].successors();
            targets.any(|to| !is_inside(to) && !matches!(function.blocks[to].exit, Exit::Trap))
        };
        let (mut outer, mut has_inner, mut has_barrier) = (Vec::new(), false, false);
        for &source in &predecessors[header] {
            let body = match is_inside(source) {
                true => leading_to(source, header, &predecessors, budget)?,
                false => FxHashSet::default(),
            };
            has_barrier |= body.iter().any(synchronises);
            match body.is_empty()
                || body
                    .iter()
                    .any(|block| synchronises(block) || leaves(block))
            {
                true => outer.push(source),
                false => has_inner = true,
            }
        }
        outer_sources.extend((has_inner && has_barrier).then_some((header, outer)));
    }

    let mut b = Builder::new(std::mem::take(function));
    for (header, sources) in outer_sources {
        let (outer, params) = (b.new_block(), b.function.blocks[header].params.clone());
        let args = params
            .into_iter()
            .map(|param| b.param(outer, b.ty(param)))
            .collect();
        b.function.blocks[outer].exit = Exit::Jump(Edge { to: header, args });
        for source in sources {
            let edges = b.function.blocks[source].exit.edges_mut().iter_mut();
            edges
                .filter(|edge| edge.to == header)
                .for_each(|edge| edge.to = outer);
        }
    }
    *function = b.function;
    Ok(())
}

/// The header, and the blocks on the paths from it to a latch.
fn leading_to(
    latch: BlockId,
    header: BlockId,
    predecessors: &Edges,
    budget: &Budget,
) -> Result<FxHashSet<BlockId>> {
    let (mut body, mut pending) = (FxHashSet::from_iter([header]), vec![latch]);
    while let Some(block) = pending.pop() {
        budget.spend(16)?;
        if body.insert(block) {
            pending.extend(&predecessors[block]);
        }
    }
    Ok(body)
}
