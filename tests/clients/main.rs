//! Programs that know nothing of Ferrule, on the output of `cargo xtask dist`.

mod dpnp;
mod releases;
mod traces;
mod vulkan_setting;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use ferrule_system_tests::{Scratch, cc, dist, isolated, run, source, venv};

fn library(adapter: &str) -> PathBuf {
    let file = adapter.replace("cpu", "native_cpu");
    dist(&format!("lib/libur_adapter_{file}.so.0"))
}

/// A client that cannot hang the tests. HIP's device is the stand-in.
fn client(adapter: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = isolated("timeout");
    command.arg("300").arg(program);
    if adapter == "hip" {
        command.env("LD_PRELOAD", hip_stand_in::path());
    }
    command
}

fn round_trip_program(scratch: &Scratch) -> PathBuf {
    let program = scratch.path("round_trip");
    run(cc()
        .arg(source("tests/clients/round_trip.c"))
        .args(["-O1", "-isystem"])
        .args([venv("include"), venv("lib/libur_loader.so.0")])
        .args(["-ldl", "-o"])
        .arg(&program));
    program
}

/// Each loader's folder, and the variable that makes it take the adapter.
fn loaders(adapter: &str) -> [(PathBuf, &'static str, PathBuf); 2] {
    [
        (dist("lib"), "FERRULE_ADAPTERS", adapter.into()),
        (venv("lib"), "UR_ADAPTERS_FORCE_LOAD", library(adapter)),
    ]
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn the_c_example_multiplies_under_both_loaders() {
    let scratch = Scratch::default();
    let program = scratch.path("product");
    run(cc()
        .arg(source("examples/c/product.c"))
        .arg("-isystem")
        .args([venv("include"), venv("lib/libur_loader.so.0")])
        .arg("-I")
        .arg(dist("include"))
        .arg("-o")
        .arg(&program));
    for (folder, variable, value) in loaders("cpu") {
        let mut command = client("cpu", &program);
        command.env("LD_LIBRARY_PATH", &folder).env(variable, value);
        assert_eq!(run(&mut command).stdout, "14 32\n32 77\n");
    }
}

/// Intel's loader closes its adapters when it is torn down.
fn c_program_unloads_the_loader(adapter: &str) {
    let scratch = Scratch::default();
    let program = scratch.path("unload");
    run(cc()
        .arg(source("tests/clients/unload.c"))
        .arg("-isystem")
        .arg(venv("include"))
        .args(["-ldl", "-o"])
        .arg(&program));
    for (folder, variable, value) in loaders(adapter) {
        let mut command = client(adapter, &program);
        command.env("LD_LIBRARY_PATH", &folder).env(variable, value);
        assert_eq!(run(command.arg("libur_loader.so.0")).stdout, "1 2 3 4 5 ");
    }
}

/// One binary, linked against Intel's loader, runs on ours and then on Intel's.
fn c_program_round_trips(adapter: &str) {
    let scratch = Scratch::default();
    let program = round_trip_program(&scratch);
    for (loader, variable, value) in loaders(adapter) {
        let mut command = client(adapter, &program);
        let output = run(command.env("LD_LIBRARY_PATH", &loader).env(variable, value));
        let expected = format!("loader: {}/libur_loader.so.0\nok: ", loader.display());
        assert!(output.stdout.starts_with(&expected), "{}", output.stdout);
        assert!(!output.stderr.contains("ferrule:"), "{}", output.stderr);
    }
}

/// dpctl skips a test that finds no device. Of these 53, two insist on a CPU and one on a GPU.
fn dpctl_passes_its_memory_tests(python: &Path, adapter: &str) {
    // Lavapipe is a CPU, so this test would partition it, which Vulkan cannot do.
    let selection = match adapter {
        "vulkan" => "not test_memory_copy_between_contexts",
        _ => "",
    };
    let scratch = Scratch::default();
    let output = run(client(adapter, python)
        .args("-B -m pytest -q -rs -p no:cacheprovider --pyargs".split(' '))
        .arg("dpctl.tests.test_sycl_usm")
        .arg("dpctl.tests.test_sycl_queue_memcpy")
        .args(["-k", selection])
        .current_dir(scratch.path("."))
        .env("UR_ADAPTERS_FORCE_LOAD", library(adapter)));
    let report = output.stdout;
    let for_one_kind = ["'opencl:gpu'", "SyclQueue('cpu')", "CPU queue"];
    for skip in report.lines().filter(|line| line.starts_with("SKIPPED")) {
        assert!(
            for_one_kind.iter().any(|reason| skip.contains(reason)),
            "{report}"
        );
    }
    let summary = report.lines().last().unwrap();
    let (passed, _) = summary.split_once(" passed").unwrap();
    assert!(passed.parse::<u32>().unwrap() >= 51, "{report}");
    println!("{summary}");
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn dpctl_builds_spirv_through_the_icd_loader() {
    let output = run(client("cpu", venv("bin/python"))
        .arg(source("tests/clients/spirv_program.py"))
        .env("UR_ADAPTERS_FORCE_LOAD", library("cpu")));
    assert_eq!(output.stdout, "ok\n");
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn dpctl_makes_a_program_when_only_a_gpus_adapter_is_loaded() {
    const PROGRAM: &str = "import dpctl.program, struct, sys
il = struct.pack('17I', *eval(sys.argv[1]))
queue = dpctl.SyclQueue('opencl:gpu')
program = dpctl.program.create_program_from_spirv(queue, il)
print(queue.sycl_device.sycl_platform.name, program.has_sycl_kernel('ferrule_transform'))";
    let output = run(client("hip", venv("bin/python"))
        .args(["-c", PROGRAM, &format!("{:?}", ur_api::routines::IL)])
        .env("UR_ADAPTERS_FORCE_LOAD", library("hip")));
    assert_eq!(output.stdout, "Ferrule hip (SPIR-V) False\n");
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn dpctl_fails_only_where_it_compiles_opencl_c() {
    let scratch = Scratch::default();
    let output = client("cpu", venv("bin/python"))
        .args("-B -m pytest -q -p no:cacheprovider -p sample --results=results".split(' '))
        // These two build Python extensions.
        .args(["-k", "not test_cython_api and not test_c_headers"])
        .args(["--pyargs", "dpctl.tests"])
        .current_dir(scratch.path("."))
        .env("PYTHONPATH", source("tests/clients"))
        .env("FERRULE_CACHE_DIR", scratch.path("cache"))
        .env("UR_ADAPTERS_FORCE_LOAD", library("cpu"))
        .output();
    assert_eq!(output.unwrap().status.code(), Some(1));
    let results = std::fs::read_to_string(scratch.path("results")).unwrap();
    let with = |outcome| results.lines().filter(move |line| line.contains(outcome));
    for failure in with(r#""outcome": "failed""#) {
        assert!(failure.contains("create_program_from_source"), "{failure}");
    }
    // A few tests need several cores.
    assert!(with(r#""outcome": "passed""#).count() >= 1390);
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn dpctl_sees_a_gpu_first_where_it_takes_spirv() {
    const PROGRAM: &str = "import dpctl; print(*[p.backend.name for p in dpctl.get_platforms()])";
    for (selector, expected) in [("*:*", "opencl hip\n"), ("hip:*", "hip\n")] {
        let output = run(client("hip", venv("bin/python"))
            .args(["-Bc", PROGRAM])
            .env("ONEAPI_DEVICE_SELECTOR", selector)
            .env("UR_ADAPTERS_FORCE_LOAD", library("hip")));
        assert_eq!(output.stdout, expected);
    }
}

macro_rules! on_adapters {
    ($($adapter:ident),*) => {$(
        mod $adapter {
            #[test]
            #[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
            fn c_program() {
                super::c_program_round_trips(stringify!($adapter));
            }

            #[test]
            #[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
            fn dlclose() {
                super::c_program_unloads_the_loader(stringify!($adapter));
            }

            #[test]
            #[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
            fn dpctl() {
                let python = super::venv("bin/python");
                super::dpctl_passes_its_memory_tests(&python, stringify!($adapter));
            }
        }
    )*};
}

on_adapters!(cpu, hip, vulkan);
