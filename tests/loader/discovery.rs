//! Which adapters are loaded, from where, and in what order.

use std::fs;

use ferrule_system_tests::{dist, isolated, run, venv};

use crate::machine::{Machine, adapters, rows};

const OPENCL: &str = "libur_adapter_opencl.so.0";
const THREE: &str = "
    adapters.low = { library = './low.so', priority = -1 }
    adapters.high = { library = './high.so', priority = 5 }
    adapters.middle.library = './middle.so'";

fn three_adapters() -> Machine {
    let machine = Machine::default();
    for file in ["low.so", "high.so", "middle.so"] {
        machine.mock(file, &[]);
    }
    machine
}

#[test]
fn priorities_order_the_adapters_in_every_session() {
    let machine = three_adapters();
    assert_eq!(
        adapters(machine.probe(THREE).arg("--restart")),
        "high middle low"
    );
}

#[test]
fn ferrule_adapters_picks_and_orders() {
    let machine = three_adapters();
    let mut probe = machine.probe(THREE);
    assert_eq!(
        adapters(probe.env("FERRULE_ADAPTERS", " LOW, high,low,")),
        "low high"
    );
    assert_eq!(
        rows(&run(&mut probe), "outcome of middle"),
        ["left out by FERRULE_ADAPTERS"]
    );

    let output = run(probe.env("FERRULE_ADAPTERS", "hihg,offload,low"));
    assert_eq!(rows(&output, "adapter"), ["low"]);
    assert!(
        output
            .stderr
            .contains("hihg (no library): FERRULE_ADAPTERS names it")
    );
    assert!(
        output
            .stderr
            .contains("libur_adapter_offload.so.0): its library was not found")
    );
    assert_eq!(run(probe.env("FERRULE_LOG", "off")).stderr, "");
}

#[test]
fn a_disabled_adapter_is_not_even_opened() {
    let machine = Machine::default();
    machine.mock("fatal.so", &["-DABORTS_IN_GETTERS"]);
    let output =
        run(&mut machine.probe("adapters.fatal = { library = './fatal.so', enabled = false }"));
    assert_eq!(
        rows(&output, "outcome of fatal"),
        ["disabled in adapters.toml"]
    );
}

#[test]
fn force_load_replaces_discovery() {
    let machine = three_adapters();
    let acme = machine.mock("a:b/libur_adapter_acme.so.0.12.0", &[]);
    let list = format!("low.so,'{}',./low.so", acme.display());
    let mut probe = machine.probe(THREE);
    probe
        .current_dir(machine.files.path("."))
        .env("UR_ADAPTERS_FORCE_LOAD", list);
    assert_eq!(adapters(&mut probe), "low acme");
    assert_eq!(adapters(probe.env("FERRULE_ADAPTERS", "acme")), "acme");
}

#[test]
fn the_search_path_comes_before_the_systems() {
    let machine = Machine::default();
    let named = machine.mock(&format!("named/{OPENCL}"), &[]);
    machine.mock(&format!("system/{OPENCL}"), &[]);
    let mut probe = machine.probe("");
    assert_eq!(
        adapters(probe.env("LD_LIBRARY_PATH", machine.files.path("system"))),
        "opencl"
    );
    let folders = format!("/nonexistent,{}", named.parent().unwrap().display());
    let output = run(probe.env("UR_ADAPTERS_SEARCH_PATH", folders));
    assert_eq!(output.stderr.lines().count(), 1);
    assert!(
        output
            .stderr
            .contains("\"/nonexistent\", which is no folder")
    );
    assert_eq!(rows(&output, "origin of opencl"), [named.to_str().unwrap()]);
}

