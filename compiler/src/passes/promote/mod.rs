//! Turns private variables into SSA values, by Cytron's algorithm, and folds what that uncovers.
//!
//! Unoptimised code keeps everything in variables, and so would seem to differ for every work-item.

mod slots;

use std::mem;

use super::graph::{Dominators, predecessors};
use crate::Result;
use crate::ir::{Access, Binary, BlockId, Builder, Def, Function, Op, Ty, Value};
use crate::limits::Budget;
use slots::{Place, Slots};

/// Returns whether there was anything to promote. The function then needs simplifying.
pub fn promote(function: &mut Function, budget: &Budget) -> Result<bool> {
    budget.spend(function.defs.len())?;
    let slots = Slots::find(function, budget)?;
    if slots.all.is_empty() {
        return Ok(false);
    }
    let dominators = Dominators::from_entry(function, budget)?;
    let mut renamer = Renamer {
        merged: merge_points(function, &slots, &dominators, budget)?,
        replacements: (0..function.defs.len() as u32).map(Value).collect(),
        current: vec![None; slots.all.len()],
        overwritten: Vec::new(),
        b: Builder::new(mem::take(function)),
        slots,
        budget,
    };
    // The blocks that dominate the current one, each with the length of `overwritten` before it.
    let mut path: Vec<(BlockId, usize)> = Vec::new();
    for block in dominators.preorder() {
        while let Some((_, length)) = path.pop_if(|(above, _)| !dominators.dominates(*above, block))
        {
            for (slot, earlier) in renamer.overwritten.drain(length..).rev() {
                renamer.current[slot] = earlier;
            }
        }
        path.push((block, renamer.overwritten.len()));
        renamer.block(block)?;
    }
    *function = renamer.b.function;
    Ok(true)
}

/// For each block, the slots that need a parameter there.
fn merge_points(
    function: &Function,
    slots: &Slots,
    dominators: &Dominators,
    budget: &Budget,
) -> Result<Vec<Vec<usize>>> {
    let mut writers = vec![Vec::new(); slots.all.len()];
    let mut outlives_block = vec![false; slots.all.len()];
    for (id, block) in function.blocks.iter().enumerate() {
        for &value in &block.body {
            let [read, written] = slots.touched_by(function, &function[value]);
            read.for_each(|slot| outlives_block[slot] |= writers[slot].last() != Some(&id));
            written.for_each(|slot| writers[slot].push(id));
        }
    }
    let frontiers = dominators.frontiers(&predecessors(function), budget)?;
    let mut merged = vec![Vec::new(); function.blocks.len()];
    for (slot, mut pending) in writers.into_iter().enumerate() {
        while let Some(block) = pending.pop().filter(|_| outlives_block[slot]) {
            for &join in &frontiers[block] {
                budget.spend(8)?;
                if merged[join].last() != Some(&slot) {
                    merged[join].push(slot);
                    pending.push(join);
                }
            }
        }
    }
    Ok(merged)
}

struct Renamer<'a> {
    b: Builder,
    slots: Slots,
    budget: &'a Budget,
    merged: Vec<Vec<usize>>,
    /// What stands for each of the function's earlier values.
    replacements: Vec<Value>,
    /// What each slot holds, if it has been written.
    current: Vec<Option<Value>>,
    overwritten: Vec<(usize, Option<Value>)>,
}

