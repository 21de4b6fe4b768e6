//! The system's C compiler, which makes a shared object for the processor that it runs on.

use std::env;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use tempfile::TempDir;
use ur_api::backend::{Compiler, CompilerIdentity, Dialect};
use ur_api::{Result, error};

use super::locate;

/// A process may load thousands of these, so each takes as few pages and mappings as it can.
const FLAGS: &[&str] = &[
    "-march=native",
    // Compilers would stop at 256 bits, to spare short loops a lower clock.
    #[cfg(target_arch = "x86_64")]
    "-mprefer-vector-width=512",
    "-pipe",
    "-shared",
    "-s",
    "-Wl,-z,noseparate-code",
];

/// The lines of `/proc/cpuinfo` that tell what `-march=native` will mean.
const PROCESSOR_FIELDS: [&str; 5] = ["model", "flags", "Features", "CPU part", "isa"];

/// The system's C compiler. It builds a shared object for the processor that it runs on.
#[derive(Default)]
pub struct Cc {
    found: OnceLock<Result<(PathBuf, CompilerIdentity)>>,
}

impl Cc {
    fn found(&self) -> Result<&(PathBuf, CompilerIdentity)> {
        let found = self.found.get_or_init(|| {
            let program = named().unwrap_or_else(search)?;
            let identity = locate::identity(&program, &[FLAGS.join(" "), processor()].concat())?;
            Ok((program, identity))
        });
        found.as_ref().map_err(Clone::clone)
    }
}

impl Compiler for Cc {
    fn dialect(&self) -> Dialect {
        Dialect::C
    }

    fn identify(&self) -> Result<CompilerIdentity> {
        Ok(self.found()?.1.clone())
    }

    fn compile(&self, source: &str, flags: &[&str]) -> Result<Vec<u8>> {
        let (program, CompilerIdentity { name, .. }) = self.found()?;
        let folder = folder_with(source, &env::temp_dir())?;
        run(program, folder, flags).map_err(|log| error!(PROGRAM_BUILD_FAILURE, "{name}: {log}"))
    }
}

fn program_folders() -> Vec<PathBuf> {
    [locate::listed_in("PATH"), vec!["/usr/bin".into()]].concat()
}

/// A name without a slash is a command, as it would be in a shell.
fn named() -> Option<Result<PathBuf>> {
    const VARIABLE: &str = "FERRULE_CC";
    let command = env::var(VARIABLE).ok().filter(|value| !value.contains('/'));
    let on_path = command.and_then(|command| locate::first_of(&[&command], &program_folders()));
    on_path.map(Ok).or_else(|| locate::named_by(VARIABLE))
}

fn search() -> Result<PathBuf> {
    locate::first_of(&["cc", "gcc", "clang"], &program_folders()).ok_or_else(|| {
        error!(
            PROGRAM_BUILD_FAILURE,
            "kernels need a C compiler: install gcc or clang, or set FERRULE_CC to the name or path of one"
        )
    })
}

fn processor() -> String {
    let lines = File::open("/proc/cpuinfo").map(|file| BufReader::new(file).lines());
    let lines = lines.into_iter().flatten().map_while(io::Result::ok);
    lines
        .take_while(|line| !line.is_empty())
        .filter(|line| PROCESSOR_FIELDS.iter().any(|field| line.starts_with(field)))
        .collect()
}

/// A private folder in `parent` that holds the source.
fn folder_with(source: &str, parent: &Path) -> Result<TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let mut builder = tempfile::Builder::new();
    let folder = (builder.prefix("ferrule-").permissions(private)).tempdir_in(parent);
    let write =
        |folder: TempDir| fs::write(folder.path().join("kernels.c"), source).map(|()| folder);
    folder.and_then(write).map_err(|cause| {
        error!(
            PROGRAM_BUILD_FAILURE,
            "cannot write to the temporary folder {parent:?} ({}): set TMPDIR to one that can be written",
            cause.kind()
        )
    })
}

fn run(program: &Path, folder: TempDir, flags: &[&str]) -> io::Result<Vec<u8>> {
    // The compiler looks there for its assembler and its linker.
    let path = env::join_paths(program_folders()).map_err(io::Error::other)?;
    let log = folder.path().join("log");
    let mut compiler = Command::new(program)
        .args(flags)
        .args(FLAGS)
        .args(["kernels.c", "-o", "kernels.so", "-lm"])
        .current_dir(&folder)
        .env("TMPDIR", folder.path())
        .env("PATH", path)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log)?)
        .spawn()?;
    // If the process ignores SIGCHLD, this still waits for the compiler, but gets no status.
    let failure = compiler.wait().ok().filter(|status| !status.success());
    match (failure, fs::read(folder.path().join("kernels.so"))) {
        (None, Ok(code)) => Ok(code),
        _ => {
            let how = failure.map_or("it wrote nothing".into(), |status| status.to_string());
            let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
            Err(io::Error::other(format!("{how}\n{log}")))
        }
    }
}
