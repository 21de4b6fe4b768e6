//! The output of `cargo xtask codegen`.

pub mod layouts;
mod lists;
pub mod structs;
#[allow(clippy::type_complexity)]
pub mod tables;
pub mod values;