impl Renamer<'_> {
    fn block(&mut self, block: BlockId) -> Result<()> {
        self.b.block = block;
        for slot in self.merged[block].clone() {
            let param = self.b.param(block, self.slots.all[slot].ty);
            self.set(slot, param);
        }
        for value in mem::take(&mut self.b.function.blocks[block].body) {
            let before = self.b.function.defs.len();
            self.operation(value);
            self.budget
                .spend(1 + 8 * (self.b.function.defs.len() - before))?;
        }
        let mut exit = mem::take(&mut self.b.function.blocks[block].exit);
        exit.replace_uses(|value| self.replacements[value.index()]);
        for edge in exit.edges_mut() {
            self.budget.spend(4 * self.merged[edge.to].len())?;
            for slot in self.merged[edge.to].clone() {
                edge.args.push(self.get(slot));
            }
        }
        self.b.end_folded(exit);
        Ok(())
    }

    fn operation(&mut self, value: Value) {
        let mut def = self.b.function[value].clone();
        // The places are those of the earlier values, so they are looked up first.
        let [first, second] = [0, 1].map(|at| self.slots.place(*def.args.get(at)?));
        (def.args.iter_mut()).for_each(|arg| *arg = self.replacements[arg.index()]);
        self.b.origin = def.origin;
        match (def.op, first, second) {
            (Op::Offset, Some(_), _) => {}
            (Op::Load(_), Some(from), _) => {
                self.replacements[value.index()] = self.read(from, def.ty)
            }
            (Op::Store(_), Some(to), _) => self.write(to, def.args[1]),
            (Op::Fill(_), Some(to), _) => self.fill(&def, to),
            (Op::Copy(access), Some(to), from) => self.copy_in(&def, access, to, from),
            (Op::Copy(access), None, Some(from)) => self.copy_out(&def, access, from),
            _ if self.may_fold(value, &def)
                && let Some(rebuilt) = self.b.rebuild(&def, &def.args) =>
            {
                self.replacements[value.index()] = rebuilt;
            }
            _ => {
                self.b.function.defs[value.index()] = def;
                self.b.function.blocks[self.b.block].body.push(value);
            }
        }
    }

    fn may_fold(&self, value: Value, new: &Def) -> bool {
        let function = &self.b.function;
        let is_constant = |&arg| function.constant(arg).is_some();
        function[value].args != new.args || new.args.first().is_some_and(is_constant)
    }

    fn get(&mut self, slot: usize) -> Value {
        self.current[slot].unwrap_or_else(|| self.b.constant(self.slots.all[slot].ty, 0))
    }

    fn set(&mut self, slot: usize, value: Value) {
        let value = self.b.bitcast(value, self.slots.all[slot].ty);
        let earlier = self.current[slot].replace(value);
        self.overwritten.push((slot, earlier));
    }

    fn read(&mut self, place: Place, ty: Ty) -> Value {
        let mut whole = self.b.constant(ty.as_integer(), 0);
        for slot in self.slots.overlapping(place, ty.size()) {
            let start = self.slots.all[slot].place.offset;
            let held = self.get(slot);
            let piece = self.extract(held, place.offset.saturating_sub(start), ty);
            let bits = 8 * start.saturating_sub(place.offset);
            let placed = self.b.binary_with(Binary::Shl, piece, bits);
            whole = self.b.binary(Binary::Or, placed, whole);
        }
        self.b.bitcast(whole, ty)
    }

    /// Every access begins and ends between slots, so this replaces each one whole.
    fn write(&mut self, place: Place, value: Value) {
        for slot in self.slots.overlapping(place, self.b.ty(value).size()) {
            let slots::Slot { place: start, ty } = self.slots.all[slot];
            let piece = self.extract(value, start.offset - place.offset, ty);
            self.set(slot, piece);
        }
    }

    /// The bytes of a value from `skipped` on, as an integer the size of `ty`.
    fn extract(&mut self, value: Value, skipped: u64, ty: Ty) -> Value {
        let bits = self.b.encode(value);
        let shifted = self.b.binary_with(Binary::Shr, bits, 8 * skipped);
        self.b.resize(shifted, ty.as_integer())
    }

    /// Each slot in a copy or a fill, with its distance from the start and its type.
    fn span(&self, bulk: &Def, start: Place) -> Vec<(usize, u64, Ty)> {
        let size = slots::size(&self.b.function, bulk).unwrap_or(0);
        let describe = |number| {
            let slots::Slot { place, ty } = self.slots.all[number];
            (number, place.offset - start.offset, ty)
        };
        self.slots.overlapping(start, size).map(describe).collect()
    }

    fn fill(&mut self, fill: &Def, to: Place) {
        for (slot, _, ty) in self.span(fill, to) {
            let filler = self.b.join(&vec![fill.args[1]; ty.size() as usize], ty);
            self.set(slot, filler);
        }
    }

    fn copy_in(&mut self, copy: &Def, access: Access, to: Place, from: Option<Place>) {
        let mut values = Vec::new();
        for (slot, offset, ty) in self.span(copy, to) {
            values.push(match from {
                Some(from) => (slot, self.read(from.plus(offset), ty)),
                None => {
                    let address = self.b.offset_by(copy.args[1], offset);
                    (slot, self.b.load(ty, address, access.at(offset)))
                }
            });
        }
        (values.into_iter()).for_each(|(slot, value)| self.set(slot, value));
    }

    fn copy_out(&mut self, copy: &Def, access: Access, from: Place) {
        for (slot, offset, _) in self.span(copy, from) {
            let (address, value) = (self.b.offset_by(copy.args[0], offset), self.get(slot));
            self.b.store(address, value, access.at(offset));
        }
    }
}
