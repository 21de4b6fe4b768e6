//! Makes one function of a kernel and its subroutines, for a target that has no call stack.
//!
//! A subroutine is inlined if that leaves the code modest. If not, or if it recurses, it is merged
//! with all that it calls: a call notes its site and jumps, and a return chooses among the sites.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::reverse_postorder;
use super::inline::{Copier, inline};
use super::rewrite::{Rewritten, rewrite};
use super::simplify::simplify;
use crate::Result;
use crate::ir::{
    Access, Binary, BlockId, Builder, Code, Compare, Exit, Function, Op, Ty, Value, Variable,
};
use crate::limits::Budget;

/// Inlining may make this many operations, or this many times those that the functions have.
const MODEST: usize = 4000;
const GROWTH: usize = 16;
/// The stack that recursion has, beyond one frame for each function.
const STACK_BYTES: u64 = 4096;

pub fn flatten(code: Code, budget: &Budget) -> Result<Function> {
    let Code {
        mut main,
        subroutines,
    } = code;
    let calls: Vec<Vec<usize>> = subroutines.iter().map(|f| callees(f).collect()).collect();
    let mut flat = BTreeMap::new();
    for root in BTreeSet::from_iter(callees(&main)) {
        budget.spend(calls.len())?;
        let reached = reverse_postorder(root, &calls);
        flat.insert(root, flatten_one(&subroutines, &calls, &reached, budget)?);
    }
    inline_calls(&mut main, &flat, budget)?;
    Ok(main)
}

fn callees(function: &Function) -> impl Iterator<Item = usize> {
    (function.operations()).filter_map(|value| match function[value].op {
        Op::Subroutine(index) => Some(index as usize),
        _ => None,
    })
}

fn inline_calls(
    function: &mut Function,
    flat: &BTreeMap<usize, Function>,
    budget: &Budget,
) -> Result<()> {
    rewrite(function, budget, |b, _, def| {
        Ok(match def.op {
            Op::Subroutine(index) => inline(b, &flat[&(index as usize)], &def.args, None).into(),
            _ => Rewritten::Kept,
        })
    })
}

/// `reached` begins with the subroutine to flatten, and has callers before their callees.
fn flatten_one(
    subroutines: &[Function],
    calls: &[Vec<usize>],
    reached: &[usize],
    budget: &Budget,
) -> Result<Function> {
    let (mut sizes, mut written, mut recurses) = (BTreeMap::new(), 0, false);
    for &index in reached.iter().rev() {
        let own = subroutines[index].operations().count();
        budget.spend(8 * own)?;
        recurses |= calls[index].iter().any(|call| !sizes.contains_key(call));
        let below = calls[index].iter().filter_map(|call| sizes.get(call));
        sizes.insert(index, below.copied().fold(own, usize::saturating_add));
        written += own;
    }
    if recurses || sizes[&reached[0]] > MODEST.max(GROWTH * written) {
        let mut merged = Merger::merge(subroutines, reached, recurses);
        simplify(&mut merged, budget)?;
        return Ok(merged);
    }
    let mut flat = BTreeMap::new();
    for &index in reached.iter().rev() {
        let mut function = subroutines[index].clone();
        inline_calls(&mut function, &flat, budget)?;
        flat.insert(index, function);
    }
    Ok(flat.remove(&reached[0]).unwrap_or_default())
}

/// Where one call of a function keeps something.
#[derive(Clone, Copy)]
enum Slot {
    Variable(Value),
    /// An offset into the frame at the top of the stack.
    Stacked(u64),
}

struct Frame {
    entry: BlockId,
    /// The number of the call to return from.
    site: Slot,
    params: Vec<Slot>,
    variables: BTreeMap<u32, Slot>,
    /// The values that are used in another block, or after a call.
    saved: BTreeMap<Value, Slot>,
    size: u64,
}

struct Stack {
    memory: Value,
    /// The variable that holds the offset of the top frame.
    top: Value,
    size: u64,
}

