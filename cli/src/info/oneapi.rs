//! The oneAPI runtimes that a SYCL program would meet here, and whether our adapters serve them.
//!
//! Releases share an API version and a soname, so only the functions that their loader exports
//! tell them apart. The files are read, never loaded.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail};
use elf::ElfBytes;
use elf::endian::NativeEndian;
use serde::Serialize;
use ur_api::layouts::{self, CURRENT, LAYOUTS, Layout};

const LOADER: &str = "libur_loader.so.0";

#[derive(Serialize)]
pub struct Runtime {
    folder: String,
    /// The release whose tables it has, if that is one that the adapters know.
    release: Option<&'static str>,
    /// Why Ferrule's adapters cannot serve it, and what to do.
    diagnosis: Option<String>,
}

pub fn runtimes() -> Vec<Runtime> {
    let listed = |name| Vec::from_iter(env::split_paths(&env::var_os(name).unwrap_or_default()));
    let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX", "CMPLR_ROOT"]
        .into_iter()
        .flat_map(listed);
    let own = ferrule_config::own_folder().map(|folder| folder.with_file_name("lib"));
    let folders = prefixes
        .map(|prefix| prefix.join("lib"))
        .chain(own)
        .chain(listed("LD_LIBRARY_PATH"));
    let folders: BTreeSet<PathBuf> = folders
        .filter(|folder| folder.is_absolute() && holds_runtime(folder))
        .flat_map(fs::canonicalize)
        .collect();
    let runtime = |folder: &PathBuf| {
        let release = release_of(&folder.join(LOADER));
        Runtime {
            folder: folder.display().to_string(),
            release: release.as_ref().ok().copied(),
            diagnosis: match release {
                Ok(_) => ferrule_config::allow_list_diagnosis(folder),
                Err(error) => Some(format!("{error:#}")),
            },
        }
    };
    folders.iter().map(runtime).collect()
}

/// Our own loader has the same name, but no libsycl beside it.
fn holds_runtime(folder: &Path) -> bool {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    folder.join(LOADER).exists()
        && files.any(|file| {
            file.file_name()
                .as_encoded_bytes()
                .starts_with(b"libsycl.so")
        })
}

fn release_of(loader: &Path) -> Result<&'static str> {
    let theirs = dispatched_by(loader).with_context(|| format!("cannot read {LOADER}"))?;
    let functions = |layout: &Layout| -> BTreeSet<String> {
        let used = layout.functions().filter(|name| !name.is_empty());
        used.map(Into::into).collect()
    };
    if let Some(layout) = LAYOUTS.iter().find(|layout| functions(layout) == theirs) {
        return Ok(layout.release);
    }
    let ours = functions(CURRENT);
    let lacking = ours
        .difference(&theirs)
        .map(|name| format!("without {name}"));
    let extra = theirs.difference(&ours).map(|name| format!("with {name}"));
    bail!(
        "it has another ABI, {}. Ferrule's adapters work with oneAPI {}: \
         run `pip install 'intel-sycl-rt=={}.*'`, or switch to one of those toolkits",
        lacking.chain(extra).next().unwrap_or_default(),
        layouts::releases(),
        CURRENT.release
    )
}

/// The exported functions that have a slot in a dispatch table.
fn dispatched_by(loader: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(loader)?;
    let file = ElfBytes::<NativeEndian>::minimal_parse(&bytes)?;
    let (symbols, strings) = file.dynamic_symbol_table()?.context("it exports nothing")?;
    let is_loaders_own = |name: &str| {
        ["urPrint", "urLoader", "urDeviceGetSelected"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
            || name.ends_with("ProcAddrTable")
    };
    Ok(symbols
        .iter()
        .filter(|symbol| !symbol.is_undefined())
        .flat_map(|symbol| strings.get(symbol.st_name as usize))
        .filter(|name| name.starts_with("ur") && !is_loaders_own(name))
        .map(Into::into)
        .collect())
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let release = self.release.map(|release| format!(" ({release})"));
        writeln!(
            f,
            "oneAPI runtime: {}{}",
            self.folder,
            release.unwrap_or_default()
        )?;
        match &self.diagnosis {
            Some(why) => writeln!(f, "  unusable: {why}"),
            None => Ok(()),
        }
    }
}
