//! Cuts a huge function into subroutines, as a C compiler's time grows faster than a function does.
//!
//! A piece is a run of blocks that is entered only at its first. That block becomes a call, which
//! passes the values that the piece uses, and then loads those that it defines and the way it left.

use std::mem;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::graph::{Edges, predecessors};
use super::simplify::{reorder, simplify};
use crate::Result;
use crate::ir::{
    Access, Block, BlockId, Builder, Code, Compare, Edge, Exit, Function, Op, Ty, Value,
};
use crate::limits::Budget;

/// What a branch costs a C compiler, where an operation costs 1.
const BRANCH: usize = 40;
/// The cost of a piece, at most and at least.
const LARGEST_PIECE: usize = 1000;
const SMALLEST_PIECE: usize = 100;
/// Each result has a word of the variable that all pieces share. The first is the way out.
const WORD: u64 = 8;

/// Cuts up each function that costs more than `limit`.
pub fn outline(code: &mut Code, limit: usize, budget: &Budget) -> Result<()> {
    let mut pieces = Vec::new();
    let first = code.subroutines.len();
    for function in std::iter::once(&mut code.main).chain(&mut code.subroutines) {
        if function.blocks.iter().map(cost).sum::<usize>() <= limit {
            continue;
        }
        split_blocks(function);
        let ranges = choose_pieces(function, budget)?;
        let mut cutter = Cutter::new(mem::take(function), &ranges);
        for range in ranges {
            let mut piece = cutter.cut(range, (first + pieces.len()) as u32);
            simplify(&mut piece, budget)?;
            pieces.push(piece);
        }
        *function = cutter.b.function;
        simplify(function, budget)?;
    }
    code.subroutines.extend(pieces);
    Ok(())
}

fn cost(block: &Block) -> usize {
    1 + block.body.len() + BRANCH * usize::from(block.exit.condition().is_some())
}

/// Leaves no block too long for a piece, and nothing else in those that must stay.
fn split_blocks(function: &mut Function) {
    for id in 0..function.blocks.len() {
        let stays = usize::from(function.synchroniser(id).is_some());
        let moved = function.blocks[id].body.split_off(stays);
        let (exit, mut last) = (mem::take(&mut function.blocks[id].exit), id);
        for body in moved.chunks(SMALLEST_PIECE).chain([&[][..]]) {
            function.blocks[last].exit = Exit::Jump(function.blocks.len().into());
            last = function.blocks.len();
            function.blocks.push(Block {
                body: body.into(),
                ..Block::default()
            });
        }
        function.blocks[last].exit = exit;
    }
    reorder(function);
}

fn choose_pieces(function: &Function, budget: &Budget) -> Result<Vec<Range<BlockId>>> {
    let (predecessors, mut pieces, mut start) = (predecessors(function), Vec::new(), 0);
    while start < function.blocks.len() {
        let piece = longest_piece(function, &predecessors, start, budget)?;
        start = piece.as_ref().map_or(start + 1, |piece| piece.end);
        pieces.extend(piece);
    }
    Ok(pieces)
}

fn longest_piece(
    function: &Function,
    predecessors: &Edges,
    start: BlockId,
    budget: &Budget,
) -> Result<Option<Range<BlockId>>> {
    let (mut longest, mut total, mut must_reach) = (None, 0, start);
    for (id, block) in function.blocks.iter().enumerate().skip(start) {
        let sources = if id == start {
            &[][..]
        } else {
            &predecessors[id]
        };
        budget.spend(1 + sources.len())?;
        total += cost(block);
        if total > LARGEST_PIECE
            || function.synchroniser(id).is_some()
            || matches!(block.exit, Exit::Return)
            || sources.iter().any(|&source| source < start)
        {
            break;
        }
        // A loop is in the piece whole, or not at all.
        must_reach = sources.iter().copied().fold(must_reach, BlockId::max);
        if id >= must_reach && total >= SMALLEST_PIECE {
            longest = Some(start..id + 1);
        }
    }
    Ok(longest)
}

/// The function that is being cut up.
struct Cutter {
    b: Builder,
    /// Whether each value is used outside the piece that defines it.
    is_result: Vec<bool>,
    results: Value,
}

/// The subroutine that is being made.
struct Piece {
    b: Builder,
    /// What stands for each of the caller's values.
    values: FxHashMap<Value, Value>,
    arguments: Vec<Value>,
    results: Vec<Value>,
    exits: Vec<Edge>,
}

impl Cutter {
    fn new(function: Function, pieces: &[Range<BlockId>]) -> Self {
        let mut piece_of = vec![None; function.blocks.len()];
        let mut home = vec![None; function.defs.len()];
        for (piece, id) in
            (pieces.iter()).flat_map(|piece| piece.clone().map(move |id| (piece, id)))
        {
            piece_of[id] = Some(piece.start);
            (function.blocks[id].values()).for_each(|value| home[value.index()] = piece_of[id]);
        }
        let mut is_result = vec![false; function.defs.len()];
        for (id, block) in function.blocks.iter().enumerate() {
            let edges = block.exit.edges().iter();
            let passed = edges.flat_map(|edge| edge.args.iter().map(|&arg| (arg, edge.to)));
            for (value, user) in function.uses(id).map(|value| (value, id)).chain(passed) {
                is_result[value.index()] |= home[value.index()] != piece_of[user];
            }
        }
        let mut b = Builder::new(function);
        let results = b.variable(WORD, WORD);
        Self {
            b,
            is_result,
            results,
        }
    }

