//! Translates every SPIR-V module that is embedded in a folder's shared libraries, in each
//! dialect, and compiles a seeded sample. No GPU is needed.
//!
//! ```sh
//! pip install --no-deps --target wheels dpnp==0.20.0 dpctl==0.22.1 nvidia-cuda-nvrtc
//! PYTHONPATH=$PWD/wheels cargo run -p ferrule-jit --example corpus -- wheels --cc --nvrtc
//! ```

mod extract;
mod memory;
mod shaders;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use ferrule_compiler::{Module, Program, Target};
use ferrule_jit::{Cc, HipRtc, Nvrtc};
use ur_api::backend::Compiler;

#[derive(Parser)]
struct Options {
    /// A folder of unpacked wheels.
    folder: PathBuf,
    /// How many modules to compile.
    #[arg(long, default_value_t = 500)]
    sample: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Compile the sample with the C compiler.
    #[arg(long)]
    cc: bool,
    /// Compile the sample with NVRTC, for sm_90.
    #[arg(long)]
    nvrtc: bool,
    /// Compile the sample with hipRTC, for gfx90a.
    #[arg(long)]
    hiprtc: bool,
    /// Only write the sample's shaders for Vulkan to this folder, and have spirv-val check them.
    #[arg(long, value_name = "FOLDER")]
    shaders: Option<PathBuf>,
    /// Only modules with a kernel whose name holds this text.
    #[arg(long)]
    only: Option<String>,
    /// Print each source in the sample.
    #[arg(long)]
    print: bool,
    /// Only list the memory that each kernel in the sample may use.
    #[arg(long)]
    memory: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut programs = Vec::new();
    for bytes in extract::modules(&options.folder)? {
        programs.push(Program::link([Module::parse(&bytes)?])?);
    }
    if let Some(text) = &options.only {
        programs.retain(|program| program.kernel_names().any(|name| name.contains(text)));
    }
    ensure!(!programs.is_empty(), "found no module");
    let sample = fastrand::Rng::with_seed(options.seed).choose_multiple(&programs, options.sample);
    if options.memory {
        return memory::report(&sample);
    }

    if let Some(folder) = &options.shaders {
        ensure!(shaders::validate(&sample, folder)?, "a shader is not valid");
        return Ok(());
    }

    let wavefront = 64;
    let dialects: [(Target, &dyn Compiler, bool); 3] = [
        (Target::C, &Cc::default(), options.cc),
        (Target::Cuda, &Nvrtc::new(90, 13), options.nvrtc),
        (
            Target::Hip { wavefront },
            &HipRtc::new("gfx90a", wavefront),
            options.hiprtc,
        ),
    ];
    let mut failures = 0;
    for (target, compiler, wanted) in dialects {
        let translate = |program: &Program| {
            let mut translation = program.translate(target)?;
            match translation.refusals.pop() {
                Some(refusal) => Err(refusal.error.into()),
                None => Ok(translation.source),
            }
        };
        failures += run(
            &format!("{target:?}: translated"),
            programs.iter(),
            |program| translate(program).map(drop),
        );
        if !wanted {
            continue;
        }
        let mut flags = target.compiler_flags().to_vec();
        if target == Target::C {
            // Nothing is loaded here, so the linker must find a missing function.
            flags.push("-Wl,--no-undefined");
        }
        failures += run(
            &format!("{target:?}: compiled"),
            sample.iter().copied(),
            |program| {
                let source = translate(program)?;
                if options.print {
                    println!("{source}");
                }
                compiler.compile(&source, &flags)?;
                Ok(())
            },
        );
    }
    ensure!(failures == 0, "{failures} failed");
    Ok(())
}

/// Reports on a step for each program, and gives the number of failures.
fn run<'a>(
    title: &str,
    programs: impl ExactSizeIterator<Item = &'a Program>,
    step: impl Fn(&Program) -> Result<()>,
) -> usize {
    let (start, total) = (Instant::now(), programs.len());
    let errors =
        programs.filter_map(|program| Some((program.kernel_names().next(), step(program).err()?)));
    let failures = errors
        .inspect(|(kernel, error)| eprintln!("{kernel:?}: {error:#}"))
        .count();
    println!(
        "{title} {} of {total} in {:.1?}",
        total - failures,
        start.elapsed()
    );
    failures
}
