//! The example checks its own result.

use std::process::{Command, Output};

fn run(adapter: &str, selector: &str, len: usize) -> Output {
    Command::new(env!("CARGO_BIN_EXE_saxpy"))
        .arg(len.to_string())
        .env("FERRULE_ADAPTERS", adapter)
        .env("FERRULE_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"))
        .env("ONEAPI_DEVICE_SELECTOR", selector)
        .env_remove("UR_ADAPTERS_FORCE_LOAD")
        .output()
        .unwrap()
}

#[test]
fn it_runs_at_any_size() {
    // Only CI is sure to have a Vulkan device that runs kernels.
    let required = std::env::var("FERRULE_MATRIX_REQUIRE").unwrap_or_default();
    let is_wanted = |adapter: &&str| *adapter == "cpu" || required.contains(adapter);
    for adapter in ["cpu", "vulkan", "cuda"].into_iter().filter(is_wanted) {
        for len in [0, 1, 257, 1_000_003] {
            let output = run(adapter, "*:*", len);
            let printed = String::from_utf8_lossy(&output.stdout);
            let is_there = printed.ends_with(&format!("({adapter})\n"));
            assert!(output.status.success() && is_there, "{output:?}");
        }
    }
}

#[test]
fn it_says_why_there_is_no_device() {
    let output = run("cpu", "*:gpu", 1);
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("NoDevice"), "{printed}");
    assert!(
        printed.contains("cpu: ONEAPI_DEVICE_SELECTOR="),
        "{printed}"
    );
    assert!(printed.contains("cuda: left out by FERRULE_ADAPTERS"));
}

#[test]
fn the_manual_shows_it_as_it_is() {
    let manual = include_str!("../../../docs/guides/rust.md");
    let files = [
        include_str!("../src/saxpy.cl"),
        include_str!("../build.rs"),
        include_str!("../src/main.rs"),
    ];
    assert!(files.iter().all(|file| manual.contains(file)));
    assert!(files.concat().lines().count() < 40);
}
