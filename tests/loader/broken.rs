//! A broken adapter is reported, and takes no other down.

use std::fs;

use ferrule_system_tests::{cc, dist, isolated, run};

use crate::machine::{Machine, adapters, rows};

const PAIR: &str = "adapters.bad.library = './bad.so'\nadapters.good.library = './good.so'";

/// Beside a good adapter, `bad.so` gets one error that holds its path and `reason`.
#[track_caller]
fn assert_refused(machine: &Machine, reason: &str) {
    machine.mock("good.so", &[]);
    let output = run(&mut machine.probe(PAIR));
    assert_eq!(rows(&output, "device"), ["good/OPENCL/0"]);
    let (outcome, path) = (
        rows(&output, "outcome of bad")[0],
        rows(&output, "origin of bad")[0],
    );
    assert!(outcome.contains(reason), "{outcome}");
    assert_eq!(machine.files.path("bad.so"), std::path::Path::new(path));
    assert_eq!(
        output.stderr,
        format!("ferrule: error: adapter bad ({path}): {outcome}\n")
    );
}

#[track_caller]
fn assert_mock_refused(flags: &[&str], reason: &str) {
    let machine = Machine::default();
    machine.mock("bad.so", flags);
    assert_refused(&machine, reason);
}

#[test]
fn a_missing_dependency() {
    let machine = Machine::default();
    let dependency = machine.mock("libgone.so", &["-Wl,-soname,libgone.so"]);
    let bad = machine.mock(
        "bad.so",
        &["-Wl,--no-as-needed", dependency.to_str().unwrap()],
    );
    fs::remove_file(dependency).unwrap();
    assert_refused(&machine, "libgone.so: cannot open shared object file");

    // Where the system does the searching, this must not pass for "not installed".
    fs::rename(bad, machine.files.path("lib/libur_adapter_opencl.so.0")).unwrap();
    let output = run(machine
        .probe("")
        .env("LD_LIBRARY_PATH", machine.files.path("lib")));
    assert!(
        output
            .stderr
            .contains("libur_adapter_opencl.so.0): libgone.so"),
        "{}",
        output.stderr
    );
}

#[test]
fn an_unresolved_symbol() {
    assert_mock_refused(&["-DNEEDS_A_SYMBOL"], "undefined symbol: absent_function");
}

#[test]
fn an_older_release_is_refused_before_any_getter_runs() {
    let older = ["-DurGetEventExpProcAddrTable=absent", "-DABORTS_IN_GETTERS"];
    assert_mock_refused(&older, "a release before oneAPI 2026.2");
}

#[test]
fn a_longer_table() {
    let longer = [r#"-DLONGER_TABLE="urGetKernelProcAddrTable""#];
    assert_mock_refused(&longer, "urGetKernelProcAddrTable fills more than");
}

#[test]
fn a_missing_getter() {
    assert_mock_refused(
        &["-DurGetMemProcAddrTable=absent"],
        "does not export urGetMemProcAddrTable",
    );
}

#[test]
fn a_failing_getter() {
    let failing = [r#"-DFAILING_GETTER="urGetUSMProcAddrTable""#];
    assert_mock_refused(&failing, "urGetUSMProcAddrTable refused API version 0.12");
}

#[test]
fn a_null_adapter_get() {
    assert_mock_refused(&["-DNULL_ADAPTER_GET"], "no urAdapterGet");
}

/// The mock exports its functions, which matters only beside the loader as a shared library.
#[test]
fn functions_that_bind_to_the_loaders_own() {
    let machine = Machine::default();
    let (program, loader) = (machine.files.path("init"), dist("lib/libur_loader.so.0"));
    let text = "int urLoaderInit(int, void *), urLoaderTearDown(void);
                int main(void) { return urLoaderInit(0, 0) || urLoaderTearDown(); }";
    run(cc()
        .arg(machine.files.write("init.c", text))
        .arg(loader)
        .arg("-o")
        .arg(&program));
    let mut init = isolated("timeout");
    init.arg("60")
        .arg(program)
        .env("LD_LIBRARY_PATH", dist("lib"))
        .env("FERRULE_LOG", "info");
    init.env("UR_ADAPTERS_FORCE_LOAD", machine.mock("bad.so", &[]));
    assert!(
        run(&mut init)
            .stderr
            .contains("resolve to the loader's own")
    );
    assert!(
        run(init.env("UR_ADAPTERS_DEEP_BIND", "1"))
            .stderr
            .ends_with("bad.so): loaded\n")
    );
}

#[test]
fn a_file_that_is_no_library() {
    let machine = Machine::default();
    machine.files.write("bad.so", &"text ".repeat(100));
    assert_refused(&machine, "invalid ELF header");
}

#[test]
fn a_library_that_the_user_named_is_missing() {
    assert_refused(&Machine::default(), "not found");
}

#[test]
fn an_absent_or_unwilling_adapter_is_no_error() {
    let machine = Machine::default();
    machine.mock("good.so", &[]);
    machine.mock("bad.so", &["-DDECLINES"]);
    assert_eq!(adapters(&mut machine.probe(PAIR)), "good");
    let output = run(&mut machine.probe(PAIR));
    assert_eq!(rows(&output, "outcome of offload"), ["not installed"]);
    assert!(rows(&output, "outcome of bad")[0].contains("UNINITIALIZED"));
}

#[test]
fn a_broken_file_is_reported_and_the_built_in_copy_stands_in() {
    let machine = Machine::default();
    let library = machine.mock("libur_adapter_opencl.so.0", &[]);
    let output = run(machine
        .probe("version = 1\nadapters.opencl.priorty = 1")
        .env("FERRULE_ADAPTERS", "opencl")
        .env("UR_ADAPTERS_SEARCH_PATH", library.parent().unwrap()));
    assert_eq!(rows(&output, "adapter"), ["opencl"]);
    let message = rows(&output, "config")[0];
    assert!(
        message.contains("adapters.toml:2: unknown field `priorty`"),
        "{message}"
    );
    assert_eq!(output.stderr, format!("ferrule: error: {message}\n"));
}
