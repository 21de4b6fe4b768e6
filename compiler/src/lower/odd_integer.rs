//! Integers of the widths that no machine has, which LLVM makes of bit fields, switches and sums.
//!
//! A value of one is its bytes in memory, so only arithmetic needs to know of it. That extends the
//! operands, computes in 64 or 128 bits, and cuts the result to size.

use spirv::{Decoration, Op, OpenclStd100Op as Std};

use super::arithmetic::{Operands, binary, relation, shift};
use super::types::{Kind, Type, pieces};
use super::{Class, Lowerer, Operand, Parts, one, unsupported};
use crate::Result;
use crate::error::{bail, ensure};
use crate::ir::{Binary, Compare, Ty, Value, Wide};
use crate::module::{Id, Inst};

impl Lowerer<'_> {
    /// Takes an instruction only if its result or its first operand is an odd integer, or if it
    /// packs booleans into bits.
    pub(super) fn odd_integer(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        use Op::*;
        let computes = (ConvertFToU as u32..=Bitcast as u32).contains(&(op as u32))
            || matches!(op, SNegate | Not | BitCount | BitReverse)
            || binary(op).is_some()
            || shift(op).is_some()
            || relation(op).is_some();
        if !computes {
            return Ok(None);
        }
        let source = self.operand(inst.word(2)?)?.ty;
        let packs = op == Bitcast
            && [ty, &source]
                .iter()
                .any(|ty| ty.class() == Some(Class::Bool));
        if !is_odd(ty) && !is_odd(&source) && !packs {
            return Ok(None);
        }
        let (module, [_, id, x]) = (self.module(), inst.words()?);
        ensure!(
            !module.has_decoration(id, Decoration::SaturatedConversion)
                && !module.has_decoration(id, Decoration::FPRoundingMode),
            Unsupported,
            "it cannot saturate or round an integer of this width"
        );
        let result = match op {
            _ if let Some((Class::Int, compare, order, _)) = relation(op) => {
                let signed = matches!(compare, Compare::SignedLt | Compare::SignedLe);
                let ([mut x, mut y], _) = self.wide_pair(inst.rest(2), signed)?;
                if order == Operands::Swapped {
                    (x, y) = (y, x);
                }
                return Ok(Some(one(x.compare(&mut self.b, compare, y))));
            }
            ConvertSToF | ConvertUToF => {
                let (x, _) = self.wide(x, op == ConvertSToF)?;
                // An integer that a float cannot hold is far beyond the greatest half.
                let to = if ty.size == 8 { Ty::F64 } else { Ty::F32 };
                let float = x.to_float(&mut self.b, to, op == ConvertSToF);
                return Ok(Some(self.narrow(ty, one(float))));
            }
            ConvertFToS | ConvertFToU => match self.components(x, Some(Class::Float))?[..] {
                [x] => Wide::from_float(&mut self.b, x),
                _ => bail!(Malformed, "%{x} is not a scalar"),
            },
            Bitcast | ConvertPtrToU | ConvertUToPtr => {
                let x = self.operand(x)?;
                let same_size = op != Bitcast || width(&x.ty)? == width(ty)?;
                ensure!(
                    same_size,
                    Malformed,
                    "its operand and result differ in size"
                );
                self.assemble(&x, false)?
            }
            UConvert | SConvert => self.wide(x, op == SConvert)?.0,
            _ => self.odd_arithmetic(op, inst)?,
        };
        self.truncate(result, ty).map(Some)
    }

    fn odd_arithmetic(&mut self, op: Op, inst: Inst) -> Result<Wide> {
        if let Some(op) = binary(op).map(|(_, op)| op).or(shift(op)) {
            use Binary::*;
            let signed = matches!(op, SignedDiv | SignedRem | SignedShr);
            let (x, bits) = self.wide(inst.word(2)?, signed)?;
            let (y, _) = self.wide(inst.word(3)?, signed && op != SignedShr)?;
            if bits > 64 {
                return Ok(x.binary(&mut self.b, op, y));
            }
            let result = self.b.binary(op, x.low, y.low);
            return Ok(Wide::new(&mut self.b, result, signed));
        }
        let (x, bits) = self.wide(inst.word(2)?, false)?;
        let b = &mut self.b;
        Ok(match op {
            Op::SNegate => Wide::constant(b, 0).binary(b, Binary::Sub, x),
            Op::Not => Wide::constant(b, u128::MAX).binary(b, Binary::Xor, x),
            Op::BitCount => {
                let [low, high] = [x.low, x.high].map(|word| b.call("popcount", &[word]));
                let count = b.binary(Binary::Add, low, high);
                Wide::new(b, count, false)
            }
            Op::BitReverse => {
                let [high, low] = [x.low, x.high].map(|word| b.call("reverse", &[word]));
                let spare = Wide::constant(b, u128::from(128 - bits));
                Wide { low, high }.binary(b, Binary::Shr, spare)
            }
            _ => return unsupported(),
        })
    }

    /// The functions of OpenCL.std that LLVM's intrinsics become.
    pub(super) fn odd_function(&mut self, op: Std, ty: &Type, ids: &[Id]) -> Result<Parts> {
        let signed = matches!(op, Std::s_min | Std::s_max | Std::s_abs);
        let unary = [ids.first().copied().unwrap_or(0); 2];
        let is_binary = matches!(op, Std::s_min | Std::s_max | Std::u_min | Std::u_max);
        let ([x, y], bits) = self.wide_pair(if is_binary { ids } else { &unary }, signed)?;
        let b = &mut self.b;
        let result = match op {
            _ if is_binary => {
                let less = if signed {
                    Compare::SignedLt
                } else {
                    Compare::Lt
                };
                let x_is_less = x.compare(b, less, y);
                match op {
                    Std::s_min | Std::u_min => Wide::select(b, x_is_less, x, y),
                    _ => Wide::select(b, x_is_less, y, x),
                }
            }
            Std::s_abs => {
                let negative = x.is_negative(b);
                x.negate_if(b, negative)
            }
            Std::clz | Std::ctz => {
                let (name, first, second) = match op {
                    Std::clz => ("clz", x.high, x.low),
                    _ => ("ctz", x.low, x.high),
                };
                let [near, far] = [first, second].map(|word| b.call(name, &[word]));
                let empty = b.compare_with(Compare::Eq, first, 0);
                let both = b.binary(Binary::Add, near, far);
                let zeros = b.select(empty, both, near);
                let width = b.constant(Ty::U64, bits.into());
                let zeros = match op {
                    Std::clz => b.binary_with(Binary::Sub, zeros, u64::from(128 - bits)),
                    _ => b.call("u_min", &[zeros, width]),
                };
                Wide::new(b, zeros, false)
            }
            _ => bail!(Unsupported, "it cannot take an integer of {bits} bits"),
        };
        self.truncate(result, ty)
    }

    /// An integer operand in one of the IR's types. An odd one becomes a `U64`.
    pub(super) fn machine_integer(&mut self, id: Id, signed: bool) -> Result<Value> {
        match is_odd(&self.operand(id)?.ty) {
            true => Ok(self.wide(id, signed)?.0.low),
            false => self.scalar(id),
        }
    }

    /// Any scalar integer, extended, and the width that it had.
    pub(super) fn wide(&mut self, id: Id, signed: bool) -> Result<(Wide, u32)> {
        let operand = self.operand(id)?;
        let Some(bits) = operand.ty.integer_bits() else {
            bail!(Malformed, "%{id} is not a scalar integer")
        };
        let wide = match operand.ty.kind {
            Kind::Int(_) => Wide::new(&mut self.b, operand.parts[0], signed),
            _ => self.assemble(&operand, signed)?,
        };
        Ok((wide, bits))
    }

    fn wide_pair(&mut self, ids: &[Id], signed: bool) -> Result<([Wide; 2], u32)> {
        ensure!(ids.len() >= 2, Malformed, "it has too few operands");
        let ((x, bits), (y, other)) = (self.wide(ids[0], signed)?, self.wide(ids[1], signed)?);
        self.b.require(bits == other);
        Ok(([x, y], bits))
    }

    /// The bits of an integer, a pointer or a vector, extended.
    fn assemble(&mut self, operand: &Operand, signed: bool) -> Result<Wide> {
        let (places, b) = (places(&operand.ty)?, &mut self.b);
        let mut words = [b.constant(Ty::U64, 0); 2];
        for ((at, _), &part) in places.into_iter().zip(&operand.parts) {
            let bits = b.encode(part);
            let bits = b.resize(bits, Ty::U64);
            let placed = b.binary_with(Binary::Shl, bits, at % 64);
            let word = &mut words[at as usize / 64];
            *word = b.binary(Binary::Or, placed, *word);
        }
        let [low, high] = words;
        Ok(Wide { low, high }.wrap(b, width(&operand.ty)?, signed))
    }

    /// The value of type `ty` that the lowest bits make.
    pub(super) fn truncate(&mut self, wide: Wide, ty: &Type) -> Result<Parts> {
        let b = &mut self.b;
        let Wide { low, high } = wide.wrap(b, width(ty)?, false);
        let piece = |(at, ty): (u64, Ty)| {
            let shifted = b.binary_with(Binary::Shr, if at < 64 { low } else { high }, at % 64);
            let bits = b.binary_with(Binary::And, shifted, ty.mask());
            let bits = b.resize(bits, ty.as_integer());
            b.decode(bits, ty)
        };
        Ok(places(ty)?.into_iter().map(piece).collect())
    }
}

pub fn is_odd(ty: &Type) -> bool {
    matches!(ty.kind, Kind::OddInt(_))
}

/// The bits in an integer, a pointer or a vector, which must fit a [`Wide`].
fn width(ty: &Type) -> Result<u32> {
    if let Kind::OddInt(bits) = ty.kind {
        return Ok(bits);
    }
    let (scalar, count) = ty.components()?;
    let bits = scalar.bits() as u32 * count as u32;
    ensure!(bits <= 128, Malformed, "{bits} bits are too many for it");
    Ok(bits)
}

/// The bit at which each scalar of such a type begins.
fn places(ty: &Type) -> Result<Vec<(u64, Ty)>> {
    if let Kind::OddInt(bits) = ty.kind {
        return Ok(pieces(bits).map(|(at, ty)| (8 * at, ty)).collect());
    }
    let (scalar, _) = ty.components()?;
    let starts = (0..u64::from(width(ty)?)).step_by(scalar.bits() as usize);
    Ok(starts.map(|at| (at, scalar)).collect())
}
