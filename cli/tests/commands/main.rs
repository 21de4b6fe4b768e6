//! The commands, run as a user runs them, on the built-in CPU adapter.

mod bench;
mod compile;
mod first_use;
mod info;
mod run;

use std::process::{Command, Stdio};
use std::{fs, io};

use serde_json::{Value, json};
use tempfile::TempDir;

/// The command, with an `adapters.toml` of its own and none of the caller's variables.
struct Ferrule {
    command: Command,
    config: String,
    folder: TempDir,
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
        .env("FERRULE_CACHE_DIR", folder.path().join("cache"))
        .env("FERRULE_ADAPTERS", "cpu");
    Ferrule {
        command,
        config,
        folder,
    }
}

impl Ferrule {
    fn with(mut self, variable: &str, value: &str) -> Self {
        self.command.env(variable, value);
        self
    }

    /// Compiles a library into `lib/` of the command's folder, which it returns.
    fn library(&self, name: &str, source: &str) -> String {
        let (folder, file) = (
            self.folder.path().join("lib"),
            self.folder.path().join("source.c"),
        );
        fs::create_dir_all(&folder).unwrap();
        fs::write(&file, source).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"])
            .arg(folder.join(name))
            .arg(file);
        assert!(cc.status().unwrap().success());
        folder.display().to_string()
    }

    /// The one line of a refusal.
    #[track_caller]
    fn refusal(&mut self, code: i32) -> String {
        let [output, errors] = self.text(code);
        assert!(
            output.is_empty() && errors.lines().count() == 1,
            "{output}{errors}"
        );
        errors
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
        if !self.command.get_args().any(|argument| argument == "--json") {
            self.command.arg("--json");
        }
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
fn check_passes_under_every_ownership() {
    for staging in ["adapter", "runtime"] {
        for write_back in ["adapter", "runtime"] {
            let report = configured(&with_policy(staging, write_back), "check").json(0);
            assert_eq!(report["passed"], true);
            assert_eq!(each(&report["devices"], "adapter"), json!(["cpu"]));
            assert_eq!(
                each(&report["devices"][0]["checks"], "result"),
                json!(vec!["passed"; 9])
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
fn a_mistake_is_named_and_nothing_is_printed() {
    for (arguments, code, message) in [
        ("bench copy fil", 1, "no figure matches \"fil\""),
        ("bench -a cpu,vulkan fil", 1, " copy, copy-with-event, "),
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

#[test]
fn completions_and_examples_cover_every_command() {
    let commands = [
        "info",
        "features",
        "check",
        "run",
        "bench",
        "compile",
        "completions",
    ];
    for shell in ["bash", "fish", "zsh"] {
        let [script, _] = ferrule(&format!("completions {shell}")).text(0);
        assert!(commands.iter().all(|command| script.contains(command)) && script.contains("plot"));
    }
    for command in commands {
        let [help, _] = ferrule(&format!("{command} --help")).text(0);
        let (_, examples) = help.split_once("\nExample").unwrap();
        assert!(examples.contains(&format!("ferrule {command}")), "{help}");
    }
}
