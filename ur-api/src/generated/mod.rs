//! The output of `cargo xtask codegen`.

mod lists;
pub mod structs;
#[allow(clippy::type_complexity)]
pub mod tables;
pub mod values;
