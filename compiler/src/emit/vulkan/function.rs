//! Writes a structured function.
//!
//! A value is used by its id only inside the statements that follow it, where it surely dominates.
//! Any other use goes through a variable, as do blocks' parameters. Drivers make SSA of those again.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirv::{Op, StorageClass};

use super::instruction::Instructions;
use super::interface::Interface;
use super::module::{Id, Module};
use crate::Result;
use crate::ir::{self, BlockId, Function, Ty, Value};
use crate::limits::Budget;
use crate::passes::{Condition, Statement, Structure};

pub fn write(
    function: &Function,
    structure: &Structure,
    interface: Interface,
    budget: &Budget,
) -> Result<Vec<u32>> {
    budget.spend(32 * (function.defs.len() + function.blocks.len()))?;
    let mut module = Module::default();
    let declared = interface.declare(&mut module);
    let mut writer = Writer {
        function,
        out: Instructions::new(module, declared, function, interface.profile.features),
        scopes: vec![0..0; function.blocks.len()],
        homes: vec![0; function.defs.len()],
        ids: vec![0; function.defs.len()],
        variables: FxHashMap::default(),
        flags: FxHashMap::default(),
        innermost: (0, 0),
        is_open: true,
    };
    writer.measure(&structure.body, &mut 0);
    writer.declare_variables(structure);
    writer.statements(&structure.body);
    writer.end(Op::Return, &[]);

    let Instructions {
        mut m, declared, ..
    } = writer.out;
    interface.conclude(
        &mut m,
        &declared,
        function.defs.iter().any(|def| def.ty == Ty::F64),
    );
    Ok(m.finish(declared.main))
}

struct Writer<'a> {
    function: &'a Function,
    out: Instructions<'a>,
    /// For each block, the positions of itself and of the blocks that see its values.
    scopes: Vec<Range<usize>>,
    homes: Vec<BlockId>,
    ids: Vec<Id>,
    variables: FxHashMap<Value, Id>,
    flags: FxHashMap<usize, Id>,
    /// The labels that `break` and `continue` lead to.
    innermost: (Id, Id),
    /// Whether the current SPIR-V block has no terminator yet.
    is_open: bool,
}