#[test]
fn files_are_found_in_the_documented_order_and_never_in_the_working_directory() {
    let machine = Machine::default();
    let files = &machine.files;
    let program = files.path("prefix/bin/probe");
    // A copy made by this process could still be open in a sibling test's child when it is run.
    run(isolated("cp")
        .arg(env!("CARGO_BIN_EXE_loader-probe"))
        .arg(&program));
    let library = machine.mock(&format!("prefix/lib/{OPENCL}"), &[]);
    for decoy in [
        "adapters.toml",
        "ferrule/adapters.toml",
        ".config/ferrule/adapters.toml",
        OPENCL,
    ] {
        files.write(&format!("here/{decoy}"), "broken");
    }
    let mut probe = isolated(program);
    probe
        .current_dir(files.path("here"))
        .env("FERRULE_ADAPTERS", "opencl");
    let output = run(probe.env("XDG_CONFIG_HOME", ".").env("HOME", "."));
    assert_eq!(rows(&output, "config"), ["built in"]);
    assert_eq!(
        rows(&output, "origin of opencl"),
        [library.to_str().unwrap()]
    );

    probe.env("XDG_CONFIG_HOME", files.path("user"));
    for name in [
        "prefix/share/ferrule/adapters.toml",
        "user/ferrule/adapters.toml",
    ] {
        let file = files.write(name, "version = 1");
        assert_eq!(rows(&run(&mut probe), "config"), [file.to_str().unwrap()]);
    }
    let named = files.write("named.toml", "");
    probe.env("FERRULE_CONFIG", &named);
    assert_eq!(rows(&run(&mut probe), "config"), [named.to_str().unwrap()]);
    fs::remove_file(named).unwrap();
    assert!(run(&mut probe).stderr.contains("named.toml: No such file"));
}

#[test]
fn the_loader_answers_for_a_foreign_adapter() {
    let machine = Machine::default();
    machine.mock("acme.so", &[]);
    let section = "adapters.acme.library = './acme.so'";
    let output = run(&mut machine.probe(section));
    assert_eq!(rows(&output, "policy"), ["[4096, 0, 0]"]);
    assert_eq!(rows(&output, "counter"), ["UNSUPPORTED_ENUMERATION"]);
    assert_eq!(
        rows(&output, "context"),
        ["UNSUPPORTED_FEATURE"],
        "the slot is null"
    );

    let policy = "adapters.acme.host_pointers = { alignment = 256, write_back = 'adapter' }";
    let output = run(&mut machine.probe(&format!("{section}\n{policy}")));
    assert_eq!(rows(&output, "policy"), ["[256, 0, 1]"]);
}

#[test]
fn the_command_sees_every_platform_of_one_backend() {
    let (machine, platforms) = (
        Machine::default(),
        "{CUDA,GPU,2},{OPENCL,GPU,2},{CUDA,GPU,3}",
    );
    let flags = [&format!("-DPLATFORMS={platforms}"), "-DANSWERS_ALL"];
    let mut info = isolated(dist("bin/ferrule"));
    info.args(["info", "--json"])
        .env("UR_ADAPTERS_FORCE_LOAD", machine.mock("many.so", &flags));
    assert_eq!(run(&mut info).stdout.matches("host_pointers").count(), 5);
    let hidden = run(info.env("ONEAPI_DEVICE_SELECTOR", "cuda:3")).stdout;
    assert!(hidden.contains("hides 4 of its devices"), "{hidden}");
}

#[test]
fn a_layer_that_we_lack_is_reported() {
    let layers = "UR_LAYER_BOUNDS_CHECKING;UR_LAYER_FULL_VALIDATION,UR_LAYER_TRACING";
    let output = run(Machine::default().probe("").env("UR_ENABLE_LAYERS", layers));
    assert_eq!(output.stderr.lines().count(), 1);
    assert!(output.stderr.contains(r#"names "UR_LAYER_TRACING""#));
}

/// With no Intel GPU they decline, but only after their tables are accepted and called.
#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn intels_level_zero_adapters_are_accepted() {
    let output = run(Machine::default()
        .probe("")
        .env("UR_ADAPTERS_SEARCH_PATH", venv("lib")));
    assert!(!output.stderr.contains("ferrule:"), "{}", output.stderr);
    for name in ["level_zero", "level_zero_v2"] {
        let outcome = rows(&output, &format!("outcome of {name}"))[0];
        assert!(
            outcome == "loaded" || outcome.contains("urAdapterGet gave"),
            "{outcome}"
        );
    }
}
