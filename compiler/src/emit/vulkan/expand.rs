//! Inlines the library: for its calls, and for each operation that a shader lacks or does too loosely.

use super::Context;
use crate::Result;
use crate::ir::{Access, Binary, Builder, Collective, Def, Function, Op, Scope, Ty, Value};
use crate::passes::{Rewritten, rewrite};
use crate::vulkan::Features;

/// A copy or a fill of more words than this is a loop.
const UNROLLED_WORDS: u64 = 32;

/// The operation that a library function with no body stands for.
pub fn native(name: &str) -> Option<Op> {
    let collective = |kind| Op::Collective {
        kind,
        convergent: false,
    };
    let atomic = |name| Op::Atomic(name, Scope::Device);
    Some(match name {
        "bits" | "as" => Op::Bitcast,
        "native_ballot" => collective(Collective::Ballot),
        "native_shuffle" => collective(Collective::Shuffle),
        "atomic_load" => atomic("load"),
        "atomic_compare_exchange" => atomic("compare_exchange"),
        "atomic_add" => atomic("add"),
        "atomic_u_max" => atomic("u_max"),
        _ => Op::Call(super::instruction::pure_function(name)?),
    })
}

pub fn expand(function: &mut Function, context: &mut Context) -> Result<()> {
    rewrite(function, context.budget, |b, _, def| context.expand(b, def))
}

impl Context<'_> {
    pub(super) fn expand(&mut self, b: &mut Builder, def: &Def) -> Result<Rewritten> {
        let (ty, args) = (def.ty, &def.args[..]);
        Ok(Rewritten::Into(match def.op {
            Op::Call(name) if name.starts_with("native_") => return Ok(Rewritten::Kept),
            Op::Call(name) => self.call(b, &format!("{name}_{}", b.ty(args[0])), args)?,
            Op::Total(name) => self.call(b, &format!("total_{name}_{ty}"), args)?,
            Op::Effect(name) => self.call(b, name, args)?,
            Op::Binary(Binary::Div) if ty.is_float() => {
                (self.library).divide(b, args[0], args[1], self.budget)?
            }
            Op::Binary(
                op @ (Binary::Div | Binary::Rem | Binary::SignedDiv | Binary::SignedRem),
            ) if ty == Ty::U64 && b.function.constant(args[1]).is_none() => {
                self.divide_long(b, op, args)?
            }
            Op::Atomic(name, _) if !self.has_atomic(name, ty) => {
                let system = b.constant(Ty::Bool, 0);
                self.call(
                    b,
                    &format!("atomic_{name}_{ty}"),
                    &[args, &[system]].concat(),
                )?
            }
            Op::Copy(access) | Op::Fill(access) => {
                return self.move_words(b, def, access).map(|()| Rewritten::Removed);
            }
            _ => return Ok(Rewritten::Kept),
        }))
    }

    fn has_atomic(&self, name: &str, ty: Ty) -> bool {
        match ty {
            Ty::F32 => name == "add" && self.profile.has(Features::FLOAT32_ATOMIC_ADD),
            Ty::F64 => name == "add" && self.profile.has(Features::FLOAT64_ATOMIC_ADD),
            _ => ty.size() >= 4,
        }
    }

    fn divide_long(&mut self, b: &mut Builder, op: Binary, args: &[Value]) -> Result<Value> {
        let signed = matches!(op, Binary::SignedDiv | Binary::SignedRem);
        let quotient = self.call(b, if signed { "s_div_u64" } else { "u_div_u64" }, args)?;
        if matches!(op, Binary::Div | Binary::SignedDiv) {
            return Ok(quotient);
        }
        let multiple = b.binary(Binary::Mul, quotient, args[1]);
        Ok(b.binary(Binary::Sub, args[0], multiple))
    }

    /// Copies or fills in the widest words that the alignment and the size allow.
    fn move_words(&mut self, b: &mut Builder, def: &Def, access: Access) -> Result<()> {
        let (to, source, size) = (def.args[0], def.args[1], def.args[2]);
        let known = b.function.constant(size);
        let word = access.at(known.unwrap_or_else(|| known_factor(b, size)) | 8);
        let (bytes, ty) = (
            u64::from(word.align),
            Ty::integer(word.align.into()).unwrap_or(Ty::U8),
        );
        let filler =
            matches!(def.op, Op::Fill(_)).then(|| b.join(&vec![source; bytes as usize], ty));
        let Some(size) = known.filter(|size| size / bytes <= UNROLLED_WORDS) else {
            let name = if filler.is_some() { "fill" } else { "copy" };
            return self
                .call(
                    b,
                    &format!("{name}_{ty}"),
                    &[to, filler.unwrap_or(source), size],
                )
                .map(drop);
        };
        // All is read before anything is written, so that a driver may join the accesses.
        let offsets = (0..size).step_by(bytes as usize);
        let read = |offset| {
            filler.unwrap_or_else(|| {
                let from = b.offset_by(source, offset);
                b.load(ty, from, access.at(offset))
            })
        };
        for (value, offset) in Vec::from_iter(offsets.clone().map(read))
            .into_iter()
            .zip(offsets)
        {
            let to = b.offset_by(to, offset);
            b.store(to, value, access.at(offset));
        }
        Ok(())
    }
}

/// A number that surely divides `value`.
fn known_factor(b: &Builder, value: Value) -> u64 {
    let def = &b.function[value];
    match (
        def.op,
        def.args.get(1).and_then(|&by| b.function.constant(by)),
    ) {
        (Op::Binary(Binary::Mul), Some(factor)) => factor,
        (Op::Binary(Binary::Shl), Some(count)) => 1 << (count % 64),
        _ => 1,
    }
}
