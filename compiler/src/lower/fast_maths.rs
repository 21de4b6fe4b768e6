//! Instructions on floats that a GPU may do with its quick approximations.

use spirv::{Decoration, FPFastMathMode as Mode, OpenclStd100Op as Std};

use super::Class::Float;
use super::types::Type;
use super::{Lowerer, Parts};
use crate::ir::Ty;
use crate::module::Inst;
use crate::{Maths, Result, Target};

/// A function of the library, with the instructions that it may stand for. The last two of
/// those ask for it by their names.
const APPROXIMATIONS: [(&str, &[Std]); 14] = [
    ("fast_cos", &[Std::cos, Std::half_cos, Std::native_cos]),
    ("fast_exp", &[Std::exp, Std::half_exp, Std::native_exp]),
    ("fast_exp2", &[Std::exp2, Std::half_exp2, Std::native_exp2]),
    (
        "fast_exp10",
        &[Std::exp10, Std::half_exp10, Std::native_exp10],
    ),
    ("fast_log", &[Std::log, Std::half_log, Std::native_log]),
    ("fast_log2", &[Std::log2, Std::half_log2, Std::native_log2]),
    (
        "fast_log10",
        &[Std::log10, Std::half_log10, Std::native_log10],
    ),
    ("fast_powr", &[Std::powr, Std::half_powr, Std::native_powr]),
    (
        "fast_rsqrt",
        &[Std::rsqrt, Std::half_rsqrt, Std::native_rsqrt],
    ),
    ("fast_sin", &[Std::sin, Std::half_sin, Std::native_sin]),
    ("fast_sqrt", &[Std::sqrt, Std::half_sqrt, Std::native_sqrt]),
    ("fast_tan", &[Std::tan, Std::half_tan, Std::native_tan]),
    ("fast_divide", &[Std::half_divide, Std::native_divide]),
    ("fast_recip", &[Std::half_recip, Std::native_recip]),
];

impl Lowerer<'_> {
    pub(super) fn fast_division(&mut self, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        let allows =
            self.approximates(ty) && self.is_marked(inst, Mode::FAST | Mode::ALLOW_RECIP)?;
        (allows.then(|| self.library::<2>(ty, inst.rest(2), Float, "fast_divide"))).transpose()
    }

    pub(super) fn fast_function(
        &mut self,
        op: Std,
        ty: &Type,
        inst: Inst,
    ) -> Result<Option<Parts>> {
        let Some(&(name, ops)) = APPROXIMATIONS.iter().find(|(_, ops)| ops.contains(&op)) else {
            return Ok(None);
        };
        let is_asked_by_name = ops[ops.len() - 2..].contains(&op);
        if !self.approximates(ty) || !(is_asked_by_name || self.is_marked(inst, Mode::FAST)?) {
            return Ok(None);
        }
        let ids = inst.rest(4);
        match name {
            "fast_divide" | "fast_powr" => self.library::<2>(ty, ids, Float, name).map(Some),
            _ => self.library::<1>(ty, ids, Float, name).map(Some),
        }
    }

    /// The CPU's functions are vectorised already, and no GPU approximates doubles.
    fn approximates(&self, ty: &Type) -> bool {
        self.program.maths != Maths::Precise
            && self.target != Target::C
            && matches!(ty.components(), Ok((Ty::F32, _)))
    }

    fn is_marked(&self, inst: Inst, any_of: Mode) -> Result<bool> {
        let mode = (self.module()).decoration_value(inst.word(1)?, Decoration::FPFastMathMode)?;
        Ok(self.program.maths == Maths::Relaxed || mode.unwrap_or(0) & any_of.bits() != 0)
    }
}
