//! `ferrule info --report`: all that a maintainer would ask of a machine, in one piece.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use crate::ur::Loader;

/// How the variables start that steer Ferrule, oneAPI and the drivers. No other is shown.
const PREFIXES: [&str; 14] = [
    "FERRULE_",
    "UR_",
    "ONEAPI_",
    "SYCL_",
    "OCL_ICD_",
    "CUDA_",
    "HIP_",
    "HSA_",
    "ROCM_",
    "ROCR_",
    "VK_",
    "RADV_",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
];

#[derive(Serialize)]
pub struct BugReport {
    version: &'static str,
    system: System,
    variables: BTreeMap<String, String>,
    info: super::Report,
    features: Run,
    check: Run,
}

#[derive(Serialize)]
struct System {
    architecture: &'static str,
    kernel: String,
    glibc: String,
    page_bytes: i64,
}

/// A command that ran in a process of its own, so that a driver's crash is a part of the report.
#[derive(Serialize)]
struct Run {
    status: String,
    /// Its object under `--json`, and otherwise its text.
    output: Value,
    errors: String,
    #[serde(skip)]
    succeeded: bool,
}

pub fn run(adapters: &[String], json: bool) -> Result<BugReport> {
    // Opening the loader changes the variables, so that comes last.
    let variables = env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
        .filter(|(name, _)| PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
    Ok(BugReport {
        version: env!("CARGO_PKG_VERSION"),
        system: System::this(),
        variables: variables.collect(),
        features: Run::of("features", adapters, json)?,
        check: Run::of("check", adapters, json)?,
        info: super::run(&Loader::open(adapters)?),
    })
}

impl System {
    fn this() -> Self {
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        // SAFETY: both only read constants, and the string is static.
        let (glibc, page_bytes) = unsafe {
            (
                CStr::from_ptr(libc::gnu_get_libc_version()),
                libc::sysconf(libc::_SC_PAGESIZE),
            )
        };
        Self {
            architecture: env::consts::ARCH,
            kernel: kernel.trim().into(),
            glibc: glibc.to_string_lossy().into(),
            page_bytes,
        }
    }
}

impl Run {
    fn of(command: &str, adapters: &[String], json: bool) -> Result<Self> {
        let ended = Command::new(env::current_exe()?)
            .arg(command)
            .args(adapters.iter().map(|name| format!("--adapter={name}")))
            .args(json.then_some("--json"))
            .output()
            .with_context(|| format!("cannot run `ferrule {command}`"))?;
        let text = String::from_utf8_lossy(&ended.stdout);
        Ok(Self {
            status: ended.status.to_string(),
            output: serde_json::from_str(&text).unwrap_or_else(|_| text.into()),
            errors: String::from_utf8_lossy(&ended.stderr).into(),
            succeeded: ended.status.success(),
        })
    }
}

impl crate::Report for BugReport {
    fn is_success(&self) -> bool {
        self.info.is_success() && self.features.succeeded && self.check.succeeded
    }
}

impl fmt::Display for BugReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let System {
            architecture,
            kernel,
            glibc,
            page_bytes,
        } = &self.system;
        writeln!(
            f,
            "Ferrule {} on {architecture}, Linux {kernel}, glibc {glibc}, pages of {page_bytes} bytes",
            self.version
        )?;
        for (name, value) in &self.variables {
            writeln!(f, "{name}={value}")?;
        }
        write!(f, "\n$ ferrule info\n{}", self.info)?;
        write!(f, "\n$ ferrule features\n{}", self.features)?;
        write!(f, "\n$ ferrule check\n{}", self.check)
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.errors,
            self.output.as_str().unwrap_or_default()
        )?;
        match self.succeeded {
            true => Ok(()),
            false => writeln!(f, "FAILED: {}", self.status),
        }
    }
}
