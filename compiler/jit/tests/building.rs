//! Whole builds, on the matrix's modules.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, path::Path};

use ferrule_jit::{
    Access, Cache, Cc, Executable, HipRtc, Nvrtc, PointerUse, Recipe, compile, spirv,
};
use ur_api::Result;
use ur_api::backend::{Compiler, CompilerIdentity, Dialect};

const MODULES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../tests/matrix/kernels/spirv"
);

fn module(name: &str) -> Vec<u8> {
    fs::read(format!("{MODULES}/{name}.spv")).unwrap()
}

/// Its binary is the source.
struct Counting<'a>(Dialect, &'a str, &'a AtomicUsize);

impl Compiler for Counting<'_> {
    fn dialect(&self) -> Dialect {
        self.0
    }

    fn identify(&self) -> Result<CompilerIdentity> {
        Ok(CompilerIdentity {
            name: "counting".into(),
            fingerprint: self.1.into(),
        })
    }

    fn compile(&self, source: &str, _: &[&str]) -> Result<Vec<u8>> {
        self.2.fetch_add(1, Relaxed);
        Ok(source.into())
    }
}

fn build(
    modules: &[&[u8]],
    options: &str,
    compiler: &dyn Compiler,
    cache: &Cache,
) -> Result<Executable> {
    let modules = modules.iter().map(|&module| module.into()).collect();
    Recipe::new(modules, options, compiler, Some(cache))?.executable()
}

#[test]
fn only_a_change_of_module_constant_option_dialect_or_compiler_compiles_again() {
    let (folder, runs) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
    let (library, caller) = (module("library"), module("caller"));
    let special = spirv::specialise(&library, &[(0, &[1; 4])]).unwrap();
    let builds: [(&[&[u8]], _, _, _); 6] = [
        (&[&library], "", Dialect::C, "old"),
        (&[&library, &caller], "", Dialect::C, "old"),
        (&[&special], "", Dialect::C, "old"),
        (&[&library], "-g", Dialect::C, "old"),
        (&[&library], "", Dialect::Cuda, "old"),
        (&[&library], "", Dialect::C, "new"),
    ];
    let build_all = || {
        let cache = Cache::new(folder.path(), 1 << 30);
        builds.map(|(modules, options, dialect, fingerprint)| {
            let compiler = Counting(dialect, fingerprint, &runs);
            build(modules, options, &compiler, &cache).unwrap()
        })
    };
    assert_eq!(build_all(), build_all());
    assert_eq!(runs.into_inner(), builds.len());
}

#[test]
fn an_executable_says_what_memory_each_kernel_uses() {
    let compiler = Counting(Dialect::C, "", &AtomicUsize::new(0));
    let executable = compile(&[&module("kernels")], &compiler).unwrap();
    let summary = |name| {
        let kernel = executable.kernels.iter().find(|kernel| kernel.name == name);
        let kernel = kernel.unwrap();
        let parameters = kernel.parameters.iter();
        let pointers = parameters.map(|parameter| parameter.pointers.clone());
        (pointers.collect::<Vec<_>>(), kernel.indirect)
    };
    let [read, write] =
        [Access::Read, Access::Write].map(|access| vec![PointerUse { offset: 0, access }]);
    let axpb = vec![write.clone(), read.clone(), vec![], vec![]];
    assert_eq!(summary("axpb"), (axpb, Access::None));
    assert_eq!(summary("follow"), (vec![write, read], Access::Read));
}

#[test]
fn a_cache_that_cannot_be_written_fails_no_build() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (cache, runs) = (Cache::new(file.path(), 1 << 30), AtomicUsize::new(0));
    let compiler = Counting(Dialect::C, "", &runs);
    assert!(build(&[&module("count")], "", &compiler, &cache).is_ok());
}

/// It must make an ELF file for this machine number, and explain a refusal in its own words.
fn assert_works(compiler: &dyn Compiler, machine: Option<u8>) {
    let executable = compile(&[&module("kernels"), &module("count")], compiler).unwrap();
    assert!(executable.code.starts_with(b"\x7fELF"));
    assert!(machine.is_none_or(|machine| executable.code[18] == machine));
    assert_eq!(executable.kernels.len(), 8);
    let log = compiler.compile("#error no such luck\n", &[]).unwrap_err();
    assert!(log.to_string().contains("no such luck"), "{log}");
}

#[test]
fn the_c_compiler_works() {
    assert_works(&Cc::default(), None);
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_works() {
    assert_works(&Nvrtc::new(90, 13), Some(190));
    let of_the_future = compile(&[&module("count")], &Nvrtc::new(990, 13)).unwrap();
    assert!(String::from_utf8_lossy(&of_the_future.code).contains(".entry"));
}

#[test]
#[ignore = "needs hipRTC"]
fn hiprtc_works() {
    assert_works(&HipRtc::new("gfx90a:sramecc+:xnack-", 64), Some(224));
    assert_works(&HipRtc::new("gfx1100", 32), Some(224));
}

#[test]
#[ignore = "needs spirv-as"]
fn the_modules_match_their_text() {
    for name in ["caller", "count", "kernels", "library", "spin"] {
        let assembled = Command::new("spirv-as")
            .args(["--target-env", "spv1.2", "-o", "-"])
            .arg(Path::new(MODULES).join(name).with_extension("spvasm"))
            .output();
        assert!(assembled.unwrap().stdout == module(name), "{name}");
    }
}
