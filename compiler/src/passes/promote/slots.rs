//! Cuts private variables into scalars, where every access to them is at a known offset.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Result;
use crate::ir::{Def, Function, Op, Ty, Value};
use crate::limits::Budget;

/// A variable that is copied or filled in larger pieces stays in memory.
const COPIED_BYTES: u64 = 1024;

/// A byte of a private variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub variable: u32,
    pub offset: u64,
}

impl Place {
    pub fn plus(self, bytes: u64) -> Self {
        let offset = self.offset.wrapping_add(bytes);
        Self { offset, ..self }
    }
}

/// Bytes that are only ever written together.
#[derive(Clone, Copy)]
pub struct Slot {
    pub place: Place,
    pub ty: Ty,
}

pub struct Slots {
    /// In order of place.
    pub all: Vec<Slot>,
    /// Each address in a variable that is cut up.
    places: FxHashMap<Value, Place>,
}

impl Slots {
    pub fn find(function: &Function, budget: &Budget) -> Result<Self> {
        let mut slots = Self {
            all: Vec::new(),
            places: places(function),
        };
        let accesses = || {
            let defs = function.operations().map(|value| &function[value]);
            defs.flat_map(|def| def.args.iter().map(move |&arg| (def, arg)))
                .filter(|(def, _)| def.op != Op::Offset)
                .filter_map(|(def, arg)| {
                    Some((def, *slots.places.get(&arg)?, size(function, def)?))
                })
        };
        let mut cuts = BTreeSet::new();
        for (_, place, size) in accesses() {
            cuts.extend([place, place.plus(size)]);
        }
        let mut types = BTreeMap::new();
        for (def, place, size) in accesses() {
            let inside = cuts.range(place..=place.plus(size));
            for (&from, to) in inside.clone().zip(inside.skip(1)) {
                for Slot { place, ty } in words(from, to.offset) {
                    budget.spend(4)?;
                    let known = types.entry(place).or_insert(ty);
                    if matches!(def.op, Op::Load(_) | Op::Store(_)) && size == ty.size() {
                        *known = function.accessed_type(def);
                    }
                }
            }
        }
        slots.all = (types.into_iter().map(|(place, ty)| Slot { place, ty })).collect();
        Ok(slots)
    }

    pub fn place(&self, address: Value) -> Option<Place> {
        self.places.get(&address).copied()
    }

    /// The numbers of the slots that hold any of these bytes.
    pub fn overlapping(&self, place: Place, size: u64) -> Range<usize> {
        let (all, end) = (&self.all, place.plus(size));
        all.partition_point(|slot| slot.place.plus(slot.ty.size()) <= place)
            ..all.partition_point(|slot| slot.place < end)
    }

    /// The slots that an operation reads, and those that it writes.
    pub fn touched_by(&self, function: &Function, def: &Def) -> [Range<usize>; 2] {
        let addresses = match def.op {
            Op::Load(_) => [Some(0), None],
            Op::Store(_) | Op::Fill(_) => [None, Some(0)],
            Op::Copy(_) => [Some(1), Some(0)],
            _ => [None; 2],
        };
        let slots = |position: Option<usize>| {
            Some(self.overlapping(self.place(def.args[position?])?, size(function, def)?))
        };
        addresses.map(|position| slots(position).unwrap_or_default())
    }
}

/// The bytes that a plain access moves, if they are known and few.
pub fn size(function: &Function, def: &Def) -> Option<u64> {
    match def.op {
        Op::Load(access) | Op::Store(access) if !access.volatile => {
            Some(function.accessed_type(def).size())
        }
        Op::Copy(_) | Op::Fill(_) => {
            (function.constant(def.args[2])).filter(|size| (1..=COPIED_BYTES).contains(size))
        }
        _ => None,
    }
}

/// The addresses in those variables that are only accessed plainly, and within their bounds.
fn places(function: &Function) -> FxHashMap<Value, Place> {
    let mut places = FxHashMap::default();
    for (def, value) in function.defs.iter().zip(0..) {
        if let Op::Variable(variable) = def.op {
            let offset = 0;
            places.insert(Value(value), Place { variable, offset });
        }
    }
    let mut escapes = vec![false; function.variables.len()];
    for value in function.operations() {
        let def = &function[value];
        for (position, arg) in def.args.iter().enumerate() {
            let Some(&place) = places.get(arg) else {
                continue;
            };
            if def.op == Op::Offset
                && let Some(bytes) = function.constant(def.args[1])
            {
                places.insert(value, place.plus(bytes));
                continue;
            }
            let is_stored = matches!(def.op, Op::Store(_)) && position == 1;
            let room = function.variables[place.variable as usize].size;
            let fits = |size| place.offset.saturating_add(size) <= room;
            escapes[place.variable as usize] |= is_stored || !size(function, def).is_some_and(fits);
        }
    }
    for value in function.blocks.iter().flat_map(|block| block.exit.uses()) {
        if let Some(place) = places.get(&value) {
            escapes[place.variable as usize] = true;
        }
    }
    places.retain(|_, place| !escapes[place.variable as usize]);
    places
}

/// The bytes from a place up to `end`: as one integer if there is one that size, or else as aligned ones.
fn words(mut place: Place, end: u64) -> impl Iterator<Item = Slot> {
    let whole = Ty::integer(end - place.offset);
    std::iter::from_fn(move || {
        let fitting = (end - place.offset).min(8).checked_ilog2()?;
        let ty = whole.or(Ty::integer(1 << fitting.min(place.offset.trailing_zeros())))?;
        let slot = Slot { place, ty };
        place = place.plus(ty.size());
        Some(slot)
    })
}
