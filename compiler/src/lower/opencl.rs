//! Extended instructions, and those of OpenCL.std that work component by component.

use spirv::{Op, OpenclStd100Op as Std};

use super::Class::{self, Float, Int};
use super::odd_integer::is_odd;
use super::types::Type;
use super::{Lowerer, Operand, Parts, unsupported};
use crate::Result;
use crate::error::{bail, ensure};
use crate::ir::{Access, Binary, Ty, Value};
use crate::module::{Id, Inst};

/// The beginnings of the names of instruction sets that change nothing.
const DEBUG_SETS: [&str; 4] = [
    "NonSemantic.",
    "OpenCL.DebugInfo.",
    "DebugInfo",
    "SPIRV.debug",
];

/// Lists the instructions that are a library function of the same name, or of the name that they
/// follow, with operands of the result's type.
macro_rules! library {
    ($($class:ident $arity:literal: $($name:ident $(| $alias:ident)*),+;)+) => {
        fn library_function(op: Std) -> Option<(Class, usize, &'static str)> {
            match op {
                $($(Std::$name $(| Std::$alias)* => Some(($class, $arity, stringify!($name))),)+)+
                _ => None,
            }
        }
    };
}

library! {
    Float 1: acos, acosh, acospi, asin, asinh, asinpi, atan, atanh, atanpi, cbrt, ceil, cosh, cospi,
        degrees, erf, erfc, expm1, fabs, floor, lgamma, log1p, logb, radians, rint, round, sign,
        sinh, sinpi, tanh, tanpi, tgamma, trunc,
        cos | half_cos | native_cos, exp | half_exp | native_exp, exp2 | half_exp2 | native_exp2,
        exp10 | half_exp10 | native_exp10, log | half_log | native_log,
        log2 | half_log2 | native_log2, log10 | half_log10 | native_log10,
        half_recip | native_recip, rsqrt | half_rsqrt | native_rsqrt, sin | half_sin | native_sin,
        sqrt | half_sqrt | native_sqrt, tan | half_tan | native_tan;
    Float 2: atan2, atan2pi, copysign, fdim, fmax | fmax_common, fmin | fmin_common, fmod, hypot,
        maxmag, minmag, nextafter, pow, powr | half_powr | native_powr, remainder, step;
    Float 3: fclamp, mad, mix, smoothstep;
    Int 1: clz, ctz, popcount, s_abs;
    Int 2: rotate, s_abs_diff, u_abs_diff, s_add_sat, u_add_sat, s_sub_sat, u_sub_sat, s_hadd,
        u_hadd, s_rhadd, u_rhadd, s_max, u_max, s_min, u_min, s_mul_hi, u_mul_hi;
    Int 3: s_clamp, u_clamp, s_mad_hi, u_mad_hi, s_mad_sat, u_mad_sat;
}

