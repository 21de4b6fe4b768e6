//! Integers of each width, against 128-bit arithmetic.

use crate::Device;
use crate::number::{INTEGERS, Scalar};
use crate::sheet::Sheet;

pub fn integer_arithmetic(device: &dyn Device) {
    for ty in INTEGERS {
        let (mut s, width) = (Sheet::of(ty), i128::from(ty.bits()));
        s.integers("IAdd $ %a %b", false, |[a, b, _]| a + b);
        s.integers("ISub $ %a %b", false, |[a, b, _]| a - b);
        s.integers("IMul $ %a %b", true, |[a, b, _]| a * b);
        s.integers("SNegate $ %a", true, |[a, ..]| -a);
        // These also show that a division by zero, or one that overflows, does not trap.
        s.integers("UDiv $ %a %b", false, |[a, b, _]| a.checked_div(b));
        s.integers("UMod $ %a %b", false, |[a, b, _]| a.checked_rem(b));
        let defined = |a: i128, b: i128| b != 0 && ty.saturate(a / b, true) == a / b;
        s.integers("SDiv $ %a %b", true, |[a, b, _]| {
            defined(a, b).then(|| a / b)
        });
        s.integers("SRem $ %a %b", true, |[a, b, _]| {
            defined(a, b).then(|| a % b)
        });
        s.integers("SMod $ %a %b", true, |[a, b, _]| {
            defined(a, b).then(|| (a % b + b) % b)
        });
        s.integers("SDiv $ %a -7:$", true, |[a, ..]| a / -7);
        s.integers(
            "SDiv $ -100:$ (ShiftRightArithmetic $ -28:$ 2:u8)",
            true,
            |_| 14,
        );
        s.code(&format!("%count = UConvert u32 (UMod $ %b {width}:$)"));
        s.integers("ShiftLeftLogical $ %a %count", false, |[a, b, _]| {
            a << (b % width)
        });
        s.integers("ShiftRightLogical $ %a %count", false, |[a, b, _]| {
            a >> (b % width)
        });
        s.integers("ShiftRightArithmetic $ %a %count", true, |[a, b, _]| {
            a >> b.rem_euclid(width)
        });
        s.integers("IEqual bool %a %b", false, |[a, b, _]| a == b);
        s.integers("INotEqual bool %a %b", false, |[a, b, _]| a != b);
        for (sign, signed) in [("U", false), ("S", true)] {
            s.integers(
                &format!("{sign}LessThan bool %a %b"),
                signed,
                |[a, b, _]| a < b,
            );
            s.integers(
                &format!("{sign}LessThanEqual bool %a %b"),
                signed,
                |[a, b, _]| a <= b,
            );
            s.integers(
                &format!("{sign}GreaterThan bool %a %b"),
                signed,
                |[a, b, _]| a > b,
            );
            s.integers(
                &format!("{sign}GreaterThanEqual bool %a %b"),
                signed,
                |[a, b, _]| a >= b,
            );
            s.integers(
                &format!("CompositeExtract $ ({sign}MulExtended {{$,$}} %a %b) 1"),
                signed,
                |[a, b, _]| a.wrapping_mul(b) >> width,
            );
        }
        s.integers(
            "CompositeExtract $ (IAddCarry {$,$} %a %b) 1",
            false,
            |[a, b, _]| (a + b) >> width,
        );
        s.integers(
            "CompositeExtract $ (ISubBorrow {$,$} %a %b) 1",
            false,
            |[a, b, _]| a < b,
        );
        s.integers(
            "CompositeExtract $ (ISubBorrow {$,$} %a %b) 0",
            false,
            |[a, b, _]| a - b,
        );
        s.check(device);
    }
}

pub fn integer_functions(device: &dyn Device) {
    for ty in INTEGERS {
        let (mut s, width) = (Sheet::of(ty), ty.bits());
        for (sign, signed) in [("u", false), ("s", true)] {
            let saturate = |value| ty.saturate(value, signed);
            let mut case = |code: &str, expected: &dyn Fn([i128; 3]) -> i128| {
                s.integers(&format!("{sign}_{code}"), signed, expected)
            };
            case("abs $ %a", &|[a, ..]| a.abs());
            case("abs_diff $ %a %b", &|[a, b, _]| (a - b).abs());
            case("add_sat $ %a %b", &|[a, b, _]| saturate(a + b));
            case("sub_sat $ %a %b", &|[a, b, _]| saturate(a - b));
            case("hadd $ %a %b", &|[a, b, _]| (a + b) >> 1);
            case("rhadd $ %a %b", &|[a, b, _]| (a + b + 1) >> 1);
            case("min $ %a %b", &|[a, b, _]| a.min(b));
            case("max $ %a %b", &|[a, b, _]| a.max(b));
            case("clamp $ %a 3:$ 100:$", &|[a, ..]| a.clamp(3, 100));
            case("mul_hi $ %a %b", &|[a, b, _]| a.wrapping_mul(b) >> width);
            case("mad_hi $ %a %b %c", &|[a, b, c]| {
                (a.wrapping_mul(b) >> width) + c
            });
            case("mad_sat $ %a %b %c", &|[a, b, c]| {
                saturate(a.saturating_mul(b).saturating_add(c))
            });
            if width < 64 {
                case(&format!("upsample u{} %a %b", 2 * width), &|[a, b, _]| {
                    a << width | b & i128::from(ty.mask())
                });
            }
            if ty == Scalar::Int(32) {
                case("mul24 $ (BitwiseAnd $ %a 65535:$) 999:$", &|[a, ..]| {
                    (a & 65535) * 999
                });
                case(
                    "mad24 $ (BitwiseAnd $ %a 65535:$) 999:$ %c",
                    &|[a, _, c]| (a & 65535) * 999 + c,
                );
            }
        }
        s.check(device);
    }
}

