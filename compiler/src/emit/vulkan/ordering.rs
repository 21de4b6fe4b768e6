//! Which memory a shader's barriers must order. One that orders global memory may flush a cache.

use spirv::{MemorySemantics as Semantics, StorageClass};

use crate::ir::{Collective, Function, Op, Value};

pub const ORDERING: Semantics = Semantics::ACQUIRE_RELEASE
    .union(Semantics::MAKE_AVAILABLE)
    .union(Semantics::MAKE_VISIBLE);

pub fn kind_of(class: StorageClass) -> Semantics {
    match class {
        StorageClass::Workgroup => Semantics::WORKGROUP_MEMORY,
        _ => Semantics::UNIFORM_MEMORY,
    }
}

pub fn ordered_memory(function: &Function) -> Semantics {
    if function.ops().any(|op| matches!(op, Op::Fence(_)))
        || global_access_precedes_barrier(function)
    {
        Semantics::WORKGROUP_MEMORY | Semantics::UNIFORM_MEMORY
    } else if function.ops().any(is_barrier) {
        Semantics::WORKGROUP_MEMORY
    } else {
        Semantics::empty()
    }
}

fn is_barrier(op: Op) -> bool {
    matches!(
        op,
        Op::Barrier
            | Op::Collective {
                kind: Collective::Barrier,
                ..
            }
    )
}

/// A load of what never changes does not count.
fn global_access_precedes_barrier(function: &Function) -> bool {
    let is_global = |&value: &Value| match function[value].op {
        Op::Load(access) if access.unchanging => false,
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) => {
            !matches!(function[function[value].args[0]].op, Op::Element(_))
        }
        _ => false,
    };
    let accessing = (function.blocks.iter()).filter(|block| block.body.iter().any(is_global));
    // A barrier is the first operation of its block.
    let mut pending = Vec::from_iter(accessing.flat_map(|block| block.successors()));
    let mut follows = vec![false; function.blocks.len()];
    while let Some(block) = pending.pop() {
        if function
            .synchroniser(block)
            .is_some_and(|first| is_barrier(function[first].op))
        {
            return true;
        }
        if !std::mem::replace(&mut follows[block], true) {
            pending.extend(function.blocks[block].successors());
        }
    }
    false
}
