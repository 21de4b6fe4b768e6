//! Gives every access one kind of memory, as a shader's pointers demand.
//!
//! A pointer is a 64-bit integer whose top two bits tag local and private memory. Global memory is
//! reached by address, and the other two are arrays. Only an access that may go to several kinds
//! tests the tag.

mod arrays;
mod stack;

use std::collections::BTreeMap;

use super::inputs::{ITEM, address, input};
use super::{Context, lacks};
use crate::Result;
use crate::ir::{
    Access, Binary, Builder, Compare, Def, Edge, Exit, Function, Op, Scope, Space, Ty, Value,
};
use crate::passes::{AddressTargets, Rewritten, Targets, rewrite};
use crate::vulkan::{Features, Input, WINDOW_BYTES, WINDOW_GRANULE};
pub use arrays::Array;
use arrays::Arrays;

/// Both 00 and 11 mean global memory, since some drivers' addresses are in the upper half.
const TAG_SHIFT: u64 = 62;
const LOCAL: u64 = 0b01 << TAG_SHIFT;
const PRIVATE: u64 = 0b10 << TAG_SHIFT;

/// `dynamic_local` is the offset of the launch's local memory.
pub fn place(
    function: &mut Function,
    context: &mut Context,
    dynamic_local: u64,
) -> Result<Vec<Array>> {
    let accesses = accesses(function);
    let has_atomics = function.ops().any(|op| matches!(op, Op::Atomic(..)));
    let arrays = Arrays::plan(function, &accesses, context.profile)?;
    let mut features = context.profile.features;
    if context.kernel.assumed.stays_on_device() {
        features.remove(Features::HOST_WINDOW);
    }
    let placer = Placer {
        arrays: &arrays,
        features,
    };
    rewrite(function, context.budget, |b, value, def| {
        let address = match def.op {
            Op::Variable(index) => arrays.variable_address(index),
            Op::StaticLocal(offset) => Arrays::local_address(offset),
            Op::DynamicLocal => Arrays::local_address(dynamic_local),
            Op::PointsInto(space) => {
                return Ok(Rewritten::Into(points_into(b, def.args[0], space)));
            }
            _ if let Some(targets) = accesses.get(&value) => {
                return placer.dispatch(b, def, targets).map(Rewritten::from);
            }
            _ => return Ok(Rewritten::Kept),
        };
        Ok(Rewritten::Into(b.constant(Ty::Ptr, address)))
    })?;
    // An atomic that a shader lacks has become a call.
    if has_atomics {
        rewrite(function, context.budget, |b, _, def| match def.op {
            Op::Call(_) => context.expand(b, def),
            _ => Ok(Rewritten::Kept),
        })?;
    }
    Ok(arrays.all)
}

fn accesses(function: &Function) -> BTreeMap<Value, Targets> {
    let targets = AddressTargets::new(function);
    let is_access = |&value: &Value| {
        matches!(
            function[value].op,
            Op::Load(_) | Op::Store(_) | Op::Atomic(..)
        )
    };
    let describe = |value| (value, targets.of(function[value].args[0]));
    function
        .operations()
        .filter(is_access)
        .map(describe)
        .collect()
}

/// An access must be aligned to its size, so one that is not is made in pieces of this size.
fn piece_size(function: &Function, def: &Def) -> u64 {
    match def.op {
        Op::Load(access) | Op::Store(access) => {
            function.accessed_type(def).size().min(access.align.into())
        }
        _ => def.ty.size(),
    }
}

/// An access to some of an array's element is made to all of it, which is aligned.
fn of_whole(element: Ty, access: Access) -> Access {
    let align = element.size() as u32;
    Access { align, ..access }
}

fn points_into(b: &mut Builder, pointer: Value, space: Space) -> Value {
    let bits = b.bitcast(pointer, Ty::U64);
    let high = b.binary_with(Binary::Shr, bits, TAG_SHIFT);
    let tag = b.resize(high, Ty::U32);
    let [local, private] =
        [LOCAL, PRIVATE].map(|wanted| b.compare_with(Compare::Eq, tag, wanted >> TAG_SHIFT));
    match space {
        Space::Local => local,
        Space::Private => private,
        Space::Global => b.compare(Compare::Eq, local, private),
    }
}

/// An address in one kind of memory.
#[derive(Clone, Copy)]
struct Place {
    /// `None` for global memory.
    array: Option<u32>,
    address: Value,
    /// The widest integer that can be moved at once.
    piece: Ty,
}

struct Placer<'a> {
    arrays: &'a Arrays,
    features: Features,
}

