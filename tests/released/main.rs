//! Programs that were written against a release still build and run.
//!
//! `0.1.0` holds the example adapter and the Rust examples of commit 0eaecb4, and `SHA256SUMS` has
//! their digests at that commit. If they stop building, mend the crates and never these files.

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

#[test]
fn the_files_are_as_they_were_released() {
    // Cargo runs a test in the folder of its package.
    let actual: BTreeSet<_> = (glob::glob("0.1.0/**/*.rs").unwrap().map(Result::unwrap))
        .map(|path| {
            let digest = Sha256::digest(fs::read(&path).unwrap());
            format!("{digest:x}  {}", path.display())
        })
        .collect();
    let released = include_str!("SHA256SUMS").lines().map(String::from);
    assert_eq!(actual, released.collect());
}

/// Each example checks its own bytes, and names the devices that it ran on.
#[test]
fn the_examples_run_on_the_cpu_and_on_the_example_adapter() {
    let library = env::current_exe()
        .unwrap()
        .with_file_name("libur_adapter_released.so");
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("adapters.toml");
    let text = format!("version = 1\n[adapters.example]\nlibrary = {library:?}\n");
    fs::write(&config, text).unwrap();
    for example in [
        env!("CARGO_BIN_EXE_released-pipeline"),
        env!("CARGO_BIN_EXE_released-stream-file"),
        env!("CARGO_BIN_EXE_released-tensor-arena"),
    ] {
        let output = Command::new(example)
            .env("FERRULE_ADAPTERS", "cpu,example")
            .env("FERRULE_CONFIG", &config)
            .env_remove("UR_ADAPTERS_FORCE_LOAD")
            .env_remove("ONEAPI_DEVICE_SELECTOR")
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && printed.contains("(cpu)") && printed.contains("(example)"),
            "{example}: {output:?}"
        );
    }
}
