//! Holds the HIP adapter's declarations against AMD's own. `./run` runs it all.
//!
//! The adapter's `abi.rs` is compiled here with other macros. They check each function and
//! constant against what `hip-sys` makes of the installed headers, so a mismatch fails the build.
//! They also restate it in C, for the headers of releases that `hip-sys` does not describe.

mod c;
mod twins;

macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(const _: unsafe fn($($type),*) -> $result = |$($argument),*| {
            // SAFETY: it is compiled and never called.
            $crate::twins::ours(unsafe { hip_sys::hiprt::$name($($crate::twins::theirs($argument)),*) })
        };)*

        /// Each function's name, and its type in C.
        pub fn functions() -> Vec<(&'static str, String)> {
            use $crate::c::{InC, function};
            vec![$((stringify!($name), function(<$result>::spelling(), &[$(<$type>::spelling()),*]))),*]
        }
    };
}

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(const _: () = assert!($crate::twins::values::$name as i64 == $value, stringify!($name));)*

        pub const CONSTANTS: &[(&str, i64)] = &[$((stringify!($name), $value)),*];
    };
}

#[path = "../../../adapters/hip/src/abi.rs"]
pub mod abi;

pub use c::assertions;
