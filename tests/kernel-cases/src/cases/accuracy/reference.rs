//! Values of higher precision than a double, and how far a result is from one.

use std::ffi::{CStr, c_char};

use crate::cases::floats::ldexp;
use crate::number::Scalar;

/// `(high + low) * 2^exponent`, where an ordinary `high` has a size from 1/2 to 1.
#[repr(C)]
pub struct Exact {
    high: f64,
    low: f64,
    exponent: i32,
}

unsafe extern "C" {
    fn kernel_cases_reference(name: *const c_char, x: f64, y: f64) -> Exact;
}

impl Exact {
    pub fn of(function: &CStr, x: f64, y: f64) -> Self {
        // SAFETY: the name ends in a zero.
        unsafe { kernel_cases_reference(function.as_ptr(), x, y) }
    }

    pub fn value(&self) -> f64 {
        ldexp(self.high, self.exponent)
    }

    /// In units in the last place. A zero, an infinity or a NaN must be met exactly.
    pub fn error(&self, ty: Scalar, found: f64) -> f64 {
        if !self.high.is_normal() || found.is_nan() {
            return exactly(self.high, found);
        }
        let (least, most) = (2 - ty.bias(), ty.bias() + 1);
        if self.exponent > most && found == self.high * f64::INFINITY {
            return 0.0;
        }
        let unit = self.exponent.max(least) - ty.precision();
        // Infinity stands for the power of two after the greatest finite value.
        let found = match found.is_infinite() {
            true => ldexp(found.signum(), most - unit),
            false => ldexp(found, -unit),
        };
        let [high, low] = [self.high, self.low].map(|part| ldexp(part, self.exponent - unit));
        match high.is_finite() && found.is_sign_negative() == high.is_sign_negative() {
            true => (found - high - low).abs(),
            false => f64::INFINITY,
        }
    }
}

/// The error of a result that has one right value.
pub fn exactly(wanted: f64, found: f64) -> f64 {
    match wanted.to_bits() == found.to_bits() || (wanted.is_nan() && found.is_nan()) {
        true => 0.0,
        false => f64::INFINITY,
    }
}
