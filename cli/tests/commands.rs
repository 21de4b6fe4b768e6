//! The commands, run as a user runs them, on the built-in CPU adapter.

use std::process::{Command, Stdio};
use std::{fs, io};

use serde_json::{Value, json};
use tempfile::TempDir;

/// The command, with an `adapters.toml` of its own and none of the caller's variables.
struct Ferrule {
    command: Command,
    config: String,
    _folder: TempDir,
}

fn ferrule(arguments: &str) -> Ferrule {
    configured("version = 1", arguments)
}

fn configured(toml: &str, arguments: &str) -> Ferrule {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("adapters.toml").display().to_string();
    fs::write(&config, toml).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ferrule"));
    command.args(arguments.split(' ')).env_clear();
    command
        .env("FERRULE_CONFIG", &config)
        .env("FERRULE_ADAPTERS", "cpu");
    Ferrule {
        command,
        config,
        _folder: folder,
    }
}

impl Ferrule {
    fn with(mut self, variable: &str, value: &str) -> Self {
        self.command.env(variable, value);
        self
    }

    /// Standard output and then standard error, once it has exited with `code`.
    #[track_caller]
    fn text(&mut self, code: i32) -> [String; 2] {
        let output = self.command.output().unwrap();
        let streams = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{streams:#?}");
        streams
    }

    #[track_caller]
    fn json(&mut self, code: i32) -> Value {
        self.command.arg("--json");
        serde_json::from_str(&self.text(code)[0]).unwrap()
    }
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name)
        .unwrap()
}

#[track_caller]
fn assert_says(text: &Value, part: &str) {
    assert!(
        text.as_str().unwrap().contains(part),
        "{text} lacks {part:?}"
    );
}

fn with_policy(staging: &str, write_back: &str) -> String {
    format!(
        "version = 1\n[adapters.cpu.host_pointers]\nstaging = {staging:?}\nwrite_back = {write_back:?}"
    )
}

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
fn check_passes_under_every_ownership() {
    for staging in ["adapter", "runtime"] {
        for write_back in ["adapter", "runtime"] {
            let report = configured(&with_policy(staging, write_back), "check").json(0);
            assert_eq!(report["passed"], true);
            assert_eq!(each(&report["devices"], "adapter"), json!(["cpu"]));
            assert_eq!(
                each(&report["devices"][0]["checks"], "result"),
                json!(vec!["passed"; 5])
            );
        }
    }
}

#[test]
fn to_have_no_device_is_a_failure() {
    for command in ["check", "bench"] {
        let report = ferrule(command)
            .with("ONEAPI_DEVICE_SELECTOR", "*:gpu")
            .json(1);
        assert_says(&report["error"], "there is no device");
    }
}

#[test]
fn a_broken_configuration_is_named_with_its_line() {
    let toml = "version = 1\n[adapters.cpu]\npriority = \"high\"";
    for (command, field) in [
        ("info", "/config/error"),
        ("check", "/error"),
        ("bench", "/error"),
    ] {
        let mut run = configured(toml, command);
        let place = format!("{}:3: ", run.config);
        assert_says(run.json(1).pointer(field).unwrap(), &place);
    }
}

#[test]
fn a_broken_adapter_is_a_fault_but_leaves_the_others() {
    let toml = "version = 1\n[adapters.extra]\nlibrary = \"./missing.so\"";
    let run = |arguments| configured(toml, arguments).with("FERRULE_ADAPTERS", "extra,cpu");
    assert_eq!(
        named(&run("info").json(1)["adapters"], "extra")["state"],
        "failed"
    );
    let report = run("check").json(1);
    assert_says(&report["faults"][0], "missing.so");
    assert_eq!(report["devices"][0]["checks"][0]["result"], "passed");
    assert_eq!(
        each(&run("info --adapter CPU").json(0)["adapters"], "name"),
        json!(["cpu"])
    );
}

#[test]
fn bench_gives_each_figure_beside_its_baseline() {
    let report = ferrule("bench --size 1 --repeats 2").json(0);
    let figures = &report["devices"][0]["figures"];
    assert_eq!(
        each(figures, "name"),
        json!([
            "copy",
            "fill-3",
            "fill-8",
            "fill-12",
            "fill-16",
            "fill-127",
            "fill-128",
            "copy-with-event"
        ])
    );
    for figure in figures.as_array().unwrap() {
        let numbers = [
            &figure["value"],
            &figure["baseline"]["value"],
            &figure["ratio"],
        ];
        let [ours, other, ratio] = numbers.map(|it| it.as_f64().unwrap());
        let faster_by = if figure["unit"] == "us" {
            other / ours
        } else {
            ours / other
        };
        assert!((ratio / faster_by - 1.0).abs() < 1e-9, "{figure}");
        let met = figure["target"]["min_ratio"]
            .as_f64()
            .map(|least| ratio >= least);
        assert_eq!(figure["met"], json!(met));
    }
    let copy = named(figures, "copy");
    assert_eq!(
        json!([
            copy["bytes"],
            copy["unit"],
            copy["baseline"]["name"],
            copy["target"]
        ]),
        json!([1 << 20, "GB/s", "memcpy", { "min_ratio": 0.95 }])
    );
}

