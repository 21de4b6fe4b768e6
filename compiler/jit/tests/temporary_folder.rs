//! This test changes the environment, so it has a process of its own.

use std::path::Path;

use ferrule_jit::Cc;
use ur_api::backend::Compiler;

#[test]
fn a_temporary_folder_that_cannot_be_written_is_named_and_the_compiler_is_not() {
    let (compiler, usable) = (Cc::default(), tempfile::tempdir().unwrap());
    let compile_in = |folder: &Path| {
        // SAFETY: this is the process's only test, so no other thread reads the environment.
        unsafe { std::env::set_var("TMPDIR", folder) };
        compiler.compile("int answer = 42;", &[])
    };
    let name = compiler.identify().unwrap().name;
    // Not even root can make a folder in the second.
    for folder in [&usable.path().join("missing"), Path::new("/proc")] {
        let log = compile_in(folder).unwrap_err().to_string();
        assert!(log.contains(&format!("{folder:?}")), "{log}");
        assert!(log.contains("TMPDIR") && !log.contains(&name), "{log}");
    }
    assert!(compile_in(usable.path()).unwrap().starts_with(b"\x7fELF"));
}
