//! Turns any control flow into nested selections and loops, without copying a block.
//!
//! With each loop taken as one unit, the graph has no cycles. A unit that one branch leads to goes
//! inside that branch. Any other goes after its immediate dominator, so that lanes which parted
//! meet there. If lanes that are bound elsewhere pass by too, it is guarded by a flag, which the
//! edges to it raise. The entries of an irreducible loop are guarded in the same way, and so is a
//! jump out of several loops at once.

mod latches;

use std::collections::BTreeSet;
use std::mem;

use super::graph::{Dominators, Edges, reverse_postorder};
use super::loops::{Loops, Unit};
use crate::Result;
use crate::ir::{BlockId, Exit, Function, Value};
use crate::limits::Budget;

/// Past this depth every block is guarded instead of nested. A long switch would go far deeper.
const NESTING: usize = 48;

/// A variable of one bit, which is false at first.
pub type Flag = usize;

#[derive(Clone, Copy, Debug)]
pub enum Condition {
    Value(Value),
    Flag(Flag),
}

#[derive(Debug)]
pub enum Statement {
    /// A block's operations, without its exit.
    Block(BlockId),
    /// Passes the arguments of one of a block's edges.
    Pass(BlockId, usize),
    Set(Flag, bool),
    If(Condition, [Vec<Statement>; 2]),
    /// Its end is never reached.
    Loop(Vec<Statement>),
    Break,
    Continue,
    /// Ends the function, at a block that returns or traps.
    Return,
}

pub struct Structure {
    pub body: Vec<Statement>,
    /// For each flag, whether anything tests it. Setting any other does nothing.
    pub is_tested: Vec<bool>,
    pub has_loops: bool,
}

/// It may add empty blocks, and leaves them out of order.
pub fn structure(function: &mut Function, budget: &Budget) -> Result<Structure> {
    latches::separate(function, budget)?;
    let loops = Loops::find(function, budget)?;
    let units = loops.enclosing.len();
    let (forward, backward) = acyclic_graph(function, &loops, budget)?;
    let dominators = Dominators::new(0, &forward, &backward, budget)?;
    let mut dominated = vec![Vec::new(); units];
    for unit in reverse_postorder(0, &forward) {
        if let Some(parent) = dominators.parent[unit] {
            dominated[parent].push(unit);
        }
    }
    let mut arranger = Arranger {
        function,
        loops,
        backward,
        dominated,
        is_tested: vec![false; units],
        current_loop: None,
        exits: BTreeSet::new(),
        budget,
    };
    Ok(Structure {
        body: arranger.sequence(vec![0], [0].into(), 0)?.statements,
        is_tested: arranger.is_tested,
        has_loops: units > function.blocks.len(),
    })
}

/// The edges between the units of each loop's body, and from each loop to its entries, both ways.
fn acyclic_graph(function: &Function, loops: &Loops, budget: &Budget) -> Result<(Edges, Edges)> {
    let mut forward = vec![Vec::new(); loops.enclosing.len()];
    let mut backward = forward.clone();
    let mut connect = |from: Unit, to: Unit| {
        forward[from].push(to);
        backward[to].push(from);
    };
    for (from, block) in function.blocks.iter().enumerate() {
        budget.spend(4 * loops.outwards(from).count())?;
        if let Some(unit) = loops.enclosing[from].filter(|_| loops.is_entry[from]) {
            connect(unit, from);
        }
        for to in block.successors() {
            let to = match loops.entered(from, to) {
                None if loops.is_entry[to] => continue,
                entered => entered.unwrap_or(to),
            };
            let is_sibling = |&unit: &Unit| loops.enclosing[unit] == loops.enclosing[to];
            connect(loops.outwards(from).find(is_sibling).unwrap_or(from), to);
        }
    }
    Ok((forward, backward))
}

#[derive(Default)]
struct Sequence {
    statements: Vec<Statement>,
    /// Where the lanes that reach its end are bound.
    pending: BTreeSet<Unit>,
}

/// How lanes get from the current loop's body to a block.
enum Route {
    Within(Unit),
    Continue,
    Break,
}

/// Each unit's flag has the unit's number.
struct Arranger<'a> {
    function: &'a Function,
    loops: Loops,
    backward: Edges,
    /// The units that each one immediately dominates, in the order in which they may run.
    dominated: Vec<Vec<Unit>>,
    is_tested: Vec<bool>,
    current_loop: Option<Unit>,
    /// The blocks that the current loop is left for.
    exits: BTreeSet<BlockId>,
    budget: &'a Budget,
}

