//! From SPIR-V to source to a binary. Every failure's message is fit for a build log.

use ferrule_compiler::{Maths, Module, Program, Target, Translation, cpu};
use ur_api::backend::{Compiler, Dialect};
use ur_api::{Error, Result, bail, error};

use crate::{Executable, SCRATCH_SUFFIX, settings, vulkan};

/// Links and compiles `modules`, with no options.
pub fn compile(modules: &[&[u8]], compiler: &dyn Compiler) -> Result<Executable> {
    let translation = translate(modules, compiler.dialect())?;
    let code = generate(&translation, compiler)?;
    Ok(Executable::new(translation, code))
}

/// Links `modules`, and writes the source that [`compile`] compiles.
pub fn translate(modules: &[&[u8]], dialect: Dialect) -> Result<Translation> {
    translate_with(modules, settings::maths(""), dialect, Program::translate)
}

pub(crate) fn translate_with(
    modules: &[impl AsRef<[u8]>],
    maths: Maths,
    dialect: Dialect,
    translate: impl FnOnce(&Program, Target) -> ferrule_compiler::Result<Translation>,
) -> Result<Translation> {
    let target = target(dialect)?;
    let parsed = modules.iter().map(|module| Module::parse(module.as_ref()));
    let mut translation = parsed
        .collect::<Result<Vec<_>, _>>()
        .and_then(Program::link)
        .and_then(|program| translate(&program.with_maths(maths), target))
        .map_err(refusal)?;
    if target == Target::C {
        for kernel in &translation.kernels {
            translation.source += &scratch_table(&kernel.symbol, kernel.scratch);
        }
    }
    Ok(translation)
}

/// The binary that a device loads.
pub(crate) fn generate(translation: &Translation, compiler: &dyn Compiler) -> Result<Vec<u8>> {
    let flags = target(compiler.dialect())?.compiler_flags();
    match &translation.shaders {
        Some(shaders) => Ok(vulkan::pack(shaders)),
        None => compiler.compile(&translation.source, flags),
    }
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