impl Placer<'_> {
    /// Makes the access once for each space that it may be in, and gives its result.
    fn dispatch(&self, b: &mut Builder, def: &Def, targets: &Targets) -> Result<Option<Value>> {
        let spaces = [
            (Space::Private, !targets.variables.is_empty()),
            (Space::Local, targets.local),
            (Space::Global, targets.global),
        ];
        let spaces: Vec<_> = spaces
            .iter()
            .filter(|(_, may)| *may)
            .map(|&(space, _)| space)
            .collect();
        if let [space] = spaces[..] {
            return self.access(b, def, space, targets);
        }
        let to = b.new_block();
        for (position, &space) in spaces.iter().enumerate() {
            let otherwise = (position + 1 < spaces.len()).then(|| {
                let is_there = points_into(b, def.args[0], space);
                b.branch(is_there)
            });
            let args = Vec::from_iter(self.access(b, def, space, targets)?);
            b.end(Exit::Jump(Edge { to, args }));
            b.block = otherwise.unwrap_or(to);
        }
        Ok((def.ty != Ty::Void).then(|| b.param(to, def.ty)))
    }

    fn access(
        &self,
        b: &mut Builder,
        def: &Def,
        space: Space,
        targets: &Targets,
    ) -> Result<Option<Value>> {
        let (size, mut address) = (piece_size(&b.function, def), def.args[0]);
        let integer = Ty::integer(size).unwrap_or(Ty::U8);
        let array = match (space, targets.variables.first()) {
            (Space::Private, Some(&index)) => Some(self.arrays.of_variable(index)),
            (Space::Local, _) if matches!(def.op, Op::Atomic(..)) => {
                Some(self.arrays.of_local(def.ty))
            }
            (Space::Local, _) => Some(self.arrays.of_local(integer)),
            _ => None,
        };
        if array.is_none() && self.features.contains(Features::IDLE_ACCESSES) {
            address = for_each_lane(b, address);
        }
        if array.is_none() && self.features.contains(Features::HOST_WINDOW) {
            address = through_window(b, address);
        }
        let widest = array.map_or(size, |array| self.arrays.all[array as usize].element.size());
        let place = Place {
            array,
            address,
            piece: Ty::integer(size.min(widest)).unwrap_or(Ty::U8),
        };
        let values = &def.args[1..];
        Ok(match def.op {
            Op::Load(access) => Some(self.read(b, place, def.ty, access)),
            Op::Store(access) => {
                self.write(b, place, values[0], access);
                None
            }
            // A shader has no atomics on private memory, and needs none.
            Op::Atomic(name, _) if space == Space::Private => {
                let old = self.read(b, place, def.ty, Access::aligned(size));
                let new = b.updated(name, old, values);
                self.write(b, place, new, Access::aligned(size));
                Some(old)
            }
            Op::Atomic(name, _) => Some(self.atomic(b, name, def, place)?),
            op => unreachable!("{op:?} is no access"),
        })
    }

    fn read(&self, b: &mut Builder, place: Place, ty: Ty, access: Access) -> Value {
        if place.array.is_none() && place.piece.size() == ty.size() {
            return b.load(ty, place.address, access);
        }
        let load = |offset| {
            let address = b.offset_by(place.address, offset);
            self.load(b, place.array, place.piece, address, access.at(offset))
        };
        let pieces: Vec<_> = (0..ty.size())
            .step_by(place.piece.size() as usize)
            .map(load)
            .collect();
        b.join(&pieces, ty)
    }

    fn write(&self, b: &mut Builder, place: Place, value: Value, access: Access) {
        if place.array.is_none() && place.piece.size() == b.ty(value).size() {
            return b.store(place.address, value, access);
        }
        let offsets = (0..).step_by(place.piece.size() as usize);
        for (piece, offset) in b.split(value, place.piece).into_iter().zip(offsets) {
            let address = b.offset_by(place.address, offset);
            self.store(b, place.array, address, piece, access.at(offset));
        }
    }

    /// The element that holds the byte at an address, and how many of its bits come before that.
    fn locate(&self, b: &mut Builder, array: u32, address: Value) -> (Value, Value) {
        let element = self.arrays.all[array as usize].element;
        let bits = b.bitcast(address, Ty::U64);
        let offset = b.resize(bits, Ty::U32);
        let index = b.binary_with(Binary::Shr, offset, element.size().ilog2().into());
        let byte = b.binary_with(Binary::And, offset, element.size() - 1);
        let shift = b.binary_with(Binary::Shl, byte, 3);
        let place = match self.arrays.stack.holds(array) {
            true => self.arrays.stack.element(b, array, element, index),
            false => b.push(Op::Element(array), Ty::Ptr, &[index]),
        };
        (place, b.resize(shift, element.as_integer()))
    }

    fn load(
        &self,
        b: &mut Builder,
        array: Option<u32>,
        ty: Ty,
        address: Value,
        access: Access,
    ) -> Value {
        let Some(array) = array else {
            return b.load(ty, address, access);
        };
        let (place, shift) = self.locate(b, array, address);
        let mut element = b.load(b.ty(shift), place, of_whole(b.ty(shift), access));
        if b.ty(element) != ty {
            element = b.binary(Binary::Shr, element, shift);
        }
        b.resize(element, ty)
    }

    fn store(
        &self,
        b: &mut Builder,
        array: Option<u32>,
        address: Value,
        value: Value,
        access: Access,
    ) {
        let Some(array) = array else {
            return b.store(address, value, access);
        };
        let (place, shift) = self.locate(b, array, address);
        let (element, ty) = (b.ty(shift), b.ty(value));
        let access = of_whole(element, access);
        if ty == element {
            return b.store(place, value, access);
        }
        let (ones, wide) = (b.constant(element, ty.mask()), b.resize(value, element));
        let [mask, bits] = [ones, wide].map(|low| b.binary(Binary::Shl, low, shift));
        let others = b.not(mask);
        if self.arrays.all[array as usize].length.is_none() {
            // Other work-items may be writing the rest of the word.
            b.push(Op::Atomic("and", Scope::Group), element, &[place, others]);
            b.push(Op::Atomic("or", Scope::Group), element, &[place, bits]);
        } else {
            let old = b.load(element, place, access);
            let kept = b.binary(Binary::And, old, others);
            let new = b.binary(Binary::Or, kept, bits);
            b.store(place, new, access);
        }
    }

    fn atomic(
        &self,
        b: &mut Builder,
        name: &'static str,
        def: &Def,
        place: Place,
    ) -> Result<Value> {
        let (feature, its_name) = match place.array {
            None => (Features::BUFFER_INT64_ATOMICS, "shaderBufferInt64Atomics"),
            Some(_) => (Features::LOCAL_INT64_ATOMICS, "shaderSharedInt64Atomics"),
        };
        let address = match place.array {
            _ if def.ty == Ty::U64 && !self.features.contains(feature) => {
                return Err(lacks(def, its_name));
            }
            Some(array) if self.arrays.all[array as usize].element != def.ty => {
                return Ok(self.atomic_within_element(b, name, def, array));
            }
            Some(array) => self.locate(b, array, place.address).0,
            None => place.address,
        };
        Ok(b.push(def.op, def.ty, &[&[address], &def.args[1..]].concat()))
    }

    /// Swaps the whole element, until no other work-item has changed it meanwhile.
    fn atomic_within_element(
        &self,
        b: &mut Builder,
        name: &'static str,
        def: &Def,
        array: u32,
    ) -> Value {
        let again = b.new_block();
        b.jump(again);
        b.block = again;
        let (place, shift) = self.locate(b, array, def.args[0]);
        let element = b.ty(shift);
        let whole = b.push(Op::Atomic("load", Scope::Group), element, &[place]);
        let shifted = b.binary(Binary::Shr, whole, shift);
        let old = b.resize(shifted, def.ty);
        let new = b.updated(name, old, &def.args[1..]);
        let change = b.binary(Binary::Xor, old, new);
        let change = b.resize(change, element);
        let change = b.binary(Binary::Shl, change, shift);
        let args = [place, whole, b.binary(Binary::Xor, whole, change)];
        let seen = b.push(Op::Atomic("compare_exchange", Scope::Group), element, &args);
        let (is_done, after) = (b.compare(Compare::Eq, seen, whole), b.new_block());
        b.end(Exit::Branch(is_done, [after, again].map(Edge::from)));
        b.block = after;
        old
    }
}

