//! What the files of `cargo xtask dist` export.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use ferrule_system_tests::{dist, run, source, venv};

/// Each defined symbol, with its version if it has one.
fn exports(binary: &Path) -> BTreeSet<String> {
    let listing = run(Command::new("nm")
        .args(["--dynamic", "--defined-only"])
        .arg(binary));
    let symbols = listing.stdout.lines().filter(|line| !line.contains(" A "));
    symbols
        .map(|line| line.rsplit(' ').next().unwrap().to_owned())
        .collect()
}

#[test]
fn the_loader_exports_251_versioned_functions_and_nothing_else() {
    let loader = dist("lib/libur_loader.so.0");
    let symbols = exports(&loader);
    assert_eq!(symbols.len(), 251);
    for symbol in symbols {
        assert!(
            symbol.starts_with("ur") && symbol.ends_with("@@LIBUR_LOADER_0.12"),
            "{symbol}"
        );
    }
    let dynamic = run(Command::new("readelf").arg("--dynamic").arg(loader)).stdout;
    assert!(dynamic.contains("[libur_loader.so.0]"), "{dynamic}");
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn the_loader_exports_what_intels_does_but_for_its_helpers() {
    let mut intels = exports(&venv("lib/libur_loader.so.0"));
    intels.retain(|symbol| !symbol.starts_with("urPrint") && !symbol.contains("ProcAddrTable"));
    assert_eq!(exports(&dist("lib/libur_loader.so.0")), intels);
}

#[test]
fn each_adapter_exports_the_26_getters_and_nothing_else() {
    macro_rules! names {
        ($($getter:ident $_field:ident: $_ty:ty;)*) => {
            BTreeSet::from([$(stringify!($getter).to_owned()),*])
        };
    }
    let getters = ur_api::for_each_table!(names);
    assert_eq!(getters.len(), 26);
    for adapter in fs::read_dir(source("adapters"))
        .unwrap()
        .map(Result::unwrap)
    {
        if adapter.path().join("dylib").exists() {
            let name = adapter
                .file_name()
                .to_string_lossy()
                .replace("cpu", "native_cpu");
            let library = dist(&format!("lib/libur_adapter_{name}.so.0"));
            assert_eq!(exports(&library), getters, "{name}");
        }
    }
}

#[test]
fn a_rust_program_exports_nothing_for_an_adapter_to_bind_to() {
    let symbols = exports(env!("CARGO_BIN_EXE_loader-probe").as_ref());
    assert_eq!(symbols.iter().find(|symbol| symbol.starts_with("ur")), None);
}