impl Lowerer<'_> {
    pub(super) fn extended(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        if !matches!(op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            return Ok(None);
        }
        let [_, _, set, number] = inst.words()?;
        let set = self.module().definition(set)?;
        ensure!(
            set.op() == Some(Op::ExtInstImport),
            Malformed,
            "{set} is no instruction set"
        );
        self.budget.spend(set.operands.len())?;
        match (set.string(1)?.0.as_str(), Std::from_u32(number)) {
            ("OpenCL.std", Some(op)) if let Some(parts) = self.fast_function(op, ty, inst)? => {
                Ok(Some(parts))
            }
            ("OpenCL.std", Some(op)) => {
                let parts = self.opencl(op, ty, inst.rest(4));
                parts
                    .map(Some)
                    .map_err(|error| error.within(format_args!("{op:?}")))
            }
            (set, _) if DEBUG_SETS.iter().any(|debug| set.starts_with(debug)) => {
                self.zero(ty).map(Some)
            }
            (set, _) => bail!(
                Unsupported,
                "instruction {number} of {set:?} is not supported"
            ),
        }
    }

    pub(super) fn opencl(&mut self, op: Std, ty: &Type, ids: &[Id]) -> Result<Parts> {
        match op {
            _ if is_odd(ty) => self.odd_function(op, ty, ids),
            Std::nextafter if ty.is_half() => {
                let [x, y] = self.vectors(ids)?;
                Ok(x.into_iter()
                    .zip(y)
                    .map(|(x, y)| self.b.call("next_half", &[x, y]))
                    .collect())
            }
            _ if let Some((class, arity, name)) = library_function(op) => match arity {
                1 => self.library::<1>(ty, ids, class, name),
                2 => self.library::<2>(ty, ids, class, name),
                _ => self.library::<3>(ty, ids, class, name),
            },
            Std::fma => self.fma(ty, ids),
            Std::half_divide | Std::native_divide => {
                self.map(ty, ids, Float, |b, [x, y]| b.binary(Binary::Div, x, y))
            }
            Std::ldexp => self.with_integer(ty, ids, "ldexp"),
            Std::pown => self.with_integer(ty, ids, "pown"),
            Std::rootn => self.with_integer(ty, ids, "rootn"),
            Std::ilogb => self.map(ty, ids, Float, |b, [x]| b.call_as("ilogb", Ty::U32, &[x])),
            Std::nan => {
                let float = if ty.is_half() {
                    Ty::F32
                } else {
                    ty.components()?.0
                };
                self.map(ty, ids, Int, |b, [_]| b.float(float, f64::NAN))
            }
            Std::fract if ty.is_half() => self.with_output::<1>(ty, ids, "half_fract", "floor"),
            Std::fract => self.with_output::<1>(ty, ids, "fract", "floor"),
            Std::modf => self.with_output::<1>(ty, ids, "modf", "trunc"),
            Std::sincos => self.with_output::<1>(ty, ids, "sin", "cos"),
            Std::frexp => self.with_output::<1>(ty, ids, "frexp", "exponent"),
            Std::lgamma_r => self.with_output::<1>(ty, ids, "lgamma", "gamma_sign"),
            Std::remquo => self.with_output::<2>(ty, ids, "remainder", "quotient"),
            Std::u_abs => self.map(ty, ids, Int, |_, [x]| x),
            Std::s_mul24 | Std::u_mul24 => {
                self.map(ty, ids, Int, |b, [x, y]| b.binary(Binary::Mul, x, y))
            }
            Std::s_mad24 | Std::u_mad24 => self.map(ty, ids, Int, |b, [x, y, z]| {
                let product = b.binary(Binary::Mul, x, y);
                b.binary(Binary::Add, product, z)
            }),
            Std::s_upsample | Std::u_upsample => {
                let (wide, _) = ty.components()?;
                self.map(ty, ids, Int, |b, [high, low]| b.join(&[low, high], wide))
            }
            Std::printf => self.printf(ids),
            Std::prefetch => Ok(Parts::new()),
            _ => self
                .opencl_vector(op, ty, ids)?
                .map_or_else(unsupported, Ok),
        }
    }

    fn with_integer(&mut self, ty: &Type, ids: &[Id], name: &'static str) -> Result<Parts> {
        self.map(ty, ids, Float, |b, [x, n]| {
            b.require(b.ty(n) == Ty::U32);
            b.call_as(name, b.ty(x), &[x, n])
        })
    }

    /// An instruction of `N` floats that stores a second result through the pointer after them.
    fn with_output<const N: usize>(
        &mut self,
        ty: &Type,
        ids: &[Id],
        first: &'static str,
        second: &'static str,
    ) -> Result<Parts> {
        ensure!(ids.len() > N, Malformed, "it has too few operands");
        let result = self.library::<N>(ty, ids, Float, first)?;
        let Operand {
            ty: pointer,
            parts: address,
        } = self.operand(ids[N])?;
        let output = self.pointee(&pointer)?;
        let integer = matches!(second, "exponent" | "gamma_sign" | "quotient");
        let parts = self.map(&output, ids, Float, |b, args: [Value; N]| {
            b.call_as(second, if integer { Ty::U32 } else { b.ty(args[0]) }, &args)
        })?;
        let access = Access::aligned(output.align);
        let output = self.typed(output, parts)?;
        self.store_value(&output, address[0], access)?;
        Ok(result)
    }
}
