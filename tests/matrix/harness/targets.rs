//! What the matrix runs on.

use std::ffi::OsString;
use std::path::PathBuf;

use super::options::Options;

/// An adapter, over one driver, set up in one way.
pub struct Target {
    pub name: String,
    pub adapter: String,
    /// Where the adapter is, unless it is built in.
    pub library: Option<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Target {
    fn new(name: &str, adapter: &str) -> Self {
        Self {
            name: name.to_owned(),
            adapter: adapter.to_owned(),
            library: None,
            variables: Vec::new(),
        }
    }

    fn loaded(adapter: &str, library: PathBuf) -> Self {
        Self {
            library: Some(library),
            ..Self::new(adapter, adapter)
        }
    }

    pub fn is_among(&self, names: &[String]) -> bool {
        names.contains(&self.name) || names.contains(&self.adapter)
    }
}

pub fn all(options: &Options) -> Vec<Target> {
    let mut targets = vec![Target::new("cpu", "cpu"), Target::new("cuda", "cuda")];
    let others = options.library.iter();
    targets.extend(others.map(|(name, path)| Target::loaded(name, path.clone())));
    targets
}
