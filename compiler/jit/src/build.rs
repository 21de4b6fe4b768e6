//! From SPIR-V to source to a binary. Every failure's message is fit for a build log.

use std::time::Instant;

use ferrule_compiler::{Module, OUTPUT_VERSION, Program, Target, Translation, cpu};
use ferrule_trace::{Activity, Stopwatch, log};
use ur_api::backend::{Compiler, Dialect};
use ur_api::{Error, Result, bail, error};

use crate::cache::{Cache, Key};
use crate::{Executable, SCRATCH_SUFFIX, vulkan};

/// Links and compiles `modules`, unless the cache has the result.
///
/// No option changes the code today, so they reach the key and nothing else.
pub fn build(
    modules: &[&[u8]],
    options: &str,
    compiler: &dyn Compiler,
    cache: Option<&Cache>,
) -> Result<Executable> {
    let fingerprint = compiler.identify()?.fingerprint;
    let dialect = format!("{:?}", compiler.dialect());
    let version = env!("CARGO_PKG_VERSION");
    let setting = [version, OUTPUT_VERSION, &dialect, &fingerprint, options].map(str::as_bytes);
    let key = Key::of(setting.iter().chain(modules).copied());
    if let Some(executable) = cache.and_then(|cache| cache.find(key)) {
        return Ok(executable);
    }
    let (began, mut watch) = (Instant::now(), Stopwatch::start());
    let executable = compile(modules, compiler)?;
    // libsycl adds wrappers around a kernel, which have longer names.
    let names = executable.kernels.iter().map(|kernel| kernel.name.as_str());
    let bytes = modules.iter().map(|module| module.len()).sum();
    watch.lap(Activity::Compile(
        bytes,
        names.min_by_key(|name| name.len()).unwrap_or("no kernel"),
    ));
    log::debug!("compiled {key} in {:.0?}", began.elapsed());
    if let Some(cache) = cache {
        cache.keep(key, &executable);
    }
    Ok(executable)
}

/// Links and compiles `modules`.
pub fn compile(modules: &[&[u8]], compiler: &dyn Compiler) -> Result<Executable> {
    let translation = translate(modules, compiler.dialect())?;
    let flags = target(compiler.dialect())?.compiler_flags();
    let code = match &translation.shaders {
        Some(shaders) => vulkan::pack(shaders),
        None => compiler.compile(&translation.source, flags)?,
    };
    Ok(Executable::new(translation, code))
}

/// Links `modules`, and writes the source that [`compile`] compiles.
pub fn translate(modules: &[&[u8]], dialect: Dialect) -> Result<Translation> {
    let target = target(dialect)?;
    let parsed = modules.iter().map(|module| Module::parse(module));
    let mut translation = parsed
        .collect::<Result<Vec<_>, _>>()
        .and_then(Program::link)
        .and_then(|program| program.translate(target))
        .map_err(refusal)?;
    if target == Target::C {
        for kernel in &translation.kernels {
            translation.source += &scratch_table(&kernel.symbol, kernel.scratch);
        }
    }
    Ok(translation)
}

/// Checks as much of a module as can be checked before it is linked.
pub fn check(module: &[u8]) -> Result<()> {
    Module::parse(module).map(drop).map_err(refusal)
}

/// What is translated for, which says what kernels can do.
pub fn target(dialect: Dialect) -> Result<Target> {
    Ok(match dialect {
        Dialect::C => Target::C,
        Dialect::Cuda => Target::Cuda,
        Dialect::Hip { wavefront } => Target::Hip { wavefront },
        Dialect::Vulkan(Some(profile)) => Target::Vulkan(vulkan::Profile::from_words(profile)),
        _ => bail!(PROGRAM_BUILD_FAILURE, "nothing translates to {dialect:?}"),
    })
}

fn scratch_table(kernel: &str, scratch: cpu::Scratch) -> String {
    let (lane_group_size, by_rows) = (scratch.lane_group_size.into(), scratch.by_rows.into());
    let fields = [
        scratch.fixed,
        scratch.per_lane_group,
        lane_group_size,
        by_rows,
    ]
    .map(|field| field.to_string());
    let fields = fields.join(", ");
    format!("const unsigned long long {kernel}{SCRATCH_SUFFIX}[] = {{{fields}}};\n")
}

fn refusal(cause: ferrule_compiler::Error) -> Error {
    error!(PROGRAM_BUILD_FAILURE, "{cause}")
}
