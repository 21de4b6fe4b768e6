//! The least that runs a translated kernel.

use std::process::Command;

use ferrule_compiler::vulkan::Profile;
use ferrule_compiler::{Grid, Kernel, Module, Program, Target, Translation, cpu};
use kernel_cases::{Arg, Device, Launch, Shape};
use libloading::Library;

pub const TARGETS: [Target; 4] = [
    Target::C,
    Target::Cuda,
    Target::Hip { wavefront: 64 },
    Target::Vulkan(Profile::TYPICAL),
];
/// Follows the scratch area, to show that its stated size is enough.
const GUARD: u8 = 0xa5;

pub struct Host;

impl Device for Host {
    fn sub_group_size(&self) -> usize {
        cpu::SUB_GROUP_SIZE as usize
    }

    fn sub_group_sizes(&self) -> Vec<usize> {
        let sizes = Target::C.sub_group_sizes();
        sizes.map(|size| size as usize).collect()
    }

    fn run(&self, launch: &Launch, args: &mut [Arg]) {
        let program = link(launch);
        let c = (program.translate(Target::C)).unwrap_or_else(|error| panic!("{error}"));
        let required = c.kernels[0].required_sub_group_size.unwrap_or(1);
        for target in &TARGETS[1..] {
            if target.sub_group_sizes().any(|size| size == required) {
                (program.translate(*target)).unwrap_or_else(|error| panic!("{error}"));
            }
        }
        assert_eq!(execute(&build(&c), &c.kernels[0], launch.shape, args), 0);
    }
}

pub fn link(launch: &Launch) -> Program {
    let values = launch.spec_constants.iter();
    let values: Vec<_> = values.map(|(id, bytes)| (*id, &bytes[..])).collect();
    let mut modules = launch.modules.clone();
    modules[0] = ferrule_jit::spirv::specialise(&modules[0], &values).unwrap();
    let modules = modules.iter().map(|bytes| Module::parse(bytes).unwrap());
    Program::link(modules).unwrap()
}

/// `CC` names the compiler.
pub fn build(translation: &Translation) -> Library {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.c"), &translation.source).unwrap();
    let mut cc = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    cc.current_dir(&folder).args(Target::C.compiler_flags());
    let output = cc
        .args(["-march=native", "-shared", "kernel.c", "-lm"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    // SAFETY: the library runs nothing when it is loaded.
    unsafe { Library::new(folder.path().join("a.out")) }.unwrap()
}

/// Gives the kernel's status.
pub fn execute(library: &Library, kernel: &Kernel, shape: Shape, args: &mut [Arg]) -> u32 {
    let mut local_bytes = 0;
    let value = |arg: &mut Arg| match arg {
        Arg::Value(bytes) => bytes.to_vec(),
        Arg::Buffer(words) => words.as_mut_ptr().expose_provenance().to_ne_bytes().into(),
        Arg::Local(size) => {
            let end = local_bytes + size.next_multiple_of(128) as u64;
            std::mem::replace(&mut local_bytes, end)
                .to_ne_bytes()
                .into()
        }
    };
    let mut values: Vec<Vec<u8>> = args.iter_mut().map(value).collect();
    assert!(
        values
            .iter()
            .map(|value| value.len() as u64)
            .eq(kernel.params.iter().map(|param| param.size))
    );

    let widen = |sizes: [usize; 3]| sizes.map(|size| size as u64);
    let grid = Grid {
        offset: widen(shape.offset),
        size: widen(shape.global_size()),
        groups: shape.groups.map(|count| count as u32),
        first_group: [0; 3],
        dimensions: shape.dimensions,
    };
    values.push(grid.to_bytes().into());
    let pointers: Vec<_> = values.iter().map(|value| value.as_ptr().cast()).collect();
    let launch = cpu::Launch {
        groups: widen(shape.groups),
        group_size: widen(shape.group_size),
        local_bytes,
        root_barrier: cpu::RootBarrier::NONE,
    };
    let size = kernel.scratch.bytes(&launch) as usize;
    let mut memory = vec![GUARD; size + 16 * cpu::SCRATCH_ALIGN];
    let start = memory.as_ptr().align_offset(cpu::SCRATCH_ALIGN);

    // In two calls, as two threads would share the groups out.
    let count: u64 = launch.groups.iter().product();
    // SAFETY: the symbol is an `Entry`, and its arguments are as the kernel describes them.
    let status = [(count / 3, count), (0, count / 3)].map(|(first, end)| unsafe {
        let entry = library.get::<cpu::Entry>(&kernel.symbol).unwrap();
        entry(
            pointers.as_ptr(),
            &launch,
            first,
            end,
            memory[start..].as_mut_ptr(),
        )
    });
    assert!(
        memory[start + size..].iter().all(|&byte| byte == GUARD),
        "the kernel wrote past its scratch area"
    );
    status[0] | status[1]
}
