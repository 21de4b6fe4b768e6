//! Halves, floats and doubles, against doubles and within OpenCL's error bounds.

use std::f64::consts::PI;

use crate::number::{FLOATS, Scalar};
use crate::sheet::Expected::{self, Near};
use crate::sheet::Sheet;
use crate::{Device, Shape};

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
    safe fn tgamma(x: f64) -> f64;
    safe fn lgamma(x: f64) -> f64;
    safe fn acosh(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
    safe fn logb(x: f64) -> f64;
    pub(super) safe fn ldexp(x: f64, n: i32) -> f64;
    #[link_name = "remainder"]
    safe fn c_remainder(x: f64, y: f64) -> f64;
}

/// glibc sometimes gives a zero the wrong sign.
pub(super) fn remainder(x: f64, y: f64) -> f64 {
    match c_remainder(x, y) {
        0.0 => 0f64.copysign(x),
        rest => rest,
    }
}

/// A double that rounds to the right result for the type.
pub(super) fn fma(ty: Scalar, [a, b, c]: [f64; 3]) -> f64 {
    match ty.bits() {
        32 => (a as f32).mul_add(b as f32, c as f32).into(),
        _ => a.mul_add(b, c),
    }
}

pub fn float_arithmetic(device: &dyn Device) {
    for ty in FLOATS {
        let mut s = Sheet::of(ty);
        s.floats("FAdd $ %a %b", |[a, b, _]| a + b);
        s.floats("FSub $ %a %b", |[a, b, _]| a - b);
        s.floats("FMul $ %a %b", |[a, b, _]| a * b);
        s.floats("FDiv $ %a %b", |[a, b, _]| a / b);
        s.floats("FRem $ %a %b", |[a, b, _]| a % b);
        s.floats("FMod $ %a 2.5:$", |[a, ..]| a.rem_euclid(2.5).abs());
        s.floats("FNegate $ %a", |[a, ..]| -a);
        s.floats("FMul $ %a 0.1:$", |[a, ..]| a * ty.decode(ty.encode(0.1)));
        s.floats("FAdd $ %a -inf:$", |[a, ..]| a - f64::INFINITY);
        type Relation = fn(&f64, &f64) -> bool;
        let relations: [(&str, Relation); 6] = [
            ("Equal", f64::eq),
            ("NotEqual", f64::ne),
            ("LessThan", f64::lt),
            ("LessThanEqual", f64::le),
            ("GreaterThan", f64::gt),
            ("GreaterThanEqual", f64::ge),
        ];
        let unordered = |a: f64, b: f64| a.is_nan() || b.is_nan();
        for (name, holds) in relations {
            s.floats(&format!("FOrd{name} bool %a %b"), |[a, b, _]| {
                !unordered(a, b) && holds(&a, &b)
            });
            s.floats(&format!("FUnord{name} bool %a %b"), |[a, b, _]| {
                unordered(a, b) || holds(&a, &b)
            });
        }
        s.floats("Unordered bool %a %b", |[a, b, _]| unordered(a, b));
        s.floats("Ordered bool %a %b", |[a, b, _]| !unordered(a, b));
        s.floats("IsNan bool %a", |[a, ..]| a.is_nan());
        s.floats("IsInf bool %a", |[a, ..]| a.is_infinite());
        s.floats("IsFinite bool %a", |[a, ..]| a.is_finite());
        s.bits("IsNormal bool %a", |[a, ..]| {
            ty.decode(a).is_finite() && a & ty.encode(f64::INFINITY) != 0
        });
        s.bits("SignBitSet bool %a", |[a, ..]| a & ty.sign_bit() != 0);
        s.check(device);
    }
}

