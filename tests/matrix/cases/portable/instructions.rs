//! Each family of SPIR-V instructions, from the cases that the compiler's own tests run.

use kernel_cases::{Arg, Device, Launch, Shape};

use super::{built, module, on_opencl_platform, portable_kernel, set};
use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::KERNELS;

macro_rules! register {
    ($($case:ident),+ $(,)?) => {
        tests![Slow: $($case),+];
        $(fn $case(f: &Fixture) {
            kernel_cases::cases::$case(&on_opencl_platform(f));
        })+
    };
}

kernel_cases::each_case!(register);

fn program(f: &Fixture, case: &Launch) -> Program {
    let mut parts: Vec<_> = case.modules.iter().map(|il| module(f, il)).collect();
    let values: Vec<_> = case
        .spec_constants
        .iter()
        .map(|(id, bytes)| (*id, &bytes[..]))
        .collect();
    if !values.is_empty() {
        assert_eq!(set(&parts[0], &values), Status::SUCCESS);
    }
    if parts.len() == 1 {
        return built(f, parts.remove(0));
    }
    let handles: Vec<_> = parts.iter().map(|part| **part).collect();
    for &part in &handles {
        ok!(urProgramCompile(*f.context, part, null()));
    }
    Owned(get!(urProgramLink(
        *f.context,
        handles.len() as u32,
        handles.as_ptr(),
        null()
    )))
}

fn grid(shape: &Shape) -> Grid {
    let used = ..shape.dimensions as usize;
    Grid::new(
        &shape.offset[used],
        &shape.global_size()[used],
        &shape.group_size[used],
    )
}

impl Device for Fixture {
    fn sub_group_size(&self) -> usize {
        let kernel = portable_kernel(self, KERNELS, "reverse");
        (*kernel, self.device).info(KernelGroupInfo::PREFERRED_WORK_GROUP_SIZE_MULTIPLE)
    }

    fn sub_group_sizes(&self) -> Vec<usize> {
        self.require_compiler();
        let sizes = self.device.list::<u32>(DeviceInfo::SUB_GROUP_SIZES_INTEL);
        sizes.into_iter().map(|size| size as usize).collect()
    }

    fn keeps_denormals(&self, bits: u32) -> bool {
        let query = match bits {
            16 => return true,
            32 => DeviceInfo::SINGLE_FP_CONFIG,
            _ => DeviceInfo::DOUBLE_FP_CONFIG,
        };
        self.require_compiler();
        self.claims_denormals(query)
    }

    fn run(&self, case: &Launch, args: &mut [Arg]) {
        let kernel = program(self, case).kernel("main");
        let (mut arguments, mut buffers) = (Vec::new(), Vec::new());
        for arg in args {
            arguments.push(match arg {
                Arg::Value(bytes) => Argument::Value(bytes.to_vec()),
                Arg::Local(size) => Argument::Local(*size),
                Arg::Buffer(words) => {
                    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
                    let memory = self.memory(Kind::Device, &bytes);
                    let argument = Argument::from(&memory);
                    buffers.push((memory, words));
                    argument
                }
            });
        }
        self.queue
            .run(launch(*kernel, grid(&case.shape), arguments));
        for (memory, words) in buffers {
            for (word, &bytes) in words.iter_mut().zip(memory.bytes().as_chunks().0) {
                *word = u64::from_ne_bytes(bytes);
            }
        }
    }
}
