//! Sets `cfg(oneapi)` if Intel's wheels are at hand. Without it, the tests that need them are
//! listed as ignored, and do not pass for having done nothing.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(oneapi)");
    println!("cargo::rerun-if-env-changed=FERRULE_TEST_VENV");
    if std::env::var_os("FERRULE_TEST_VENV").is_some_and(|venv| !venv.is_empty()) {
        println!("cargo::rustc-cfg=oneapi");
    }
}
