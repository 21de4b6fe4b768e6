//! Computes a parameter in its own block, where every edge passes it the same arithmetic.
//! LLVM makes such parameters of indices, which hides that they count up with the lanes.

use std::mem;

use super::predecessors;
use super::selects::is_light;
use crate::ir::{Builder, Function, Op, Value};

const DEPTH: usize = 3;
const MOST_EDGES: usize = 8;

pub fn sink_arguments(function: &mut Function) {
    let predecessors = predecessors(function);
    let mut b = Builder::new(mem::take(function));
    for (block, sources) in predecessors.iter().enumerate() {
        if sources.is_empty()
            || sources.len() > MOST_EDGES
            || sources.iter().any(|&from| from >= block)
        {
            continue;
        }
        b.block = block;
        let rest = mem::take(&mut b.function.blocks[block].body);
        for at in (0..b.function.blocks[block].params.len()).rev() {
            let edges = sources
                .iter()
                .flat_map(|&from| b.function.blocks[from].exit.edges());
            let args = Vec::from_iter(
                edges
                    .filter(|edge| edge.to == block)
                    .map(|edge| edge.args[at]),
            );
            let Some(common) = recompute(&mut b, &args, DEPTH) else {
                continue;
            };
            let param = b.function.blocks[block].params.remove(at);
            let count = b.function.blocks[block].params.len();
            for &from in sources {
                let edges = b.function.blocks[from].exit.edges_mut().iter_mut();
                (edges.filter(|edge| edge.to == block && edge.args.len() > count))
                    .for_each(|edge| _ = edge.args.remove(at));
            }
            let def = &mut b.function.defs[param.index()];
            (def.op, def.args) = (Op::Bitcast, [common][..].into());
            b.function.blocks[block].body.push(param);
        }
        b.function.blocks[block].body.extend(rest);
    }
    *function = b.function;
}

/// One value that equals each of these. After a failure it may leave dead operations behind.
fn recompute(b: &mut Builder, values: &[Value], depth: usize) -> Option<Value> {
    if values.iter().all(|&value| value == values[0]) {
        return Some(values[0]);
    }
    let def = b.function[values[0]].clone();
    let is_alike =
        |&value: &Value| (b.function[value].op, b.function[value].ty) == (def.op, def.ty);
    if def.args.is_empty() || !is_light(def.op) || !values.iter().all(is_alike) {
        return None;
    }
    let operand = |at| {
        let operands = Vec::from_iter(values.iter().map(|&value| b.function[value].args[at]));
        recompute(b, &operands, depth.checked_sub(1)?)
    };
    let args = (0..def.args.len())
        .map(operand)
        .collect::<Option<Vec<_>>>()?;
    Some(b.copy(&def, &args))
}
