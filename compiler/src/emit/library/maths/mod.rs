//! Ferrule's own maths library: the snippets of the dialect `own`.
//!
//! A Vulkan driver's functions are too loose for OpenCL, and the C library's cannot be vectorised.
//! Ours work whether or not the device fuses `fma`. Where it flushes denormals, a result is in
//! bounds if its operands and its exact value are normal. `tools/maths/coefficients.py` writes the
//! polynomials.
//!
//! Our own front end compiles them for Vulkan, so all but those in `cpu.h` keep to a subset of C:
//!
//! - A snippet is one function of scalars, with no preprocessor lines, structs, arrays, static
//!   data, recursion, `switch` or `goto`.
//! - A second result goes through a parameter such as `int *k`, which is used only as `*k`.
//! - `?:`, `&&` and `||` evaluate both sides. An `if` is a real branch, for rare or slow paths.
//! - A function of floats never touches a double, since the device may have none.
//! - `/` on floats may stand for `divide`, so that function and its callees do not use it.
//!
//! A back end supplies exact comparisons, conversions, bit casts, signs and roundings to integers,
//! and `+`, `-` and `*` that are never contracted. Its `mad` may be fused or not, and `fuses` says
//! whether `native_fma` is. `native_divide_f32` must be within 2.5 ulp for a divisor from 2^-126 to
//! 2^126, and `native_rsqrt_f32` within 2 ulp for a normal number.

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
