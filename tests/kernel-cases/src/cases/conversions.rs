//! Conversions between all scalar types, in each rounding mode, with and without saturation.

use spirv::FPRoundingMode::{self as Rounding, RTE, RTN, RTP, RTZ};

use crate::Device;
use crate::number::{FLOATS, INTEGERS, Scalar};
use crate::sheet::Sheet;

const MODES: [Rounding; 4] = [RTE, RTZ, RTP, RTN];
const SIGNS: [(&str, bool); 2] = [("U", false), ("S", true)];

/// Emits a conversion of `%a` with decorations, and gives code for its result.
fn decorated(sheet: &mut Sheet, op: &str, to: Scalar, decorations: &[&str]) -> String {
    let name = format!("%{op}_{to}_{}", decorations.concat().replace(' ', "_"));
    sheet.code(&format!("{name} = {op} {to} %a"));
    decorations
        .iter()
        .for_each(|decoration| sheet.code(&format!("Decorate {name} {decoration}")));
    format!("CopyObject {to} {name}")
}

pub fn integer_conversions(device: &dyn Device) {
    for from in INTEGERS {
        let mut s = Sheet::of(from);
        for to in INTEGERS {
            s.integers(&format!("SatConvertSToU {to} %a"), true, |[a, ..]| {
                to.saturate(a, false)
            });
            s.integers(&format!("SatConvertUToS {to} %a"), false, |[a, ..]| {
                to.saturate(a, true)
            });
            for (sign, signed) in SIGNS.into_iter().filter(|_| to != from) {
                s.integers(&format!("{sign}Convert {to} %a"), signed, |[a, ..]| a);
                let code = decorated(
                    &mut s,
                    &format!("{sign}Convert"),
                    to,
                    &["SaturatedConversion"],
                );
                s.integers(&code, signed, |[a, ..]| to.saturate(a, signed));
            }
        }
        // An index that counts up with the work-items, and wraps among them.
        for (start, step) in [(i32::MAX - 70, 1), (-70, 1), (i32::MAX - 70, 3), (-72, 4)] {
            let steps = format!("(IMul u32 (UConvert u32 @GlobalInvocationId.0) {step}:u32)");
            let index = format!("(IAdd u32 {steps} {start}:u32)");
            let expected = |item: usize| start.wrapping_add(step * item as i32);
            s.by_item(&format!("SConvert u64 {index}"), expected);
            s.by_item(&format!("UConvert u64 {index}"), |item| {
                expected(item) as u32
            });
        }
        s.check(device);
    }
}

pub fn float_to_integer(device: &dyn Device) {
    for from in FLOATS {
        let mut s = Sheet::of(from);
        for (to, (sign, signed)) in INTEGERS
            .into_iter()
            .flat_map(|to| SIGNS.map(|sign| (to, sign)))
        {
            let op = format!("ConvertFTo{sign}");
            let fits = |a: f64| !a.is_nan() && to.saturate(a as i128, signed) == a as i128;
            s.floats(&format!("{op} {to} %a"), |[a, ..]| {
                fits(a).then_some(a as i128)
            });
            for (mode, round) in
                MODES
                    .into_iter()
                    .zip([f64::round_ties_even, f64::trunc, f64::ceil, f64::floor])
            {
                let code = decorated(
                    &mut s,
                    &op,
                    to,
                    &["SaturatedConversion", &format!("FPRoundingMode {mode:?}")],
                );
                s.floats(&code, |[a, ..]| to.saturate(round(a) as i128, signed));
            }
        }
        s.check(device);
    }
}

pub fn rounding_modes(device: &dyn Device) {
    for from in [Scalar::Int(32), Scalar::Int(64)].into_iter().chain(FLOATS) {
        let mut s = Sheet::of(from);
        for (to, mode) in FLOATS
            .into_iter()
            .filter(|&to| to != from)
            .flat_map(|to| MODES.map(|mode| (to, mode)))
        {
            let decoration = format!("FPRoundingMode {mode:?}");
            if let Scalar::Float(_) = from {
                let code = decorated(&mut s, "FConvert", to, &[&decoration]);
                s.floats(&code, |[a, ..]| to.decode(to.round(a, mode)));
                continue;
            }
            for (sign, signed) in SIGNS {
                let code = decorated(&mut s, &format!("Convert{sign}ToF"), to, &[&decoration]);
                s.integers(&code, signed, |[a, ..]| to.round_integer(a, mode));
            }
        }
        s.check(device);
    }
}