pub fn exact_functions(device: &dyn Device) {
    for ty in FLOATS {
        let mut s = Sheet::of(ty);
        s.floats("ceil $ %a", |[a, ..]| a.ceil());
        s.floats("floor $ %a", |[a, ..]| a.floor());
        s.floats("trunc $ %a", |[a, ..]| a.trunc());
        s.floats("round $ %a", |[a, ..]| a.round());
        s.floats("rint $ %a", |[a, ..]| a.round_ties_even());
        s.floats("fabs $ %a", |[a, ..]| a.abs());
        s.floats("sqrt $ %a", |[a, ..]| a.sqrt());
        s.floats("logb $ %a", |[a, ..]| logb(a));
        s.floats("ilogb u32 %a", |[a, ..]| {
            if a.is_nan() { i32::MAX } else { logb(a) as i32 }
        });
        s.floats("ldexp $ %a -9:u32", |[a, ..]| ldexp(a, -9));
        s.bits("copysign $ %a %b", |[a, b, _]| {
            ty.decode(a & !ty.sign_bit() | b & ty.sign_bit())
        });
        s.floats("fdim $ %a %b", |[a, b, _]| if a <= b { 0.0 } else { a - b });
        s.floats("fmod $ %a %b", |[a, b, _]| a % b);
        s.floats("remainder $ %a %b", |[a, b, _]| remainder(a, b));
        s.floats("fma $ %a %b %c", |row| fma(ty, row));
        s.floats("mad $ %a 2:$ 1:$", |[a, ..]| a * 2.0 + 1.0);
        // Which of two zeros is the greater is left open.
        let apart = |a: f64, b: f64, result: f64| (a != 0.0 || b != 0.0).then_some(result);
        s.floats("fmax $ %a %b", |[a, b, _]| apart(a, b, a.max(b)));
        s.floats("fmin $ %a %b", |[a, b, _]| apart(a, b, a.min(b)));
        let by_size =
            |a: f64, b: f64, larger: f64, smaller: f64, tie| match a.abs().partial_cmp(&b.abs()) {
                Some(std::cmp::Ordering::Greater) => Some(larger),
                Some(std::cmp::Ordering::Less) => Some(smaller),
                _ => apart(a, b, tie),
            };
        s.floats("maxmag $ %a %b", |[a, b, _]| by_size(a, b, a, b, a.max(b)));
        s.floats("minmag $ %a %b", |[a, b, _]| by_size(a, b, b, a, a.min(b)));
        s.floats("fclamp $ %a 0.5:$ 2:$", |[a, ..]| {
            if a.is_nan() { 0.5 } else { a.clamp(0.5, 2.0) }
        });
        s.floats("step $ %a %b", |[a, b, _]| if b < a { 0.0 } else { 1.0 });
        s.floats("sign $ %a", |[a, ..]| {
            if a.is_nan() {
                0.0
            } else if a == 0.0 {
                a
            } else {
                a.signum()
            }
        });
        s.floats(&format!("nan $ 1:u{}", ty.bits()), |_| f64::NAN);
        s.bits("nextafter $ %a %b", |[a, b, _]| {
            match (ty.decode(a), ty.decode(b)) {
                (x, y) if x.is_nan() || y.is_nan() => Some(f64::NAN),
                (x, y) if x == y => apart(x, y, y),
                (0.0, y) => Some(ty.decode(1).copysign(y)),
                (x, y) => Some(ty.decode(if (x < y) == (x > 0.0) { a + 1 } else { a - 1 })),
            }
        });
        s.check(device);
    }
}

/// sin(πx) and cos(πx), reduced exactly to an eighth of a turn.
fn sin_cos_pi(x: f64) -> (f64, f64) {
    let quarters = (x % 2.0 * 2.0).round();
    let (sin, cos) = ((x % 2.0 - quarters / 2.0) * PI).sin_cos();
    let (sin, cos) =
        [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][quarters.rem_euclid(4.0) as usize];
    (if sin == 0.0 { 0f64.copysign(x) } else { sin }, cos + 0.0)
}

