//! Which of a kernel's functions are inlined.
//!
//! Inlining lets the CPU vectorise across work-items, so a kernel is inlined whole if that leaves it
//! modest. Otherwise only what is small or has one caller is, and the code grows with the module.
//! A barrier or a collective must be in the kernel's own body, whatever that costs.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use crate::limits::{self, Budget};
use crate::module::{Id, Index, Inst};
use crate::program::Symbol;
use crate::{Program, Result};

/// The size of an instruction that leaves code behind. The others count for 1.
const INSTRUCTION: u64 = 16;
/// A kernel is modest up to this size, or up to this many times the size of its functions.
const MODEST: u64 = 4000 * INSTRUCTION;
const GROWTH: u64 = 4;
const SMALL: u64 = 48 * INSTRUCTION;
/// How deep calls are inlined, which leaves some nesting for types and constants.
const DEPTH: usize = limits::NESTING * 2 / 3;

/// What one function says of itself.
struct Summary {
    size: u64,
    synchronises: bool,
    /// One for each call, or for each function that a call through a pointer may reach.
    callees: Vec<Symbol>,
}

pub struct CallGraph {
    /// The functions whose addresses are taken, by their number of parameters.
    candidates: FxHashMap<usize, Rc<[Symbol]>>,
    summaries: FxHashMap<Symbol, Rc<Summary>>,
}

/// The functions that one kernel reaches.
#[derive(Default)]
struct Reach {
    /// Callees come before their callers, except where they recurse.
    order: Vec<(Symbol, Rc<Summary>)>,
    callers: FxHashMap<Symbol, Vec<Symbol>>,
    /// Every cycle of calls has one of these.
    recursive: FxHashSet<Symbol>,
}

impl CallGraph {
    pub fn new(program: &Program) -> Self {
        let mut candidates = FxHashMap::<_, Vec<_>>::default();
        for function in program.addressed() {
            if let Ok(params) = program.module(function.module).parameters(function.id) {
                candidates.entry(params.count()).or_default().push(function);
            }
        }
        let shared = |(count, functions): (usize, Vec<_>)| (count, functions.into());
        Self {
            candidates: candidates.into_iter().map(shared).collect(),
            summaries: FxHashMap::default(),
        }
    }

    /// What a call through a pointer may reach, as far as its number of arguments tells.
    pub fn candidates(&self, arguments: usize) -> Rc<[Symbol]> {
        self.candidates.get(&arguments).cloned().unwrap_or_default()
    }

    /// The functions that `kernel` should call and not inline.
    pub fn outlined(
        &mut self,
        program: &Program,
        kernel: Symbol,
        budget: &Budget,
    ) -> Result<FxHashSet<Symbol>> {
        let reach = self.reach(program, kernel, budget)?;
        let synchronising = reach.synchronising();
        let written: u64 = reach.order.iter().map(|(_, summary)| summary.size).sum();
        let (outlined, size) = reach.inline_up_to(u64::MAX, &synchronising);
        Ok(match size <= MODEST.max(GROWTH * written) {
            true => outlined,
            false => reach.inline_up_to(SMALL, &synchronising).0,
        })
    }

    fn reach(&mut self, program: &Program, kernel: Symbol, budget: &Budget) -> Result<Reach> {
        let mut reach = Reach::default();
        let mut finished = FxHashMap::from_iter([(kernel, false)]);
        let mut path = vec![(kernel, self.summary(program, kernel, budget)?, 0)];
        while let Some((function, summary, next)) = path.pop() {
            budget.spend(16)?;
            let Some(&callee) = summary.callees.get(next) else {
                finished.insert(function, true);
                reach.order.push((function, summary));
                continue;
            };
            path.push((function, summary, next + 1));
            reach.callers.entry(callee).or_default().push(function);
            match finished.get(&callee) {
                Some(true) => {}
                Some(false) => _ = reach.recursive.insert(callee),
                None => {
                    finished.insert(callee, false);
                    path.push((callee, self.summary(program, callee, budget)?, 0));
                }
            }
        }
        Ok(reach)
    }

