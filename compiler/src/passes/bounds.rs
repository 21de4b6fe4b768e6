//! Simplifies integer arithmetic whose operands are known to be small.

use super::rewrite::{Rewritten, rewrite};
use crate::ir::{Binary, Builder, Builtin, Compare, Def, Function, Op, Ty, Value};
use crate::limits::Budget;
use crate::{Result, Target};

/// The most that each value can be, read as unsigned.
struct Bounds {
    most: Vec<u64>,
    group_size: [u32; 3],
    /// A GPU has registers of 32 bits. On the CPU, an index of 64 bits needs no check for wrapping.
    prefers_words: bool,
}

pub fn use_bounds(
    function: &mut Function,
    group_size: Option<[u32; 3]>,
    target: Target,
    budget: &Budget,
) -> Result<()> {
    let mut bounds = Bounds {
        most: Vec::new(),
        group_size: group_size.unwrap_or([target.max_group_size(); 3]),
        prefers_words: target != Target::C,
    };
    rewrite(function, budget, |b, _, def| {
        for new in &b.function.defs[bounds.most.len()..] {
            bounds.most.push(bounds.of(&b.function, new));
        }
        let is_integer = |&arg: &Value| b.ty(arg).is_integer();
        let simpler = def
            .args
            .iter()
            .all(is_integer)
            .then(|| bounds.simplify(b, def));
        Ok(simpler.flatten().map_or(Rewritten::Kept, Rewritten::Into))
    })
}

impl Bounds {
    fn of(&self, function: &Function, def: &Def) -> u64 {
        let most = |at: usize| self.most.get(def.args[at].index()).copied();
        let constant = |at: usize| function.constant(def.args[at]);
        let find = || match def.op {
            Op::Const(bits) => Some(bits),
            Op::Builtin(Builtin::LocalId(axis)) => {
                Some(u64::from(self.group_size[usize::from(axis)]) - 1)
            }
            Op::Builtin(Builtin::GroupSize(axis)) => {
                Some(self.group_size[usize::from(axis)].into())
            }
            Op::Builtin(builtin) if builtin.is_of_sub_groups() => Some(u16::MAX.into()),
            Op::Binary(Binary::Add) => most(0)?.checked_add(most(1)?),
            Op::Binary(Binary::Mul) => most(0)?.checked_mul(most(1)?),
            Op::Binary(Binary::Shl) => most(0)?.checked_mul(1 << (constant(1)? % def.ty.bits())),
            Op::Binary(Binary::Shr) => Some(most(0)? >> (constant(1).unwrap_or(0) % def.ty.bits())),
            Op::Binary(Binary::Div) => most(0)?.checked_div(constant(1)?),
            Op::Binary(Binary::Rem) => Some(constant(1)?.checked_sub(1)?.min(most(0)?)),
            Op::Binary(Binary::And) => Some(most(0)?.min(most(1)?)),
            Op::Binary(Binary::Or | Binary::Xor) => Some(ones_up_to(most(0)? | most(1)?)),
            Op::Select => Some(most(1)?.max(most(2)?)),
            Op::Convert { signed: false } => most(0),
            _ => None,
        };
        // What might pass the type's limit wraps, and so may be anything.
        let found = def.ty.is_integer().then(find).flatten();
        found.unwrap_or(u64::MAX).min(def.ty.mask())
    }

    fn most(&self, value: Value) -> u64 {
        self.most[value.index()]
    }

    fn simplify(&self, b: &mut Builder, def: &Def) -> Option<Value> {
        let is_natural = |&arg: &Value| self.most(arg) < b.ty(arg).sign_bit();
        let op = match def.args.iter().all(is_natural) {
            true => unsigned(def.op),
            false => def.op,
        };
        let fit_words =
            (def.args.iter()).all(|&arg| b.ty(arg) == Ty::U64 && self.most(arg) >> 32 == 0);
        let last = def.args.last().and_then(|&arg| b.function.constant(arg));
        let in_words = |b: &mut Builder| [0, 1].map(|at| b.resize(def.args[at], Ty::U32));
        Some(match (op, &def.args[..]) {
            (Op::Compare(Compare::Lt), &[x, _]) if Some(self.most(x)) < last => {
                b.constant(Ty::Bool, 1)
            }
            (Op::Compare(Compare::Lt), &[limit, x])
                if Some(self.most(x)) <= b.function.constant(limit) =>
            {
                b.constant(Ty::Bool, 0)
            }
            (Op::Binary(Binary::And), &[x, _])
                if last.is_some_and(|mask| ones_up_to(self.most(x)) & !mask == 0) =>
            {
                x
            }
            (Op::Convert { signed: false }, &[x])
                if let Some(whole) = self.truncated(b, x, def.ty) =>
            {
                whole
            }
            (Op::Compare(compare), _) if fit_words && self.prefers_words && op == unsigned(op) => {
                let [x, y] = in_words(b);
                b.compare(compare, x, y)
            }
            (Op::Binary(binary), _)
                if fit_words && self.gains_in_words(&b.function, binary, def) =>
            {
                let [x, y] = in_words(b);
                let narrow = b.binary(binary, x, y);
                b.resize(narrow, Ty::U64)
            }
            _ if op != def.op => b.copy(&Def { op, ..def.clone() }, &def.args),
            _ => return None,
        })
    }

    /// The integer of type `ty` that `value` was cut from, if that lost nothing.
    fn truncated(&self, b: &Builder, value: Value, ty: Ty) -> Option<Value> {
        let def = &b.function[value];
        let whole = *def
            .args
            .first()
            .filter(|_| matches!(def.op, Op::Convert { .. }))?;
        let is_cut = b.ty(whole) == ty && ty.is_integer() && ty.size() > def.ty.size();
        (is_cut && self.most(whole) <= def.ty.mask()).then_some(whole)
    }

    fn gains_in_words(&self, function: &Function, op: Binary, def: &Def) -> bool {
        match op {
            Binary::Div | Binary::Rem => true,
            // A product is left alone, since a GPU scales an index and adds it to a pointer in one step.
            Binary::Add => self.prefers_words && self.of(function, def) >> 32 == 0,
            _ => false,
        }
    }
}

/// The operation that does the same to operands which are not negative.
fn unsigned(op: Op) -> Op {
    match op {
        Op::Binary(Binary::SignedDiv) => Op::Binary(Binary::Div),
        Op::Binary(Binary::SignedRem) => Op::Binary(Binary::Rem),
        Op::Binary(Binary::SignedShr) => Op::Binary(Binary::Shr),
        Op::Compare(Compare::SignedLt) => Op::Compare(Compare::Lt),
        Op::Compare(Compare::SignedLe) => Op::Compare(Compare::Le),
        Op::Convert { .. } => Op::Convert { signed: false },
        op => op,
    }
}

/// All the bits that a number up to `most` may have.
fn ones_up_to(most: u64) -> u64 {
    u64::MAX.unbounded_shr(most.leading_zeros())
}
