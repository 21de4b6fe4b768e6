//! Arithmetic on 128 bits, as pairs of `U64`.

use super::{Binary, Builder, Compare, Ty, Value};

const TWO_TO_THE_64: f64 = (1u128 << 64) as f64;

#[derive(Clone, Copy)]
pub struct Wide {
    pub low: Value,
    pub high: Value,
}

impl Wide {
    pub fn constant(b: &mut Builder, bits: u128) -> Self {
        Self {
            low: b.constant(Ty::U64, bits as u64),
            high: b.constant(Ty::U64, (bits >> 64) as u64),
        }
    }

    /// Extends an integer of one of the IR's types.
    pub fn new(b: &mut Builder, narrow: Value, signed: bool) -> Self {
        let low = b.convert(narrow, Ty::U64, signed);
        let high = match signed {
            true => b.binary_with(Binary::SignedShr, low, 63),
            false => b.constant(Ty::U64, 0),
        };
        Self { low, high }
    }

    /// Keeps the lowest `bits`, from 1 to 128, and extends them.
    pub fn wrap(self, b: &mut Builder, bits: u32, signed: bool) -> Self {
        let spare = u64::from(bits.next_multiple_of(64) - bits);
        let mut wrap = |word| match signed {
            true => {
                let raised = b.binary_with(Binary::Shl, word, spare);
                b.binary_with(Binary::SignedShr, raised, spare)
            }
            false => b.binary_with(Binary::And, word, u64::MAX >> spare),
        };
        if bits > 64 {
            let high = wrap(self.high);
            return Self { high, ..self };
        }
        let low = wrap(self.low);
        Self::new(b, low, signed)
    }

    pub fn select(b: &mut Builder, condition: Value, x: Self, y: Self) -> Self {
        Self {
            low: b.select(condition, x.low, y.low),
            high: b.select(condition, x.high, y.high),
        }
    }

    pub fn is_negative(self, b: &mut Builder) -> Value {
        b.compare_with(Compare::SignedLt, self.high, 0)
    }

    pub fn negate_if(self, b: &mut Builder, condition: Value) -> Self {
        let negated = Self::constant(b, 0).binary(b, Binary::Sub, self);
        Self::select(b, condition, negated, self)
    }

    pub fn binary(self, b: &mut Builder, op: Binary, other: Self) -> Self {
        use Binary::*;
        let mut each = || Self {
            low: b.binary(op, self.low, other.low),
            high: b.binary(op, self.high, other.high),
        };
        match op {
            And | Or | Xor => each(),
            Add | Sub => {
                let Self { low, high } = each();
                let wrapped = match op {
                    Add => b.compare(Compare::Lt, low, self.low),
                    _ => b.compare(Compare::Lt, self.low, other.low),
                };
                let carry = b.resize(wrapped, Ty::U64);
                let high = b.binary(op, high, carry);
                Self { low, high }
            }
            Mul => {
                let mut high = b.call("u_mul_hi", &[self.low, other.low]);
                for (x, y) in [(self.low, other.high), (self.high, other.low)] {
                    let product = b.binary(Mul, x, y);
                    high = b.binary(Add, high, product);
                }
                let low = b.binary(Mul, self.low, other.low);
                Self { low, high }
            }
            Div => {
                let words = [self.low, self.high, other.low, other.high];
                Self {
                    low: b.call("quotient_low", &words),
                    high: b.call("quotient_high", &words),
                }
            }
            SignedDiv => {
                let signs = [self, other].map(|operand| operand.is_negative(b));
                let (x, y) = (self.negate_if(b, signs[0]), other.negate_if(b, signs[1]));
                let differ = b.binary(Xor, signs[0], signs[1]);
                x.binary(b, Div, y).negate_if(b, differ)
            }
            Rem | SignedRem => {
                let quotient = self.binary(b, if op == Rem { Div } else { SignedDiv }, other);
                let multiple = quotient.binary(b, Mul, other);
                self.binary(b, Sub, multiple)
            }
            Shl | Shr | SignedShr => self.shift(b, op, other.low),
        }
    }

    /// Bits leave one word and enter the other.
    fn shift(self, b: &mut Builder, op: Binary, count: Value) -> Self {
        use Binary::*;
        let (source, target, forwards, backwards) = match op {
            Shl => (self.low, self.high, Shl, Shr),
            _ => (self.high, self.low, Shr, Shl),
        };
        // In two steps, since a shift by 64 would be one by 0.
        let (nudged, rest) = (b.binary_with(backwards, source, 1), b.not(count));
        let carried = b.binary(backwards, nudged, rest);
        let (moved, kept) = (
            b.binary(op, source, count),
            b.binary(forwards, target, count),
        );
        let merged = b.binary(Or, kept, carried);
        let filler = match op {
            SignedShr => b.binary_with(SignedShr, source, 63),
            _ => b.constant(Ty::U64, 0),
        };
        let words = b.binary_with(And, count, 64);
        let far = b.compare_with(Compare::Ne, words, 0);
        let (source, target) = (b.select(far, filler, moved), b.select(far, moved, merged));
        let (low, high) = match op {
            Shl => (source, target),
            _ => (target, source),
        };
        Self { low, high }
    }

    pub fn compare(self, b: &mut Builder, op: Compare, other: Self) -> Value {
        let unsigned = match op {
            Compare::SignedLt => Compare::Lt,
            Compare::SignedLe => Compare::Le,
            op => op,
        };
        let tied = b.compare(Compare::Eq, self.high, other.high);
        let by_low = b.compare(unsigned, self.low, other.low);
        let by_high = b.compare(op, self.high, other.high);
        b.select(tied, by_low, by_high)
    }

    /// Rounds to nearest even.
    pub fn to_float(self, b: &mut Builder, to: Ty, signed: bool) -> Value {
        if signed {
            let negative = self.is_negative(b);
            let magnitude = self.negate_if(b, negative).to_float(b, to, false);
            let negated = b.call("negate", &[magnitude]);
            return b.select(negative, negated, magnitude);
        }
        let (width, zeros) = (b.constant(Ty::U64, 64), b.call("clz", &[self.high]));
        let excess = b.binary(Binary::Sub, width, zeros);
        let top = self.shift(b, Binary::Shr, excess);
        // A last bit that stands for all those lost keeps the rounding right.
        let inexact = top
            .shift(b, Binary::Shl, excess)
            .compare(b, Compare::Ne, self);
        let sticky = b.resize(inexact, Ty::U64);
        let top = b.binary(Binary::Or, top.low, sticky);
        let args = [b.convert(top, to, false), b.resize(excess, Ty::U32)];
        b.call_as("ldexp", to, &args)
    }

    /// Rounds towards zero.
    pub fn from_float(b: &mut Builder, x: Value) -> Self {
        let [word, per_word] = [TWO_TO_THE_64, TWO_TO_THE_64.recip()].map(|n| b.float(b.ty(x), n));
        let magnitude = b.call("fabs", &[x]);
        let words = b.binary(Binary::Mul, magnitude, per_word);
        let rest = b.call("fmod", &[magnitude, word]);
        let [low, high] = [rest, words].map(|part| b.call_as("to_unsigned_long", Ty::U64, &[part]));
        let negative = b.compare_with(Compare::Lt, x, 0);
        Self { low, high }.negate_if(b, negative)
    }
}
