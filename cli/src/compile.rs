//! `ferrule compile`: what an adapter would make of a module, with no device.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use ferrule_jit::vulkan::{Profile, Shader};
use ferrule_jit::{Cc, HipRtc, MODULE_BYTES, Nvrtc};
use rspirv::binary::Disassemble;
use serde::Serialize;
use ur_api::backend::{Compiler, Dialect};

/// No driver will load the binary here, so any release of NVRTC is accepted.
const NEWEST_DRIVER: u32 = u32::MAX;

#[derive(Args)]
pub struct Options {
    /// SPIR-V modules of the OpenCL flavour, which are linked together
    #[arg(value_name = "FILE", required = true)]
    modules: Vec<PathBuf>,

    /// The language to translate to
    #[arg(long)]
    target: Target,

    /// The GPU to build for [default: sm_80 or gfx90a]
    #[arg(long)]
    arch: Option<String>,

    /// Run the target's compiler too, and write its binary here instead of printing the source
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    C,
    Cuda,
    Hip,
    Vulkan,
}

#[derive(Serialize)]
pub struct Report {
    kernels: Vec<Kernel>,
    /// `None` if a binary was written.
    source: Option<String>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    symbol: String,
}

pub fn run(options: &Options) -> Result<Report> {
    let compiler = compiler(options)?;
    let modules = options
        .modules
        .iter()
        .map(|path| read(path).with_context(|| path.display().to_string()));
    let modules = modules.collect::<Result<Vec<_>>>()?;
    let modules: Vec<_> = modules.iter().map(Vec::as_slice).collect();
    let kernel = |name, symbol| Kernel { name, symbol };

    let Some((output, compiler)) = options.output.as_ref().zip(compiler.as_ref()) else {
        let typical = Dialect::Vulkan(Some(Profile::TYPICAL.to_words()));
        let dialect = compiler.map_or(typical, |compiler| compiler.dialect());
        let translation = ferrule_jit::translate(&modules, dialect)?;
        require_all(translation.refusals.iter().map(|refusal| &refusal.error))?;
        let source = match translation.shaders {
            Some(shaders) => shaders.kernels.iter().map(listing).collect::<Result<_>>()?,
            None => translation.source,
        };
        let kernels = translation.kernels.into_iter();
        return Ok(Report {
            kernels: kernels
                .map(|entry| kernel(entry.name, entry.symbol))
                .collect(),
            source: Some(source),
        });
    };
    let is_input = |path| fs::canonicalize(path).ok() == fs::canonicalize(output).ok();
    ensure!(
        !output.exists() || !options.modules.iter().any(is_input),
        "{} is one of the modules, and would be lost",
        output.display()
    );
    let executable = ferrule_jit::compile(&modules, &**compiler)?;
    require_all(executable.refusals.iter().map(|refusal| &refusal.reason))?;
    fs::write(output, executable.code).with_context(|| output.display().to_string())?;
    let kernels = executable.kernels.into_iter();
    Ok(Report {
        kernels: kernels
            .map(|entry| kernel(entry.name, entry.symbol))
            .collect(),
        source: None,
    })
}

/// A shader as SPIR-V's assembly, under its symbol.
fn listing(shader: &Shader) -> Result<String> {
    let module = rspirv::dr::load_words(&shader.words).map_err(|why| anyhow!("{why}"))?;
    Ok(format!("; {}\n{}\n\n", shader.symbol, module.disassemble()))
}

/// A device would run the other kernels, but this command is for finding what does not translate.
fn require_all(refusals: impl Iterator<Item = impl ToString>) -> Result<()> {
    let reasons: Vec<_> = refusals.map(|reason| reason.to_string()).collect();
    ensure!(reasons.is_empty(), "{}", reasons.join("\n"));
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // Reading one byte past the limit is enough for the compiler to refuse the module.
    let mut file = File::open(path)?.take(MODULE_BYTES as u64 + 1);
    file.read_to_end(&mut bytes)?;
    ferrule_jit::check(&bytes)?;
    Ok(bytes)
}

/// `None` for Vulkan, whose shaders only a driver compiles.
fn compiler(options: &Options) -> Result<Option<Box<dyn Compiler>>> {
    let arch = options.arch.as_deref();
    Ok(Some(match options.target {
        Target::Vulkan => {
            ensure!(
                arch.is_none() && options.output.is_none(),
                "--arch and --output are not for Vulkan, whose shaders only a driver compiles"
            );
            return Ok(None);
        }
        Target::C => {
            ensure!(
                arch.is_none(),
                "--arch is for GPUs: C is built for this machine"
            );
            Box::<Cc>::default()
        }
        Target::Cuda => {
            let arch = arch.unwrap_or("sm_80");
            let capability = arch
                .strip_prefix("sm_")
                .and_then(|digits| digits.parse().ok());
            let capability =
                capability.with_context(|| format!("--arch is {arch:?}, not one such as sm_90"))?;
            Box::new(Nvrtc::new(capability, NEWEST_DRIVER))
        }
        Target::Hip => {
            let arch = arch.unwrap_or("gfx90a");
            ensure!(
                arch.starts_with("gfx"),
                "--arch is {arch:?}, not one such as gfx1100"
            );
            // RDNA GPUs, from gfx1010 on, have wavefronts of 32.
            let wavefront = if arch.starts_with("gfx1") { 32 } else { 64 };
            Box::new(HipRtc::new(arch, wavefront))
        }
    }))
}

impl crate::Report for Report {
    fn is_success(&self) -> bool {
        true
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.source.as_deref().unwrap_or_default())
    }
}