/// The same address, in a form that a driver must take to differ between lanes, and so must mask.
/// Its top bit is clear on a CPU, which the driver's compiler cannot know.
fn for_each_lane(b: &mut Builder, address: Value) -> Value {
    let item = b.call_as(ITEM, Ty::U32, &[]);
    let (item, bits) = (b.resize(item, Ty::U64), b.bitcast(address, Ty::U64));
    let top = b.binary_with(Binary::Shr, bits, 63);
    let zero = b.binary(Binary::And, item, top);
    b.offset(address, zero)
}

/// The device's address for a pointer, which may be a host address in the window.
fn through_window(b: &mut Builder, pointer: Value) -> Value {
    let (bits, start) = (b.bitcast(pointer, Ty::U64), input(b, Input::WindowStart));
    let offset = b.binary(Binary::Sub, bits, start);
    let is_inside = b.compare_with(Compare::Lt, offset, WINDOW_BYTES);
    let [inside, to] = [b.new_block(), b.new_block()];
    let unchanged = Edge {
        to,
        args: vec![pointer],
    };
    b.end(Exit::Branch(is_inside, [inside.into(), unchanged]));

    b.block = inside;
    let granule = b.binary_with(Binary::Shr, offset, WINDOW_GRANULE.ilog2().into());
    let table = address(b, Input::WindowTable);
    let entry = b.element(table, granule, 8);
    let distance = b.load(Ty::U64, entry, Access::aligned(8));
    let args = vec![b.offset(pointer, distance)];
    b.end(Exit::Jump(Edge { to, args }));
    b.block = to;
    b.param(to, Ty::Ptr)
}
