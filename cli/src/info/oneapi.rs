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
use ferrule_config::Config;
use serde::Serialize;
use ur_api::layouts::{self, CURRENT, LAYOUTS, Layout};

const LOADER: &str = "libur_loader.so.0";
/// From this release on, Intel's OpenCL adapter has no file of its own.
const OPENCL_IS_BUILT_IN: &str = "2026.2";
/// What Ferrule's own `libur_adapter_offload.so.0` exports. It only leads to Vulkan's adapter.
const VULKAN_ALIAS: &str = "FERRULE_VULKAN_ALIAS";

#[derive(Serialize)]
pub struct Runtime {
    folder: String,
    /// The release whose tables it has, if that is one that the adapters know.
    release: Option<&'static str>,
    /// Why Ferrule's adapters cannot serve it, and what to do.
    diagnosis: Option<String>,
    /// Those that its programs load unasked.
    pub adapters: Vec<String>,
}

pub fn runtimes(config: &Config) -> Vec<Runtime> {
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
            adapters: adapters_of(folder, release.as_ref().ok().copied(), config),
            release: release.as_ref().ok().copied(),
            diagnosis: match release {
                Ok(_) => ferrule_config::allow_list_diagnosis(folder),
                Err(error) => Some(format!("{error:#}")),
            },
        }
    };
    folders.iter().map(runtime).collect()
}

fn listed(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default()).collect()
}

/// Intel's loader knows these names alone, and looks beside itself and on the library path.
fn adapters_of(folder: &Path, release: Option<&str>, config: &Config) -> Vec<String> {
    const NAMES: [&str; 7] = [
        "level_zero",
        "level_zero_v2",
        "opencl",
        "cuda",
        "hip",
        "native_cpu",
        "offload",
    ];
    let folders = [vec![folder.to_owned()], listed("LD_LIBRARY_PATH")].concat();
    let loaded = |name: &str| {
        let mut files = folders
            .iter()
            .map(|it| it.join(format!("libur_adapter_{name}.so.0")));
        let Some(file) = files.find(|file| file.is_absolute() && file.exists()) else {
            return (name == "opencl" && release >= Some(OPENCL_IS_BUILT_IN)).then(|| name.into());
        };
        let is_alias =
            name == "offload" && exports_of(&file).is_ok_and(|it| it.contains(VULKAN_ALIAS));
        match is_alias {
            true => config.shows_vulkan_to_sycl().then(|| "vulkan".into()),
            false => Some(config.name_of(name)),
        }
    };
    NAMES.into_iter().filter_map(loaded).collect()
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
    let is_loaders_own = |name: &str| {
        ["urPrint", "urLoader", "urDeviceGetSelected"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
            || name.ends_with("ProcAddrTable")
    };
    let mut names = exports_of(loader)?;
    names.retain(|name| name.starts_with("ur") && !is_loaders_own(name));
    Ok(names)
}

fn exports_of(library: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(library)?;
    let file = ElfBytes::<NativeEndian>::minimal_parse(&bytes)?;
    let (symbols, strings) = file.dynamic_symbol_table()?.context("it exports nothing")?;
    Ok(symbols
        .iter()
        .filter(|symbol| !symbol.is_undefined())
        .flat_map(|symbol| strings.get(symbol.st_name as usize))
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
        if !self.adapters.is_empty() {
            let names = self.adapters.join(", ");
            writeln!(
                f,
                "  its programs load {names}; `ferrule run` gives them others"
            )?;
        }
        match &self.diagnosis {
            Some(why) => writeln!(f, "  unusable: {why}"),
            None => Ok(()),
        }
    }
}
