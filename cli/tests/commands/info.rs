//! `ferrule info`, on the CPU and over faulty installations.

#[cfg(feature = "cuda")]
use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use ur_api::layouts::{CURRENT, LAYOUTS};

use crate::{Ferrule, assert_says, configured, each, ferrule, named, with_policy};

#[test]
fn info_describes_the_cpu_and_its_policy() {
    let mut info = ferrule("info");
    assert!(info.text(0)[0].contains("alignment 64, staged by the runtime"));
    let report = info.json(0);
    assert_eq!(
        report["config"],
        json!({ "path": info.config, "error": null, "system_files": [] })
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
fn info_tells_the_route_of_each_routine() {
    let mut info = ferrule("info");
    assert!(info.text(0)[0].contains("products       matrixmultiply"));
    let routines = &info.json(0)["adapters"][0]["devices"][0]["routines"];
    assert_eq!(
        json!([
            routines["products"],
            routines["transforms"],
            routines["factorisations"]
        ]),
        json!(["matrixmultiply 0.3", null, null])
    );
    assert_says(&routines["diagnoses"][0], "has no library");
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
    let report = without("check").json(0);
    let kernel = named(&report["devices"][0]["checks"], "kernel");
    assert_eq!(kernel["result"], "skipped");
    assert_says(&kernel["reason"], "FERRULE_CC");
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
#[cfg(feature = "vulkan")]
#[ignore = "needs a Vulkan device"]
fn info_says_what_a_vulkan_device_lacks_for_shared_usm() {
    let diagnosis = |switches| {
        let mut info = ferrule("info -a vulkan").with("FERRULE_VULKAN_TESTING", switches);
        info.json(0)["adapters"][0]["devices"][0]["usm_diagnosis"].clone()
    };
    assert_says(&diagnosis("no-host-import"), "VK_EXT_external_memory_host");
    assert_eq!(diagnosis("host-window"), Value::Null);
}

#[test]
#[cfg(feature = "vulkan")]
#[ignore = "needs a Vulkan device"]
fn info_suggests_showing_a_gpu_that_only_vulkan_reaches() {
    let toml = "adapters.cuda.enabled = false\nadapters.hip.enabled = false";
    let suggestions = |variable, value| {
        let info = configured(toml, "info")
            .with("FERRULE_ADAPTERS", "")
            .with("FERRULE_VULKAN_TESTING", "discrete");
        info.with(variable, value).json(0)["suggestions"].clone()
    };
    assert_says(&suggestions("FERRULE_VULKAN", "")[0], "FERRULE_VULKAN=1");
    assert_eq!(suggestions("FERRULE_VULKAN", "1"), json!([]));
    assert_eq!(suggestions("FERRULE_ADAPTERS", "vulkan"), json!([]));
}

/// `ferrule info` in an environment whose loader exports these functions, and that loader's folder.
fn info_beside(functions: impl Iterator<Item = &'static str>) -> (Ferrule, String) {
    let own = ["urLoaderInit", "urPrintResult", "urGetMemProcAddrTable"];
    let names = functions.filter(|name| !name.is_empty()).chain(own);
    let source = String::from_iter(names.map(|name| format!("void {name}(void) {{}}")));
    let mut info = ferrule("info");
    let folder = info.library("libur_loader.so.0", &source);
    info.command.env("VIRTUAL_ENV", info.folder.path());
    fs::write(format!("{folder}/libsycl.so.9"), "").unwrap();
    (info, folder)
}

#[test]
fn info_knows_a_oneapi_release_by_the_functions_of_its_loader() {
    for layout in LAYOUTS {
        let (mut info, folder) = info_beside(layout.functions());
        let path = fs::canonicalize(&folder).unwrap();
        let adapters = Vec::from_iter((layout.release == "2026.2").then_some("opencl"));
        let expected = json!([
            {"folder": path, "release": layout.release, "diagnosis": null, "adapters": adapters}
        ]);
        assert_eq!(info.json(0)["oneapi"], expected);
        // A loader alone may be ours.
        fs::remove_file(format!("{folder}/libsycl.so.9")).unwrap();
        assert_eq!(info.json(0)["oneapi"], json!([]));
    }

    let older = CURRENT
        .functions()
        .filter(|name| *name != "urEventCreateExp");
    let older = &info_beside(older).0.json(0)["oneapi"][0];
    assert_eq!(older["release"], Value::Null);
    assert_says(&older["diagnosis"], "another ABI, without urEventCreateExp");
    assert_says(
        &older["diagnosis"],
        "2025.3, 2026.0, 2026.1 and 2026.2: run `pip install",
    );
    let later = info_beside(CURRENT.functions().chain(["urLater"]))
        .0
        .json(0);
    assert_says(
        &later["oneapi"][0]["diagnosis"],
        "another ABI, with urLater",
    );
}

#[test]
fn info_says_when_the_compilers_allow_list_hides_our_devices() {
    let (mut info, folder) = info_beside(CURRENT.functions());
    let list = "SYCL_DEVICE_ALLOWLIST=BackendName:opencl,DeviceVendorId:0x8086\n";
    fs::write(format!("{folder}/sycl.conf"), list).unwrap();
    info.command
        .env_remove("SYCL_DEVICE_ALLOWLIST")
        .env_remove("SYCL_CONFIG_FILE_NAME");
    assert_says(
        &info.json(0)["oneapi"][0]["diagnosis"],
        "sycl.conf hides Ferrule's devices",
    );
    let mut info = info.with("SYCL_DEVICE_ALLOWLIST", "");
    assert_eq!(info.json(0)["oneapi"][0]["diagnosis"], Value::Null);
}

#[test]
fn info_names_the_adapters_that_a_sycl_program_loads() {
    let (info, _) = info_beside(CURRENT.functions());
    info.library("libur_adapter_native_cpu.so.0", "");
    info.library("libur_adapter_offload.so.0", "char FERRULE_VULKAN_ALIAS;");
    let mut info = info.with("FERRULE_ADAPTERS", "");
    let [text, _] = info.text(0);
    assert!(text.contains("its programs load opencl, cpu;"), "{text}");
    let (_, absent) = text.split_once("Not installed: ").unwrap();
    assert!(
        absent.contains("level_zero") && !absent.contains("opencl"),
        "{absent}"
    );
    let report = info.with("FERRULE_VULKAN", "1").json(0);
    assert_eq!(
        report["oneapi"][0]["adapters"],
        json!(["opencl", "cpu", "vulkan"])
    );
}

#[test]
fn an_older_oneapis_own_adapter_is_no_fault_unless_it_is_asked_for() {
    let state = |adapters, code| {
        let info = ferrule("info").with("FERRULE_ADAPTERS", adapters);
        let folder = info.library("libur_adapter_opencl.so.0", "");
        let report = info.with("UR_ADAPTERS_SEARCH_PATH", &folder).json(code);
        named(&report["adapters"], "opencl")["state"].clone()
    };
    assert_eq!(
        [state("", 0), state("opencl", 1)],
        ["unavailable", "failed"]
    );
}

#[test]
fn info_shows_the_tuning_in_force() {
    let toml = "adapters.cpu.tuning = { threads = 3, chunk_kib = 128, staging_mib = 5, pool_cache_mib = 7 }";
    let report = configured(toml, "info").json(0);
    assert_eq!(
        report["adapters"][0]["devices"][0]["tuning"],
        json!({ "threads": 3, "chunk_kib": 128, "staging_mib": 5, "spin_us": 200, "pool_cache_mib": 7 })
    );
}

#[test]
fn a_bug_report_has_the_machine_its_settings_and_the_checks() {
    let report = || {
        ferrule("info --report")
            .with("HSA_XNACK", "1")
            .with("TOKEN", "secret")
    };
    let [text, _] = report().text(0);
    for part in [
        ", Linux ",
        "HSA_XNACK=1",
        "cpu (built in)",
        "$ ferrule features\n|",
        "No faults.",
    ] {
        assert!(text.contains(part), "{text} lacks {part:?}");
    }
    assert!(!text.contains("secret"));

    let failed = report().with("FERRULE_CC", "false").json(1);
    assert_eq!(failed["info"]["adapters"][0]["state"], "loaded");
    let checks = &failed["check"]["output"]["devices"][0]["checks"];
    assert_eq!(named(checks, "kernel")["result"], "failed");
}
