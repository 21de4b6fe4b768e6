//! `ONEAPI_DEVICE_SELECTOR`, through `urDeviceGetSelected`.

use std::process::Command;

use ferrule_system_tests::run;

use crate::machine::{Machine, rows};

/// One CPU, and a `cuda` adapter with these platforms.
fn probe(machine: &Machine, platforms: &str) -> Command {
    machine.mock("cpu.so", &[]);
    machine.mock("cuda.so", &[&format!("-DPLATFORMS={platforms}")]);
    machine.probe("adapters.cpu.library = './cpu.so'\nadapters.cuda.library = './cuda.so'")
}

#[track_caller]
fn assert_selections(platforms: &str, cases: &[(&str, &str)]) {
    let machine = Machine::default();
    let mut probe = probe(&machine, platforms);
    for (selector, devices) in cases {
        let output = run(probe.env("ONEAPI_DEVICE_SELECTOR", selector));
        assert_eq!(output.stderr, "");
        assert_eq!(rows(&output, "device").join(" "), *devices, "{selector}");
        let mut gpus = rows(&output, "device");
        gpus.retain(|device| device.starts_with("cuda"));
        assert_eq!(rows(&output, "gpu"), gpus, "{selector}");
    }
}

#[test]
fn a_negative_term_removes_only_what_it_names() {
    assert_selections(
        "{CUDA,GPU,2}",
        &[
            ("!*:cpu", "cuda/CUDA/0 cuda/CUDA/1"),
            ("*:*;!cuda:cpu", "cuda/CUDA/0 cuda/CUDA/1 cpu/OPENCL/0"),
            ("cuda:*;!cuda:0", "cuda/CUDA/1"),
            ("!cuda:0;cuda:*", "cuda/CUDA/1"),
            ("!cuda:*", "cpu/OPENCL/0"),
            ("*:0;!*:*", ""),
        ],
    );
}

#[test]
fn devices_come_once_and_in_the_order_written() {
    assert_selections(
        "{CUDA,GPU,3}",
        &[
            ("", "cuda/CUDA/0 cuda/CUDA/1 cuda/CUDA/2 cpu/OPENCL/0"),
            ("cuda:2,*", "cuda/CUDA/2 cuda/CUDA/0 cuda/CUDA/1"),
            ("cuda:1;cuda:1,0", "cuda/CUDA/1 cuda/CUDA/0"),
            ("*:0", "cuda/CUDA/0 cpu/OPENCL/0"),
            ("*:cpu,fpga", "cpu/OPENCL/0"),
            ("cuda:4321;level_zero:*;vulkan:*", ""),
        ],
    );
}

#[test]
fn sub_devices() {
    assert_selections(
        "{CUDA,GPU,2}",
        &[
            ("cuda:1.*", "cuda/CUDA/1.0 cuda/CUDA/1.1"),
            ("cuda:gpu.1", "cuda/CUDA/0.1 cuda/CUDA/1.1"),
            ("cuda:0.1.0,1", "cuda/CUDA/0.1.0 cuda/CUDA/1"),
            ("cuda:*.*;!cuda:0.*,1.0", "cuda/CUDA/1.1"),
            ("cpu:*.*.*;!*:0.0.*", "cpu/OPENCL/0.1.0 cpu/OPENCL/0.1.1"),
            ("*:0.4321,0.0.4321", ""),
        ],
    );
}

#[test]
fn a_gpu_on_two_platforms_is_picked_once_and_hidden_on_both() {
    assert_selections(
        "{CUDA,GPU,2},{OPENCL,GPU,2}",
        &[
            ("cuda:1", "cuda/CUDA/1"),
            ("opencl:1", "cuda/OPENCL/1"),
            ("*:1", "cuda/CUDA/1 cuda/OPENCL/1"),
            ("!cuda:0", "cuda/CUDA/1 cuda/OPENCL/1 cpu/OPENCL/0"),
            ("!opencl:*", "cuda/CUDA/0 cuda/CUDA/1"),
            ("cpu:*", "cpu/OPENCL/0"),
            ("native_cpu:*", "cpu/OPENCL/0"),
        ],
    );
}

#[test]
fn numbers_run_on_through_the_platforms_of_one_backend() {
    assert_selections("{CUDA,GPU,2},{CUDA,GPU,3}", &[("cuda:4", "cuda/CUDA/2")]);
}

#[test]
fn a_broken_selector_is_refused_with_its_cause() {
    let machine = Machine::default();
    let output = run(probe(&machine, "{CUDA,GPU,1}").env("ONEAPI_DEVICE_SELECTOR", "cdua:0"));
    assert_eq!(rows(&output, "device"), [""; 0]);
    assert_eq!(rows(&output, "refused"), ["INVALID_VALUE"; 4]);
    assert!(
        output
            .stderr
            .contains("ONEAPI_DEVICE_SELECTOR: in `cdua:0`")
    );
}