    fn summary(&mut self, program: &Program, of: Symbol, budget: &Budget) -> Result<Rc<Summary>> {
        if let Some(summary) = self.summaries.get(&of) {
            return Ok(summary.clone());
        }
        let (module, mut variables) = (program.module(of.module), FxHashSet::default());
        let mut summary = Summary {
            size: 0,
            synchronises: false,
            callees: Vec::new(),
        };
        for inst in module.body(module.function(of.id)?) {
            match (inst.op(), inst.operands) {
                (Some(Op::FunctionCall), &[_, _, id, ..]) => {
                    summary.callees.extend(program.resolve(Symbol { id, ..of }));
                }
                (Some(Op::FunctionPointerCallINTEL), [_, _, _, arguments @ ..]) => {
                    let candidates = self.candidates(arguments.len());
                    budget.spend(16 * candidates.len())?;
                    summary.callees.extend(candidates.iter());
                }
                (Some(op), _) => summary.synchronises |= synchronises(op),
                (None, _) => {}
            }
            summary.size += size(module, inst, &mut variables);
        }
        Ok(self.summaries.entry(of).or_insert(summary.into()).clone())
    }
}

impl Reach {
    /// The functions that hold a barrier or a collective, or call one that does.
    fn synchronising(&self) -> FxHashSet<Symbol> {
        let holders = self.order.iter().filter(|(_, own)| own.synchronises);
        let mut pending: Vec<_> = holders.map(|&(function, _)| function).collect();
        let mut found = FxHashSet::default();
        while let Some(function) = pending.pop() {
            if found.insert(function) {
                pending.extend(self.callers.get(&function).into_iter().flatten());
            }
        }
        found
    }

    /// What stays a subroutine if nothing above `largest` is copied, and the size of all the code.
    fn inline_up_to(
        &self,
        largest: u64,
        synchronising: &FxHashSet<Symbol>,
    ) -> (FxHashSet<Symbol>, u64) {
        let (mut outlined, mut total) = (FxHashSet::default(), 0u64);
        // The size and the depth of each function that is inlined.
        let mut inlined = FxHashMap::<Symbol, (u64, usize)>::default();
        for (function, summary) in &self.order {
            let (mut size, mut depth) = (summary.size, 1);
            for callee in &summary.callees {
                let (more, below) = inlined.get(callee).unwrap_or(&(INSTRUCTION, 0));
                (size, depth) = (size.saturating_add(*more), depth.max(below + 1));
            }
            let calls = self.callers.get(function).map_or(0, Vec::len);
            let suits = (size <= largest || calls == 1)
                && depth < DEPTH
                && !self.recursive.contains(function);
            if suits || synchronising.contains(function) {
                inlined.insert(*function, (size, depth));
            } else {
                outlined.insert(*function);
            }
            if calls == 0 || outlined.contains(function) {
                total = total.saturating_add(size);
            }
        }
        (outlined, total)
    }
}

fn synchronises(op: Op) -> bool {
    use Op::*;
    let families = [
        (ControlBarrier, ControlBarrier),
        (ControlBarrierArriveINTEL, ControlBarrierArriveINTEL),
        (GroupWaitEvents, GroupSMax),
        (GroupNonUniformElect, GroupNonUniformQuadSwap),
        (GroupNonUniformRotateKHR, GroupNonUniformRotateKHR),
        (SubgroupShuffleINTEL, SubgroupShuffleXorINTEL),
        (GroupIMulKHR, GroupLogicalXorKHR),
    ];
    let holds = |&(first, last): &(Op, Op)| (first as u32..=last as u32).contains(&(op as u32));
    families.iter().any(holds)
}

/// Unoptimised code mostly moves values in and out of its `variables`, which costs nothing once
/// they are promoted.
fn size(module: &Index, inst: Inst, variables: &mut FxHashSet<Id>) -> u64 {
    use Op::*;
    let is_free = match (inst.op(), inst.operands) {
        (Some(Variable | UntypedVariableKHR), &[_, id, ..]) => variables.insert(id),
        (Some(Bitcast | PtrCastToGeneric | InBoundsPtrAccessChain), &[_, id, from, ..])
            if variables.contains(&from) =>
        {
            variables.insert(id)
        }
        (Some(Load), &[_, _, address, ..]) | (Some(Store), &[address, ..]) => {
            variables.contains(&address)
        }
        // Debug information has no result.
        (Some(ExtInst), &[ty, ..]) => {
            (module.definition(ty)).is_ok_and(|ty| ty.op() == Some(TypeVoid))
        }
        (Some(Bitcast | PtrCastToGeneric | Line | NoLine | LifetimeStart | LifetimeStop), _) => {
            true
        }
        (Some(Label | Branch | FunctionParameter | FunctionCall | Return | ReturnValue), _) => true,
        _ => false,
    };
    if is_free { 1 } else { INSTRUCTION }
}
