//! What `tests/abi`, `tests/loader` and `tests/clients` share: the installed layout, Intel's wheels,
//! and a way to run programs that the user's own settings do not reach.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

/// A path in the repository.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// A path in the virtual environment that holds `intel-sycl-rt` and `dpctl`.
pub fn venv(path: &str) -> PathBuf {
    let venv = env::var_os("FERRULE_TEST_VENV").expect("FERRULE_TEST_VENV is not set");
    source("").join(venv).join(path)
}

/// A path in the output of `cargo xtask dist`, which the first call builds.
pub fn dist(path: &str) -> PathBuf {
    static DIST: LazyLock<PathBuf> = LazyLock::new(|| {
        let out = env::current_exe().unwrap().with_file_name("dist");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(source(""));
        run(cargo
            .args(["xtask", "dist", "--profile", "dev", "--out"])
            .arg(&out));
        out
    });
    DIST.join(path)
}

/// The C compiler, strict about warnings.
pub fn cc() -> Command {
    let mut cc = Command::new("cc");
    cc.args(["-std=gnu17", "-Wall", "-Wextra", "-Werror"]);
    cc
}

/// A program that sees no variable of Ferrule's or oneAPI's, nor the user's `adapters.toml`.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let prefixes = ["FERRULE_", "UR_", "ONEAPI_", "SYCL_", "LD_LIBRARY_PATH"];
    for (name, _) in env::vars_os() {
        if prefixes
            .iter()
            .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        {
            command.env_remove(name);
        }
    }
    command.env("XDG_CONFIG_HOME", "/nonexistent");
    command
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a program that must succeed.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(
        output.status.success(),
        "{command:?}: {}\n{stdout}\n{stderr}",
        output.status
    );
    Output { stdout, stderr }
}

/// A folder that is removed at the end of a test.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Scratch {
    /// A path in it, whose folder exists.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, text).unwrap();
        path
    }
}
