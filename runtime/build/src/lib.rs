//! Compiles OpenCL C to the portable SPIR-V that every Ferrule adapter runs.
//!
//! Call it from a build script, and include the module in your crate:
//!
//! ```no_run
//! // build.rs. It writes src/kernels.spv, for `include_bytes!("kernels.spv")`.
//! ferrule_build::Module::new("src/kernels.cl").define("TILE", 16).compile()?;
//! # Ok::<(), ferrule_build::Error>(())
//! ```
//!
//! Commit the module and the `.spv.sum` file beside it. They are made again only when the source,
//! a file that it includes or a definition has changed. So only a person who edits a kernel needs
//! clang and `llvm-spirv`, and the users of your crate need neither.
//!
//! The tools are the newest pair with the same version on `PATH`, such as `clang-15` and
//! `llvm-spirv-15`, or else the two with no version in their names. `FERRULE_CLANG` and
//! `FERRULE_LLVM_SPIRV` each name a program instead.

#![deny(missing_docs)]

mod error;
mod record;
mod tools;

use std::fmt::Display;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub use error::Error;
use record::Record;

/// One file of OpenCL C 2.0, and how to compile it.
#[derive(Clone, Debug)]
#[must_use = "nothing is compiled until `compile` is called"]
pub struct Module {
    source: PathBuf,
    output: PathBuf,
    definitions: Vec<String>,
}

impl Module {
    /// The module that is made from `source`, and kept beside it with the extension `spv`.
    pub fn new(source: impl AsRef<Path>) -> Self {
        let source = source.as_ref().to_owned();
        Self {
            output: source.with_extension("spv"),
            source,
            definitions: Vec::new(),
        }
    }

    /// Defines a macro of the preprocessor.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.definitions.push(format!("-D{name}={value}"));
        self
    }

    /// Keeps the module at `path`, so that one source can make several.
    pub fn output(mut self, path: impl AsRef<Path>) -> Self {
        self.output = path.as_ref().to_owned();
        self
    }

    /// Brings the module up to date, and gives its path. In a build script, it also tells Cargo
    /// which files to watch.
    pub fn compile(&self) -> Result<PathBuf, Error> {
        let (folder, name) = split(&self.source);
        let sum = self.output.with_added_extension("sum");
        let arguments = [&[name.display().to_string()], &self.definitions[..]].concat();
        let describe = |inputs, module: &[u8]| Record::of(folder, inputs, &arguments, module);

        let kept = Record::read(&sum).filter(|kept| {
            let module = fs::read(&self.output).unwrap_or_default();
            describe(kept.inputs.clone(), &module).is_ok_and(|now| now == *kept)
        });
        let record = match kept {
            Some(record) => record,
            None => {
                fs::metadata(&self.source).map_err(Error::at(&self.source))?;
                let (module, inputs) = tools::compile(folder, name, &self.definitions)?;
                let record = describe(inputs, &module)?;
                replace(&self.output, &module)?;
                replace(&sum, record.to_string().as_bytes())?;
                record
            }
        };
        if env::var_os("OUT_DIR").is_some() {
            let inputs = record.inputs.iter().map(|input| folder.join(input));
            for path in inputs.chain([self.output.clone()]) {
                println!("cargo::rerun-if-changed={}", path.display());
            }
        }
        Ok(self.output.clone())
    }
}

/// A file's folder, and its name there.
fn split(path: &Path) -> (&Path, &Path) {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    let name = path.file_name().map_or(path, Path::new);
    (folder.unwrap_or(Path::new(".")), name)
}

/// Writes a file whole, since Cargo may run one build script twice at once.
fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(split(path).0)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(Error::at(path))
}
