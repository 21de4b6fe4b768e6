//! Each oneAPI release's own loader, libsycl and dpctl, on the CPU adapter.

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use ferrule_system_tests::{Scratch, dist, isolated, run, source, venv};

use crate::vulkan_setting::the_setting_alone_shows_vulkan;
use crate::{client, dpctl_passes_its_memory_tests, library};

/// The usual environment, and those that hold other releases.
fn environments() -> Vec<PathBuf> {
    let others =
        env::var_os("FERRULE_TEST_OTHER_VENVS").expect("FERRULE_TEST_OTHER_VENVS is not set");
    let others = env::split_paths(&others).map(|other| source("").join(other));
    others.chain([venv("")]).collect()
}

/// The generated layouts come from headers, which do not always show what the loader does.
#[test]
#[ignore = "needs FERRULE_TEST_OTHER_VENVS"]
fn each_function_of_intels_loader_reaches_the_entry_point_of_its_name() {
    for environment in environments() {
        let output = run(client("cpu", environment.join("bin/python"))
            .arg(source("tests/clients/every_slot.py"))
            .env("UR_ADAPTERS_FORCE_LOAD", library("cpu")));
        assert!(output.stdout.trim().parse::<u32>().unwrap() >= 210);
        print!("{}: {}", environment.display(), output.stdout);
    }
}

#[test]
#[ignore = "needs FERRULE_TEST_OTHER_VENVS"]
fn dpctl_passes_its_memory_tests_on_each() {
    for environment in environments() {
        print!("{}: ", environment.display());
        dpctl_passes_its_memory_tests(&environment.join("bin/python"), "cpu");
    }
}

/// A loader with one adapter calls its own copy of the tables. One that finds several, Intel's
/// among them, goes through the handles.
#[test]
#[ignore = "needs FERRULE_TEST_OTHER_VENVS"]
fn kernels_run_on_each() {
    let cache = Scratch::default();
    for environment in environments() {
        for (variable, value) in [
            ("UR_ADAPTERS_FORCE_LOAD", library("cpu")),
            ("UR_ADAPTERS_SEARCH_PATH", dist("lib")),
        ] {
            // The second ends by asking for OpenCL C, and is told what to do instead.
            for (program, refusals) in [("array_kernels.py", 0), ("spirv_program.py", 1)] {
                let output = run(client("cpu", environment.join("bin/python"))
                    .args(["-B".into(), source("tests/clients").join(program)])
                    .env("FERRULE_ADAPTERS", "cpu")
                    .env("FERRULE_CACHE_DIR", cache.path("kernels"))
                    .env(variable, &value));
                assert_eq!(output.stdout, "ok\n");
                for message in ["ferrule:", "ferrule: error: OpenCL C is not offered"] {
                    let said = output.stderr.matches(message).count();
                    assert_eq!(said, refusals, "{}", output.stderr);
                }
            }
        }
    }
}

#[test]
#[ignore = "needs FERRULE_TEST_OTHER_VENVS and spirv-as"]
fn a_failed_assertion_aborts_each() {
    const SIGABRT: i32 = 6;
    for environment in environments() {
        let mut python = isolated(environment.join("bin/python"));
        let output = (python.arg(source("tests/clients/failed_assertion.py")))
            .env("UR_ADAPTERS_FORCE_LOAD", library("cpu"))
            .env("FERRULE_CACHE_MIB", "0")
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(errors.contains("Assertion `it holds` failed."), "{errors}");
        assert_eq!(output.status.signal(), Some(SIGABRT), "{errors}");
    }
}

/// Intel's `libOpenCL.so.1` needs libraries that lie beside it, and does not say where they are.
/// A machine may have no other, and oneMKL fails without one.
#[test]
#[ignore = "needs intel-opencl-rt in FERRULE_TEST_VENV"]
fn the_wheels_icd_loader_is_used_with_no_library_path() {
    const SHOW: &str = "import runpy, sys; runpy.run_path(sys.argv[1]); \
        print(*{line.split(None, 5)[5] for line in open('/proc/self/maps') if 'libOpenCL' in line}, end='')";
    let own = venv("lib/libOpenCL.so.1").canonicalize();
    let own = own.expect("intel-opencl-rt is not installed");
    let output = run(client("cpu", venv("bin/python"))
        .args(["-c", SHOW])
        .arg(source("tests/clients/spirv_program.py"))
        .env("UR_ADAPTERS_FORCE_LOAD", library("cpu")));
    assert_eq!(output.stdout, format!("ok\n{}\n", own.display()));
}

#[test]
#[ignore = "needs FERRULE_TEST_OTHER_VENVS"]
fn the_setting_shows_vulkan_to_each() {
    for environment in environments() {
        the_setting_alone_shows_vulkan(&environment.join("bin/python"));
    }
}
