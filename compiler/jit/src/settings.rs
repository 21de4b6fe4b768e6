//! Whether kernels may have fast maths, and how much of it a build asks for.

use std::sync::LazyLock;

use ferrule_compiler::Maths;

/// OpenCL's options that allow approximations in every instruction, and the one that DPC++ passes on.
const RELAXING: [&str; 3] = [
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-ffast-math",
];

pub fn maths(options: &str) -> Maths {
    static IS_ALLOWED: LazyLock<bool> =
        LazyLock::new(|| ferrule_config::switch("FERRULE_FAST_MATH", false));
    match options
        .split_whitespace()
        .any(|option| RELAXING.contains(&option))
    {
        _ if !*IS_ALLOWED => Maths::Precise,
        true => Maths::Relaxed,
        false => Maths::AsMarked,
    }
}
