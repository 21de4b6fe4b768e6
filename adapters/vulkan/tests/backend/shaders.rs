use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The header's third word names the compiler and its version.
const GENERATOR: std::ops::Range<usize> = 8..12;

/// With `FERRULE_UPDATE_SHADERS` set, this rewrites the SPIR-V instead.
#[test]
fn the_committed_spirv_is_what_the_sources_compile_to() {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders");
    let folder = tempfile::tempdir().unwrap();
    for name in ["fill", "copy"] {
        let (built, committed) = (
            folder.path().join(name),
            sources.join(format!("{name}.spv")),
        );
        let compiled = Command::new("glslangValidator")
            .args(["--quiet", "--target-env", "vulkan1.2", "-g0", "-o"])
            .args([&built, &sources.join(format!("{name}.comp"))])
            .status();
        if compiled
            .as_ref()
            .is_err_and(|why| why.kind() == ErrorKind::NotFound)
        {
            return eprintln!("skipped: glslangValidator is not installed");
        }
        assert!(compiled.unwrap().success());
        if env::var_os("FERRULE_UPDATE_SHADERS").is_some() {
            fs::copy(&built, &committed).unwrap();
        }
        let (built, committed) = (fs::read(built).unwrap(), fs::read(committed).unwrap());
        if built[GENERATOR] != committed[GENERATOR] {
            return eprintln!("skipped: another generation of glslang built {name}.spv");
        }
        assert!(
            built == committed,
            "{name}.spv is stale: run this test with FERRULE_UPDATE_SHADERS=1"
        );
    }
}
