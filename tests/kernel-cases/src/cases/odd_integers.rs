//! Integers of the widths that no machine has.

use crate::number::Scalar;
use crate::sheet::Sheet;
use crate::{Device, Shape};

/// One width. Its operands are `%x` and `%y`, and `%n` is a count to shift by.
#[derive(Clone, Copy)]
struct Odd(u32);

impl Odd {
    fn wrap(self, bits: u128) -> u128 {
        bits & u128::MAX >> (128 - self.0)
    }

    fn signed(self, bits: u128) -> i128 {
        (bits << (128 - self.0)) as i128 >> (128 - self.0)
    }

    /// `%x` and `%y` for a row. Shifting `%y` down gives quotients of every size.
    fn operands(self, [a, b, c]: [u64; 3]) -> [u128; 2] {
        let join = |high, low| u128::from(high) << 64 | u128::from(low);
        [join(b, a), join(a, c) >> (b % 128)].map(|bits| self.wrap(bits))
    }

    fn sheet(self) -> Sheet {
        let mut s = Sheet::of(Scalar::Int(64));
        s.declarations = format!("%u128 = TypeInt 128 0; %odd = TypeInt {} 0", self.0);
        let join = |high, low| format!("(Bitcast %u128 (CompositeConstruct u64x2 {low} {high}))");
        s.code(&format!(
            "%x = UConvert %odd {}; %n = UConvert %odd (UMod u64 %c {}:u64)
            %y = UConvert %odd (ShiftRightLogical %u128 {} (UConvert %u128 (UMod u64 %b 128:u64)))",
            join("%b", "%a"),
            self.0,
            join("%a", "%c")
        ));
        s
    }

    /// Checks both words of an instruction's result.
    fn column(self, s: &mut Sheet, code: &str, expected: impl Fn(u128, u128, u32) -> Option<u128>) {
        for word in 0..self.0.div_ceil(64) {
            let words = format!("(Bitcast u64x2 (UConvert %u128 ({code})))");
            s.bits(&format!("CompositeExtract u64 {words} {word}"), |row| {
                let ([x, y], n) = (self.operands(row), row[2] % u64::from(self.0));
                expected(x, y, n as u32).map(|bits| (self.wrap(bits) >> (64 * word)) as u64)
            });
        }
    }

    fn arithmetic(self, s: &mut Sheet) {
        type Unsigned = fn(u128, u128) -> Option<u128>;
        let unsigned: [(&str, Unsigned); 7] = [
            ("IAdd", |x, y| Some(x.wrapping_add(y))),
            ("ISub", |x, y| Some(x.wrapping_sub(y))),
            ("IMul", |x, y| Some(x.wrapping_mul(y))),
            ("UDiv", u128::checked_div),
            ("UMod", u128::checked_rem),
            ("BitwiseXor", |x, y| Some(x ^ y)),
            ("u_max", |x, y| Some(x.max(y))),
        ];
        for (op, apply) in unsigned {
            self.column(s, &format!("{op} %odd %x %y"), |x, y, _| apply(x, y));
        }
        type Signed = fn(i128, i128) -> Option<i128>;
        let signed: [(&str, Signed); 3] = [
            ("SDiv", i128::checked_div),
            ("SRem", i128::checked_rem),
            ("s_min", |x, y| Some(x.min(y))),
        ];
        for (op, apply) in signed {
            self.column(s, &format!("{op} %odd %x %y"), |x, y, _| {
                apply(self.signed(x), self.signed(y)).map(|result| result as u128)
            });
        }
        let spare = 128 - self.0;
        type Other<'a> = &'a dyn Fn(u128, u32) -> u128;
        let others: [(&str, Other); 10] = [
            ("ShiftLeftLogical %odd %y %n", &|y, n| y << n),
            ("ShiftRightLogical %odd %y %n", &|y, n| y >> n),
            ("ShiftRightArithmetic %odd %y %n", &|y, n| {
                (self.signed(y) >> n) as u128
            }),
            ("SNegate %odd %y", &|y, _| y.wrapping_neg()),
            ("Not %odd %y", &|y, _| !y),
            ("s_abs %odd %y", &|y, _| self.signed(y).unsigned_abs()),
            ("BitCount %odd %y", &|y, _| y.count_ones().into()),
            ("BitReverse %odd %y", &|y, _| y.reverse_bits() >> spare),
            ("clz %odd %y", &|y, _| (y.leading_zeros() - spare).into()),
            ("ctz %odd %y", &|y, _| y.trailing_zeros().min(self.0).into()),
        ];
        for (code, apply) in others {
            self.column(s, code, |_, y, n| Some(apply(y, n)));
        }
    }

