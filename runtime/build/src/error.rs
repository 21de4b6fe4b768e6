use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why a module could not be made.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module is missing or out of date, and a tool that makes it is not installed.
    #[error(
        "the kernels must be compiled, but {program:?} is not installed. Install clang and \
         llvm-spirv of one version, as with `apt install clang-15 llvm-spirv-15`, or name them in \
         FERRULE_CLANG and FERRULE_LLVM_SPIRV"
    )]
    MissingTool {
        /// The program that was not found.
        program: PathBuf,
    },
    /// A tool refused the source.
    #[error("{} failed:\n{diagnostics}", program.display())]
    Compilation {
        /// The tool.
        program: PathBuf,
        /// What it printed.
        diagnostics: String,
    },
    /// A file could not be read, written or run.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        |cause| Self::Io { path, cause }
    }
}

/// The message itself, since this is what a build script's `?` or `unwrap` shows.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
