//! A C compiler holds the declarations against the headers of each major release.

use std::io::Write;
use std::process::{Command, Stdio};

/// What the compiler says, if it refuses `source` with the headers in `$ROCM_<major>_INCLUDE`.
fn complaints(major: i32, source: &str) -> Option<String> {
    let include = std::env::var_os(format!("ROCM_{major}_INCLUDE")).expect("`./run` sets it");
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "-xc", "-", "-I"])
        .arg(include)
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a C compiler is installed");
    let input = compiler.stdin.take();
    input.unwrap().write_all(source.as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn the_declarations_agree_with_each_release() {
    for major in 5..=7 {
        if let Some(complaints) = complaints(major, &hip_oracle::assertions(major)) {
            panic!("ROCm {major}: {complaints}");
        }
    }
}

#[test]
fn another_releases_layouts_are_noticed() {
    let complaints = complaints(6, &hip_oracle::assertions(5)).expect("they differ");
    for difference in ["hipMemoryTypeHost", "gcnArchName", "hipGetDeviceProperties"] {
        assert!(complaints.contains(difference), "{complaints}");
    }
}
