//! The IR: functions of scalar operations, in SSA form, for no particular target.
//!
//! Vectors and aggregates are taken apart, pointers have no pointee, and a half is the `U16` of its
//! bits. No operation has undefined behaviour, other than a bad memory access.

mod builder;
mod fold;
mod op;
mod wide;

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

pub use builder::Builder;
pub use op::{Access, Binary, Builtin, Collective, Compare, Op, Scope, Space, Ty};
pub use wide::Wide;

use crate::module::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub type BlockId = usize;

#[derive(Clone, Debug)]
pub struct Def {
    pub ty: Ty,
    pub op: Op,
    pub args: SmallVec<[Value; 3]>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: BlockId,
    /// One for each of the target's parameters.
    pub args: Vec<Value>,
}

impl From<BlockId> for Edge {
    fn from(to: BlockId) -> Self {
        Self {
            to,
            args: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Exit {
    Jump(Edge),
    /// Takes the first edge if the condition holds.
    Branch(Value, [Edge; 2]),
    /// At most one block returns.
    Return,
    /// Ends the launch with an error.
    #[default]
    Trap,
}

impl Exit {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return | Self::Trap => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return | Self::Trap => &mut [],
        }
    }

    pub fn condition(&self) -> Option<Value> {
        match self {
            Self::Branch(condition, _) => Some(*condition),
            _ => None,
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let args = self
            .edges()
            .iter()
            .flat_map(|edge| edge.args.iter().copied());
        self.condition().into_iter().chain(args)
    }

    pub fn replace_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        if let Self::Branch(condition, _) = self {
            *condition = replace(*condition);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = replace(*arg);
        }
    }
}

/// An operation that [`synchronises`](Op::synchronises) is always the first of a block with no
/// parameters.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub params: Vec<Value>,
    pub body: Vec<Value>,
    pub exit: Exit,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        self.exit.edges().iter().map(|edge| edge.to)
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(&self.body).copied()
    }
}

/// Memory that each work-item has for itself.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub size: u64,
    pub align: u64,
}

/// All the code of one kernel.
pub struct Code {
    pub main: Function,
    /// What is called and not inlined. A subroutine has no barrier and no collective, and gives its
    /// results through memory.
    pub subroutines: Vec<Function>,
}

impl Code {
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        std::iter::once(&self.main).chain(&self.subroutines)
    }

    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        std::iter::once(&mut self.main).chain(&mut self.subroutines)
    }
}

/// Block 0 is the entry.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// What a subroutine takes.
    pub params: Vec<Ty>,
    pub defs: Vec<Def>,
    pub blocks: Vec<Block>,
    pub variables: Vec<Variable>,
    /// The formats of [`Op::Print`], as C's `printf` takes them.
    pub formats: Vec<Vec<u8>>,
    /// Whether a multiplication and an addition may be rounded once. Only `passes::contract` does so.
    pub may_contract: bool,
}

impl Function {
    /// Every value that a block computes, parameters aside.
    pub fn operations(&self) -> impl Iterator<Item = Value> {
        self.blocks
            .iter()
            .flat_map(|block| block.body.iter().copied())
    }

    /// Each use of a value in a block.
    pub fn uses(&self, block: BlockId) -> impl Iterator<Item = Value> {
        let Block { body, exit, .. } = &self.blocks[block];
        let args = body
            .iter()
            .flat_map(|&value| self[value].args.iter().copied());
        args.chain(exit.uses())
    }

    /// The operation of every value that is computed or used, some of them more than once.
    pub fn ops(&self) -> impl Iterator<Item = Op> {
        let used = (0..self.blocks.len()).flat_map(|block| self.uses(block));
        used.chain(self.operations()).map(|value| self[value].op)
    }

    /// The private variables that are still used, with their numbers.
    pub fn live_variables(&self) -> impl Iterator<Item = (u32, Variable)> {
        let number = |op| match op {
            Op::Variable(index) => Some(index),
            _ => None,
        };
        let live: BTreeSet<u32> = self.ops().filter_map(number).collect();
        live.into_iter()
            .map(|index| (index, self.variables[index as usize]))
    }

    /// The barrier or collective that a block begins with.
    pub fn synchroniser(&self, block: BlockId) -> Option<Value> {
        let first = self.blocks[block].body.first().copied();
        first.filter(|&value| self[value].op.synchronises())
    }

    /// The type that a load or a store moves.
    pub fn accessed_type(&self, access: &Def) -> Ty {
        let stored = access.args.get(1);
        stored.map_or(access.ty, |&stored| self[stored].ty)
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }
}

impl std::ops::Index<Value> for Function {
    type Output = Def;

    fn index(&self, value: Value) -> &Def {
        &self.defs[value.index()]
    }
}

/// A variable in global or constant memory, which all kernels of a program share.
#[derive(Debug, Default)]
pub struct Global {
    pub host_name: Option<String>,
    pub size: u64,
    pub align: u64,
    pub read_only: bool,
    /// Its first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    /// At each of these offsets, the address of an offset into an earlier global.
    pub pointers: BTreeMap<u64, (u32, u64)>,
}
