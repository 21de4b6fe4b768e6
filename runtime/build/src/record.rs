//! The `.spv.sum` file, which tells whether a module is up to date. Times of files cannot: neither
//! git nor a registry keeps them.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use sha2::{Digest, Sha256};

use crate::Error;

/// Stored as the digest on one line, and then an input on each.
#[derive(PartialEq, Eq)]
pub struct Record {
    /// Of the arguments, the inputs and the module. It leaves out the tools and our own flags, so
    /// that a new release of either never makes a crate's users compile.
    digest: String,
    /// The source and what it includes, from the source's folder.
    pub inputs: Vec<PathBuf>,
}

impl Record {
    pub fn of(
        folder: &Path,
        inputs: Vec<PathBuf>,
        arguments: &[String],
        module: &[u8],
    ) -> Result<Self, Error> {
        let mut digest = Sha256::new();
        let mut add = |part: &[u8]| digest.update(Sha256::digest(part));
        arguments.iter().for_each(|text| add(text.as_bytes()));
        for input in &inputs {
            let path = folder.join(input);
            let mut text = fs::read(&path).map_err(Error::at(&path))?;
            // A checkout may have changed the line endings.
            text.retain(|&byte| byte != b'\r');
            add(&text);
        }
        add(module);
        let digest = format!("{:x}", digest.finalize());
        Ok(Self { digest, inputs })
    }

    pub fn read(path: &Path) -> Option<Self> {
        let text = fs::read_to_string(path).ok()?;
        let mut lines = text.lines();
        Some(Self {
            digest: lines.next()?.to_owned(),
            inputs: lines.map(PathBuf::from).collect(),
        })
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.digest)?;
        (self.inputs.iter()).try_for_each(|input| writeln!(f, "{}", input.display()))
    }
}
