//! Where `adapters.toml` is. It names code to load, so the working directory is never searched.

use std::env;
use std::path::{self, Path, PathBuf};

const FILE: &str = "ferrule/adapters.toml";

pub fn config_file() -> Option<PathBuf> {
    if let Some(named) = env::var_os("FERRULE_CONFIG").filter(|named| !named.is_empty()) {
        return Some(path::absolute(&named).unwrap_or(named.into()));
    }
    let installed = own_folder().and_then(|folder| Some(folder.parent()?.join("share")));
    [dirs::config_dir(), installed]
        .into_iter()
        .flatten()
        .map(|folder| folder.join(FILE))
        .find(|path| path.is_absolute() && path.exists())
}

/// The folder of the program or shared library that this code is linked into.
pub fn own_folder() -> Option<PathBuf> {
    // `dladdr` would give the path as it was typed, relative to a directory that may have changed.
    let address = own_folder as *const () as usize;
    let mut mappings = ferrule_mappings::list().into_iter();
    let file = mappings
        .find(|mapping| mapping.addresses.contains(&address))?
        .file?;
    file.parent().map(Path::to_owned)
}
