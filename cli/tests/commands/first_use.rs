//! Settings as a new user types them.

use std::fs;

use serde_json::json;
use ur_api::layouts::LAYOUTS;

use crate::{assert_says, configured, each, ferrule, named};

#[test]
fn a_tilde_is_the_home_folder() {
    let toml = "adapters.extra.library = '~/extra.so'";
    let mut check = configured(toml, "check")
        .with("FERRULE_CONFIG", "~/adapters.toml")
        .with("FERRULE_CACHE_DIR", "~/kernels")
        .with("FERRULE_TRACE", "~/trace.json")
        .with("FERRULE_ADAPTERS", "cpu,extra");
    let home = check.folder.path().to_owned();
    check.command.env("HOME", &home).current_dir(&home);
    let report = check.json(1);
    assert_says(
        &report["faults"][0],
        &format!("({}/extra.so)", home.display()),
    );
    let made = ["kernels", "trace.json", "~"].map(|name| home.join(name).exists());
    assert_eq!(made, [true, true, false]);
}

#[test]
fn the_compiler_may_be_named_as_a_command() {
    let info = ferrule("info").with("FERRULE_CC", "mine");
    let folder = info.folder.path().display().to_string();
    fs::write(format!("{folder}/mine"), "#!/bin/sh").unwrap();
    let report = info.with("PATH", &folder).json(0);
    assert_eq!(
        report["adapters"][0]["devices"][0]["compiler"],
        format!("{folder}/mine")
    );
}

#[test]
fn native_cpu_means_cpu() {
    let toml = "adapters.native_cpu.tuning.threads = 3";
    for (arguments, variable) in [("info -a native_cpu", ""), ("info", "NATIVE_CPU")] {
        let report = configured(toml, arguments)
            .with("FERRULE_ADAPTERS", variable)
            .json(0);
        let cpu = &report["adapters"][0];
        assert_eq!(each(&cpu["devices"], "kind"), json!(["cpu"]));
        assert_eq!(cpu["devices"][0]["tuning"]["threads"], 3);
    }
}

#[test]
fn a_missing_library_comes_with_the_folders_that_were_searched() {
    let run = |arguments| {
        configured("adapters.extra.library = 'libextra.so'", arguments)
            .with("UR_ADAPTERS_SEARCH_PATH", "/usr")
    };
    let report = run("info -a extra").json(1);
    assert_says(
        &named(&report["adapters"], "extra")["diagnosis"],
        "not found in /usr, /",
    );
    assert!(
        run("run -a extra true")
            .refusal(125)
            .contains("not found in /usr, /")
    );
}

#[test]
fn the_wheel_declares_the_releases_that_the_adapters_serve() {
    let releases = || LAYOUTS.iter().map(|layout| layout.release);
    let (oldest, newest) = (releases().min().unwrap(), releases().max().unwrap());
    let (year, update) = newest.split_once('.').unwrap();
    let next = update.parse::<u32>().unwrap() + 1;
    let requirement = format!("intel-cmplr-lib-ur>={oldest},<{year}.{next};");
    assert!(
        include_str!("../../../pyproject.toml").contains(&requirement),
        "{requirement}"
    );
}