    fn cut(&mut self, range: Range<BlockId>, number: u32) -> Function {
        let blocks = &mut self.b.function.blocks[range.clone()];
        let blocks: Vec<_> = blocks.iter_mut().map(mem::take).collect();
        // The piece may loop back to its first block, so the call has parameters of its own.
        let params = blocks[0].params.iter();
        let entering = params.map(|&param| self.b.param(range.start, self.b.ty(param)));
        let entering: Vec<_> = entering.collect();
        let piece = self.copy(&blocks, &range, &entering);
        self.b.block = range.start;
        self.call(&piece, number);
        piece.b.function
    }

    /// Block `range.start + n` becomes block `1 + n`.
    fn copy(&self, blocks: &[Block], range: &Range<BlockId>, entering: &[Value]) -> Piece {
        let caller = &self.b.function;
        let mut piece = Piece {
            b: Builder::new(Function {
                may_contract: caller.may_contract,
                ..Function::default()
            }),
            values: FxHashMap::default(),
            arguments: Vec::new(),
            results: Vec::new(),
            exits: Vec::new(),
        };
        for block in blocks {
            let id = piece.b.new_block();
            for &param in &block.params {
                piece
                    .values
                    .insert(param, piece.b.param(id, caller[param].ty));
            }
        }
        let (results, end) = (piece.import(caller, self.results), piece.b.new_block());
        piece.b.function.blocks[end].exit = Exit::Return;
        let args = entering.iter().map(|&value| piece.import(caller, value));
        let args = args.collect();
        piece.b.end(Exit::Jump(Edge { to: 1, args }));
        for (block, id) in blocks.iter().zip(1..) {
            piece.b.block = id;
            block
                .body
                .iter()
                .for_each(|&value| piece.copy(caller, value));
            for value in block.values().filter(|value| self.is_result[value.index()]) {
                piece.results.push(value);
                let word = piece
                    .b
                    .offset_by(results, WORD * piece.results.len() as u64);
                (piece.b).store(word, piece.values[&value], Access::aligned(WORD));
            }
            let mut exit = block.exit.clone();
            for edge in exit.edges_mut() {
                match range.contains(&edge.to) {
                    true => edge.to = edge.to - range.start + 1,
                    false => *edge = piece.leave(edge, results, end).into(),
                }
            }
            exit.replace_uses(|value| piece.import(caller, value));
            piece.b.function.blocks[id].exit = exit;
        }
        piece
    }

    fn call(&mut self, piece: &Piece, number: u32) {
        let (b, access) = (&mut self.b, Access::aligned(WORD));
        if let Some(variable) = b.function.variables.last_mut() {
            variable.size = variable.size.max(WORD * (1 + piece.results.len() as u64));
        }
        b.push(Op::Subroutine(number), Ty::Void, &piece.arguments);
        for (&value, word) in piece.results.iter().zip(1..) {
            let address = b.offset_by(self.results, WORD * word);
            let loaded = b.load(b.ty(value), address, access);
            // The value keeps its name, so its uses need no change.
            let last = b.function.blocks[b.block].body.last_mut();
            *last.expect("a load was just appended") = value;
            b.function.defs[value.index()] = b.function[loaded].clone();
        }
        let Some((last, others)) = piece.exits.split_last() else {
            return b.end(Exit::Trap);
        };
        let way_out = b.load(Ty::U32, self.results, access);
        for (edge, way) in others.iter().zip(0..) {
            let (taken, next) = (b.compare_with(Compare::Eq, way_out, way), b.new_block());
            b.end(Exit::Branch(taken, [edge.clone(), next.into()]));
            b.block = next;
        }
        b.end(Exit::Jump(last.clone()));
    }
}

impl Piece {
    fn import(&mut self, caller: &Function, value: Value) -> Value {
        let def = &caller[value];
        let is_callers = matches!(def.op, Op::Variable(_) | Op::Argument(_) | Op::Parameter(_));
        *self.values.entry(value).or_insert_with(|| {
            if def.op.is_invariant() && !is_callers {
                return self.b.push(def.op, def.ty, &[]);
            }
            self.arguments.push(value);
            self.b.parameter(def.ty)
        })
    }

    fn copy(&mut self, caller: &Function, value: Value) {
        let def = &caller[value];
        let args: Vec<_> = (def.args.iter().map(|&arg| self.import(caller, arg))).collect();
        let formats = &mut self.b.function.formats;
        let op = match def.op {
            Op::Print(format) => {
                formats.push(caller.formats[format as usize].clone());
                Op::Print(formats.len() as u32 - 1)
            }
            op => op,
        };
        self.values.insert(value, self.b.push(op, def.ty, &args));
    }

    /// A block that notes which of the caller's edges to take, and then goes to `end`.
    fn leave(&mut self, edge: &Edge, results: Value, end: BlockId) -> BlockId {
        let known = self.exits.iter().position(|exit| exit == edge);
        let way = self
            .b
            .constant(Ty::U32, known.unwrap_or(self.exits.len()) as u64);
        self.exits.extend(known.is_none().then(|| edge.clone()));
        self.b.block = self.b.new_block();
        self.b.store(results, way, Access::aligned(WORD));
        self.b.jump(end);
        self.b.block
    }
}
