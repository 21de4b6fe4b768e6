//! Fetches the headers of other releases from Intel's wheels.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::output;

/// The wheels keep the headers in different folders, and are too large to unpack whole.
const EXTRACT: &str = "
import pathlib, sys, zipfile
for file in zipfile.ZipFile(sys.argv[1]).namelist():
    name = pathlib.Path(file).name
    if name in ('ur_api.h', 'ur_ddi.h', 'ur_api_funcs.def'):
        pathlib.Path(sys.argv[2], name).write_bytes(zipfile.Path(sys.argv[1], file).read_bytes())
";

/// The folder that holds `unified-runtime/ur_api.h` of this version. It is kept under `target/`.
pub fn include(version: &str) -> Result<PathBuf> {
    let kept = crate::workspace_root().join("target/headers");
    let include = kept.join(version);
    if include.exists() {
        return Ok(include);
    }
    fs::create_dir_all(&kept)?;
    let scratch = tempfile::tempdir_in(&kept)?;
    let [download, partial] = ["download", "include"].map(|name| scratch.path().join(name));
    output(
        Command::new("python3")
            .args(["-m", "pip", "download", "--quiet", "--no-deps"])
            .args(["--disable-pip-version-check", "--dest"])
            .arg(&download)
            .arg(format!("intel-sycl-rt=={version}")),
    )?;
    let wheel = fs::read_dir(download)?
        .next()
        .context("pip gave no wheel")?;
    let headers = partial.join("unified-runtime");
    fs::create_dir_all(&headers)?;
    output(
        Command::new("python3")
            .args(["-c", EXTRACT])
            .args([wheel?.path(), headers]),
    )?;
    fs::rename(partial, &include)?;
    Ok(include)
}
