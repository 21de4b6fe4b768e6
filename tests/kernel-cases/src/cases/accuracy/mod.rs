//! Each maths function's worst error, against a reference of higher precision.
//!
//! `MATHS_SAMPLES` sets the number of arguments for each, and `MATHS_REPORT` prints the errors.

mod arguments;
mod reference;

use std::env;
use std::ffi::CString;

use self::Bound::{Rounded, Ulps};
use self::arguments::Draw;
use self::reference::{Exact, exactly};
use super::floats::{fma, ldexp, remainder};
use crate::number::{FLOATS, Scalar};
use crate::sheet::Expected::Near;
use crate::sheet::Sheet;
use crate::{Arg, Device, Launch, Shape, assemble};

const SAMPLES: usize = 4096;
const MOST_IN_A_LAUNCH: usize = 1 << 18;
const GROUP_SIZE: usize = 64;

#[derive(Clone, Copy)]
enum Bound {
    /// OpenCL's, for floats and doubles. Halves are held to 1 ulp.
    Ulps(u32),
    /// The result is this, rounded to the type.
    Rounded(fn(Scalar, [f64; 3]) -> f64),
}

/// An instruction, its operands, its bound and its arguments. `%n` is the second as an integer.
struct Function(&'static str, &'static str, Bound, fn(&mut Draw) -> [f64; 3]);

#[rustfmt::skip]
const FUNCTIONS: &[Function] = &[
    Function("FDiv", "%a %b", Rounded(|_, [a, b, _]| a / b), Draw::division),
    Function("sqrt", "%a", Rounded(|_, [a, ..]| a.sqrt()), Draw::positive),
    Function("fma", "%a %b %c", Rounded(fma), Draw::multiply_add),
    Function("fmod", "%a %b", Rounded(|_, [a, b, _]| a % b), Draw::plain),
    Function("remainder", "%a %b", Rounded(|_, [a, b, _]| remainder(a, b)), Draw::plain),
    Function("ldexp", "%a %n", Rounded(|_, [a, n, _]| ldexp(a, n as i32)), Draw::with_exponent),
    Function("round", "%a", Rounded(|_, [a, ..]| a.round()), Draw::half_turns),
    Function("rsqrt", "%a", Ulps(2), Draw::positive),
    Function("cbrt", "%a", Ulps(2), Draw::plain),
    Function("hypot", "%a %b", Ulps(4), Draw::alike),
    Function("exp", "%a", Ulps(3), Draw::natural_exponent),
    Function("exp2", "%a", Ulps(3), |draw| draw.exponent_of(2.0)),
    Function("exp10", "%a", Ulps(3), |draw| draw.exponent_of(10.0)),
    Function("expm1", "%a", Ulps(3), Draw::natural_exponent),
    Function("log", "%a", Ulps(3), Draw::positive),
    Function("log2", "%a", Ulps(3), Draw::positive),
    Function("log10", "%a", Ulps(3), Draw::positive),
    Function("log1p", "%a", Ulps(2), Draw::positive),
    Function("pow", "%a %b", Ulps(16), Draw::power),
    Function("powr", "%a %b", Ulps(16), Draw::power),
    Function("pown", "%a %n", Ulps(16), Draw::power),
    Function("rootn", "%a %n", Ulps(16), Draw::with_count),
    Function("sin", "%a", Ulps(4), Draw::angle),
    Function("cos", "%a", Ulps(4), Draw::angle),
    Function("tan", "%a", Ulps(5), Draw::angle),
    Function("sinpi", "%a", Ulps(4), Draw::half_turns),
    Function("cospi", "%a", Ulps(4), Draw::half_turns),
    Function("tanpi", "%a", Ulps(6), Draw::half_turns),
    Function("asin", "%a", Ulps(4), Draw::sine),
    Function("acos", "%a", Ulps(4), Draw::sine),
    Function("atan", "%a", Ulps(5), Draw::plain),
    Function("atan2", "%a %b", Ulps(6), Draw::alike),
    Function("asinpi", "%a", Ulps(5), Draw::sine),
    Function("acospi", "%a", Ulps(5), Draw::sine),
    Function("atanpi", "%a", Ulps(5), Draw::plain),
    Function("atan2pi", "%a %b", Ulps(6), Draw::alike),
    Function("sinh", "%a", Ulps(4), Draw::natural_exponent),
    Function("cosh", "%a", Ulps(4), Draw::natural_exponent),
    Function("tanh", "%a", Ulps(5), Draw::plain),
    Function("asinh", "%a", Ulps(4), Draw::plain),
    Function("acosh", "%a", Ulps(4), Draw::positive),
    Function("atanh", "%a", Ulps(5), Draw::sine),
    Function("erf", "%a", Ulps(16), Draw::plain),
    Function("erfc", "%a", Ulps(16), Draw::gaussian_tail),
    Function("tgamma", "%a", Ulps(16), Draw::gamma),
    // OpenCL sets no bound.
    Function("lgamma", "%a", Ulps(16), Draw::log_gamma),
];