pub fn bit_instructions(device: &dyn Device) {
    for ty in INTEGERS {
        let (mut s, width) = (Sheet::of(ty), ty.bits());
        s.bits("BitwiseAnd $ %a %b", |[a, b, _]| a & b);
        s.bits("BitwiseOr $ %a %b", |[a, b, _]| a | b);
        s.bits("BitwiseXor $ %a %b", |[a, b, _]| a ^ b);
        s.bits("Not $ %a", |[a, ..]| !a);
        s.bits("BitCount u32 %a", |[a, ..]| a.count_ones());
        s.bits("popcount $ %a", |[a, ..]| a.count_ones());
        s.bits("clz $ %a", |[a, ..]| a.leading_zeros() - (64 - width));
        s.bits("ctz $ %a", |[a, ..]| a.trailing_zeros().min(width));
        s.bits("BitReverse $ %a", |[a, ..]| {
            a.reverse_bits() >> (64 - width)
        });
        s.integers("rotate $ %a %b", false, |[a, b, _]| {
            ((a << width | a) << (b as u32 % width)) >> width
        });
        s.bits("bitselect $ %a %b %c", |[a, b, c]| a & !c | b & c);
        s.bits("select $ %a %b %c", |[a, b, c]| if c == 0 { a } else { b });
        s.bits("BitFieldInsert $ %a %b 2:u32 5:u32", |[a, b, _]| {
            a & !0x7c | (b & 31) << 2
        });
        s.bits("BitFieldUExtract $ %a 2:u32 5:u32", |[a, ..]| a >> 2 & 31);
        s.bits("BitFieldSExtract $ %a 2:u32 5:u32", |[a, ..]| {
            Scalar::Int(5).integer(a >> 2 & 31, true)
        });
        s.bits(
            &format!("BitFieldSExtract $ %a 0:u32 {width}:u32"),
            |[a, ..]| a,
        );
        s.bits("BitFieldSExtract $ %a 3:u32 0:u32", |_| 0);
        s.code("%p = ULessThan bool %a %c; %q = ULessThan bool %b %c");
        s.bits("LogicalAnd bool %p %q", |[a, b, c]| a < c && b < c);
        s.bits("LogicalOr bool %p (LogicalNot bool %q)", |[a, b, c]| {
            a < c || b >= c
        });
        s.bits("LogicalEqual bool %p %q", |[a, b, c]| (a < c) == (b < c));
        s.bits("LogicalNotEqual bool %p %q", |[a, b, c]| (a < c) != (b < c));
        s.check(device);
    }
}

/// The sums of long arithmetic, which compilers recognise and turn into their own instructions.
pub fn carries(device: &dyn Device) {
    for ty in INTEGERS {
        let mut s = Sheet::of(ty);
        s.code("%carries = ULessThan bool (IAdd $ %a %b) %a; %borrows = ULessThan bool %a %b");
        for (set, mask) in [
            (1, 1),
            (1, ty.mask()),
            (ty.mask(), 1),
            (ty.mask(), ty.mask()),
        ] {
            let code = |op, flag| {
                format!(
                    "BitwiseAnd $ ({op} $ ({op} $ %c %b) (Select $ {flag} {set}:$ 0:$)) {mask}:$"
                )
            };
            s.bits(&code("IAdd", "%carries"), |[a, b, c]| {
                let carry = u64::from(a.wrapping_add(b) & ty.mask() < a) * set;
                c.wrapping_add(b).wrapping_add(carry) & mask
            });
            s.bits(&code("ISub", "%borrows"), |[a, b, c]| {
                c.wrapping_sub(b).wrapping_sub(u64::from(a < b) * set) & mask
            });
        }
        s.check(device);
    }
}
