//! Finds the global memory that a kernel may use, by following each address back to its base.
//!
//! The analysis is inclusion-based, as Andersen's is, and ignores the order of operations. This
//! file turns operations into constraints and reads the result, `arithmetic` picks the base of a
//! sum, and `solver` propagates. A value that no rule explains has an unknown origin.

mod arithmetic;
mod solver;
mod targets;

use std::collections::BTreeMap;

use super::graph::reverse_postorder;
use crate::ir::{Code, Collective, Def, Function, Op, Ty, Value};
use crate::{Access, MemoryUse, Param, ParamUse, PointerUse};
use solver::{Constraint, Node, Object, Origin, Solver, WORD};
pub use targets::{AddressTargets, Targets};

/// A longer copy is not followed word by word.
const COPIED_BYTES: u64 = 4096;
/// The steps that any kernel may take, and those that each of its values adds. A kernel that needs
/// more is said to use everything, so the cost is linear.
const BASE_STEPS: usize = 1 << 16;
const STEPS_PER_VALUE: usize = 32;

pub fn memory_use(code: &Code, params: &[Param]) -> MemoryUse {
    Analysis::solved(&code.main, params, params.len(), &summaries(code)).summarise()
}

/// The kernel's loads through pointers that it only reads through, given its [`memory_use`].
pub fn loads_of_inputs(code: &Code, params: &[Param], used: &MemoryUse) -> Vec<Value> {
    let (function, summaries) = (&code.main, summaries(code));
    let analysis = Analysis::solved(function, params, params.len(), &summaries);
    let is_input = |origin: &Origin| match *origin {
        Origin::Passed(param, Some(offset)) => {
            let access = Access::Read;
            (used.params[param as usize].pointers).contains(&PointerUse { offset, access })
        }
        _ => false,
    };
    let loads_input = |&value: &Value| {
        let def = &function[value];
        matches!(def.op, Op::Load(_)) && analysis.origins(def.args[0]).iter().all(is_input)
    };
    function.operations().filter(loads_input).collect()
}

fn summaries(code: &Code) -> Vec<Option<MemoryUse>> {
    let mut summaries = vec![None; code.subroutines.len()];
    for index in callees_first(code) {
        let subroutine = &code.subroutines[index];
        let summary = Analysis::solved(subroutine, &[], subroutine.params.len(), &summaries);
        summaries[index] = Some(summary.summarise());
    }
    summaries
}

/// The subroutines that the kernel reaches, each after those that it calls, unless they recurse.
fn callees_first(code: &Code) -> impl Iterator<Item = usize> {
    let callee = |op| match op {
        Op::Subroutine(index) => Some(1 + index as usize),
        _ => None,
    };
    let calls = |function: &Function| {
        let ops = function.operations().map(|value| function[value].op);
        ops.filter_map(callee).collect()
    };
    let order = reverse_postorder(0, &code.functions().map(calls).collect());
    order.into_iter().skip(1).rev().map(|node| node - 1)
}

struct Analysis<'a> {
    function: &'a Function,
    /// What each subroutine uses, where that is known yet.
    subroutines: &'a [Option<MemoryUse>],
    solver: Solver<'a>,
    /// Each address that is followed.
    accesses: Vec<(Value, Access)>,
    summary: MemoryUse,
}

impl<'a> Analysis<'a> {
    /// A kernel has `params`, and a subroutine only a `count` of scalars.
    fn solved(
        function: &'a Function,
        params: &'a [Param],
        count: usize,
        subroutines: &'a [Option<MemoryUse>],
    ) -> Self {
        let values = function.defs.len();
        let mut analysis = Self {
            function,
            subroutines,
            solver: Solver::new(params, values, BASE_STEPS + STEPS_PER_VALUE * values),
            accesses: Vec::new(),
            summary: MemoryUse {
                params: vec![ParamUse::default(); count],
                ..MemoryUse::default()
            },
        };
        analysis.constrain();
        analysis.solver.solve();
        analysis
    }

    /// Where an address may point. One that is made of constants alone may point anywhere.
    fn origins(&self, address: Value) -> &[Origin] {
        match self.solver.origins(address.into()) {
            [] => &[Origin::Unknown],
            origins => origins,
        }
    }

    fn constrain(&mut self) {
        let function = self.function;
        let invariants = (0..function.defs.len() as u32)
            .map(Value)
            .filter(|&value| function[value].op.is_invariant());
        for value in invariants.chain(function.operations()) {
            // A narrower value is at most a piece of an address, and pieces are not followed.
            if function[value].ty.size() == WORD {
                self.derive(value);
            } else {
                self.solver.add(value.into(), Origin::Unknown);
            }
            self.access(&function[value]);
        }
        for edge in function.blocks.iter().flat_map(|block| block.exit.edges()) {
            for (&param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
                self.solver.connect(arg.into(), param.into());
            }
        }
    }

