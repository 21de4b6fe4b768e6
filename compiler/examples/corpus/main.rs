//! Translates every SPIR-V module that is embedded in a folder's shared libraries, in each
//! dialect, and compiles a seeded sample. No GPU is needed. See `docs/compiler.md`.

mod compilers;
mod extract;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use compilers::Compiler;
use ferrule_compiler::{Module, Program, Target};

#[derive(Parser)]
struct Options {
    /// A folder of unpacked wheels.
    folder: PathBuf,
    /// How many modules to compile.
    #[arg(long, default_value_t = 500)]
    sample: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A C compiler.
    #[arg(long)]
    cc: Option<PathBuf>,
    /// The path of libnvrtc.so, whose builtins must be on the library path.
    #[arg(long)]
    nvrtc: Option<PathBuf>,
    /// The path of libhiprtc.so.
    #[arg(long)]
    hiprtc: Option<PathBuf>,
    /// Only modules with a kernel whose name holds this text.
    #[arg(long)]
    only: Option<String>,
    /// Print each source in the sample.
    #[arg(long)]
    print: bool,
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

    let dialects = [
        (Target::C, options.cc.map(Compiler::C)),
        (
            Target::Cuda,
            options.nvrtc.as_deref().map(Compiler::nvrtc).transpose()?,
        ),
        (
            Target::Hip { wavefront: 64 },
            options
                .hiprtc
                .as_deref()
                .map(Compiler::hiprtc)
                .transpose()?,
        ),
    ];
    let mut failures = 0;
    for (target, compiler) in dialects {
        let translate =
            |program: &Program| Ok(program.translate(target, &Default::default())?.source);
        failures += run(
            &format!("{target:?}: translated"),
            programs.iter(),
            |program| translate(program).map(drop),
        );
        let Some(compiler) = compiler else { continue };
        failures += run(
            &format!("{target:?}: compiled"),
            sample.iter().copied(),
            |program| {
                let source = translate(program)?;
                if options.print {
                    println!("{source}");
                }
                compiler.compile(&source, target.compiler_flags())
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