impl Arranger<'_> {
    /// Arranges `units` and all that they dominate, for lanes that are bound for `pending`.
    fn sequence(
        &mut self,
        mut units: Vec<Unit>,
        pending: BTreeSet<Unit>,
        depth: usize,
    ) -> Result<Sequence> {
        let mut sequence = Sequence {
            statements: Vec::new(),
            pending,
        };
        units.reverse();
        while let Some(unit) = units.pop() {
            sequence.pending.remove(&unit);
            let is_guarded = !sequence.pending.is_empty();
            let mut code = Sequence::default();
            let followers = match is_guarded && depth < NESTING {
                true => {
                    code = self.sequence(vec![unit], [unit].into(), depth + 1)?;
                    Vec::new()
                }
                false => self.place(unit, &mut code, depth)?,
            };
            self.budget.spend(16 + code.pending.len())?;
            // This is so already, but saying it keeps the flags out of a loop's carried values.
            let lowered = followers.iter().map(|&unit| Statement::Set(unit, false));
            sequence.statements.extend(lowered);
            sequence.pending.extend(code.pending);
            match is_guarded {
                true => sequence.statements.push(self.guard(unit, code.statements)),
                false => sequence.statements.extend(code.statements),
            }
            units.extend(followers.into_iter().rev());
        }
        Ok(sequence)
    }

    fn guard(&mut self, flag: Flag, statements: Vec<Statement>) -> Statement {
        self.is_tested[flag] = true;
        Statement::If(Condition::Flag(flag), [statements, Vec::new()])
    }

    /// Writes a unit, and gives those of the units that it dominates which must follow it.
    fn place(&mut self, unit: Unit, code: &mut Sequence, depth: usize) -> Result<Vec<Unit>> {
        let mut followers = mem::take(&mut self.dominated[unit]);
        code.statements.push(Statement::Set(unit, false));
        let Some(block) = self.function.blocks.get(unit) else {
            let is_inside = |other: &mut Unit| self.loops.enclosing[*other] == Some(unit);
            let inside = followers.extract_if(.., is_inside).collect();
            self.place_loop(unit, inside, code, depth)?;
            return Ok(followers);
        };
        code.statements.push(Statement::Block(unit));
        match block.exit {
            Exit::Return | Exit::Trap => code.statements.push(Statement::Return),
            Exit::Jump(_) => self.take_edge(unit, 0, code),
            Exit::Branch(condition, _) => {
                let mut arms = [Vec::new(), Vec::new()];
                for (index, statements) in arms.iter_mut().enumerate() {
                    let mut arm = Sequence::default();
                    self.take_edge(unit, index, &mut arm);
                    if let Some(&next) = arm.pending.first()
                        && self.backward[next].len() == 1
                        && depth < NESTING
                    {
                        followers.retain(|&follower| follower != next);
                        let nested = self.sequence(vec![next], arm.pending, depth + 1)?;
                        arm.statements.extend(nested.statements);
                        arm.pending = nested.pending;
                    }
                    code.pending.extend(arm.pending);
                    *statements = arm.statements;
                }
                let condition = Condition::Value(condition);
                code.statements.push(Statement::If(condition, arms));
            }
        }
        Ok(followers)
    }

    fn place_loop(
        &mut self,
        unit: Unit,
        inside: Vec<Unit>,
        code: &mut Sequence,
        depth: usize,
    ) -> Result<()> {
        let is_entry = |unit: &Unit| self.loops.is_entry.get(*unit) == Some(&true);
        let entries = inside.iter().copied().filter(is_entry).collect();
        let outer = (self.current_loop.replace(unit), mem::take(&mut self.exits));
        let body = self.sequence(inside, entries, depth + 1)?;
        self.current_loop = outer.0;
        let exits = mem::replace(&mut self.exits, outer.1);
        code.statements.push(Statement::Loop(body.statements));

        for &to in &exits {
            let mut onward = Sequence::default();
            self.head_for(to, &mut onward);
            code.pending.extend(onward.pending);
            match exits.len() > 1 && !onward.statements.is_empty() {
                true => code.statements.push(self.guard(to, onward.statements)),
                false => code.statements.extend(onward.statements),
            }
        }
        Ok(())
    }

    fn take_edge(&mut self, from: BlockId, index: usize, code: &mut Sequence) {
        let to = self.function.blocks[from].exit.edges()[index].to;
        code.statements.push(Statement::Pass(from, index));
        let raised = self.loops.entered(from, to).into_iter().chain([to]);
        (code.statements).extend(raised.map(|flag| Statement::Set(flag, true)));
        self.head_for(to, code);
    }

    fn head_for(&mut self, to: BlockId, code: &mut Sequence) {
        match self.route(to) {
            Route::Within(unit) => _ = code.pending.insert(unit),
            Route::Continue => code.statements.push(Statement::Continue),
            Route::Break => {
                self.exits.insert(to);
                code.statements.push(Statement::Break);
            }
        }
    }

    fn route(&self, to: BlockId) -> Route {
        let (enclosing, here) = (&self.loops.enclosing, self.current_loop);
        match enclosing[to] {
            around if around == here && self.loops.is_entry[to] => Route::Continue,
            around if around == here => Route::Within(to),
            Some(inner) if enclosing[inner] == here => Route::Within(inner),
            _ => Route::Break,
        }
    }
}
