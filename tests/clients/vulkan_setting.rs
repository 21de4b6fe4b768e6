//! Vulkan in a program that Intel's loader serves, with no forced list of adapters.

use std::fs;
use std::path::Path;
use std::process::Command;

use ferrule_system_tests::{Scratch, dist, isolated, run, venv};

use crate::client;

const SETTING: &str = "adapters.vulkan.visible_to_sycl = true";
/// Prints the platforms, that of the default device, and whether Vulkan's loader is open.
const PROGRAM: &str = "import dpctl
print(*sorted(platform.name for platform in dpctl.get_platforms()), sep=', ')
print(dpctl.select_default_device().sycl_platform.name)
print('libvulkan' in open('/proc/self/maps').read())";

fn seen(command: &mut Command) -> String {
    let output = run(command.args(["-Bc", PROGRAM]));
    assert_eq!(output.stderr, "");
    output.stdout
}

/// The search path stands for an installation beside libsycl.
pub fn the_setting_alone_shows_vulkan(python: &Path) {
    let scratch = Scratch::default();
    let config = scratch.path("adapters.toml");
    let seen_with = |toml: &str, variables: &[(&str, &str)]| {
        fs::write(&config, toml).unwrap();
        seen(
            client("vulkan", python)
                .env("UR_ADAPTERS_SEARCH_PATH", dist("lib"))
                .env("FERRULE_CONFIG", &config)
                .env("FERRULE_ADAPTERS", "cpu,vulkan")
                .envs(variables.iter().copied()),
        )
    };
    let hidden = "Ferrule cpu\nFerrule cpu\nFalse\n";
    assert_eq!(seen_with("", &[]), hidden);
    assert_eq!(seen_with(SETTING, &[("FERRULE_VULKAN", "0")]), hidden);
    assert_eq!(seen_with(SETTING, &[("FERRULE_ADAPTERS", "cpu")]), hidden);
    let shown = seen_with("", &[("FERRULE_VULKAN", "1")]);
    assert!(
        shown.starts_with("Ferrule cpu, Ferrule vulkan\n"),
        "{shown}"
    );
    let alone = seen_with(SETTING, &[("FERRULE_ADAPTERS", "vulkan")]);
    assert_eq!(alone, "Ferrule vulkan\nFerrule vulkan\nTrue\n");
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn dpctl_sees_vulkan_only_with_the_setting() {
    the_setting_alone_shows_vulkan(&venv("bin/python"));
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn a_forced_list_has_vulkan_once() {
    let output = seen(
        client("vulkan", dist("bin/ferrule"))
            .args(["run", "-a", "offload,vulkan", "--"])
            .arg(venv("bin/python"))
            .env("FERRULE_VULKAN", "1"),
    );
    assert_eq!(output, "Ferrule vulkan\nFerrule vulkan\nTrue\n");
}

#[test]
fn our_own_loader_passes_the_alias_over() {
    assert!(dist("lib/libur_adapter_offload.so.0").exists());
    for switch in ["0", "1"] {
        let mut info = isolated(dist("bin/ferrule"));
        let report = run(info.arg("info").env("FERRULE_VULKAN", switch)).stdout;
        let absent = report
            .lines()
            .find(|line| line.starts_with("Not installed"));
        assert!(absent.unwrap().contains("offload"), "{report}");
        assert_eq!(report.matches("\nvulkan (").count(), 1, "{report}");
    }
}
