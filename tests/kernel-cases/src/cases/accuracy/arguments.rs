//! Seeded arguments, drawn from where functions go wrong.

use std::f64::consts::{FRAC_PI_2, LN_2};

use crate::cases::floats::ldexp;
use crate::number::Scalar;

pub struct Draw {
    ty: Scalar,
    random: fastrand::Rng,
}

impl Draw {
    pub fn new(ty: Scalar) -> Self {
        let random = fastrand::Rng::with_seed(ty.bits().into());
        Self { ty, random }
    }

    fn rounded(&self, value: f64) -> f64 {
        self.ty.decode(self.ty.encode(value))
    }

    fn sign(&mut self) -> f64 {
        if self.random.bool() { 1.0 } else { -1.0 }
    }

    fn within(&mut self, size: f64) -> f64 {
        self.sign() * self.random.f64() * size
    }

    /// A size whose logarithm is about uniform.
    fn binades(&mut self, least: i32, most: i32) -> f64 {
        ldexp(1.0 + self.random.f64(), self.random.i32(least..most))
    }

    /// From a last place away from `centre`, to half its size away.
    fn near(&mut self, centre: f64) -> f64 {
        centre * (1.0 + self.sign() * self.binades(-self.ty.precision() - 1, -1))
    }

    /// A few bits added or taken away, as make ties and long carries.
    fn sparse(&mut self) -> f64 {
        let mut bit = || ldexp(self.sign(), -self.random.i32(1..=self.ty.precision()));
        (1.0 + bit() + bit()) * self.sign()
    }

    /// Moves a number to some binade, which is often at an end of the range.
    fn anywhere(&mut self, value: f64) -> f64 {
        let (bias, digits) = (self.ty.bias(), self.ty.precision());
        let exponent = match self.random.u8(..6) {
            0 => self.random.i32(-digits..digits) - bias,
            1 => bias - self.random.i32(0..4),
            2 | 3 => self.random.i32(-bias..=bias),
            _ => self.random.i32(-8..8),
        };
        ldexp(value, exponent)
    }

    /// What suits any function.
    pub fn any(&mut self) -> f64 {
        let (sign, digits) = (self.sign(), self.ty.precision());
        let value = match self.random.u8(..8) {
            0 | 1 => 1.0 + self.random.f64(),
            2 => self.sparse(),
            3 => return sign * self.binades(-digits, digits),
            4 => return self.near(sign),
            5 => return self.within(1.0),
            _ => return sign * self.binades(-3, 4),
        };
        self.anywhere(sign * value)
    }

    /// Half the time, what suits any function.
    fn or_any(&mut self, special: f64) -> [f64; 3] {
        let any = self.any();
        [if self.random.bool() { special } else { any }, 0.0, 0.0]
    }

    pub fn plain(&mut self) -> [f64; 3] {
        [self.any(), self.any(), 0.0]
    }

    pub fn positive(&mut self) -> [f64; 3] {
        let value = self.any().abs();
        self.or_any(value)
    }

    pub fn sine(&mut self) -> [f64; 3] {
        let value = self.within(1.0);
        self.or_any(value)
    }

    /// The binary logarithm of a result: of any size, or about to overflow or underflow.
    fn logarithm(&mut self) -> f64 {
        let end = self.sign() * f64::from(self.ty.bias());
        match self.random.u8(..4) {
            0 => end + self.within(2.0),
            _ => self.within(end + end.signum() * f64::from(self.ty.precision() + 2)),
        }
    }

    pub fn exponent_of(&mut self, base: f64) -> [f64; 3] {
        let value = self.logarithm() / base.log2();
        self.or_any(value)
    }

    pub fn natural_exponent(&mut self) -> [f64; 3] {
        self.exponent_of(std::f64::consts::E)
    }

    pub fn gaussian_tail(&mut self) -> [f64; 3] {
        let value = (self.logarithm() * LN_2).abs().sqrt();
        self.or_any(value)
    }

    /// Close to a multiple of `step`.
    fn multiple(&mut self, step: f64) -> [f64; 3] {
        let value = self.binades(0, self.ty.precision()).round() * step;
        let nudged = self.near(value);
        let value = if self.random.bool() { value } else { nudged };
        self.or_any(value)
    }

    pub fn angle(&mut self) -> [f64; 3] {
        self.multiple(FRAC_PI_2)
    }

    pub fn half_turns(&mut self) -> [f64; 3] {
        self.multiple(0.25)
    }

    pub fn gamma(&mut self) -> [f64; 3] {
        let value = self.within(if self.ty.bits() == 64 { 185.0 } else { 42.0 });
        let nudged = self.near(value.round());
        let value = if self.random.bool() { value } else { nudged };
        self.or_any(value)
    }

    /// No library keeps the relative error small around the negative zeros.
    pub fn log_gamma(&mut self) -> [f64; 3] {
        let among_zeros = |x: f64| (-32.0..-2.0).contains(&x);
        self.gamma().map(|x| if among_zeros(x) { -x } else { x })
    }

    /// Two numbers of about one size.
    pub fn alike(&mut self) -> [f64; 3] {
        let (x, ratio) = (self.any(), self.any());
        [x, x * ratio, 0.0]
    }

    pub fn power(&mut self) -> [f64; 3] {
        let x = self.any();
        let x = self.rounded(x);
        let y = self.logarithm() / x.abs().log2();
        match self.random.u8(..4) {
            0 => [x, self.any(), 0.0],
            1 => [x, y.round(), 0.0],
            _ => [x.abs(), y, 0.0],
        }
    }

    pub fn with_count(&mut self) -> [f64; 3] {
        let bits = if self.random.u8(..4) == 0 { 32 } else { 4 };
        [self.any(), self.sign() * self.binades(-1, bits), 0.0]
    }

    pub fn with_exponent(&mut self) -> [f64; 3] {
        let x = self.any();
        [x, self.logarithm() - x.abs().log2(), 0.0]
    }

    /// Often with a quotient that is as near as can be to halfway between two floats.
    pub fn division(&mut self) -> [f64; 3] {
        if self.random.bool() {
            return self.plain();
        }
        let digits = self.ty.precision();
        let divisor = self.random.u64(1 << (digits - 1)..1 << digits) | 1;
        let newton = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(divisor.wrapping_mul(x)));
        let inverse = (0..5).fold(divisor, newton);
        let halfway = inverse.wrapping_mul(self.sign() as i64 as u64) % (2 << digits);
        let dividend = (u128::from(divisor) * u128::from(halfway) + 1) >> (digits + 1);
        let [x, y] = [dividend as f64, divisor as f64].map(|whole| ldexp(whole, -digits));
        [self.anywhere(x), self.anywhere(y), 0.0]
    }

    /// Often with a sum that cancels, or that the product's last bits decide.
    pub fn multiply_add(&mut self) -> [f64; 3] {
        let factors = match self.random.bool() {
            true => [self.any(), self.any()],
            false => [self.sparse(), self.sparse()].map(|factor| self.anywhere(factor)),
        };
        let [x, y] = factors.map(|factor| self.rounded(factor));
        let far = 2 * self.ty.precision() + 8;
        let gap = self.random.i32(-far..far);
        let z = match self.random.u8(..5) {
            0 => self.any(),
            1 => -x * y,
            2 => self.near(-x * y),
            3 => ldexp(x * y * self.sign(), gap),
            _ => ldexp(self.sparse(), gap) * (x * y).abs().log2().floor().exp2(),
        };
        [x, y, z]
    }
}