    fn conversions(self, s: &mut Sheet) {
        let both = |row| self.operands(row).map(|bits| self.signed(bits));
        let unsigned = |row| self.operands(row)[1];
        s.bits("ULessThan bool %x %y", |row| {
            self.operands(row)[0] < unsigned(row)
        });
        s.bits("SGreaterThanEqual bool %x %y", |row| {
            both(row)[0] >= both(row)[1]
        });
        s.bits("INotEqual bool %x %y", |row| both(row)[0] != both(row)[1]);
        s.bits("SConvert u64 %x", |row| both(row)[0]);
        s.bits("ConvertSToF f64 %x", |row| both(row)[0] as f64);
        s.bits("ConvertUToF f32 %y", |row| f64::from(unsigned(row) as f32));
        self.column(s, "SConvert %odd (UConvert u16 %x)", |x, _, _| {
            Some(x as i16 as u128)
        });
        let halved = "(FMul f64 (ConvertSToF f64 %x) 0.5:f64)";
        self.column(s, &format!("ConvertFToS %odd {halved}"), |x, _, _| {
            Some((self.signed(x) as f64 * 0.5) as i128 as u128)
        });
    }
}

pub fn odd_integers(device: &dyn Device) {
    for odd in [3, 24, 33, 65, 128].map(Odd) {
        let mut s = odd.sheet();
        odd.arithmetic(&mut s);
        odd.conversions(&mut s);
        s.check(device);
    }
}

/// What clang makes of bit fields and of switches.
pub fn odd_integers_in_memory(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 40));
    s.declarations = "%u2 = TypeInt 2 0; %u24 = TypeInt 24 0; %u96 = TypeInt 96 0; %u4 = TypeInt 4 0
        %table = Variable constant*{u8,%u96,%u24} UniformConstant (ConstantComposite {u8,%u96,%u24} 1:u8 (Constant %u96 2 3 4) (Constant %u24 5))
        %step = Constant %u24 32768"
        .into();
    // `struct { unsigned low : 12, high : 12; unsigned char tag; }`, and `high += 8`.
    s.code(
        "%word = Bitcast global*u32 (PtrAccessChain global*u64 %rows (IMul u64 %i 3:u64))
        %fields = Bitcast global*%u24 %word; Store %fields (IAdd %u24 (Load %u24 %fields) %step)",
    );
    s.bits("Load u32 %word", |[a, ..]| {
        a & 0xff00_0000 | (a + (8 << 12)) & 0xff_ffff
    });
    for (word, expected) in [1, 0, 2, 3, 4, 0, 5].into_iter().enumerate() {
        let address =
            format!("(PtrAccessChain constant*u32 (Bitcast constant*u32 %table) {word}:u64)");
        s.bits(&format!("Load u32 {address}"), |_| expected);
    }
    s.code(
        "Branch %top; %top: Switch (UConvert %u2 %a) %end 1 %one 3 %three
        %one: Branch %end; %three: Branch %end
        %end: %chosen = Phi u32 0:u32 %top 10:u32 %one 30:u32 %three",
    );
    s.bits("CopyObject u32 %chosen", |[a, ..]| {
        [0, 10, 0, 30][a as usize % 4]
    });
    // An index is signed, so 3 in two bits is one back.
    let back = "(PtrAccessChain global*u64 %rows (UConvert %u2 (BitwiseOr u32 %a 3:u32)))";
    s.bits(&format!("PtrDiff u32 {back} %rows"), |_| -1);
    s.code(
        "%less = ULessThan bool %a %b; %flags = CompositeConstruct boolx4 %less false true %less",
    );
    s.bits("UConvert u8 (Bitcast %u4 %flags)", |[a, b, _]| {
        if a < b { 13 } else { 4 }
    });
    s.check(device);
}
