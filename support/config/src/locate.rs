//! Where `adapters.toml` is. It names code to load, so the working directory is never searched.

use std::path::{self, Path, PathBuf};
use std::{fs, io};

use ferrule_trace::typed_path;

use crate::ConfigError;

const FILE: &str = "ferrule/adapters.toml";
/// Where an administrator puts settings for all users.
pub const SYSTEM_FOLDER: &str = "/etc/ferrule/adapters.d";

pub fn config_file() -> Option<PathBuf> {
    if let Some(named) = typed_path::of_variable("FERRULE_CONFIG") {
        return Some(path::absolute(&named).unwrap_or(named));
    }
    let installed = own_folder().and_then(|folder| Some(folder.parent()?.join("share")));
    [dirs::config_dir(), installed]
        .into_iter()
        .flatten()
        .map(|folder| folder.join(FILE))
        .find(|path| path.is_absolute() && path.exists())
}

/// The `.toml` files of a folder, by name. Editors and package managers leave others beside them.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, ConfigError> {
    let listed = fs::read_dir(folder).and_then(|entries| {
        let paths = entries.map(|entry| Ok(entry?.path()));
        paths.collect::<io::Result<Vec<_>>>()
    });
    let mut files = match listed {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed.map_err(|cause| ConfigError::of_file(folder, cause))?,
    };
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
        name.ends_with(b".toml") && !name.starts_with(b".")
    });
    files.sort();
    Ok(files)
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