pub fn approximate_functions(device: &dyn Device) {
    type Unary = fn(f64) -> f64;
    let unary: [(&str, u64, Unary); 33] = [
        ("acos", 4, f64::acos),
        ("asin", 4, f64::asin),
        ("atan", 5, f64::atan),
        ("cbrt", 2, f64::cbrt),
        ("cos", 4, f64::cos),
        ("sin", 4, f64::sin),
        ("tan", 5, f64::tan),
        ("cosh", 4, f64::cosh),
        ("sinh", 4, f64::sinh),
        ("tanh", 5, f64::tanh),
        ("exp", 3, f64::exp),
        ("exp2", 3, f64::exp2),
        ("expm1", 3, f64::exp_m1),
        ("exp10", 3, |x| 10f64.powf(x)),
        ("log", 3, f64::ln),
        ("log2", 3, f64::log2),
        ("log10", 3, f64::log10),
        ("log1p", 2, f64::ln_1p),
        ("acosh", 4, |x| acosh(x)),
        ("asinh", 4, |x| asinh(x)),
        ("atanh", 5, |x| atanh(x)),
        ("erf", 16, |x| erf(x)),
        ("erfc", 16, |x| erfc(x)),
        ("tgamma", 16, |x| tgamma(x)),
        ("acospi", 5, |x| x.acos() / PI),
        ("asinpi", 5, |x| x.asin() / PI),
        ("atanpi", 5, |x| x.atan() / PI),
        ("sinpi", 4, |x| sin_cos_pi(x).0),
        ("cospi", 4, |x| sin_cos_pi(x).1),
        ("tanpi", 6, |x| sin_cos_pi(x).0 / sin_cos_pi(x).1),
        ("rsqrt", 2, |x| 1.0 / x.sqrt()),
        ("degrees", 2, f64::to_degrees),
        ("radians", 2, f64::to_radians),
    ];
    for ty in FLOATS {
        // For doubles the reference is itself a unit off.
        let near = |value, ulps| Near(value, ulps + u64::from(ty.bits() == 64));
        let mut s = Sheet::of(ty);
        for (name, ulps, expected) in unary {
            s.floats(&format!("{name} $ %a"), |[a, ..]| near(expected(a), ulps));
        }
        s.floats("lgamma $ %a", |[a, ..]| {
            (a >= 3.0).then(|| near(lgamma(a), 16))
        });
        s.floats("atan2 $ %a %b", |[a, b, _]| near(a.atan2(b), 6));
        s.floats("atan2pi $ %a %b", |[a, b, _]| near(a.atan2(b) / PI, 6));
        s.floats("hypot $ %a %b", |[a, b, _]| near(a.hypot(b), 4));
        s.floats("pow $ %a %b", |[a, b, _]| near(a.powf(b), 16));
        s.floats("powr $ %a %b", |[a, b, _]| {
            near(
                if (b * a.ln()).is_nan() {
                    f64::NAN
                } else {
                    a.abs().powf(b)
                },
                16,
            )
        });
        s.floats("pown $ %a -3:u32", |[a, ..]| near(a.powf(-3.0), 16));
        s.floats("rootn $ %a 3:u32", |[a, ..]| near(a.cbrt(), 16));
        s.floats("rootn $ %a -2:u32", |[a, ..]| {
            near(1.0 / (a + 0.0).sqrt(), 16)
        });
        s.floats("mix $ 1:$ 3:$ %a", |[a, ..]| {
            (0.0..=1.0).contains(&a).then(|| near(1.0 + 2.0 * a, 2))
        });
        s.floats("smoothstep $ 0:$ 1:$ %a", |[a, ..]| {
            (a > 0.0 && a <= 1.0).then(|| near(a * a * (3.0 - 2.0 * a), 4))
        });
        s.floats("native_recip $ %a", |[a, ..]| near(1.0 / a, 2));
        s.floats("half_divide $ %a %b", |[a, b, _]| near(a / b, 2));
        s.check(device);
    }
}

pub fn functions_with_two_results(device: &dyn Device) {
    for ty in FLOATS {
        let mut s = Sheet::of(ty);
        s.variables = format!(
            "%real = Variable private*{ty} Function; %whole = Variable private*u32 Function"
        );
        let below_one = ty.decode(ty.encode(1.0) - 1);
        s.floats("fract $ %a %real", |[a, ..]| match a {
            _ if a == 0.0 || a.is_infinite() => 0f64.copysign(a),
            _ => (a - a.floor()).clamp(0.0, below_one),
        });
        s.floats("Load $ %real", |[a, ..]| a.floor());
        s.floats("modf $ %a %real", |[a, ..]| {
            if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a)
        });
        s.floats("Load $ %real", |[a, ..]| a.trunc());
        s.floats("sincos $ %a %real", |[a, ..]| Near(a.sin(), 4));
        s.floats("Load $ %real", |[a, ..]| Near(a.cos(), 4));
        let exponent = |a: f64| {
            if logb(a).is_finite() {
                logb(a) as i32 + 1
            } else {
                0
            }
        };
        s.floats("frexp $ %a %whole", |[a, ..]| ldexp(a, -exponent(a)));
        s.floats("Load u32 %whole", |[a, ..]| exponent(a));
        s.floats("remquo $ %a 0.75:$ %whole", |[a, ..]| remainder(a, 0.75));
        s.floats("Load u32 %whole", |[a, ..]| {
            (a.abs() < 1e6).then(|| ((a - remainder(a, 0.75)) / 0.75).round() as i32 % 128)
        });
        s.floats("lgamma_r $ %a %whole", |[a, ..]| {
            if a >= 3.0 {
                Near(lgamma(a), 16)
            } else {
                Expected::Anything
            }
        });
        s.floats("Load u32 %whole", |[a, ..]| {
            tgamma(a).is_normal().then(|| tgamma(a).signum() as i32)
        });
        s.check(device);
    }
}

pub fn contraction_off(device: &dyn Device) {
    for ty in [Scalar::Float(32), Scalar::Float(64)] {
        // Fused, these would give the product's rounding error.
        let row = |n| {
            let [a, b] = [1.1, 0.7].map(|step| ty.decode(ty.encode(step * f64::from(n))));
            [a, b, a * b].map(|number| ty.encode(number))
        };
        let mut s = Sheet::new(ty, Shape::line(1, 64), (1..=64).map(row).collect());
        s.declarations = "ExecutionMode %main ContractionOff".into();
        s.floats("FSub $ (FMul $ %a %b) %c", |_| 0.0);
        s.floats("FAdd $ (FMul $ (FNegate $ %a) %b) %c", |_| 0.0);
        s.check(device);
    }
}
