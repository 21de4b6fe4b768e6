//! C's scalar types, its literals, and the conversions between them.

use crate::ir::{Builder, Compare, Ty, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scalar {
    pub ty: Ty,
    pub signed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    Pointer(Scalar),
}

#[derive(Clone, Copy)]
pub struct Typed {
    pub ty: Type,
    pub value: Value,
}

impl Type {
    pub const VOID: Self = Self::of(Ty::Void, false);
    pub const BOOL: Self = Self::of(Ty::Bool, false);
    pub const INT: Self = Self::of(Ty::U32, true);
    pub const U64: Self = Self::of(Ty::U64, false);

    const fn of(ty: Ty, signed: bool) -> Self {
        Self::Scalar(Scalar { ty, signed })
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "void" => Self::VOID,
            "bool" => Self::BOOL,
            "int" => Self::INT,
            "f32" => Self::of(Ty::F32, false),
            "f64" => Self::of(Ty::F64, false),
            "ptr" => Self::of(Ty::U8, true).pointer(),
            _ => {
                let bits: u64 = name.strip_prefix(['u', 's'])?.parse().ok()?;
                let ty = Ty::integer(bits / 8).filter(|ty| ty.bits() == bits)?;
                Self::of(ty, name.starts_with('s'))
            }
        })
    }

    pub fn scalar(self) -> Scalar {
        match self {
            Self::Scalar(scalar) => scalar,
            Self::Pointer(_) => Scalar {
                ty: Ty::Ptr,
                signed: false,
            },
        }
    }

    pub fn pointer(self) -> Self {
        Self::Pointer(self.scalar())
    }

    pub fn ir(self) -> Ty {
        self.scalar().ty
    }

    pub fn promoted(self) -> Self {
        if self.ir().size() < 4 {
            Self::INT
        } else {
            self
        }
    }

    /// The type that the usual arithmetic conversions give both operands.
    pub fn common(self, other: Self) -> Self {
        let rank = |ty: &Self| (ty.ir().is_float(), ty.ir().size(), !ty.scalar().signed);
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }
}

impl Typed {
    /// A value of the IR, which has no signs.
    pub fn unsigned(b: &Builder, value: Value) -> Self {
        let ty = Type::of(b.ty(value), false);
        Self { ty, value }
    }

    pub fn literal(b: &mut Builder, text: &str) -> Option<Self> {
        let (hex, digits) = text
            .strip_prefix("0x")
            .map_or((false, text), |rest| (true, rest));
        if digits.contains(if hex {
            ['.', 'p', 'P']
        } else {
            ['.', 'e', 'E']
        }) {
            let (ty, digits) = digits
                .strip_suffix('f')
                .map_or((Ty::F64, digits), |rest| (Ty::F32, rest));
            let number = match (hex, ty) {
                (true, _) => hex_float(digits)?,
                (false, Ty::F32) => digits.parse::<f32>().ok()?.into(),
                (false, _) => digits.parse().ok()?,
            };
            let (ty, value) = (Type::of(ty, false), b.float(ty, number));
            return Some(Self { ty, value });
        }
        let (digits, suffix) = digits.split_at(digits.trim_end_matches(['u', 'l']).len());
        let bits = u64::from_str_radix(digits, if hex { 16 } else { 10 }).ok()?;
        let is_unsigned = suffix.contains('u');
        let fits = |&(ty, signed): &(Ty, bool)| {
            let allowed = if signed {
                !is_unsigned
            } else {
                is_unsigned || hex
            };
            allowed
                && (ty == Ty::U64 || !suffix.contains('l'))
                && bits <= ty.mask() >> u32::from(signed)
        };
        let types = [
            (Ty::U32, true),
            (Ty::U32, false),
            (Ty::U64, true),
            (Ty::U64, false),
        ];
        let (ty, signed) = types.into_iter().find(fits)?;
        let (ty, value) = (Type::of(ty, signed), b.constant(ty, bits));
        Some(Self { ty, value })
    }

    /// Its value, if it is a constant.
    pub fn number(self, b: &Builder) -> Option<f64> {
        let (bits, Scalar { ty, signed }) = (b.function.constant(self.value)?, self.ty.scalar());
        Some(match ty {
            Ty::F32 => f32::from_bits(bits as u32).into(),
            Ty::F64 => f64::from_bits(bits),
            _ if signed => ty.sign_extend(bits) as f64,
            _ => bits as f64,
        })
    }

    pub fn to(self, b: &mut Builder, ty: Type) -> Self {
        let (from, to) = (self.ty.scalar(), ty.scalar());
        let value = match to.ty {
            _ if from.ty == to.ty => self.value,
            Ty::Bool => b.compare_with(Compare::Ne, self.value, 0),
            _ if from.ty == Ty::Ptr || to.ty == Ty::Ptr => b.bitcast(self.value, to.ty),
            // This keeps doubles out of a function that only writes its constants as doubles.
            Ty::F32 | Ty::F64 if let Some(number) = self.number(b) => b.float(to.ty, number),
            _ if from.ty.is_float() && to.ty.is_integer() => {
                let name = if to.signed {
                    "native_to_signed"
                } else {
                    "native_to_unsigned"
                };
                b.call_as(name, to.ty, &[self.value])
            }
            _ => b.convert(self.value, to.ty, from.signed),
        };
        Self { ty, value }
    }
}

fn hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()? - 4 * fraction.len() as i32;
    // In two steps, since the whole power may be out of range.
    Some(mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}
