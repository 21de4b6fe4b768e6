//! What lowering remembers: across all the kernels of a program, and within one kernel.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Operand;
use super::types::Type;
use crate::ir::{self, Space, Value};
use crate::program::Symbol;

/// What has been read from the modules so far. Every kernel shares it, so it holds no IR value.
#[derive(Default)]
pub struct ModuleState {
    pub(super) types: FxHashMap<Symbol, Rc<Type>>,
    /// Each variable's place in `globals`.
    pub(super) global_indices: FxHashMap<Symbol, u32>,
    pub globals: Vec<ir::Global>,
}

/// What is known of the one kernel that is being lowered.
#[derive(Default)]
pub(super) struct KernelState {
    pub constants: FxHashMap<Symbol, Operand>,
    /// Where generic pointers are known to point.
    pub spaces: FxHashMap<Value, Option<Space>>,
    /// The functions that are being inlined, outermost first.
    pub callers: Vec<Symbol>,
    /// How many calls and definitions enclose the current one.
    pub depth: usize,
    pub local_bytes: u64,
    pub private_bytes: u64,
    pub sub_group_size: u32,
    /// The offset of the local memory through which sub-groups combine their results.
    pub exchange: Option<u64>,
}
