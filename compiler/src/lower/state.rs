//! What lowering remembers: across all the kernels of a program, in one kernel and in one function.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Operand;
use super::inlining::CallGraph;
use super::local::Initialiser;
use super::types::Type;
use crate::Program;
use crate::ir::{self, Space, Value};
use crate::program::Symbol;

/// What has been read from the modules so far. Every kernel shares it, so it holds no IR value.
pub struct ModuleState {
    pub(super) types: FxHashMap<Symbol, Rc<Type>>,
    /// Each variable's place in `globals`.
    pub(super) global_indices: FxHashMap<Symbol, u32>,
    pub globals: Vec<ir::Global>,
    pub(super) calls: CallGraph,
}

impl ModuleState {
    pub fn new(program: &Program) -> Self {
        Self {
            types: FxHashMap::default(),
            global_indices: FxHashMap::default(),
            globals: Vec::new(),
            calls: CallGraph::new(program),
        }
    }
}

/// What is known of the one kernel that is being lowered.
#[derive(Default)]
pub(super) struct KernelState {
    /// The functions that are called rather than inlined.
    pub outlined: FxHashSet<Symbol>,
    /// Those of them that a call has reached, in the order of their numbers.
    pub subroutines: Vec<Symbol>,
    pub subroutine_numbers: FxHashMap<Symbol, u32>,
    /// How many calls and definitions enclose the current one.
    pub depth: usize,
    /// The offset of each local variable.
    pub locals: FxHashMap<Symbol, u64>,
    pub local_bytes: u64,
    pub local_initialisers: Vec<Initialiser>,
    pub private_bytes: u64,
    pub sub_group_size: u32,
    /// The offset of the local memory through which sub-groups combine their results.
    pub exchange: Option<u64>,
    pub has_root_barrier: bool,
}

/// What holds only in the IR function that is being built.
#[derive(Default)]
pub(super) struct FunctionState {
    pub constants: FxHashMap<Symbol, Operand>,
    /// Where generic pointers are known to point.
    pub spaces: FxHashMap<Value, Option<Space>>,
    /// The functions that are being inlined, outermost first.
    pub callers: Vec<Symbol>,
}
