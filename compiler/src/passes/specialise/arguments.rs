//! Integers that stay the same or stay small, and pointers that stay aligned.

use rustc_hash::FxHashSet;

use super::Knowledge;
use crate::facts::ARGUMENTS;
use crate::ir::{Binary, Builder, Def, Function, Op, Ty, Value};
use crate::limits::Budget;
use crate::passes::{Rewritten, rewrite};
use crate::{Kernel, Result, Target};

/// That of a GPU's widest access.
const ALIGNMENT: u64 = 16;
const INT_MAX: u64 = i32::MAX as u64;

/// Where a scalar lies among a launch's words.
#[derive(Clone, Copy)]
struct Field {
    word: usize,
    shift: u64,
    /// Whether the kernel may follow it as an address.
    is_base: bool,
}

pub fn specialise(
    kernel: &Kernel,
    function: &mut Function,
    knowledge: &mut Knowledge,
    target: Target,
    budget: &Budget,
) -> Result<()> {
    // NVIDIA's Vulkan driver miscompiles some loops whose strides are constants.
    let only_divisors = matches!(target, Target::Vulkan(_));
    if only_divisors {
        fix_divisors(kernel, function, knowledge, budget)?;
    }
    let floats = bits_of_floats(function);
    let joins_accesses = matches!(target, Target::Cuda | Target::Hip { .. });
    rewrite(function, budget, |b, value, def| {
        let loaded = match (def.op, def.ty) {
            (Op::Bitcast, Ty::Ptr) => &b.function[def.args[0]],
            _ => def,
        };
        let Some(field) = field(kernel, &b.function, loaded) else {
            return Ok(Rewritten::Kept);
        };
        let better = match def.ty {
            Ty::Ptr if joins_accesses && field.is_base => pointer(b, def, field, knowledge),
            // Sixteen bits may be a half.
            Ty::U8 | Ty::U32 | Ty::U64 if !field.is_base && !floats.contains(&value) => {
                let fixed = (!only_divisors).then(|| constant(b, def.ty, field, knowledge));
                fixed.flatten().or_else(|| small(b, def, field, knowledge))
            }
            _ => None,
        };
        Ok(better.map_or(Rewritten::Kept, Rewritten::Into))
    })
}

fn pointer(b: &mut Builder, def: &Def, field: Field, knowledge: &mut Knowledge) -> Option<Value> {
    knowledge.is_zero(field.word, ALIGNMENT - 1).then(|| {
        let pointer = b.copy(def, &def.args);
        b.call("aligned", &[pointer])
    })
}

fn constant(b: &mut Builder, ty: Ty, field: Field, knowledge: &mut Knowledge) -> Option<Value> {
    let Field { word, shift, .. } = field;
    // A larger number may be an address or a seed, which the next run would not have.
    let is_modest = |bits: u64| ty.sign_extend(bits >> shift).unsigned_abs() >> 32 == 0;
    let bits = knowledge.take(word, ty.mask() << shift, is_modest)?;
    Some(b.constant(ty, bits >> shift))
}

fn small(b: &mut Builder, def: &Def, field: Field, knowledge: &mut Knowledge) -> Option<Value> {
    (def.ty == Ty::U64 && knowledge.is_zero(field.word, !INT_MAX)).then(|| {
        let value = b.copy(def, &def.args);
        b.binary_with(Binary::And, value, INT_MAX)
    })
}

/// Makes an argument a constant where it divides, and leaves its other uses.
fn fix_divisors(
    kernel: &Kernel,
    function: &mut Function,
    knowledge: &mut Knowledge,
    budget: &Budget,
) -> Result<()> {
    use Binary::{Div, Rem, SignedDiv, SignedRem};
    rewrite(function, budget, |b, _, def| {
        let Op::Binary(Div | Rem | SignedDiv | SignedRem) = def.op else {
            return Ok(Rewritten::Kept);
        };
        let divisor = b.function[def.args[1]].clone();
        let is_resized = matches!(divisor.op, Op::Convert { .. });
        let load = match is_resized {
            true => &b.function[divisor.args[0]],
            false => &divisor,
        };
        let ty = load.ty;
        let fixed = field(kernel, &b.function, load)
            .filter(|_| ty.is_integer() && def.ty.is_integer())
            .and_then(|field| constant(b, ty, field, knowledge));
        Ok(fixed.map_or(Rewritten::Kept, |mut fixed| {
            if is_resized {
                fixed = b.copy(&divisor, &[fixed]);
            }
            Rewritten::Into(b.copy(def, &[def.args[0], fixed]))
        }))
    })
}

/// The part of an argument that an operation loads, if it lies within one word.
fn field(kernel: &Kernel, function: &Function, load: &Def) -> Option<Field> {
    let (Op::Load(_), &[mut address]) = (load.op, &load.args[..]) else {
        return None;
    };
    let mut offset = 0u64;
    while let (Op::Offset, &[base, bytes]) = (function[address].op, &function[address].args[..]) {
        (address, offset) = (base, offset.wrapping_add(function.constant(bytes)?));
    }
    let Op::Argument(index) = function[address].op else {
        return None;
    };
    let (earlier, size) = (&kernel.params[..index as usize], load.ty.size());
    let first: u64 = earlier.iter().map(|param| param.size.div_ceil(8)).sum();
    let mut bases = kernel.memory.params[index as usize].pointers.iter();
    let is_inside = offset.checked_add(size)? <= kernel.params[index as usize].size;
    (is_inside && offset % 8 + size <= 8).then(|| Field {
        word: ARGUMENTS + (first + offset / 8) as usize,
        shift: offset % 8 * 8,
        is_base: bases.any(|base| u64::from(base.offset) == offset),
    })
}

/// The integers that floats are cut from, as those in a struct often are.
fn bits_of_floats(function: &Function) -> FxHashSet<Value> {
    let is_cast =
        |&value: &Value| function[value].op == Op::Bitcast && function[value].ty.is_float();
    let mut pending = Vec::from_iter(function.operations().filter(is_cast));
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if found.insert(value) && !function[value].op.reads() {
            pending.extend(&function[value].args);
        }
    }
    found
}