#[test]
fn bench_measures_only_what_matches() {
    let mut bench = ferrule("bench --size 1 --repeats 1 copy fill-12?");
    assert!(bench.text(0)[0].contains("memcpy"));
    assert_eq!(
        each(&bench.json(0)["devices"][0]["figures"], "name"),
        json!(["copy", "fill-127", "fill-128"])
    );
}

#[test]
fn a_mistake_is_named_and_nothing_is_printed() {
    for (arguments, code, message) in [
        ("bench copy fil", 1, "no figure matches \"fil\""),
        ("check --adapter cuba", 1, "no adapter is named \"cuba\""),
        ("bench --size 0", 2, "1..=4096"),
        ("bench --repeats 0", 2, "1..=1000"),
        ("bench fill-[", 2, "fill-["),
        ("chek", 2, "chek"),
    ] {
        let [output, errors] = ferrule(arguments).text(code);
        assert!(
            output.is_empty() && errors.contains(message),
            "{arguments}: {errors}"
        );
    }
}

#[test]
fn a_closed_pipe_leaves_the_exit_code_alone() {
    for (arguments, code) in [("info", 0), ("info --json", 0), ("info --json -a cuba", 1)] {
        let closed = || Stdio::from(io::pipe().unwrap().1);
        let mut run = ferrule(arguments);
        let status = run.command.stdout(closed()).stderr(closed()).status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments}");
    }
}

/// `ferrule compile`, in the folder of the matrix's modules.
fn compile(arguments: &str) -> Ferrule {
    let mut it = ferrule(&format!("compile {arguments}")).with("PATH", env!("PATH"));
    it.command.current_dir("../tests/matrix/kernels/spirv");
    it
}

#[test]
fn compile_prints_the_source_of_linked_modules_for_each_target() {
    // The module requires sub-groups of 32, which HIP's default GPU lacks.
    for target in ["c", "cuda", "hip --arch gfx1100"] {
        let arguments = format!("caller.spv library.spv --target {target}");
        let ([source, _], report) = (compile(&arguments).text(0), compile(&arguments).json(0));
        assert_eq!(
            each(&report["kernels"], "name"),
            json!(["both", "ask", "trap"])
        );
        assert_eq!(report["source"], source);
        assert!(source.contains(report["kernels"][0]["symbol"].as_str().unwrap()));
        assert_eq!(source.contains("__global__"), target != "c");
    }
}

#[test]
fn compile_writes_a_binary_but_never_over_its_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("-o it's $here");
    let mut command = compile("count.spv --target c -o");
    command.command.arg(&path);
    command.text(0);
    assert!(fs::read(&path).unwrap().starts_with(b"\x7fELF"));

    let module = fs::read("../tests/matrix/kernels/spirv/count.spv").unwrap();
    fs::write(&path, &module).unwrap();
    let mut command = compile("--target c -o");
    command.command.args([&path, &path]);
    assert!(command.text(1)[1].contains("would be lost"));
    assert_eq!(fs::read(&path).unwrap(), module);
}

#[test]
fn compile_names_what_is_wrong() {
    for (arguments, cause) in [
        ("absent.spv --target c", "absent.spv: No such file"),
        ("count.spvasm --target c", "count.spvasm: "),
        ("caller.spv --target cuda", "\"answer\""),
        ("count.spv --target cuda --arch 9.0", "sm_90"),
    ] {
        let [source, error] = compile(arguments).text(1);
        assert!(source.is_empty() && error.contains(cause), "{error}");
    }
}

#[test]
fn without_a_compiler_memory_works_and_info_says_why() {
    assert!(ferrule("info").text(0)[0].contains("compiler       /"));
    let without = |arguments| ferrule(arguments).with("FERRULE_CC", "/absent/cc");
    assert!(without("info").text(0)[0].contains("none: FERRULE_CC is \"/absent/cc\""));
    assert_eq!(without("check").json(0)["passed"], true);
}