    /// Says where a 64-bit value comes from.
    fn derive(&mut self, value: Value) {
        let (def, to) = (&self.function[value], Node::from(value));
        let solver = &mut self.solver;
        match def.op {
            // Null is the base of nothing.
            Op::Const(bits) if arithmetic::is_small(bits) => {}
            Op::Global(..) | Op::Input(_) => solver.add(to, Origin::Global),
            Op::StaticLocal(_) | Op::DynamicLocal => solver.add(to, Origin::Local),
            Op::Variable(index) => solver.add(to, Origin::Inside(Object::Variable(index), Some(0))),
            Op::Argument(index) => solver.add(to, Origin::Inside(Object::Argument(index), Some(0))),
            Op::Parameter(index) => solver.add(to, Origin::Passed(index, Some(0))),
            Op::Bitcast
            | Op::Collective {
                kind: Collective::Shuffle,
                ..
            } => solver.connect(def.args[0].into(), to),
            Op::Select => {
                solver.connect(def.args[1].into(), to);
                solver.connect(def.args[2].into(), to);
            }
            Op::Load(_) => {
                solver.constrain(def.args[0].into(), Constraint::Load { to, at: Some(0) })
            }
            _ => {
                let bases = arithmetic::bases(self.function, def);
                if bases.is_empty() {
                    solver.add(to, Origin::Unknown);
                }
                for (base, by) in bases {
                    solver.constrain(base.into(), Constraint::Flow { to, by });
                }
            }
        }
    }

    /// Notes what an operation does to memory.
    fn access(&mut self, def: &Def) {
        let function = self.function;
        let pointers = def.args.iter().filter(|&&arg| function[arg].ty == Ty::Ptr);
        match (def.op, &def.args[..]) {
            (Op::Load(_) | Op::Total(_), &[address, ..]) => self.read(address),
            (Op::Store(_), &[address, value]) => match function[value].ty.size() {
                WORD => {
                    let (from, at) = (value.into(), Some(0));
                    self.write(address, Constraint::Store { from, at });
                }
                bytes => self.write(address, Constraint::Clobber { at: Some(0), bytes }),
            },
            (Op::Copy(_), &[target, source, size]) => self.copy(target, source, size),
            (Op::Fill(_), &[target, byte, _]) if function.constant(byte) == Some(0) => {
                self.accesses.push((target, Access::Write));
            }
            (Op::Fill(_) | Op::Atomic(..), &[target, ..]) => self.clobber(target),
            (Op::Effect("copy_strided"), &[target, _, source, ..]) => {
                self.clobber(target);
                self.read(source);
            }
            (Op::Effect("compare_bytes"), _) => pointers.for_each(|&address| self.read(address)),
            (Op::Print(_) | Op::Effect("assert_fail"), _) => {
                self.summary.globals = Access::Write;
                pointers.for_each(|&address| self.read(address));
            }
            (Op::Effect(_), _) => pointers.for_each(|&address| self.clobber(address)),
            (Op::Subroutine(index), args) => self.call(index as usize, args),
            _ => {}
        }
    }

    /// A subroutine does not follow what it loads, so to it that is indirect.
    fn call(&mut self, subroutine: usize, args: &[Value]) {
        let Some(callee) = &self.subroutines[subroutine] else {
            self.summary.indirect = Access::Write;
            return;
        };
        self.summary.indirect = self.summary.indirect.max(callee.indirect);
        self.summary.globals = self.summary.globals.max(callee.globals);
        for (&arg, param) in args.iter().zip(&callee.params) {
            match param.pointers.first().map(|pointer| pointer.access) {
                Some(Access::Write) => self.clobber(arg),
                Some(Access::Read) => self.read(arg),
                _ => {}
            }
        }
    }

    fn read(&mut self, address: Value) {
        self.accesses.push((address, Access::Read));
    }

    fn write(&mut self, address: Value, effect: Constraint) {
        self.accesses.push((address, Access::Write));
        self.solver.constrain(address.into(), effect);
    }

    /// A write of unknown bytes, anywhere in the object at `address`.
    fn clobber(&mut self, address: Value) {
        self.write(address, Constraint::Clobber { at: None, bytes: 1 });
    }

    fn copy(&mut self, target: Value, source: Value, size: Value) {
        self.read(source);
        self.accesses.push((target, Access::Write));
        let solver = &mut self.solver;
        let mut copy_word = |at| {
            let word = solver.node()?;
            solver.constrain(source.into(), Constraint::Load { to: word, at });
            solver.constrain(target.into(), Constraint::Store { from: word, at });
            Some(())
        };
        match self.function.constant(size) {
            Some(size @ ..=COPIED_BYTES) => {
                (0..size / WORD).try_for_each(|word| copy_word(Some(word * WORD)));
                let bytes = size % WORD;
                if bytes > 0 {
                    let at = Some(size - bytes);
                    solver.constrain(target.into(), Constraint::Clobber { at, bytes });
                }
            }
            _ => _ = copy_word(None),
        }
    }

    fn summarise(mut self) -> MemoryUse {
        let mut summary = std::mem::take(&mut self.summary);
        let mut pointers = BTreeMap::new();
        // Sorted, so that an address is looked at once for each kind of access.
        self.accesses.sort_unstable();
        self.accesses.dedup();
        for &(address, access) in &self.accesses {
            for &origin in self.origins(address) {
                let noted = match origin {
                    Origin::Inside(..) | Origin::Local => continue,
                    Origin::Passed(param, Some(offset)) => {
                        pointers.entry((param, offset)).or_default()
                    }
                    Origin::Passed(param, None) => &mut summary.params[param as usize].anywhere,
                    Origin::Global => &mut summary.globals,
                    Origin::Unknown => &mut summary.indirect,
                };
                *noted = access.max(*noted);
            }
        }
        for ((param, offset), access) in pointers {
            let pointer = PointerUse { offset, access };
            summary.params[param as usize].pointers.push(pointer);
        }
        if self.solver.gave_up() {
            summary.indirect = Access::Write;
        }
        // An unknown address may be a global's.
        summary.globals = summary.globals.max(summary.indirect);
        summary
    }
}
