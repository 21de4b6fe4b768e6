//! The matrix: each test is written once, and runs through the C ABI on every adapter present.
//!
//! [`harness`] runs the tests, [`client`] keeps them short, and [`cases`] holds them. A test asks
//! the device what it can do, and never which adapter it belongs to. See
//! `docs/internals/testing.md`.

#[macro_use]
mod harness;
#[macro_use]
mod client;
mod cases;
mod kernels;

fn main() -> std::process::ExitCode {
    harness::main(cases::sharing::peer::serve)
}
