//! Propagates origins through a graph of values and private memory, until nothing changes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::Value;
use crate::{Param, ParamKind};

/// The size of an address.
pub const WORD: u64 = 8;
/// A value that may point to more places in one object is said to point anywhere in it. This ends
/// the propagation round a loop that advances a pointer.
const OFFSETS: usize = 4;

/// Something that has origins: a value, or a part of a private variable.
#[derive(Clone, Copy)]
pub struct Node(usize);

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self(value.index())
    }
}

/// Memory whose contents are followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Object {
    Variable(u32),
    /// The bytes of a kernel's argument.
    Argument(u32),
}

/// What a value would point into, if it were used as an address. An offset of `None` is any.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Inside(Object, Option<u64>),
    /// The allocation that the word at an offset of an argument names.
    Passed(u32, Option<u32>),
    Local,
    Global,
    /// Anything, private memory included. A store through it need not be followed, since the kernel
    /// is then said to write everything.
    Unknown,
}

/// What follows from each origin of a node. `by` and `at` are bytes past that origin, if known.
#[derive(Clone, Copy)]
pub enum Constraint {
    Flow {
        to: Node,
        by: Option<u64>,
    },
    Load {
        to: Node,
        at: Option<u64>,
    },
    Store {
        from: Node,
        at: Option<u64>,
    },
    /// A store of at most a word, whose value is not followed.
    Clobber {
        at: Option<u64>,
        bytes: u64,
    },
}

/// A part of a private variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    /// The aligned word with this index.
    Word(u64),
    /// What is stored at unknown offsets, which every load may see.
    Unplaced,
    /// What any of the words holds, which a load at an unknown offset may see.
    AllWords,
}

#[derive(Clone, Default)]
struct State {
    origins: SmallVec<[Origin; 1]>,
    constraints: SmallVec<[Constraint; 1]>,
}

pub struct Solver<'a> {
    params: &'a [Param],
    nodes: Vec<State>,
    cells: FxHashMap<(u32, Cell), Node>,
    /// Each origin meets each constraint of its node once.
    pending: Vec<(Origin, Constraint)>,
    /// `None` once they have run out.
    steps_left: Option<usize>,
}

impl<'a> Solver<'a> {
    pub fn new(params: &'a [Param], values: usize, steps: usize) -> Self {
        Self {
            params,
            nodes: vec![State::default(); values],
            cells: FxHashMap::default(),
            pending: Vec::new(),
            steps_left: Some(steps),
        }
    }

    /// Whether the steps ran out, which leaves the origins incomplete.
    pub fn gave_up(&self) -> bool {
        self.steps_left.is_none()
    }

    pub fn origins(&self, node: Node) -> &[Origin] {
        &self.nodes[node.0].origins
    }

    /// A new node, unless the steps have run out.
    pub fn node(&mut self) -> Option<Node> {
        self.spend(1).then(|| {
            self.nodes.push(State::default());
            Node(self.nodes.len() - 1)
        })
    }

    pub fn add(&mut self, node: Node, mut origin: Origin) {
        if !self.spend(1 + self.origins(node).len()) {
            return;
        }
        let known = self.origins(node);
        if let Origin::Inside(object, Some(_)) = origin {
            let is_sibling =
                |other: &&_| matches!(other, Origin::Inside(other, _) if *other == object);
            if !known.contains(&origin) && known.iter().filter(is_sibling).count() >= OFFSETS {
                origin = Origin::Inside(object, None);
            }
        }
        if !known.contains(&origin) && self.spend(self.nodes[node.0].constraints.len()) {
            let state = &mut self.nodes[node.0];
            state.origins.push(origin);
            let constraints = state.constraints.iter();
            self.pending
                .extend(constraints.map(|&constraint| (origin, constraint)));
        }
    }

    pub fn constrain(&mut self, node: Node, constraint: Constraint) {
        if self.spend(1 + self.origins(node).len()) {
            let state = &mut self.nodes[node.0];
            state.constraints.push(constraint);
            let origins = state.origins.iter();
            self.pending
                .extend(origins.map(|&origin| (origin, constraint)));
        }
    }

