//! Shows how precise the points-to pass is on real kernels.

use anyhow::Result;
use ferrule_compiler::{Access, Kernel, Program, Target};

/// Prints a line for each kernel, and then how many have each kind of imprecise access.
pub fn report(programs: &[&Program]) -> Result<()> {
    let (mut kernels, mut indirect, mut anywhere) = (0, 0, 0);
    for program in programs {
        for kernel in program.translate(Target::Cuda)?.kernels {
            println!("{}: {}", kernel.name, accesses(&kernel).join(", "));
            let mut params = kernel.memory.params.iter();
            kernels += 1;
            indirect += usize::from(kernel.memory.indirect != Access::None);
            anywhere += usize::from(params.any(|param| param.anywhere != Access::None));
        }
    }
    println!("{kernels} kernels: {indirect} indirect, {anywhere} with a base at an unknown offset");
    Ok(())
}

fn accesses(kernel: &Kernel) -> Vec<String> {
    let mut places = Vec::new();
    for (index, param) in kernel.memory.params.iter().enumerate() {
        for pointer in &param.pointers {
            places.push((format!("arg{index}+{}", pointer.offset), pointer.access));
        }
        places.push((format!("arg{index}+anywhere"), param.anywhere));
    }
    places.push(("indirect".into(), kernel.memory.indirect));
    places.push(("globals".into(), kernel.memory.globals));
    places.retain(|&(_, access)| access != Access::None);
    let describe = |(place, access)| format!("{access:?} {place}");
    places.into_iter().map(describe).collect()
}
