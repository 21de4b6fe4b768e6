//! `ferrule compile`.

use std::fs;
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::{Ferrule, each, ferrule};

/// `ferrule compile`, in the folder of the matrix's modules.
fn compile(arguments: &str) -> Ferrule {
    let mut compile = ferrule(&format!("compile {arguments}")).with("PATH", env!("PATH"));
    compile.command.current_dir("../tests/matrix/kernels/spirv");
    compile
}

#[test]
fn compile_prints_the_source_of_linked_modules_for_each_target() {
    let marks = [
        ("c", "struct launch"),
        ("cuda", "__global__"),
        ("hip --arch gfx1100", "__global__"),
        ("vulkan", "OpEntryPoint GLCompute"),
    ];
    for (target, mark) in marks {
        let arguments = format!("caller.spv library.spv --target {target}");
        let ([source, _], report) = (compile(&arguments).text(0), compile(&arguments).json(0));
        assert_eq!(
            each(&report["kernels"], "name"),
            json!(["both", "ask", "trap"])
        );
        assert_eq!(report["source"], source);
        assert!(source.contains(report["kernels"][0]["symbol"].as_str().unwrap()));
        assert!(source.contains(mark), "{target}");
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
fn the_c_compiler_runs_for_a_daemon() {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut daemon = compile("count.spv --target c -o").with("PATH", "/absent");
    // SAFETY: the child only sets a signal's action, which is safe after a fork.
    unsafe {
        daemon.command.arg(output.path()).pre_exec(|| {
            libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            Ok(())
        });
    }
    daemon.text(0);
    assert!(fs::read(output).unwrap().starts_with(b"\x7fELF"));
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