/// The bits of three operands, and of their result.
type Row = [u64; 4];

#[derive(Clone, Copy, Default)]
struct Sample {
    error: f64,
    operands: [f64; 3],
    found: f64,
}

pub fn maths_accuracy(device: &dyn Device) {
    let samples = env::var("MATHS_SAMPLES").map_or(SAMPLES, |count| count.parse().unwrap());
    let worst = FLOATS.map(|ty| worst_samples(device, ty, samples));
    let mut report = String::from("| Function | half | float | double |\n|---|---|---|---|\n");
    let mut faults = String::new();
    for (at, &Function(name, _, bound, _)) in FUNCTIONS.iter().enumerate() {
        let [half, float, double] = worst.each_ref().map(|worst| worst[at].error);
        report += &format!("| {name} | {half:.2} | {float:.2} | {double:.2} |\n");
        for (ty, worst) in FLOATS.into_iter().zip(&worst) {
            let allowed = match bound {
                Ulps(ulps) if ty.bits() > 16 => ulps,
                _ => 1,
            };
            let Sample {
                error,
                operands,
                found,
            } = worst[at];
            if error > f64::from(allowed) {
                faults += &format!("{name} {ty} {operands:?} gave {found:e}: {error:.2} ulp off\n");
            }
        }
    }
    if env::var_os("MATHS_REPORT").is_some() {
        println!("\n{report}");
    }
    assert!(faults.is_empty(), "{faults}");
}

/// The float and the double that are nearest to a multiple of π/2. glibc is 8 ulp off on the double,
/// so this is no case for every device.
pub fn hardest_angles(device: &dyn Device) {
    let angles = [(32, 16_367_173.0, 72), (64, 6_381_956_970_095_103.0, 797)];
    for (bits, digits, exponent) in angles {
        let (ty, angle) = (Scalar::Float(bits), ldexp(digits, exponent));
        let mut s = Sheet::new(ty, Shape::line(1, 1), vec![[ty.encode(angle); 3]]);
        s.floats("cos $ %a", |_| {
            Near(Exact::of(c"cos", angle, 0.0).value(), 1)
        });
        s.check(device);
    }
}

fn worst_samples(device: &dyn Device, ty: Scalar, samples: usize) -> Vec<Sample> {
    let items = samples.min(MOST_IN_A_LAUNCH).next_multiple_of(GROUP_SIZE);
    let launch = Launch {
        modules: vec![kernel(ty, items)],
        spec_constants: Vec::new(),
        shape: Shape::line(items / GROUP_SIZE, GROUP_SIZE),
    };
    let flushes = !device.keeps_denormals(ty.bits());
    let (mut draw, mut worst) = (Draw::new(ty), vec![Sample::default(); FUNCTIONS.len()]);
    for _ in 0..samples.div_ceil(items) {
        let mut rows = Vec::new();
        for function in FUNCTIONS {
            rows.extend((0..items).map(|_| function.row(ty, &mut draw)));
        }
        device.run(&launch, &mut [Arg::Buffer(rows.as_flattened_mut())]);
        for ((function, rows), worst) in FUNCTIONS.iter().zip(rows.chunks(items)).zip(&mut worst) {
            let samples = function.measure(ty, flushes, rows).chain([*worst]);
            *worst = samples.max_by(|a, b| a.error.total_cmp(&b.error)).unwrap();
        }
    }
    worst
}

