fn main() {
    // The dynamic linker matches a loaded library by its soname, so loading the file is enough to
    // replace ROCm. The file keeps another name, or every `cargo run` would find it by accident.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libamdhip64.so.7");
    // Stream threads may outlive the last `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
