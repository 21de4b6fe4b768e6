//! What is peculiar to compute-shader SPIR-V, Vulkan's native binary.

use crate::client::program::*;
use crate::client::*;

tests![
    a_fixed_group_size_and_local_memory_are_reported,
    a_launch_that_the_shader_cannot_take_is_refused,
    garbage_is_refused_with_its_reason,
];

fn a_fixed_group_size_and_local_memory_are_reported(f: &Fixture) {
    let (kernel, before) = (f.kernel("rigid"), noise(256));
    let ask = |name, value: &mut [usize]| {
        let (size, value) = (size_of_val(value), value.as_mut_ptr().cast());
        ok!(urKernelGetGroupInfo(
            *kernel,
            f.device,
            name,
            size,
            value,
            null_mut()
        ));
    };
    let (mut group, mut local) = ([0; 3], [0]);
    ask(KernelGroupInfo::COMPILE_WORK_GROUP_SIZE, &mut group);
    ask(KernelGroupInfo::LOCAL_MEM_SIZE, &mut local);
    assert_eq!((group, local), ([32, 1, 1], [128]));

    let data = f.memory(Kind::Device, &before);
    f.queue
        .run(launch(*kernel, Grid::line(64), arguments![&data]));
    let mut expected = words(&before);
    expected.chunks_mut(32).for_each(<[_]>::reverse);
    assert_eq!(words(&data.bytes()), expected);
}

fn a_launch_that_the_shader_cannot_take_is_refused(f: &Fixture) {
    let (kernel, before) = (f.kernel("rigid"), noise(PAGE));
    let data = f.memory(Kind::Device, &before);
    for (status, grid) in [
        (
            Status::INVALID_WORK_GROUP_SIZE,
            Grid::new(&[], &[64], &[16]),
        ),
        (Status::UNSUPPORTED_FEATURE, Grid::new(&[32], &[64], &[32])),
    ] {
        f.queue
            .refuses(status, launch(*kernel, grid, arguments![&data]));
    }
    f.queue.finish();
    assert_bytes(&data.bytes(), &before);
}

fn failed_build_log(f: &Fixture, binary: &[u8]) -> String {
    let (program, mut log) = (f.unbuilt(binary, null()), [0u8; 1024]);
    gives!(
        PROGRAM_BUILD_FAILURE,
        urProgramBuild(*f.context, *program, null())
    );
    let (name, room, start) = (ProgramBuildInfo::LOG, log.len(), log.as_mut_ptr().cast());
    let size: usize = get!(urProgramGetBuildInfo(*program, f.device, name, room, start));
    String::from_utf8_lossy(&log[..size - 1]).into()
}

fn garbage_is_refused_with_its_reason(f: &Fixture) {
    let good = f.binary("rigid");
    let with_word = |index: usize, word: u32| {
        let mut binary = good.clone();
        binary[4 * index..][..4].copy_from_slice(&word.to_ne_bytes());
        binary
    };
    // A driver that cannot run SYCL kernels, such as an old lavapipe, is the first reason to tell.
    let as_kernel = match f.translates_spirv() {
        true => "OpenCL",
        false => "SYCL kernels need",
    };
    // Words 1 and 3 are the version and the bound, and word 6 is the first capability.
    for (binary, reason) in [
        (b"#version 450\nvoid main() {}\n".to_vec(), "not SPIR-V"),
        ([&good[..20], &noise(400)].concat(), "malformed"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        (with_word(1, 0x0002_0000), "SPIR-V 2.0"),
        (with_word(3, 4), "beyond the bound"),
        (with_word(6, 6), as_kernel),
        (with_word(6, 2), "capability Geometry"),
        (f.binary("bound"), "descriptor"),
    ] {
        let log = failed_build_log(f, &binary);
        assert!(log.contains(reason), "{reason:?} is not in {log:?}");
    }
    for size in (4..good.len()).step_by(4) {
        assert!(!failed_build_log(f, &good[..size]).is_empty());
    }
}