struct Merger {
    b: Builder,
    frames: BTreeMap<usize, Frame>,
    stack: Option<Stack>,
    /// For each function, the blocks that follow its calls.
    sites: BTreeMap<usize, Vec<BlockId>>,
}

impl Merger {
    fn merge(subroutines: &[Function], reached: &[usize], recurses: bool) -> Function {
        let mut b = Builder::new(Function::default());
        let functions = || reached.iter().map(|&index| (index, &subroutines[index]));
        let variables = functions().flat_map(|(_, function)| function.live_variables());
        let align = variables.fold(8, |most, (_, variable)| variable.align.max(most));
        let frame = |(index, function)| (index, Frame::new(&mut b, function, recurses, align));
        let frames: BTreeMap<_, _> = functions().map(frame).collect();
        let stack = recurses.then(|| {
            let size = STACK_BYTES + frames.values().map(|frame| frame.size).sum::<u64>();
            let (memory, top, zero) = (
                b.variable(size, align),
                b.variable(8, 8),
                b.constant(Ty::U64, 0),
            );
            b.store(top, zero, Access::aligned(8));
            Stack { memory, top, size }
        });
        let params = subroutines[reached[0]].params.iter();
        let args: Vec<_> = params.map(|&ty| b.parameter(ty)).collect();
        let mut this = Self {
            b,
            frames,
            stack,
            sites: BTreeMap::new(),
        };
        this.enter(reached[0], &args);
        this.b.end(Exit::Return);
        let ends = Vec::from_iter(functions().map(|(index, function)| this.copy(index, function)));
        for (&index, end) in reached.iter().zip(ends) {
            end.into_iter().for_each(|end| this.leave(index, end));
        }
        this.b.function
    }

    /// Gives the block that returns, which has no exit yet.
    fn copy(&mut self, index: usize, function: &Function) -> Option<BlockId> {
        let (mut copier, mut end) = (
            Copier::new(&mut self.b, function, self.frames[&index].entry),
            None,
        );
        for (id, block) in function.blocks.iter().enumerate() {
            self.b.block = copier.blocks[id];
            for value in block.values() {
                let def = &function[value];
                let operand = |&arg| self.operand(index, function, &copier, arg);
                let args: Vec<_> = def.args.iter().map(operand).collect();
                let copy = match def.op {
                    Op::Subroutine(callee) => {
                        self.call(index, callee as usize, &args);
                        continue;
                    }
                    Op::Param => copier.get(&mut self.b, value),
                    _ => copier.operation(&mut self.b, value, &args),
                };
                if let Some(&slot) = self.frames[&index].saved.get(&value) {
                    self.store(slot, copy);
                }
            }
            let mut exit = copier.retarget(&block.exit);
            exit.replace_uses(|value| self.operand(index, function, &copier, value));
            match exit {
                Exit::Return => end = Some(self.b.block),
                exit => self.b.end(exit),
            }
        }
        end
    }

    fn operand(&mut self, index: usize, function: &Function, copier: &Copier, of: Value) -> Value {
        let (frame, def) = (&self.frames[&index], &function[of]);
        match def.op {
            Op::Parameter(param) => self.load(frame.params[param as usize], def.ty),
            Op::Variable(variable) => self.address(frame.variables[&variable]),
            _ if let Some(&slot) = frame.saved.get(&of) => self.load(slot, def.ty),
            _ => copier.get(&mut self.b, of),
        }
    }

    fn call(&mut self, caller: usize, callee: usize, args: &[Value]) {
        let [kept, needed] = [caller, callee].map(|index| self.frames[&index].size);
        if let Some((top, size)) = self.move_top(Binary::Add, kept) {
            let fits = self.b.compare_with(Compare::Le, top, size - needed);
            // The other block traps.
            self.b.branch(fits);
        }
        self.enter(callee, args);
        self.move_top(Binary::Sub, kept);
    }

    /// Gives the new top and the size of the stack, if there is one.
    fn move_top(&mut self, direction: Binary, bytes: u64) -> Option<(Value, u64)> {
        let (Stack { top, size, .. }, b) = (self.stack.as_ref()?, &mut self.b);
        let old = b.load(Ty::U64, *top, Access::aligned(8));
        let new = b.binary_with(direction, old, bytes);
        b.store(*top, new, Access::aligned(8));
        Some((new, *size))
    }