    /// Gives `to` every origin of `from`.
    pub fn connect(&mut self, from: Node, to: Node) {
        self.constrain(from, Constraint::Flow { to, by: Some(0) });
    }

    pub fn solve(&mut self) {
        while let Some((origin, constraint)) = self.pending.pop()
            && self.apply(origin, constraint).is_some()
        {}
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.and_then(|left| left.checked_sub(steps));
        !self.gave_up()
    }

    /// Gives `None` if it needs a node, and the steps have run out.
    fn apply(&mut self, origin: Origin, constraint: Constraint) -> Option<()> {
        let Origin::Inside(object, start) = origin else {
            match constraint {
                Constraint::Flow { to, .. } => self.add(to, origin),
                Constraint::Load { to, .. } => self.add(to, Origin::Unknown),
                Constraint::Store { .. } | Constraint::Clobber { .. } => {}
            }
            return Some(());
        };
        let past = |bytes: Option<u64>| Some(start?.wrapping_add(bytes?));
        match (constraint, object) {
            (Constraint::Flow { to, by }, _) => self.add(to, Origin::Inside(object, past(by))),
            (Constraint::Load { to, at }, Object::Argument(param)) => {
                self.add(to, self.passed(param, past(at)));
            }
            // A kernel writes only to its own copy of an argument.
            (_, Object::Argument(_)) => {}
            (Constraint::Load { to, at }, Object::Variable(variable)) => {
                self.load(variable, past(at), to)?;
            }
            (Constraint::Store { from, at }, Object::Variable(variable)) => {
                self.store(variable, past(at), from)?;
            }
            (Constraint::Clobber { at, bytes }, Object::Variable(variable)) => {
                self.clobber(variable, past(at), bytes)?;
            }
        }
        Some(())
    }

    /// The origin of a word that is loaded from an argument.
    fn passed(&self, param: u32, offset: Option<u64>) -> Origin {
        let Param { kind, size, .. } = self.params[param as usize];
        let fits = offset.unwrap_or(0).saturating_add(WORD) <= size;
        match kind {
            ParamKind::Value | ParamKind::Pointer | ParamKind::Image if fits => {
                Origin::Passed(param, offset.map(|offset| offset as u32))
            }
            _ => Origin::Unknown,
        }
    }

    fn load(&mut self, variable: u32, offset: Option<u64>, to: Node) -> Option<()> {
        let placed = match offset {
            None => Cell::AllWords,
            Some(offset) if offset.is_multiple_of(WORD) => Cell::Word(offset / WORD),
            Some(_) => {
                self.add(to, Origin::Unknown);
                return Some(());
            }
        };
        for cell in [placed, Cell::Unplaced] {
            let cell = self.cell(variable, cell)?;
            self.connect(cell, to);
        }
        Some(())
    }

    fn store(&mut self, variable: u32, offset: Option<u64>, from: Node) -> Option<()> {
        if offset.is_some_and(|offset| !offset.is_multiple_of(WORD)) {
            return self.clobber(variable, offset, WORD);
        }
        let cell = self.cell_at(variable, offset)?;
        self.connect(from, cell);
        Some(())
    }

    fn clobber(&mut self, variable: u32, offset: Option<u64>, bytes: u64) -> Option<()> {
        for byte in [offset, offset.map(|first| first.wrapping_add(bytes - 1))] {
            let cell = self.cell_at(variable, byte)?;
            self.add(cell, Origin::Unknown);
        }
        Some(())
    }

    /// The cell that a store to this byte changes.
    fn cell_at(&mut self, variable: u32, offset: Option<u64>) -> Option<Node> {
        let cell = offset.map_or(Cell::Unplaced, |offset| Cell::Word(offset / WORD));
        self.cell(variable, cell)
    }

    fn cell(&mut self, variable: u32, cell: Cell) -> Option<Node> {
        if let Some(&node) = self.cells.get(&(variable, cell)) {
            return Some(node);
        }
        let node = self.node()?;
        self.cells.insert((variable, cell), node);
        if let Cell::Word(_) = cell {
            let all = self.cell(variable, Cell::AllWords)?;
            self.connect(node, all);
        }
        Some(node)
    }
}
