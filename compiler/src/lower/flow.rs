//! Blocks and branches, of a function that is inlined into the one being built.
//!
//! A block is lowered once a branch to it has been, so definitions come before their uses whatever
//! the order of the module, and a branch that a constant rules out is never looked at.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::Op;

use super::constant::literal_bits;
use super::types::Type;
use super::{Lowerer, Operand, Parts, one};
use crate::Result;
use crate::error::{bail, ensure, error};
use crate::ir::{self, Access, BlockId, Compare, Edge, Exit, Ty, Value, Wide};
use crate::module::{Id, Inst};
use crate::program::Symbol;

/// The function that is being inlined.
#[derive(Default)]
pub(super) struct Frame<'p> {
    pub module: usize,
    pub values: FxHashMap<Id, Operand>,
    /// The instructions of each block that no branch has reached so far.
    unreached: FxHashMap<Id, Vec<Inst<'p>>>,
    reached: FxHashMap<Id, BlockId>,
    pending: Vec<(Id, Vec<Inst<'p>>)>,
    phis: FxHashMap<Id, Vec<Inst<'p>>>,
    /// Edges between labels, each with a block of its own that will pass the arguments.
    edges: Vec<(Id, Id, BlockId)>,
    returns: Vec<(BlockId, Parts)>,
}

impl Frame<'_> {
    pub fn new(module: usize) -> Self {
        Self {
            module,
            ..Default::default()
        }
    }
}

impl<'p> Lowerer<'p> {
    /// Appends a function's body to the current block, and gives what it returns.
    pub(super) fn inline(&mut self, function: Symbol, args: Vec<Operand>) -> Result<Parts> {
        ensure!(
            !self.function.callers.contains(&function),
            Unsupported,
            "a function that holds a barrier or a collective cannot be recursive"
        );
        self.function.callers.push(function);
        let result = self.nested(function.module, |this| {
            let entry = this.read_function(function.id, args)?;
            let entry = this.edge(0, entry)?;
            this.b.end(Exit::Jump(entry));
            while let Some((label, body)) = this.frame.pending.pop() {
                this.block(label, &body)?;
            }
            for (from, to, block) in std::mem::take(&mut this.frame.edges) {
                this.b.block = block;
                this.pass_arguments(from, to)?;
            }
            let ty = this.ty(this.module().definition(function.id)?.word(0)?)?;
            let returns = std::mem::take(&mut this.frame.returns);
            this.join_returns(&ty, returns)
        });
        self.function.callers.pop();
        result
    }

    /// Binds the parameters, finds the blocks, and gives the first one's label.
    fn read_function(&mut self, id: Id, args: Vec<Operand>) -> Result<Id> {
        let module = self.module();
        let mut args = args.into_iter();
        let mut blocks: Vec<(Id, Vec<Inst>)> = Vec::new();
        for inst in module.body(module.function(id)?) {
            self.budget.spend(8 + inst.operands.len())?;
            match (inst.op(), blocks.last_mut()) {
                (Some(Op::Label), _) => blocks.push((inst.word(0)?, Vec::new())),
                (_, Some((_, body))) => body.push(inst),
                (Some(Op::FunctionParameter), None) => {
                    let arg = args
                        .next()
                        .ok_or_else(|| error!(Malformed, "it has too few arguments"))?;
                    self.bind(inst, arg).map_err(|error| error.within(inst))?;
                }
                _ => {}
            }
        }
        ensure!(
            args.next().is_none(),
            Malformed,
            "it has too many arguments"
        );
        let Some(&(entry, _)) = blocks.first() else {
            bail!(Malformed, "{} has no body", module.definition(id)?);
        };
        let count = blocks.len();
        self.frame.unreached.extend(blocks);
        ensure!(
            self.frame.unreached.len() == count,
            Malformed,
            "two OpLabel have one id"
        );
        Ok(entry)
    }

    fn bind(&mut self, parameter: Inst, arg: Operand) -> Result<()> {
        let [ty, id] = parameter.words()?;
        let ty = self.ty(ty)?;
        let mut arg = self.typed(ty, arg.parts)?;
        if self.module().is_by_value(id) {
            let value = self.pointee(&arg.ty)?;
            let align = self.alignment(id, &value)?;
            let copy = self.private(value.size, align)?;
            let size = self.b.constant(Ty::U64, value.size);
            self.b.push(
                ir::Op::Copy(Access::aligned(value.align)),
                Ty::Void,
                &[copy, arg.parts[0], size],
            );
            arg.parts = one(copy);
        }
        self.define(id, arg)
    }

    fn edge(&mut self, from: Id, to: Id) -> Result<Edge> {
        if let Some(body) = self.frame.unreached.remove(&to) {
            self.frame.reached.insert(to, self.b.new_block());
            self.frame.pending.push((to, body));
        }
        ensure!(
            self.frame.reached.contains_key(&to),
            Malformed,
            "%{to} is no label of this function"
        );
        let block = self.b.new_block();
        self.frame.edges.push((from, to, block));
        Ok(block.into())
    }

