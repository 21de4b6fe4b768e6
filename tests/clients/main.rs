//! Programs that know nothing of Ferrule, on the output of `cargo xtask dist`.

use std::path::PathBuf;

use ferrule_system_tests::{Scratch, cc, dist, isolated, run, source, venv};

fn adapter(file: &str) -> PathBuf {
    dist(&format!("lib/libur_adapter_{file}.so.0"))
}

/// One binary, linked against Intel's loader, runs on ours and then on Intel's.
fn c_program_round_trips(name: &str, file: &str) {
    let scratch = Scratch::default();
    let program = scratch.path("round_trip");
    run(cc()
        .arg(source("tests/clients/round_trip.c"))
        .args(["-O1", "-isystem"])
        .args([venv("include"), venv("lib/libur_loader.so.0")])
        .args(["-ldl", "-o"])
        .arg(&program));
    for (loader, variable, value) in [
        (dist("lib"), "FERRULE_ADAPTERS", name.into()),
        (venv("lib"), "UR_ADAPTERS_FORCE_LOAD", adapter(file)),
    ] {
        let output = run(isolated(&program)
            .env("LD_LIBRARY_PATH", &loader)
            .env(variable, value));
        let expected = format!("loader: {}/libur_loader.so.0\nok: ", loader.display());
        assert!(output.stdout.starts_with(&expected), "{}", output.stdout);
        assert_eq!(output.stderr, "");
    }
}

/// dpctl skips a test that finds no device. Of its 53, only those for the other kind of device may be.
fn dpctl_passes_its_memory_tests(file: &str) {
    let scratch = Scratch::default();
    let output = run(isolated("timeout")
        .arg("300")
        .arg(venv("bin/python"))
        .args([
            "-B",
            "-m",
            "pytest",
            "-q",
            "-rs",
            "-p",
            "no:cacheprovider",
            "--pyargs",
        ])
        .args([
            "dpctl.tests.test_sycl_usm",
            "dpctl.tests.test_sycl_queue_memcpy",
        ])
        .current_dir(scratch.path("."))
        .env("UR_ADAPTERS_FORCE_LOAD", adapter(file)));
    let report = output.stdout;
    let for_one_kind = ["'opencl:gpu'", "SyclQueue('cpu')", "CPU queue"];
    for skip in report.lines().filter(|line| line.starts_with("SKIPPED")) {
        assert!(for_one_kind.iter().any(|it| skip.contains(it)), "{report}");
    }
    let (passed, _) = report
        .lines()
        .last()
        .unwrap()
        .split_once(" passed")
        .unwrap();
    assert!(passed.parse::<u32>().unwrap() >= 51, "{report}");
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn c_program_on_the_cpu() {
    c_program_round_trips("cpu", "native_cpu");
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn dpctl_on_the_cpu() {
    dpctl_passes_its_memory_tests("native_cpu");
}