    /// Jumps to a function, and leaves the builder where that returns to.
    fn enter(&mut self, callee: usize, args: &[Value]) {
        let (sites, next) = (self.sites.entry(callee).or_default(), self.b.new_block());
        let number = self.b.constant(Ty::U32, sites.len() as u64);
        sites.push(next);
        for (position, &arg) in args.iter().enumerate() {
            self.store(self.frames[&callee].params[position], arg);
        }
        self.store(self.frames[&callee].site, number);
        self.b.jump(self.frames[&callee].entry);
        self.b.block = next;
    }

    fn leave(&mut self, index: usize, end: BlockId) {
        self.b.block = end;
        let site = self.load(self.frames[&index].site, Ty::U32);
        let Some((&last, others)) = self.sites[&index].split_last() else {
            return;
        };
        for (&next, number) in others.iter().zip(0..) {
            let is_meant = self.b.compare_with(Compare::Eq, site, number);
            let otherwise = self.b.branch(is_meant);
            self.b.jump(next);
            self.b.block = otherwise;
        }
        self.b.jump(last);
    }

    fn address(&mut self, slot: Slot) -> Value {
        match (slot, &self.stack) {
            (Slot::Variable(address), _) => address,
            (Slot::Stacked(offset), Some(stack)) => {
                let top = self.b.load(Ty::U64, stack.top, Access::aligned(8));
                let frame = self.b.offset(stack.memory, top);
                self.b.offset_by(frame, offset)
            }
            (Slot::Stacked(_), None) => unreachable!("frames are stacked only on a stack"),
        }
    }

    fn load(&mut self, slot: Slot, ty: Ty) -> Value {
        let address = self.address(slot);
        self.b.load(ty, address, Access::aligned(ty.size()))
    }

    fn store(&mut self, slot: Slot, value: Value) {
        let (address, size) = (self.address(slot), self.b.ty(value).size());
        self.b.store(address, value, Access::aligned(size));
    }
}

impl Frame {
    fn new(b: &mut Builder, function: &Function, is_stacked: bool, frame_align: u64) -> Self {
        let (entry, mut end) = (b.new_block(), 0u64);
        let mut slot = |Variable { size, align }| match is_stacked {
            true => {
                end = end.next_multiple_of(align) + size;
                Slot::Stacked(end - size)
            }
            false => Slot::Variable(b.variable(size, align)),
        };
        let scalar = |ty: Ty| Variable {
            size: ty.size(),
            align: ty.size(),
        };
        let site = slot(scalar(Ty::U32));
        let params = function.params.iter().map(|&ty| slot(scalar(ty))).collect();
        let variables = (function.live_variables())
            .map(|(index, variable)| (index, slot(variable)))
            .collect();
        let saved = (far_used(function).into_iter())
            .map(|value| (value, slot(scalar(function[value].ty))))
            .collect();
        Self {
            entry,
            site,
            params,
            variables,
            saved,
            size: end.next_multiple_of(frame_align),
        }
    }
}

/// The values that are used past the end of their block, or past a call.
fn far_used(function: &Function) -> Vec<Value> {
    let (mut stretch, mut homes) = (0, vec![None; function.defs.len()]);
    let mut found = Vec::new();
    for block in &function.blocks {
        stretch += 1;
        let is_far = |home: Option<u32>, stretch| home.is_some_and(|home| home != stretch);
        for value in block.values() {
            let def = &function[value];
            found.extend(
                def.args
                    .iter()
                    .filter(|arg| is_far(homes[arg.index()], stretch)),
            );
            homes[value.index()] = Some(stretch);
            stretch += u32::from(matches!(def.op, Op::Subroutine(_)));
        }
        found.extend((block.exit.uses()).filter(|used| is_far(homes[used.index()], stretch)));
    }
    found.sort_unstable();
    found.dedup();
    found
}
