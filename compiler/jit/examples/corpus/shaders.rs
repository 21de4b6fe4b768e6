//! Has `spirv-val` check what is written for Vulkan.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use ferrule_compiler::vulkan::Profile;
use ferrule_compiler::{Program, Target};

/// Writes each shader to a file in `folder`, and gives whether all of them are valid.
pub fn validate(programs: &[&Program], folder: &Path) -> Result<bool> {
    fs::create_dir_all(folder)?;
    let mut count = 0;
    for (number, program) in programs.iter().enumerate() {
        let shaders = program.translate(Target::Vulkan(Profile::TYPICAL))?.shaders;
        for shader in shaders.into_iter().flat_map(|shaders| shaders.kernels) {
            let bytes: Vec<u8> = shader
                .words
                .into_iter()
                .flat_map(u32::to_le_bytes)
                .collect();
            fs::write(
                folder.join(format!("{number}_{}.spv", shader.symbol)),
                bytes,
            )?;
            count += 1;
        }
    }
    let mut validator = Command::new("spirv-val");
    let status = validator
        .args(["--target-env", "vulkan1.2"])
        .arg(folder)
        .status()?;
    println!(
        "spirv-val of {count} shaders from {} modules: {status}",
        programs.len()
    );
    Ok(status.success())
}
