//! Scalar types, and arithmetic on them that is independent of the code under test.

use std::fmt;

use spirv::FPRoundingMode as Rounding;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Int(u32),
    Float(u32),
}

pub const INTEGERS: [Scalar; 4] = [
    Scalar::Int(8),
    Scalar::Int(16),
    Scalar::Int(32),
    Scalar::Int(64),
];
pub const FLOATS: [Scalar; 3] = [Scalar::Float(16), Scalar::Float(32), Scalar::Float(64)];

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "u{bits}"),
            Self::Float(bits) => write!(f, "f{bits}"),
        }
    }
}

impl Scalar {
    pub fn named(name: &str) -> Self {
        let found = INTEGERS
            .into_iter()
            .chain(FLOATS)
            .find(|scalar| scalar.to_string() == name);
        found.unwrap_or_else(|| panic!("no type {name}"))
    }

    pub fn bits(self) -> u32 {
        let (Self::Int(bits) | Self::Float(bits)) = self;
        bits
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn integer(self, bits: u64, signed: bool) -> i128 {
        i128::from(bits)
            - if signed {
                2 * i128::from(bits & self.sign_bit())
            } else {
                0
            }
    }

    pub fn saturate(self, value: i128, signed: bool) -> i128 {
        let least = if signed {
            -i128::from(self.sign_bit())
        } else {
            0
        };
        value.clamp(least, least + i128::from(self.mask()))
    }

    /// The bits in a float's significand.
    pub fn precision(self) -> i32 {
        match self.bits() {
            64 => 53,
            32 => 24,
            _ => 11,
        }
    }

    /// What is added to a float's exponent.
    pub fn bias(self) -> i32 {
        (1 << (self.bits() as i32 - self.precision() - 1)) - 1
    }

    pub fn is_denormal(self, value: f64) -> bool {
        value != 0.0 && value.abs() < self.decode(1 << (self.precision() - 1))
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self.bits() {
            64 => f64::from_bits(bits),
            32 => f32::from_bits(bits as u32).into(),
            _ => {
                let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64);
                let size = match exponent {
                    0 => fraction * 2f64.powi(-24),
                    31 if fraction == 0.0 => f64::INFINITY,
                    31 => f64::NAN,
                    _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
                };
                if bits & 0x8000 == 0 { size } else { -size }
            }
        }
    }

    pub fn encode(self, value: f64) -> u64 {
        match self.bits() {
            64 if !value.is_nan() => value.to_bits(),
            32 if !value.is_nan() => (value as f32).to_bits().into(),
            _ => self.round(value, Rounding::RTE),
        }
    }

    pub fn round(self, value: f64, mode: Rounding) -> u64 {
        if value.is_nan() {
            return self.mask() >> 1;
        }
        let size = value.abs();
        let nearer_to_low = |low: f64, high: f64| {
            // Infinity stands for the power of two after the greatest finite value.
            let high = if high.is_finite() {
                high
            } else {
                2f64.powi(low.log2().ceil() as i32)
            };
            (size - low).total_cmp(&(high - size))
        };
        self.search(
            value.is_sign_negative(),
            mode,
            |candidate| candidate.total_cmp(&size),
            nearer_to_low,
        )
    }

    pub fn round_integer(self, value: i128, mode: Rounding) -> u64 {
        let size = value.abs();
        if size < 1 << 53 || self.bits() == 16 {
            return self.round(value as f64, mode);
        }
        self.search(
            value < 0,
            mode,
            |candidate| (candidate as i128).cmp(&size),
            |low, high| (size - low as i128).cmp(&(high as i128 - size)),
        )
    }

    /// Finds the floats on either side of a magnitude by bisection, and picks one.
    fn search(
        self,
        negative: bool,
        mode: Rounding,
        compare: impl Fn(f64) -> std::cmp::Ordering,
        distances: impl Fn(f64, f64) -> std::cmp::Ordering,
    ) -> u64 {
        let fits = |bits: u64| !self.decode(bits).is_nan() && compare(self.decode(bits)).is_le();
        let low = (0..self.bits() - 1).rev().fold(0, |low, bit| {
            if fits(low | 1 << bit) {
                low | 1 << bit
            } else {
                low
            }
        });
        let up = compare(self.decode(low)).is_lt()
            && match mode {
                Rounding::RTZ => false,
                Rounding::RTP => !negative,
                Rounding::RTN => negative,
                Rounding::RTE => distances(self.decode(low), self.decode(low + 1))
                    .then((low % 2).cmp(&0))
                    .is_gt(),
            };
        (low + u64::from(up)) | if negative { self.sign_bit() } else { 0 }
    }

    /// Triples of operands: each pair of awkward values, and then random ones.
    pub fn samples(self) -> Vec<[u64; 3]> {
        let (top, mut random) = (
            self.sign_bit(),
            fastrand::Rng::with_seed(self.bits().into()),
        );
        let awkward: Vec<u64> = match self {
            Self::Int(_) => vec![
                0,
                1,
                2,
                3,
                7,
                100,
                top / 2,
                top - 1,
                top,
                top + 1,
                self.mask() - 6,
                self.mask(),
            ],
            Self::Float(_) => {
                let infinity = self.encode(f64::INFINITY);
                let plain = [0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 127.5, 256.0]
                    .map(|number| self.encode(number));
                plain
                    .into_iter()
                    .chain([1, infinity - 1, infinity, top - 1])
                    .flat_map(|bits| [bits, bits | top])
                    .collect()
            }
        };
        let mut any = || match (self, random.u8(..4)) {
            (_, 0) => random.u64(..) & self.mask(),
            (Self::Int(bits), _) => {
                (random.i64(..) >> random.u32(64 - bits..64)) as u64 & self.mask()
            }
            (Self::Float(_), _) => self.encode((random.f64() - 0.4) * 2f64.powi(random.i32(-3..8))),
        };
        let mut rows: Vec<_> = awkward
            .iter()
            .flat_map(|&a| awkward.iter().map(move |&b| (a, b)))
            .map(|(a, b)| [a, b, any()])
            .collect();
        rows.resize_with(1200, || [any(), any(), any()]);
        rows
    }
}
