use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The header's third word names the compiler and its version.
const GENERATOR: std::ops::Range<usize> = 8..12;

/// With `FERRULE_UPDATE_SHADERS` set, this rewrites the SPIR-V instead.
#[test]
fn the_committed_spirv_is_what_the_sources_compile_to() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [
        "shaders",
        "tests/backend/kernels",
        "../../tests/matrix/kernels/vulkan",
        "../../cli/kernels",
    ]
    .map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let files = files.into_iter().flatten().map(|file| file.unwrap().path());
    let folder = tempfile::tempdir().unwrap();
    for source in files.filter(|file| file.extension() == Some("comp".as_ref())) {
        let (built, committed) = (folder.path().join("built"), source.with_extension("spv"));
        let name = source.display();
        let compiled = Command::new("glslangValidator")
            .args([
                "--quiet",
                "--target-env",
                "vulkan1.2",
                "--source-entrypoint",
                "main",
            ])
            .args(["-e".as_ref(), source.file_stem().unwrap()])
            .arg("-o")
            .args([&built, &source])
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
            return eprintln!("skipped: another generation of glslang compiled {name}");
        }
        assert!(
            built == committed,
            "the SPIR-V of {name} is stale: run this test with FERRULE_UPDATE_SHADERS=1"
        );
    }
}
