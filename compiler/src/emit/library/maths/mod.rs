//! Ferrule's own maths library: the snippets of the dialect `own`.
//!
//! They keep to a subset of C, which `docs/maths.md` describes.

pub const FILES: &[&str] = &[
    include_str!("arithmetic.h"),
    include_str!("coefficients.h"),
    include_str!("cpu.h"),
    include_str!("erf.h"),
    include_str!("exp.h"),
    include_str!("format.h"),
    include_str!("gamma.h"),
    include_str!("hyperbolic.h"),
    include_str!("inverse_trig.h"),
    include_str!("log.h"),
    include_str!("pair.h"),
    include_str!("power.h"),
    include_str!("remainder.h"),
    include_str!("root.h"),
    include_str!("trig.h"),
];
