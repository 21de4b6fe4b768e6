//! Builds the reference for the maths functions, since Rust has no `long double`.

fn main() {
    const REFERENCE: &str = "src/cases/accuracy/reference.c";
    println!("cargo::rerun-if-changed={REFERENCE}");
    cc::Build::new().file(REFERENCE).compile("reference");
}