/// Each work-item completes one row of each function.
fn kernel(ty: Scalar, items: usize) -> Vec<u8> {
    let mut body = String::new();
    for (at, Function(name, operands, ..)) in FUNCTIONS.iter().enumerate() {
        let slot = |ty: Scalar, column: usize| {
            let offset = 4 * at * items + column;
            format!("(Bitcast global*{ty} (PtrAccessChain global*u64 %first {offset}:u64))")
        };
        let load = |operand| {
            let (ty, column) = match operand {
                "%a" => (ty, 0),
                "%b" => (ty, 1),
                "%n" => (Scalar::Int(32), 1),
                _ => (ty, 2),
            };
            format!(" (Load {ty} {})", slot(ty, column))
        };
        let operands: String = operands.split(' ').map(load).collect();
        body += &format!("Store {} ({name} {ty}{operands})\n", slot(ty, 3));
    }
    assemble(&format!(
        r#"EntryPoint 6 %main "main"
        Define %main void %rows=global*u64
        %start: %first = PtrAccessChain global*u64 %rows (IMul u64 @GlobalLinearId 4:u64)
        {body}
        Return; FunctionEnd"#
    ))
}

impl Function {
    fn takes_integer(&self) -> bool {
        self.1.contains("%n")
    }

    fn row(&self, ty: Scalar, draw: &mut Draw) -> Row {
        let [a, b, c] = self.3(draw);
        let second = match self.takes_integer() {
            true => u64::from(b as i32 as u32),
            false => ty.encode(b),
        };
        [ty.encode(a), second, ty.encode(c), 0]
    }

    fn measure(&self, ty: Scalar, flushes: bool, rows: &[Row]) -> impl Iterator<Item = Sample> {
        let name = CString::new(self.0).unwrap();
        let flushed = move |value: f64| flushes && ty.is_denormal(value);
        let error = move |operands @ [a, b, _]: [f64; 3], found: f64| {
            let (wanted, error) = match self.2 {
                Rounded(function) => {
                    let wanted = function(ty, operands);
                    (wanted, exactly(ty.decode(ty.encode(wanted)), found))
                }
                Ulps(_) => {
                    let exact = Exact::of(&name, a, b);
                    (exact.value(), exact.error(ty, found))
                }
            };
            // Rounding may have hidden that the exact value is just below the least normal one.
            let vanished = found == 0.0 && flushed(wanted.abs().next_down());
            if flushed(wanted) || vanished {
                0.0
            } else {
                error
            }
        };
        rows.iter().map(move |row| {
            let [a, b, c, found] = row.map(|bits| ty.decode(bits));
            let integer = self.takes_integer().then_some(row[1] as i32);
            let operands = [a, integer.map_or(b, f64::from), c];
            // Each denormal operand may count as zero.
            let denormal = (0..3).filter(|&at| flushed(operands[at]));
            let denormal: usize = denormal.map(|at| 1 << at).sum();
            let readings = (0..8).filter(|zeros| zeros & !denormal == 0).map(|zeros| {
                std::array::from_fn(|at| {
                    operands[at] * if zeros >> at & 1 == 1 { 0.0 } else { 1.0 }
                })
            });
            let errors = readings.map(|operands| error(operands, found));
            Sample {
                error: errors.fold(f64::INFINITY, f64::min),
                operands,
                found,
            }
        })
    }
}
