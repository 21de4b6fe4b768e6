//! Copies one function's code into another.

use smallvec::SmallVec;

use crate::ir::{BlockId, Builder, Def, Exit, Function, Op, Value, Variable};

/// Runs `callee` where the builder stands, and leaves it after that. Gives the copy of `result`,
/// which is a value that the callee has when it returns.
pub fn inline(
    b: &mut Builder,
    callee: &Function,
    args: &[Value],
    result: Option<Value>,
) -> Option<Value> {
    let mut copier = Copier::new(b, callee, b.block);
    let mut variables = vec![None; callee.variables.len()];
    for (def, copy) in callee.defs.iter().zip(&mut copier.values) {
        match def.op {
            Op::Parameter(index) => *copy = args.get(index as usize).copied(),
            Op::Variable(index) => {
                let Variable { size, align } = callee.variables[index as usize];
                *copy =
                    Some(*variables[index as usize].get_or_insert_with(|| b.variable(size, align)));
            }
            _ => {}
        }
    }
    let mut end = None;
    for (id, block) in callee.blocks.iter().enumerate() {
        b.block = copier.blocks[id];
        for &value in &block.body {
            let def = &callee[value];
            let args: SmallVec<[_; 4]> = def.args.iter().map(|&arg| copier.get(b, arg)).collect();
            copier.operation(b, value, &args);
        }
        match &block.exit {
            Exit::Return => end = Some(b.block),
            exit => {
                let mut exit = copier.retarget(exit);
                exit.replace_uses(|value| copier.get(b, value));
                b.end_folded(exit);
            }
        }
    }
    b.block = end.unwrap_or_else(|| b.new_block());
    result.map(|result| copier.get(b, result))
}

/// What stands for a function's blocks and values in a copy of it.
pub struct Copier<'a> {
    source: &'a Function,
    pub blocks: Vec<BlockId>,
    values: Vec<Option<Value>>,
}

impl<'a> Copier<'a> {
    /// Makes an empty block with the same parameters for each block after the `entry`.
    pub fn new(b: &mut Builder, source: &'a Function, entry: BlockId) -> Self {
        let (mut blocks, mut values) = (vec![entry], vec![None; source.defs.len()]);
        for block in &source.blocks[1..] {
            let copy = b.new_block();
            for &param in &block.params {
                values[param.index()] = Some(b.param(copy, source[param].ty));
            }
            blocks.push(copy);
        }
        Self {
            source,
            blocks,
            values,
        }
    }

    /// The copy of a value that is invariant, or has been copied.
    pub fn get(&self, b: &mut Builder, value: Value) -> Value {
        let Def { op, ty, .. } = self.source[value];
        self.values[value.index()].unwrap_or_else(|| b.push(op, ty, &[]))
    }

    pub fn operation(&mut self, b: &mut Builder, value: Value, args: &[Value]) -> Value {
        let def = &self.source[value];
        let copy = match def.op {
            Op::Print(format) => b.print(self.source.formats[format as usize].clone(), args),
            _ => b.copy(def, args),
        };
        *self.values[value.index()].insert(copy)
    }

    /// The same exit to the copied blocks. It still uses the source's values.
    pub fn retarget(&self, exit: &Exit) -> Exit {
        let mut exit = exit.clone();
        (exit.edges_mut().iter_mut()).for_each(|edge| edge.to = self.blocks[edge.to]);
        exit
    }
}
