//! Where compilers and libraries may be. Whatever is found is run, so no relative folder is searched.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use ferrule_trace::typed_path;
use glob::Pattern;
use ur_api::backend::CompilerIdentity;
use ur_api::{Result, ensure, error};

/// The file that a variable names, if it is set.
pub fn named_by(variable: &str) -> Option<Result<PathBuf>> {
    let value = typed_path::of_variable(variable)?;
    let file = path::absolute(&value).ok().filter(|path| path.is_file());
    Some(file.ok_or_else(|| {
        error!(
            PROGRAM_BUILD_FAILURE,
            "{variable} is {value:?}, which is not the path of a file"
        )
    }))
}

/// The folders that a variable lists.
pub fn listed_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    let folders = env::split_paths(&list);
    folders.filter(|folder| folder.is_absolute()).collect()
}

/// What matches `pattern` under each of `roots`.
pub fn under(roots: &[PathBuf], pattern: &str) -> Vec<PathBuf> {
    let search = |root: &PathBuf| {
        let root = Pattern::escape(root.to_str()?);
        glob::glob(&format!("{}/{pattern}", root.trim_end_matches('/'))).ok()
    };
    let found = roots.iter().filter_map(search).flatten();
    found.flatten().collect()
}

/// The dynamic linker's usual folders.
pub fn library_path() -> Vec<PathBuf> {
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let system = [&multiarch, "/usr/lib64", "/usr/lib"].map(PathBuf::from);
    [listed_in("LD_LIBRARY_PATH"), system.into()].concat()
}

/// The files that this process has mapped.
pub fn mapped_files() -> BTreeSet<PathBuf> {
    let mappings = ferrule_mappings::list().into_iter();
    mappings.filter_map(|mapping| mapping.file).collect()
}

/// The package folders of the running Python, of the environment that Ferrule is installed in, and
/// of the one that the shell has active.
pub fn python_packages() -> Vec<PathBuf> {
    let packages_above = |file: PathBuf| {
        let mut folders = file.ancestors();
        let is_home =
            |folder: &&Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
        folders.find(is_home).map(Path::to_owned)
    };
    let running: BTreeSet<_> = mapped_files()
        .into_iter()
        .filter_map(packages_above)
        .collect();
    let own = ferrule_config::own_folder().and_then(|folder| folder.parent().map(Path::to_owned));
    let environments = [
        Vec::from_iter(own),
        listed_in("VIRTUAL_ENV"),
        listed_in("CONDA_PREFIX"),
    ];
    let installed = under(&environments.concat(), "lib/python3*/site-packages");
    [Vec::from_iter(running), listed_in("PYTHONPATH"), installed].concat()
}

/// A driver refuses what a later major release has built, and CUDA 13 begins at Turing.
pub fn takes_cuda_13(capability: u32, driver: u32) -> bool {
    driver >= 13 && capability >= 75
}

/// One of NVIDIA's libraries, from a Python wheel or a toolkit.
pub fn cuda_library(names: &[&str]) -> Option<PathBuf> {
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].map(listed_in);
    let installed = under(&["/usr/local".into(), "/opt".into()], "cuda*");
    let folders = [
        under(&python_packages(), "nvidia/cu*/lib"),
        under(&toolkits.concat(), "lib*"),
        library_path(),
        under(&installed, "lib64"),
    ];
    first_of(names, &folders.concat())
}

/// The first file with one of `names`. An earlier folder wins over an earlier name.
pub fn first_of(names: &[&str], folders: &[PathBuf]) -> Option<PathBuf> {
    let mut paths = (folders.iter()).flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.find(|path| path.is_file())
}

/// Identifies a compiler by its file, so that an upgrade changes the cache's keys.
pub fn identity(file: &Path, device: &str) -> Result<CompilerIdentity> {
    let name = file.display().to_string();
    let metadata =
        fs::metadata(file).map_err(|cause| error!(PROGRAM_BUILD_FAILURE, "{name}: {cause}"))?;
    ensure!(
        metadata.len() != 0,
        PROGRAM_BUILD_FAILURE,
        "{name} is empty"
    );
    let fingerprint = format!("{name}\n{}\n{}\n{device}", metadata.len(), metadata.mtime());
    Ok(CompilerIdentity { name, fingerprint })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_folder_wins_over_an_earlier_name() {
        let root = tempfile::tempdir().unwrap();
        let folders = ["first", "second"].map(|name| root.path().join(name));
        fs::create_dir_all(folders[0].join("cc")).unwrap();
        fs::create_dir_all(&folders[1]).unwrap();
        for file in ["first/clang", "first/gcc", "second/cc"] {
            fs::write(root.path().join(file), "").unwrap();
        }
        let found = first_of(&["cc", "gcc", "clang"], &folders);
        assert_eq!(found, Some(folders[0].join("gcc")));
    }
}
