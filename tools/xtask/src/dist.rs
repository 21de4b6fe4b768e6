//! Builds the installed layout: `bin`, `lib`, `include` and `share`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use anyhow::{Context, Result};
use regex_lite::Regex;
use serde::Deserialize;

use crate::command::{build, cargo, output};

/// Programs linked against Intel's loader ask for this version of each symbol.
const VERSION_SCRIPT: &str = "LIBUR_LOADER_0.12 { global: ur*; local: *; };\n";
const LOADER: &str = "libur_loader.so.0";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

const COPIED: [(&str, &str); 7] = [
    (
        "ur-api/include/ferrule_routines.h",
        "include/ferrule_routines.h",
    ),
    ("ur-api/include/ferrule_ext.h", "include/ferrule_ext.h"),
    ("LICENSE", "share/ferrule/LICENSE"),
    ("adapters.toml", "share/ferrule/adapters.toml"),
    ("examples/c/upload.c", "share/ferrule/example/upload.c"),
    (
        "examples/c/CMakeLists.txt",
        "share/ferrule/example/CMakeLists.txt",
    ),
    (
        "tools/packaging/FerruleConfig.cmake",
        "lib/cmake/Ferrule/FerruleConfig.cmake",
    ),
];
const FILLED_IN: [(&str, &str); 2] = [
    ("tools/packaging/ferrule.pc.in", "lib/pkgconfig/ferrule.pc"),
    (
        "tools/packaging/FerruleConfigVersion.cmake.in",
        "lib/cmake/Ferrule/FerruleConfigVersion.cmake",
    ),
];
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/ferrule"),
    ("fish", "share/fish/vendor_completions.d/ferrule.fish"),
    ("zsh", "share/zsh/site-functions/_ferrule"),
];

#[derive(clap::Args)]
pub struct Options {
    /// The cargo profile to build with.
    #[arg(long, default_value = "release")]
    pub profile: String,
    /// Where to write it, instead of `target/dist`.
    #[arg(long)]
    pub out: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

pub fn run(Options { profile, out }: Options) -> Result<PathBuf> {
    let root = crate::workspace_root().canonicalize()?;
    let listing = output(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Metadata = serde_json::from_slice(&listing)?;
    let out = out.unwrap_or_else(|| metadata.target_directory.join("dist"));

    let mut packages = Vec::new();
    let mut binaries = Vec::new();
    for package in &metadata.packages {
        if let Some(binary) = package.shipped_binary(&root) {
            packages.extend(["--package", &package.name]);
            binaries.push(binary);
        }
    }
    let command = build(&profile, &packages)?;
    for (file, place) in &binaries {
        let mut strip = Command::new("strip");
        strip.arg(command.with_file_name(file));
        install(&out.join(place), |to| output(strip.arg("-o").arg(to)))?;
    }

    // On its own, or the command's built-in adapters would be linked into the library too.
    let archive = build(&profile, &["--package", "ferrule-loader-c"])?;
    let script = archive.with_file_name("libur_loader.map");
    install(&script, |to| Ok(fs::write(to, VERSION_SCRIPT)?))?;
    let loader = out.join("lib").join(LOADER);
    install(&loader, |to| link_loader(&archive, &script, to))?;
    install(&out.join("lib/libur_loader.so"), |to| {
        Ok(symlink(LOADER, to)?)
    })?;

    for (file, place) in COPIED {
        install(&out.join(place), |to| Ok(fs::copy(root.join(file), to)?))?;
    }
    let shipped = binaries.iter().map(|(_, place)| out.join(place));
    let glibc = oldest_glibc(shipped.chain([loader]))?;
    for (template, place) in FILLED_IN {
        let text = fs::read_to_string(root.join(template))?;
        let text = text
            .replace("@VERSION@", VERSION)
            .replace("@GLIBC@", &glibc);
        install(&out.join(place), |to| Ok(fs::write(to, text)?))?;
    }
    for (shell, place) in COMPLETIONS {
        let script = output(Command::new(out.join("bin/ferrule")).args(["completions", shell]))?;
        install(&out.join(place), |to| Ok(fs::write(to, script)?))?;
    }
    Ok(out)
}

/// The newest version of a glibc symbol that any of the binaries asks for.
fn oldest_glibc(binaries: impl Iterator<Item = PathBuf>) -> Result<String> {
    let needs = output(Command::new("readelf").arg("--version-info").args(binaries))?;
    let needs = String::from_utf8_lossy(&needs);
    let versions = Regex::new(r"GLIBC_2\.(\d+)")?;
    let minors = versions
        .captures_iter(&needs)
        .flat_map(|captures| captures[1].parse::<u32>());
    Ok(format!(
        "2.{}",
        minors.max().context("no binary uses glibc")?
    ))
}

impl Package {
    /// The file that cargo builds and its place in the layout, for the command and each adapter.
    fn shipped_binary(&self, root: &Path) -> Option<(String, String)> {
        let manifest = self.manifest_path.strip_prefix(root).ok()?;
        self.targets
            .iter()
            .find_map(|Target { name, kind }| match kind.first()?.as_str() {
                "bin" if manifest.starts_with("cli") => Some((name.clone(), format!("bin/{name}"))),
                "cdylib" if manifest.starts_with("adapters") => {
                    Some((format!("lib{name}.so"), format!("lib/lib{name}.so.0")))
                }
                _ => None,
            })
    }
}

/// rustc gives a cdylib a version script of its own, which would override ours.
fn link_loader(archive: &Path, script: &Path, to: &Path) -> Result<Vec<u8>> {
    output(
        Command::new("cc")
            .args([
                "-shared",
                "-s",
                "-Wl,--gc-sections,-z,defs,-z,now,-z,nodelete,--as-needed",
            ])
            .arg(format!("-Wl,-soname,{LOADER}"))
            .args(["-Xlinker", "--version-script", "-Xlinker"])
            .arg(script)
            .arg("-Wl,--whole-archive")
            .arg(archive)
            .args(["-Wl,--no-whole-archive", "-lpthread", "-ldl", "-lm", "-o"])
            .arg(to),
    )
}

/// Replaces a file in one step, since a running program may have the old one mapped.
pub fn install<T>(path: &Path, write: impl FnOnce(&Path) -> Result<T>) -> Result<()> {
    let partial = path.with_extension(format!("partial-{}", process::id()));
    let replace = || -> Result<()> {
        fs::create_dir_all(path.parent().context("it has no folder")?)?;
        write(&partial)?;
        Ok(fs::rename(&partial, path)?)
    };
    replace().with_context(|| format!("writing {}", path.display()))
}
