//! `ferrule info`, on the CPU and over faulty installations.

#[cfg(feature = "cuda")]
use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::{assert_says, configured, each, ferrule, named, with_policy};

#[test]
fn info_describes_the_cpu_and_its_policy() {
    let mut info = ferrule("info");
    assert!(info.text(0)[0].contains("alignment 64, staged by the runtime"));
    let report = info.json(0);
    assert_eq!(
        report["config"],
        json!({ "path": info.config, "error": null })
    );
    let cpu = &report["adapters"][0];
    assert_eq!(
        json!([cpu["name"], cpu["state"], cpu["built_in"], cpu["diagnosis"]]),
        json!(["cpu", "loaded", true, null])
    );
    assert_eq!(each(&cpu["devices"], "kind"), json!(["cpu"]));
    assert!(cpu["devices"][0]["memory_bytes"].as_u64() > Some(0));
}

#[test]
fn info_shows_a_policy_that_the_configuration_moved() {
    let report = configured(&with_policy("adapter", "runtime"), "info").json(0);
    assert_eq!(
        report["adapters"][0]["devices"][0]["host_pointers"],
        json!({ "alignment": 64, "staging": "adapter", "write_back": "runtime" })
    );
}

#[test]
fn info_says_why_an_adapter_has_no_device() {
    let report = ferrule("info")
        .with("ONEAPI_DEVICE_SELECTOR", "*:gpu")
        .json(0);
    let (cpu, cuda) = (
        named(&report["adapters"], "cpu"),
        named(&report["adapters"], "cuda"),
    );
    assert_eq!(cpu["devices"], json!([]));
    assert_says(&cpu["diagnosis"], "ONEAPI_DEVICE_SELECTOR");
    assert_eq!(cuda["state"], "left_out");
    assert_says(&cuda["diagnosis"], "FERRULE_ADAPTERS");
}

#[test]
fn the_option_chooses_over_the_variable() {
    let report = ferrule("info -a cpu,")
        .with("FERRULE_ADAPTERS", "cuda")
        .json(0);
    assert_eq!(each(&report["adapters"], "state"), json!(["loaded"]));
}

#[test]
fn without_a_compiler_memory_works_and_info_says_why() {
    assert!(ferrule("info").text(0)[0].contains("compiler       /"));
    let without = |arguments| ferrule(arguments).with("FERRULE_CC", "/absent/cc");
    assert!(without("info").text(0)[0].contains("none: FERRULE_CC is \"/absent/cc\""));
    assert_eq!(without("check").json(0)["passed"], true);
}

#[test]
fn info_names_the_selector_only_if_it_hides_something() {
    let diagnosis = |selector| {
        let report = ferrule("info")
            .with("ONEAPI_DEVICE_SELECTOR", selector)
            .json(0);
        named(&report["adapters"], "cpu")["diagnosis"].clone()
    };
    assert_says(&diagnosis("!*:cpu"), "hides 1 of its devices; unset");
    assert_eq!(diagnosis("*:cpu"), Value::Null);
}

/// What `info` says of CUDA over a driver of `version`, all of whose other calls give `code`.
#[cfg(feature = "cuda")]
fn over_nvidia_driver(version: u32, code: u32, lacking: &str) -> Value {
    let api = include_str!("../../../adapters/cuda/src/api.rs");
    let words = api.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let names: BTreeSet<_> = words
        .filter(|word| word.starts_with("cu") && *word != lacking)
        .collect();
    let define = |name| match name {
        "cuDriverGetVersion" => format!("int {name}(int *it) {{ *it = {version}; return 0; }}"),
        _ => format!("int {name}(void) {{ return {code}; }}"),
    };
    let info = ferrule("info").with("FERRULE_ADAPTERS", "cuda");
    let folder = info.library(
        "libcuda.so.1",
        &String::from_iter(names.into_iter().map(define)),
    );
    info.with("LD_LIBRARY_PATH", &folder).json(0)["adapters"][0]["diagnosis"].clone()
}

#[test]
#[cfg(feature = "cuda")]
fn info_tells_the_faults_of_an_nvidia_driver_apart() {
    for (version, code, lacking, advice) in [
        (
            11_040,
            0,
            "",
            "too old (CUDA 11.4); install NVIDIA's driver",
        ),
        (
            12_000,
            0,
            "cuGraphLaunch",
            "cuGraphLaunch); install NVIDIA's driver",
        ),
        (13_000, 100, "", "CUDA_VISIBLE_DEVICES"),
        (13_000, 34, "", "stubs off the library path"),
        (13_000, 803, "", "reboot"),
    ] {
        assert_says(&over_nvidia_driver(version, code, lacking), advice);
    }

    let info = ferrule("info").with("FERRULE_ADAPTERS", "cuda");
    let folder = info.folder.path().display().to_string();
    fs::write(format!("{folder}/libcuda.so.1"), "cut short").unwrap();
    let report = info.with("LD_LIBRARY_PATH", &folder).json(0);
    assert_says(&report["adapters"][0]["diagnosis"], "is damaged");
}

#[test]
#[cfg(all(feature = "cuda", feature = "vulkan"))]
fn info_says_what_to_install_for_a_missing_driver_whatever_the_selector() {
    let report = ferrule("info")
        .with("FERRULE_ADAPTERS", "vulkan,cuda")
        .with("VK_ICD_FILENAMES", "/absent.json")
        .with("ONEAPI_DEVICE_SELECTOR", "*:cpu")
        .json(0);
    let [vulkan, cuda] = [0, 1].map(|at| &report["adapters"][at]["diagnosis"]);
    assert_says(vulkan, "; install ");
    assert!(!vulkan.to_string().contains("SELECTOR"), "{vulkan}");
    // SAFETY: NVIDIA's library is made to be loaded at run time.
    if unsafe { libloading::Library::new("libcuda.so.1") }.is_err() {
        assert_says(
            cuda,
            "no NVIDIA driver is installed (no libcuda.so.1); for an NVIDIA GPU, install",
        );
    }
}

#[test]
fn info_knows_a_oneapi_release_by_the_functions_of_its_loader() {
    macro_rules! names {
        ($($name:ident $_snake:ident $_table:ident.$_slot:ident $([$($_rest:tt)*])*;)*) => {
            vec![$(stringify!($name)),*]
        };
    }
    let diagnosis = |added, removed| {
        let mut names = ur_api::for_each_slot!(names);
        names.extend(["urLoaderInit", "urPrintResult", added]);
        names.retain(|name| *name != removed);
        let source = String::from_iter(names.iter().map(|name| format!("void {name}(void) {{}}")));
        let mut info = ferrule("info");
        let folder = info.library("libur_loader.so.0", &source);
        info.command.env("VIRTUAL_ENV", info.folder.path());
        assert_eq!(
            info.json(0)["oneapi"],
            json!([]),
            "a loader alone may be ours"
        );

        fs::write(format!("{folder}/libsycl.so.9"), "").unwrap();
        let runtimes = info.json(0)["oneapi"].clone();
        assert_eq!(
            each(&runtimes, "folder"),
            json!([fs::canonicalize(folder).unwrap()])
        );
        runtimes[0]["diagnosis"].clone()
    };
    assert_eq!(diagnosis("urGetMemProcAddrTable", ""), Value::Null);
    let older = diagnosis("urKernelSetArgValue", "urEventCreateExp");
    assert_says(&older, "another ABI, without urEventCreateExp");
    assert_says(&older, "pip install");
    assert_says(&diagnosis("urLater", ""), "another ABI, with urLater");
}
