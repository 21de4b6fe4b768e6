//! Where `adapters.toml` is. It names code to load, so the working directory is never searched.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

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
    let maps = fs::read("/proc/self/maps").ok()?;
    let address = own_folder as *const () as usize;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
        let folder = Path::new(&line[line.find('/')?..]).parent()?;
        (start?..end?).contains(&address).then(|| folder.to_owned())
    })
}
