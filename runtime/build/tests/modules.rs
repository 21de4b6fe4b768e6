use std::fs;
use std::path::Path;
use std::process::Command;

use ferrule_build::{Error, Module};

/// Names the source that the child is to compile.
const CHILD: &str = "FERRULE_BUILD_TEST";

/// Compiles in a process that can find no tool, and gives what that printed.
fn without_tools(source: &Path, variables: &[(&str, &str)]) -> String {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "a_users_build_needs_no_tool", "--nocapture"])
        .env_clear()
        .envs([("PATH", ""), ("OUT_DIR", "out")])
        .envs(variables.iter().copied())
        .env(CHILD, source)
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn a_users_build_needs_no_tool() {
    if let Some(source) = std::env::var_os(CHILD) {
        return println!("{:?}", Module::new(source).compile());
    }
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    for name in ["saxpy.cl", "saxpy.spv", "saxpy.spv.sum"] {
        fs::copy(Path::new("../../examples/saxpy/src").join(name), at(name)).unwrap();
    }
    let (source, module) = (at("saxpy.cl"), at("saxpy.spv"));
    let text = fs::read_to_string(&source).unwrap();
    fs::write(&source, text.replace('\n', "\r\n")).unwrap();
    let printed = without_tools(&source, &[]);
    assert!(printed.contains(&format!("Ok({module:?})")), "{printed}");
    assert!(printed.contains(&format!("cargo::rerun-if-changed={}", source.display())));

    for changed in [&source, &module] {
        let kept = fs::read(changed).unwrap();
        fs::write(changed, [&kept[..], b"    "].concat()).unwrap();
        let printed = without_tools(&source, &[("FERRULE_CLANG", "my-clang")]);
        assert!(
            printed.contains("\"my-clang\" is not installed"),
            "{printed}"
        );
        assert!(printed.contains("apt install clang-15 llvm-spirv-15"));
        fs::write(changed, kept).unwrap();
    }
}

#[test]
fn a_missing_source_is_named() {
    let outcome = Module::new("absent/kernels.cl").compile();
    assert!(matches!(outcome, Err(Error::Io { path, .. }) if path.ends_with("absent/kernels.cl")));
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn a_module_follows_its_headers_and_definitions() {
    let folder = tempfile::tempdir().unwrap();
    let (source, header) = (
        folder.path().join("-o $k.cl"),
        folder.path().join("a #$ b.h"),
    );
    // With LLVM's passes on, this loop would become a sum of 33 bits.
    let body = "int sum = BASE; for (int i = 0; i < *p; i++) sum += i; *p = sum * FACTOR;";
    let text = format!("#include \"a #$ b.h\"\nkernel void k(global int *p) {{ {body} }}");
    fs::write(&source, text).unwrap();
    let compile = |base: &str, factor: &str| {
        fs::write(&header, format!("#define BASE {base}")).unwrap();
        let output = folder.path().join("other.spv");
        let module = Module::new(&source)
            .define("FACTOR", factor)
            .output(&output);
        module.compile().inspect(|path| assert_eq!(*path, output))?;
        Ok::<_, Error>(fs::read(output).unwrap())
    };
    let first = compile("1", "(2 + 3)").unwrap();
    assert!(first.starts_with(&0x0723_0203_u32.to_le_bytes()));
    assert_ne!(compile("7", "(2 + 3)").unwrap(), first);
    assert_eq!(compile("1", "(2 + 3)").unwrap(), first);
    assert_ne!(compile("1", "6").unwrap(), first);
    let Err(Error::Compilation { diagnostics, .. }) = compile("oops", "6") else {
        panic!("it compiled");
    };
    assert!(diagnostics.contains("undeclared identifier 'oops'"));
}
