//! Conversions, with their rounding modes and saturation.

use spirv::{Decoration, FPRoundingMode as Rounding, Op};

use super::Class::{Float, Int};
use super::arithmetic::sign_bit;
use super::types::Type;
use super::{Lowerer, Parts};
use crate::Result;
use crate::error::{ensure, error};
use crate::ir::{Binary, Builder, Compare, Ty, Value};
use crate::module::Inst;

impl Lowerer<'_> {
    pub(super) fn conversion(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        let source = match op {
            Op::Bitcast => return self.bitcast(ty, inst).map(Some),
            Op::ConvertPtrToU | Op::ConvertUToPtr => {
                return self.convert_pointer(ty, inst).map(Some);
            }
            Op::ConvertFToU
            | Op::ConvertFToS
            | Op::FConvert
            | Op::QuantizeToF16
            | Op::ConvertFToBF16INTEL => Float,
            Op::ConvertSToF | Op::ConvertUToF | Op::UConvert | Op::SConvert => Int,
            Op::SatConvertSToU | Op::SatConvertUToS | Op::ConvertBF16ToFINTEL => Int,
            _ => return Ok(None),
        };
        let (module, id) = (self.module(), inst.word(1)?);
        let saturate = module.has_decoration(id, Decoration::SaturatedConversion);
        let rounding = module
            .decoration_value(id, Decoration::FPRoundingMode)?
            .map(rounding)
            .transpose()?;
        let (to, _) = ty.components()?;
        let to_float = matches!(
            op,
            Op::ConvertSToF
                | Op::ConvertUToF
                | Op::FConvert
                | Op::QuantizeToF16
                | Op::ConvertBF16ToFINTEL
        );
        ensure!(
            ty.class() == Some(if to_float { Float } else { Int }),
            Malformed,
            "its result has the wrong type"
        );

        let parts = self.components(inst.word(2)?, Some(source))?;
        let (b, nearest) = (&mut self.b, rounding.unwrap_or(Rounding::RTE));
        let convert = |x| match op {
            Op::ConvertFToU | Op::ConvertFToS => {
                let whole = round_to_integer(b, x, rounding);
                let convert = if saturate {
                    saturate_float
                } else {
                    truncate_float
                };
                convert(b, whole, to, op == Op::ConvertFToS)
            }
            Op::ConvertSToF | Op::ConvertUToF => {
                integer_to_float(b, x, op == Op::ConvertSToF, to, nearest)
            }
            Op::FConvert => round_float(b, x, to, nearest),
            Op::UConvert if saturate => saturate_integer(b, x, false, to, false),
            Op::SConvert if saturate => saturate_integer(b, x, true, to, true),
            Op::SatConvertSToU => saturate_integer(b, x, true, to, false),
            Op::SatConvertUToS => saturate_integer(b, x, false, to, true),
            Op::QuantizeToF16 => b.call("quantize", &[x]),
            Op::ConvertFToBF16INTEL => to_bfloat(b, x),
            Op::ConvertBF16ToFINTEL => from_bfloat(b, x),
            _ => b.convert(x, to, op == Op::SConvert),
        };
        Ok(Some(parts.into_iter().map(convert).collect()))
    }

    fn convert_pointer(&mut self, ty: &Type, inst: Inst) -> Result<Parts> {
        let (to, _) = ty.components()?;
        let parts = self.operand(inst.word(2)?)?.parts;
        let convert = |x| {
            let bits = self.b.encode(x);
            let bits = self.b.resize(bits, to.as_integer());
            self.b.bitcast(bits, to)
        };
        Ok(parts.into_iter().map(convert).collect())
    }

    fn bitcast(&mut self, ty: &Type, inst: Inst) -> Result<Parts> {
        let operand = self.operand(inst.word(2)?)?;
        let ((from, have), (to, want)) = (operand.ty.components()?, ty.components()?);
        let same_size = from.bits() * have as u64 == to.bits() * want as u64;
        ensure!(
            same_size,
            Malformed,
            "its operand and result differ in size"
        );
        let (b, parts) = (&mut self.b, operand.parts);
        Ok(if have == want {
            parts.into_iter().map(|part| b.bitcast(part, to)).collect()
        } else if have > want {
            parts
                .chunks(have / want)
                .map(|pieces| b.join(pieces, to))
                .collect()
        } else {
            parts
                .into_iter()
                .flat_map(|part| b.split(part, to))
                .collect()
        })
    }
}

pub fn rounding(number: u32) -> Result<Rounding> {
    Rounding::from_u32(number)
        .ok_or_else(|| error!(Malformed, "there is no rounding mode {number}"))
}

pub fn from_half(b: &mut Builder, bits: Value) -> Value {
    b.call_as("from_half", Ty::F32, &[bits])
}

pub fn to_half(b: &mut Builder, x: Value) -> Value {
    b.require(b.ty(x).is_float());
    b.call_as("to_half", Ty::U16, &[x])
}

pub fn to_bfloat(b: &mut Builder, x: Value) -> Value {
    b.require(b.ty(x) == Ty::F32);
    b.call_as("to_bfloat", Ty::U16, &[x])
}