    fn block(&mut self, label: Id, body: &[Inst<'p>]) -> Result<()> {
        self.b.block = self.frame.reached[&label];
        for &inst in body {
            self.b.origin = inst.origin();
            if self.step(label, inst).map_err(|error| error.within(inst))? {
                return Ok(());
            }
        }
        bail!(Malformed, "the block of OpLabel %{label} has no end")
    }

    /// Lowers an instruction, and returns whether it ended its block.
    fn step(&mut self, label: Id, inst: Inst<'p>) -> Result<bool> {
        match inst.op() {
            Some(Op::Branch) => {
                let edge = self.edge(label, inst.word(0)?)?;
                self.b.end(Exit::Jump(edge));
            }
            Some(Op::BranchConditional) => {
                let [condition, then, otherwise] = inst.words()?;
                let condition = self.scalar(condition)?;
                self.cases(label, [(condition, then)], otherwise)?;
            }
            Some(Op::Switch) => self.switch(label, inst)?,
            Some(Op::Return) => self.frame.returns.push((self.b.block, Parts::new())),
            Some(Op::ReturnValue) => {
                let parts = self.operand(inst.word(0)?)?.parts;
                self.frame.returns.push((self.b.block, parts));
            }
            Some(Op::Unreachable) => self.b.end(Exit::Trap),
            Some(Op::Phi) => {
                let ty = self.ty(inst.word(0)?)?;
                let parts = self.params(self.frame.reached[&label], &ty)?;
                self.frame.phis.entry(label).or_default().push(inst);
                return self
                    .define(inst.word(1)?, Operand { ty, parts })
                    .map(|()| false);
            }
            _ => return self.instruction(inst).map(|()| false),
        }
        self.check().map(|()| true)
    }

    fn params(&mut self, block: BlockId, ty: &Type) -> Result<Parts> {
        let scalars = self.layout(ty)?.into_iter();
        let parts = scalars.map(|(_, ty)| self.b.param(block, ty)).collect();
        self.check().map(|()| parts)
    }

    fn switch(&mut self, label: Id, inst: Inst) -> Result<()> {
        let [selector, default] = inst.words()?;
        let (selector, bits) = self.wide(selector, false)?;
        let width = bits.div_ceil(32) as usize + 1;
        ensure!(
            inst.rest(2).len().is_multiple_of(width),
            Malformed,
            "its last case is cut short"
        );
        let b = &mut self.b;
        let case = |words: &[u32]| {
            let literal = literal_bits(&words[..width - 1], bits);
            let equal = match Ty::integer(u64::from(bits.div_ceil(8).next_power_of_two())) {
                Some(ty) => {
                    let selector = b.resize(selector.low, ty);
                    b.compare_with(Compare::Eq, selector, literal as u64)
                }
                None => Wide::constant(b, literal).compare(b, Compare::Eq, selector),
            };
            (equal, words[width - 1])
        };
        let cases: Vec<_> = inst.rest(2).chunks(width).map(case).collect();
        self.cases(label, cases, default)
    }

    /// Goes to the label of the first condition that holds.
    fn cases(
        &mut self,
        from: Id,
        cases: impl IntoIterator<Item = (Value, Id)>,
        mut default: Id,
    ) -> Result<()> {
        for (condition, to) in cases {
            self.b.require(self.b.ty(condition) == Ty::Bool);
            match self.b.function.constant(condition) {
                Some(0) => {}
                Some(_) => {
                    default = to;
                    break;
                }
                None => {
                    let (taken, next) = (self.edge(from, to)?, self.b.new_block());
                    self.b.end(Exit::Branch(condition, [taken, next.into()]));
                    self.b.block = next;
                }
            }
        }
        let edge = self.edge(from, default)?;
        self.b.end(Exit::Jump(edge));
        Ok(())
    }

    fn pass_arguments(&mut self, from: Id, to: Id) -> Result<()> {
        let mut args = Vec::new();
        for phi in self.frame.phis.get(&to).cloned().unwrap_or_default() {
            self.budget.spend(phi.operands.len())?;
            let Some(&[value, _]) = phi
                .rest(2)
                .as_chunks()
                .0
                .iter()
                .find(|[_, parent]| *parent == from)
            else {
                bail!(Malformed, "{phi} has no value for the edge from %{from}");
            };
            let ty: Rc<Type> = self.ty(phi.word(0)?)?;
            let arg = self
                .operand(value)
                .and_then(|arg| self.typed(ty, arg.parts));
            args.extend(arg.map_err(|error| error.within(phi))?.parts);
        }
        self.b.end(Exit::Jump(Edge {
            to: self.frame.reached[&to],
            args,
        }));
        Ok(())
    }

    /// Leaves the builder in the block that follows the call.
    pub(super) fn join_returns(
        &mut self,
        ty: &Rc<Type>,
        mut returns: Vec<(BlockId, Parts)>,
    ) -> Result<Parts> {
        for (_, parts) in &mut returns {
            let checked = self.typed(ty.clone(), std::mem::take(parts));
            *parts = checked
                .map_err(|error| error.within("a return from the function"))?
                .parts;
        }
        if let [(block, parts)] = &mut returns[..] {
            self.b.block = *block;
            return Ok(std::mem::take(parts));
        }
        let to = self.b.new_block();
        for (block, parts) in returns {
            self.b.function.blocks[block].exit = Exit::Jump(Edge {
                to,
                args: parts.into_vec(),
            });
        }
        self.b.block = to;
        self.params(to, ty)
    }
}
