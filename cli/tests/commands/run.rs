//! `ferrule run`. It loads no library, so empty files do; `tests/install` runs SYCL programs with it.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use crate::{Ferrule, configured};

/// `ferrule run OPTIONS --`, with Ferrule's libraries and `acme`'s in a folder of an awkward name.
fn run(toml: &str, options: &str) -> Ferrule {
    let mut run = configured(toml, &format!("run {options}--"));
    let folder = run.folder.path().join("a: b");
    fs::create_dir(&folder).unwrap();
    for name in ["native_cpu", "cuda", "hip", "vulkan", "acme"] {
        fs::write(folder.join(format!("libur_adapter_{name}.so.0")), "").unwrap();
    }
    run.command
        .env("UR_ADAPTERS_SEARCH_PATH", folder)
        .env_remove("FERRULE_ADAPTERS");
    run
}

/// The NAME of each `libur_adapter_NAME.so.0` that the program is given.
fn given(mut run: Ferrule) -> Vec<String> {
    let show = "printf %s \"$UR_ADAPTERS_FORCE_LOAD$FERRULE_ADAPTERS\"";
    run.command.args(["/bin/sh", "-c", show]);
    let start = format!("\"{}/a: b/libur_adapter_", run.folder.path().display());
    let name = |item: &str| Some(item.strip_prefix(&start)?.strip_suffix(".so.0\"")?.into());
    run.text(0)[0]
        .split(',')
        .map(|item| name(item).expect(item))
        .collect()
}

#[test]
fn the_program_gets_the_chosen_adapters_in_order() {
    assert_eq!(given(run("", "")), ["cuda", "hip", "native_cpu"]);
    assert_eq!(
        given(run("", "-a CPU,vulkan,cpu ")),
        ["native_cpu", "vulkan"]
    );
    assert_eq!(given(run("", "").with("FERRULE_ADAPTERS", "hip")), ["hip"]);
    assert_eq!(
        given(run("", "-a vulkan ").with("FERRULE_ADAPTERS", "hip")),
        ["vulkan"]
    );
    let toml = "adapters.hip.enabled = false\n\
        adapters.acme = { library = 'libur_adapter_acme.so.0', priority = 25 }";
    assert_eq!(given(run(toml, "")), ["cuda", "acme", "native_cpu"]);
}

#[test]
fn vulkan_joins_the_others_once_it_is_shown_to_sycl() {
    let all = ["cuda", "hip", "vulkan", "native_cpu"];
    let toml = "adapters.vulkan.visible_to_sycl = true";
    assert_eq!(given(run(toml, "")), all);
    assert_eq!(given(run("", "").with("FERRULE_VULKAN", "1")), all);
    let hidden = given(run(toml, "").with("FERRULE_VULKAN", "0"));
    assert_eq!(hidden, ["cuda", "hip", "native_cpu"]);
    assert_eq!(given(run(toml, "-a hip ")), ["hip"]);
}

#[test]
fn the_compilers_allow_list_is_emptied_unless_the_user_has_chosen_one() {
    for (variable, expected) in [
        ("UNRELATED", "''"),
        ("SYCL_DEVICE_ALLOWLIST", "'mine'"),
        ("SYCL_CONFIG_FILE_NAME", "'unset'"),
    ] {
        let mut run = run("", "");
        run.command
            .env_remove("SYCL_DEVICE_ALLOWLIST")
            .env_remove("SYCL_CONFIG_FILE_NAME");
        run.command.args([
            "/bin/sh",
            "-c",
            "printf \"'%s'\" \"${SYCL_DEVICE_ALLOWLIST-unset}\"",
        ]);
        assert_eq!(run.with(variable, "mine").text(0)[0], expected);
    }
}

#[test]
fn arguments_the_exit_code_and_signals_are_the_programs() {
    let mut echo = run("", "");
    echo.command
        .args(["/bin/sh", "-c", "printf '%s|' \"$@\"; exit 42", "sh"]);
    echo.command.args(["--json", "-a", "$it *", ""]);
    assert_eq!(echo.text(42), ["--json|-a|$it *||", ""]);

    // Rust ignores this signal, which the program must not inherit.
    let mut killed = run("", "");
    killed.command.args(["/bin/sh", "-c", "kill -PIPE $$"]);
    assert_eq!(killed.command.status().unwrap().signal(), Some(13));
}

#[test]
fn a_summary_follows_the_program_however_it_ends() {
    for (script, code) in [("exit 42", 42), ("kill -KILL $$", 137)] {
        let mut run = run("", "--summary ");
        run.command.args(["/bin/sh", "-c", script]);
        assert_eq!(run.text(code), ["", "\nFerrule moved no bytes.\n"]);
    }
    let mut absent = run("", "--summary ");
    absent.command.arg("absent");
    assert!(absent.refusal(127).contains("cannot run"));
}

#[test]
fn what_keeps_the_program_from_starting_is_one_line() {
    for (toml, options, program, code, cause) in [
        ("", "", None, 2, "no command was given"),
        ("", "", Some("absent\n"), 127, "cannot run \"absent\\n\""),
        ("", "", Some("/dev/null"), 126, "cannot run \"/dev/null\""),
        (
            "",
            "-a cuba ",
            Some("/bin/true"),
            125,
            "no adapter is named \"cuba\"",
        ),
        ("", "-a offload ", Some("/bin/true"), 125, "was not found"),
        (
            "adapters.cpu.enabled = false",
            "-a cpu ",
            Some("/bin/true"),
            125,
            "disabled",
        ),
        (
            "adapters.cpu.library = './absent.so'",
            "",
            Some("/bin/true"),
            125,
            "absent.so",
        ),
        (
            "adapters = 1",
            "",
            Some("/bin/true"),
            125,
            "adapters.toml:1",
        ),
    ] {
        let mut run = run(toml, options);
        run.command.args(program);
        let refusal = run.refusal(code);
        assert!(refusal.contains(cause), "{refusal}");
    }

    let mut comma = run("adapters.cpu.library = './a,b.so'", "");
    fs::write(comma.folder.path().join("a,b.so"), "").unwrap();
    comma.command.arg("/bin/true");
    assert!(comma.refusal(125).contains("comma"));
}