pub fn from_bfloat(b: &mut Builder, bits: Value) -> Value {
    let low = b.constant(Ty::U16, 0);
    b.require(b.ty(bits) == Ty::U16);
    b.join(&[low, bits], Ty::F32)
}

fn round_to_integer(b: &mut Builder, x: Value, rounding: Option<Rounding>) -> Value {
    match rounding {
        Some(Rounding::RTE) => b.call("rint", &[x]),
        Some(Rounding::RTP) => b.call("ceil", &[x]),
        Some(Rounding::RTN) => b.call("floor", &[x]),
        Some(Rounding::RTZ) | None => x,
    }
}

/// Out of range the result is unspecified. It wraps where it can, as NumPy's users expect.
fn truncate_float(b: &mut Builder, x: Value, to: Ty, signed: bool) -> Value {
    let wide = match (to, signed) {
        (Ty::U64, false) => b.call_as("to_unsigned_long", Ty::U64, &[x]),
        (Ty::U64, true) | (Ty::U32, false) => b.call_as("to_long", Ty::U64, &[x]),
        _ => b.call_as("to_int", Ty::U32, &[x]),
    };
    b.resize(wide, to)
}

/// The least and the greatest value of an integer type.
fn range(ty: Ty, signed: bool) -> (i128, i128) {
    let greatest = i128::from(ty.mask() >> u32::from(signed));
    (if signed { -greatest - 1 } else { 0 }, greatest)
}

fn saturate_float(b: &mut Builder, x: Value, to: Ty, signed: bool) -> Value {
    let (least, greatest) = range(to, signed);
    let [low, high] = [least, greatest + 1].map(|bound| b.float(b.ty(x), bound as f64));
    let cases = [
        (Compare::Lt, x, low, least),
        (Compare::Le, high, x, greatest),
        (Compare::Ne, x, x, 0),
    ];
    let within = truncate_float(b, x, to, signed);
    cases
        .into_iter()
        .fold(within, |otherwise, (compare, left, right, result)| {
            let (holds, result) = (
                b.compare(compare, left, right),
                b.constant(to, result as u64),
            );
            b.select(holds, result, otherwise)
        })
}

fn saturate_integer(b: &mut Builder, x: Value, signed: bool, to: Ty, to_signed: bool) -> Value {
    let (have, want) = (range(b.ty(x), signed), range(to, to_signed));
    let [least, greatest] =
        [have.0.max(want.0), have.1.min(want.1)].map(|bound| b.constant(b.ty(x), bound as u64));
    let clamped = b.call(
        if signed { "s_clamp" } else { "u_clamp" },
        &[x, least, greatest],
    );
    b.convert(clamped, to, signed)
}

/// Converts between floats, where `U16` stands for half.
pub fn round_float(b: &mut Builder, x: Value, to: Ty, rounding: Rounding) -> Value {
    let nearest = if to == Ty::U16 {
        to_half(b, x)
    } else {
        b.resize(x, to)
    };
    if rounding == Rounding::RTE || to.size() >= b.ty(x).size() {
        return nearest;
    }
    let back = if to == Ty::U16 {
        from_half(b, nearest)
    } else {
        nearest
    };
    let back = b.resize(back, b.ty(x));
    let (above, below) = (
        b.compare(Compare::Lt, x, back),
        b.compare(Compare::Lt, back, x),
    );
    redirect(b, nearest, above, below, rounding)
}

fn integer_to_float(b: &mut Builder, x: Value, signed: bool, to: Ty, rounding: Rounding) -> Value {
    if to == Ty::U16 {
        // An integer that a float cannot hold is far beyond the greatest half.
        let float = b.convert(x, Ty::F32, signed);
        return round_float(b, float, to, rounding);
    }
    let (from, nearest) = (b.ty(x), b.convert(x, to, signed));
    if rounding == Rounding::RTE {
        return nearest;
    }
    let back = saturate_float(b, nearest, from, signed);
    let less = if signed {
        Compare::SignedLt
    } else {
        Compare::Lt
    };
    let beyond = b.float(to, (range(from, signed).1 + 1) as f64);
    let (larger, overflowed) = (
        b.compare(less, x, back),
        b.compare(Compare::Le, beyond, nearest),
    );
    let (above, below) = (
        b.binary(Binary::Or, larger, overflowed),
        b.compare(less, back, x),
    );
    redirect(b, nearest, above, below, rounding)
}

/// Moves a float that was rounded to nearest to its neighbour, if it fell on the wrong side.
fn redirect(
    b: &mut Builder,
    nearest: Value,
    above: Value,
    below: Value,
    rounding: Rounding,
) -> Value {
    let (bits, negative) = (b.encode(nearest), sign_bit(b, nearest));
    let (inward, outward) = (
        b.binary_with(Binary::Sub, bits, 1),
        b.binary_with(Binary::Add, bits, 1),
    );
    let (wrong, neighbour) = match rounding {
        Rounding::RTP => (below, b.select(negative, inward, outward)),
        Rounding::RTN => (above, b.select(negative, outward, inward)),
        _ => (b.select(negative, below, above), inward),
    };
    let bits = b.select(wrong, neighbour, bits);
    b.bitcast(bits, b.ty(nearest))
}