impl Writer<'_> {
    fn measure(&mut self, statements: &[Statement], position: &mut usize) {
        let mut blocks = Vec::new();
        for statement in statements {
            match statement {
                Statement::Block(block) => {
                    blocks.push((*block, *position));
                    *position += 1;
                }
                Statement::If(_, arms) => arms.iter().for_each(|arm| self.measure(arm, position)),
                Statement::Loop(body) => self.measure(body, position),
                _ => {}
            }
        }
        for (block, start) in blocks {
            self.scopes[block] = start..*position;
            for value in self.function.blocks[block].values() {
                self.homes[value.index()] = block;
            }
        }
    }

    fn sees(&self, block: BlockId, value: Value) -> bool {
        self.scopes[self.homes[value.index()]].contains(&self.scopes[block].start)
    }

    fn declare_variables(&mut self, structure: &Structure) {
        let function = self.function;
        for (id, block) in function.blocks.iter().enumerate() {
            let unseen = function
                .uses(id)
                .filter(|&used| !function[used].op.is_invariant() && !self.sees(id, used));
            for value in Vec::from_iter(block.params.iter().copied().chain(unseen)) {
                let ty = self.out.m.ty(function[value].ty);
                (self.variables.entry(value))
                    .or_insert_with(|| self.out.m.variable(StorageClass::Function, ty));
            }
        }
        for flag in (0..structure.is_tested.len()).filter(|&flag| structure.is_tested[flag]) {
            let ty = self.out.m.ty(Ty::U32);
            self.flags
                .insert(flag, self.out.m.variable(StorageClass::Function, ty));
            self.set(flag, false);
        }
    }

    /// A value, for a use in this block.
    fn get(&mut self, block: BlockId, value: Value) -> Id {
        let def = &self.function[value];
        match () {
            _ if def.op.is_invariant() => self.out.invariant(def),
            _ if self.sees(block, value) => self.ids[value.index()],
            _ => self
                .out
                .m
                .scalar(Op::Load, def.ty, &[self.variables[&value]]),
        }
    }

    fn set(&mut self, flag: usize, raised: bool) {
        if let Some(&variable) = self.flags.get(&flag) {
            let value = self.out.m.word(raised.into());
            self.out.m.code.add(Op::Store, &[variable, value]);
        }
    }

    /// A flag is a word, since AMD's compiler is very slow over booleans that deep loops carry.
    fn test(&mut self, flag: usize) -> Id {
        let m = &mut self.out.m;
        let operands = [m.scalar(Op::Load, Ty::U32, &[self.flags[&flag]]), m.word(0)];
        m.scalar(Op::INotEqual, Ty::Bool, &operands)
    }

    fn end(&mut self, op: Op, operands: &[Id]) {
        if std::mem::take(&mut self.is_open) {
            self.out.m.code.add(op, operands);
        }
    }

    fn begin(&mut self, label: Id) {
        self.out.m.code.add(Op::Label, &[label]);
        self.is_open = true;
    }

    fn statements(&mut self, statements: &[Statement]) {
        let mut last_block = 0;
        for statement in statements {
            match *statement {
                Statement::Block(block) => {
                    self.block(block);
                    last_block = block;
                }
                Statement::Pass(from, edge) => {
                    self.pass(from, &self.function.blocks[from].exit.edges()[edge])
                }
                Statement::Set(flag, raised) => self.set(flag, raised),
                Statement::If(condition, ref arms) => {
                    let condition = match condition {
                        Condition::Value(value) => self.get(last_block, value),
                        Condition::Flag(flag) => self.test(flag),
                    };
                    self.selection(condition, arms);
                }
                Statement::Loop(ref body) => self.repeat(body),
                Statement::Break => self.end(Op::Branch, &[self.innermost.0]),
                Statement::Continue => self.end(Op::Branch, &[self.innermost.1]),
                Statement::Return => self.end(Op::Return, &[]),
            }
        }
    }

    fn block(&mut self, id: BlockId) {
        let function = self.function;
        for &param in &function.blocks[id].params {
            self.ids[param.index()] =
                self.out
                    .m
                    .scalar(Op::Load, function[param].ty, &[self.variables[&param]]);
        }
        for &value in &function.blocks[id].body {
            let args: Vec<Id> = function[value]
                .args
                .iter()
                .map(|&arg| self.get(id, arg))
                .collect();
            self.ids[value.index()] = self.out.operation(&function[value], &args);
            if let Some(&variable) = self.variables.get(&value) {
                self.out
                    .m
                    .code
                    .add(Op::Store, &[variable, self.ids[value.index()]]);
            }
        }
    }

    fn pass(&mut self, from: BlockId, edge: &ir::Edge) {
        let args: Vec<Id> = edge.args.iter().map(|&arg| self.get(from, arg)).collect();
        for (param, arg) in self.function.blocks[edge.to].params.iter().zip(args) {
            self.out
                .m
                .code
                .add(Op::Store, &[self.variables[param], arg]);
        }
    }

    fn selection(&mut self, condition: Id, arms: &[Vec<Statement>; 2]) {
        let [then, otherwise, merge] = [(); 3].map(|()| self.out.m.id());
        self.out.m.code.add(Op::SelectionMerge, &[merge, 0]);
        self.end(Op::BranchConditional, &[condition, then, otherwise]);
        let mut is_reached = false;
        for (label, arm) in [then, otherwise].into_iter().zip(arms) {
            self.begin(label);
            self.statements(arm);
            is_reached |= self.is_open;
            self.end(Op::Branch, &[merge]);
        }
        self.begin(merge);
        if !is_reached {
            self.end(Op::Unreachable, &[]);
        }
    }

    fn repeat(&mut self, body: &[Statement]) {
        let [header, start, next, merge] = [(); 4].map(|()| self.out.m.id());
        self.end(Op::Branch, &[header]);
        self.begin(header);
        self.out.m.code.add(Op::LoopMerge, &[merge, next, 0]);
        self.end(Op::Branch, &[start]);
        self.begin(start);
        let outer = std::mem::replace(&mut self.innermost, (merge, next));
        self.statements(body);
        self.innermost = outer;
        self.end(Op::Branch, &[next]);
        self.begin(next);
        self.end(Op::Branch, &[header]);
        self.begin(merge);
    }
}
