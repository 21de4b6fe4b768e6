//! Stock dpnp.tensor, whose kernels are SPIR-V, on the CPU adapter and on Vulkan.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use ferrule_system_tests::{Scratch, run, source, venv};

use crate::{client, library};

const SUM: &str = "import dpnp.tensor as t; print(int(t.sum(t.arange(1000))))";

/// The one fixture that the tensor tests take from a file that imports all of dpnp.
const CONFTEST: &str = "
import numpy, pytest

@pytest.fixture
def suppress_invalid_numpy_warnings():
    with numpy.errstate(invalid='ignore'):
        yield
";

/// The installed dpnp.tensor without the rest of dpnp, so that these tests need no oneMKL.
fn tensor_alone() -> Scratch {
    let find = "import sysconfig; print(sysconfig.get_path('platlib'), end='')";
    let packages = run(Command::new(venv("bin/python")).args(["-c", find])).stdout;
    let site = Scratch::default();
    site.write("dpnp/__init__.py", "import dpctl\n");
    site.write("dpnp/tests/__init__.py", "");
    site.write("dpnp/tests/conftest.py", CONFTEST);
    for part in ["dpnp/tensor", "dpnp/tests/tensor"] {
        symlink(format!("{packages}/{part}"), site.path(part)).unwrap();
    }
    site
}

fn python(site: &Scratch) -> Command {
    python_on("cpu", site)
}

fn python_on(adapter: &str, site: &Scratch) -> Command {
    let mut command = client(adapter, venv("bin/python"));
    command
        .arg("-B")
        .current_dir(site.path("."))
        .env("PYTHONPATH", source("tests/clients"))
        .env("FERRULE_CACHE_DIR", site.path("cache"))
        .env("UR_ADAPTERS_FORCE_LOAD", library(adapter));
    command
}

fn a_sample_passes(adapter: &str, sample: usize) {
    let site = tensor_alone();
    let mut pytest = python_on(adapter, &site);
    pytest.args("-m pytest -q -p no:cacheprovider -p sample dpnp/tests/tensor".split(' '));
    if adapter == "vulkan" {
        // It needs denormals, which the device does not claim.
        pytest.args(["-k", "not test_nextafter_basic"]);
    }
    run(pytest.args([format!("--sample={sample}"), "--results=results".into()]));
    let results = fs::read_to_string(site.path("results")).unwrap();
    let passed = results.matches(r#""outcome": "passed""#).count();
    assert!(
        passed >= sample * 9 / 10,
        "{passed} passed; the rest skipped"
    );
}

#[test]
#[ignore = "needs FERRULE_TEST_VENV, and over a minute"]
fn a_sample_of_its_tests_passes() {
    a_sample_passes("cpu", 100);
}

#[test]
#[ignore = "needs FERRULE_TEST_VENV, and a Vulkan device that runs SYCL kernels"]
fn on_vulkan_a_sample_of_its_tests_passes() {
    a_sample_passes("vulkan", 200);
}

#[test]
#[ignore = "needs FERRULE_TEST_VENV, and a Vulkan device that runs SYCL kernels"]
fn on_vulkan_a_second_process_finds_its_shaders_and_pipelines() {
    let site = tensor_alone();
    let work = || {
        let output = run(python_on("vulkan", &site)
            .args(["-c", SUM])
            .env("FERRULE_LOG", "debug"));
        assert_eq!(output.stdout, "499500\n");
        ["compiled ", "built the pipeline "].map(|step| output.stderr.contains(step))
    };
    assert_eq!([work(), work()], [[true; 2], [false; 2]]);
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn a_second_process_starts_no_compiler() {
    let site = tensor_alone();
    let cc = site.write("my cc", "#!/bin/sh\necho >>\"$0.runs\"\nexec cc \"$@\"\n");
    run(Command::new("chmod").arg("+x").arg(&cc));
    let runs = || {
        let output = run(python(&site).args(["-c", SUM]).env("FERRULE_CC", &cc));
        assert_eq!(output.stdout, "499500\n");
        fs::read(site.path("my cc.runs")).unwrap().len()
    };
    assert_eq!(runs(), runs());
}

/// Its result is empty, and it launches a kernel over that.
#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn a_reduction_of_an_empty_array_runs() {
    const PROGRAM: &str = "import dpnp.tensor as t
print([t.asnumpy(t.all(t.ones((0, 3)), axis=axis)).tolist() for axis in (0, 1)])";
    let site = tensor_alone();
    let output = run(python(&site).args(["-c", PROGRAM]));
    assert_eq!(output.stdout, "[[True, True, True], []]\n");
}

/// The loop runs ahead of its kernels, and frees each array while later ones are pending.
#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn a_loop_keeps_few_of_its_temporaries() {
    let site = tensor_alone();
    let output = run(python(&site).args(["-m", "sine_loop"]));
    let growth: u32 = output.stdout.trim().parse().unwrap();
    assert!(growth < 256, "the process grew by {growth} MiB");
}
