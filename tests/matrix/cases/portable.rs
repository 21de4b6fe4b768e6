//! Programs from SPIR-V of the OpenCL flavour, which the adapter compiles.

mod fast_maths;
mod instructions;
mod ranges;
mod reports;

use std::ffi::CStr;

use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::{CALLER, COUNT, KERNELS, LIBRARY};

tests![
    build_from_il_or_say_why_not,
    constants_apply_to_the_next_build,
    linked_modules_keep_their_own_constants,
    a_missing_import_fails_the_link_by_name,
    a_kernel_keeps_the_shape_that_it_demands,
    local_memory_goes_only_where_it_is_declared,
    a_small_overrun_of_local_memory_is_borne,
    globals_are_found_by_name,
    bad_il_and_constants_are_refused,
    functions_have_no_addresses,
    a_kernel_that_cannot_be_translated_fails_alone,
];

/// Where libsycl brings SPIR-V, and the only platform that takes specialisation constants.
fn on_opencl_platform(f: &Fixture) -> Fixture {
    let platforms: Vec<PlatformHandle> = list!(urPlatformGet(f.adapter));
    let platform = *platforms.last().unwrap();
    let devices: Vec<DeviceHandle> = list!(urDeviceGet(platform, DeviceType::ALL));
    Fixture {
        platform,
        ..Fixture::over(&devices[..1])
    }
}

/// Skips the test unless the device can build and run SPIR-V.
fn module(f: &Fixture, il: &[u8]) -> Program {
    f.require_compiler();
    from_il(f, il)
}

pub fn from_il(f: &Fixture, il: &[u8]) -> Program {
    // It is misaligned, and gone before the build.
    let lent = HostMemory::new(1, il);
    Owned(get!(urProgramCreateWithIL(
        *f.context,
        lent.start().raw(),
        il.len(),
        null()
    )))
}

pub fn built(f: &Fixture, program: Program) -> Program {
    ok!(urProgramBuild(*f.context, *program, null()));
    program
}

/// Skips the test unless the device can build and run SPIR-V.
pub fn portable_kernel(f: &Fixture, il: &[u8], name: &str) -> Kernel {
    built(f, module(f, il)).kernel(name)
}

fn log(f: &Fixture, program: &Program) -> String {
    (**program, f.device).text(ProgramBuildInfo::LOG)
}

fn set(program: &Program, values: &[(u32, &[u8])]) -> Status {
    let raw = |&(id, value): &(u32, &[u8])| SpecializationConstantInfo {
        id,
        size: value.len(),
        p_value: first_or_null(value).cast(),
    };
    let raw: Vec<_> = values.iter().map(raw).collect();
    ur!(urProgramSetSpecializationConstants(
        **program,
        raw.len() as u32,
        raw.as_ptr()
    ))
}

/// The first two words after a kernel has written to zeros.
fn output(f: &Fixture, kernel: &Kernel) -> Vec<u32> {
    let memory = f.memory(Kind::Device, &[0; 8]);
    f.queue
        .push(launch(**kernel, Grid::line(64), arguments![&memory]));
    words(&memory.bytes())
}

fn build_from_il_or_say_why_not(f: &Fixture) {
    let program = from_il(f, KERNELS);
    assert_eq!(program.list::<u8>(ProgramInfo::IL), KERNELS);
    let obstacle = f.device.text(ext::DEVICE_INFO_COMPILER_DIAGNOSIS);
    assert_ne!(
        obstacle.is_empty(),
        f.device.text(ext::DEVICE_INFO_COMPILER).is_empty()
    );
    if !obstacle.is_empty() {
        gives!(
            PROGRAM_BUILD_FAILURE,
            urProgramBuild(*f.context, *program, null())
        );
        let reason = obstacle.trim_start_matches("this adapter");
        return assert!(log(f, &program).contains(reason), "{}", log(f, &program));
    }

    // Options are kept, and reach neither a shell nor the source.
    const OPTIONS: &CStr = c"-cl-fast-relaxed-math -Daxpb=0 \"; false # */\n-o /";
    let program = module(f, KERNELS);
    ok!(urProgramBuild(*f.context, *program, OPTIONS.as_ptr()));
    let kept = (*program, f.device).text(ProgramBuildInfo::OPTIONS);
    assert_eq!(kept.as_bytes(), OPTIONS.to_bytes());
    assert_eq!(
        program.text(ProgramInfo::KERNEL_NAMES),
        "axpb;flip;locate;echo;follow;churn;reverse"
    );
    assert!(f.device.text(DeviceInfo::IL_VERSION).contains("SPIR-V_1.4"));
    let bytes = noise(4 * 100_000);
    let memory = f.memory(Kind::Device, &bytes);
    f.queue.push(launch(
        *program.kernel("axpb"),
        Grid::line(100_000),
        arguments![&memory, &memory, 3, 5],
    ));
    assert_bytes(&memory.bytes(), &axpb(&bytes, 3, 5));
}

fn constants_apply_to_the_next_build(f: &Fixture) {
    let f = &on_opencl_platform(f);
    let program = built(f, module(f, LIBRARY));
    assert!(
        f.device
            .flag(DeviceInfo::PROGRAM_SET_SPECIALIZATION_CONSTANTS)
    );
    assert_eq!(set(&program, &[(0, &7u32.to_ne_bytes())]), Status::SUCCESS);
    let default = program.kernel("ask");
    let program = built(f, program);
    let seven = program.kernel("ask");
    assert_eq!(set(&program, &[(1, &[0])]), Status::SUCCESS);
    let program = built(f, program);
    let silent = program.kernel("ask");
    assert_eq!(
        [default, seven, silent].map(|kernel| output(f, &kernel)[0]),
        [20, 7, 0]
    );
    assert_eq!(program.list::<u8>(ProgramInfo::IL), LIBRARY);
}

fn linked_modules_keep_their_own_constants(f: &Fixture) {
    let f = &on_opencl_platform(f);
    let parts = [CALLER, LIBRARY].map(|il| module(f, il));
    for (part, value) in parts.iter().zip([1u32, 2]) {
        assert_eq!(set(part, &[(0, &value.to_ne_bytes())]), Status::SUCCESS);
        ok!(urProgramCompile(*f.context, **part, null()));
        assert_eq!(set(part, &[(0, &[9; 4])]), Status::SUCCESS);
    }
    let linked: Program = Owned(get!(urProgramLink(
        *f.context,
        2,
        [*parts[0], *parts[1]].as_ptr(),
        null()
    )));
    drop(parts);
    assert_eq!(output(f, &linked.kernel("both")), [1, 2]);

    let mut binary = vec![0u8; linked.info(ProgramInfo::BINARY_SIZES)];
    ok!(urProgramGetInfo(
        *linked,
        ProgramInfo::BINARIES,
        8,
        Ptr::of_mut(&mut [binary.as_mut_ptr()]).raw(),
        null_mut()
    ));
    let again = built(f, f.unbuilt(&binary, null()));
    assert_eq!(output(f, &again.kernel("both")), [1, 2]);
    assert_eq!(set(&again, &[(0, &[0; 4])]), Status::INVALID_PROGRAM);
    gives!(
        INVALID_BINARY,
        urProgramCreateWithBinary(
            *f.context,
            1,
            &mut { f.device },
            &mut (binary.len() - 1),
            &mut binary.as_ptr(),
            null(),
            &mut Default::default()
        )
    );
}

fn a_missing_import_fails_the_link_by_name(f: &Fixture) {
    let f = &on_opencl_platform(f);
    let (caller, mut failed) = (module(f, CALLER), ProgramHandle::NULL);
    ok!(urProgramCompile(*f.context, *caller, null()));
    gives!(
        PROGRAM_LINK_FAILURE,
        urProgramLink(*f.context, 1, &*caller, null(), &mut failed)
    );
    let log = log(f, &Owned(failed));
    assert!(
        log.contains("\"answer\"") && log.contains("\"both\""),
        "{log}"
    );
}

fn a_kernel_keeps_the_shape_that_it_demands(f: &Fixture) {
    let kernel = built(f, module(f, LIBRARY)).kernel("ask");
    let required: [usize; 3] = (*kernel, f.device).info(KernelGroupInfo::COMPILE_WORK_GROUP_SIZE);
    assert_eq!(required, [64, 1, 1]);
    let (query, mut size) = (KernelSubGroupInfo::SUB_GROUP_SIZE_INTEL, 0u32);
    ok!(urKernelGetSubGroupInfo(
        *kernel,
        f.device,
        query,
        4,
        (&raw mut size).cast(),
        null_mut()
    ));
    assert!(
        size == 8
            && f.device
                .list::<u32>(DeviceInfo::SUB_GROUP_SIZES_INTEL)
                .contains(&8)
    );
    let memory = f.allocate(Kind::Device, 4);
    f.queue.refuses(
        Status::INVALID_WORK_GROUP_SIZE,
        launch(*kernel, Grid::new(&[], &[64], &[32]), arguments![&memory]),
    );
}

fn local_memory_goes_only_where_it_is_declared(f: &Fixture) {
    let kernel = built(f, module(f, KERNELS)).kernel("reverse");
    let (memory, local) = (f.allocate(Kind::Device, 4), || Argument::Local(4));
    for arguments in [
        arguments![local(), local(), local()],
        arguments![&memory, local(), &memory],
    ] {
        f.queue.refuses(
            Status::INVALID_KERNEL_ARGUMENT_SIZE,
            launch(*kernel, Grid::line(1), arguments),
        );
    }
}

/// Programs come and go beside one that stays, and none is mistaken for another.
fn globals_are_found_by_name(f: &Fixture) {
    let kept = built(f, module(f, COUNT));
    f.queue
        .run(launch(*kept.kernel("count"), Grid::line(1), vec![]));
    for _ in 0..3 {
        let (program, mut values) = (built(f, module(f, COUNT)), [0u32; 3]);
        f.queue
            .push(launch(*program.kernel("count"), Grid::line(2), vec![]));
        f.queue.run(read_global(
            *program,
            c"counters",
            0,
            12,
            Ptr::of_mut(&mut values),
        ));
        assert_eq!(values, [101, 102, 102]);
    }
}

fn bad_il_and_constants_are_refused(f: &Fixture) {
    let f = &on_opencl_platform(f);
    let program = module(f, LIBRARY);
    let create = |il: *const u8, size| {
        ur!(urProgramCreateWithIL(
            *f.context,
            il.cast(),
            size,
            null(),
            &mut Default::default()
        ))
    };
    assert_eq!(create(null(), 4), Status::INVALID_NULL_POINTER);
    assert_eq!(create(LIBRARY.as_ptr(), 0), Status::INVALID_SIZE);
    assert_eq!(create(LIBRARY[1..].as_ptr(), 100), Status::INVALID_BINARY);
    for size in [4, 21, LIBRARY.len() / 2, LIBRARY.len() - 4] {
        case!("the first {size} bytes");
        let cut = from_il(f, &LIBRARY[..size]);
        gives!(
            PROGRAM_BUILD_FAILURE,
            urProgramBuild(*f.context, *cut, null())
        );
        assert!(!log(f, &cut).is_empty());
    }

    case!("constants");
    assert_eq!(set(&program, &[]), Status::INVALID_SIZE);
    assert_eq!(set(&program, &[(0, &[])]), Status::INVALID_VALUE);
    assert_eq!(set(&program, &[(0, &[1; 8])]), Status::INVALID_VALUE);
    assert_eq!(
        set(&program, &[(0, &[1; 4]), (2, &[1])]),
        Status::INVALID_SPEC_ID
    );
    assert_eq!(output(f, &built(f, program).kernel("ask"))[0], 20);
}

fn functions_have_no_addresses(f: &Fixture) {
    let program = built(f, module(f, COUNT));
    let ask = |name: &CStr| {
        ur!(urProgramGetFunctionPointer(
            f.device,
            *program,
            name.as_ptr(),
            &mut null_mut()
        ))
    };
    assert_eq!(ask(c"count"), Status::FUNCTION_ADDRESS_NOT_AVAILABLE);
    assert_eq!(ask(c"absent"), Status::INVALID_KERNEL_NAME);
}

fn a_small_overrun_of_local_memory_is_borne(f: &Fixture) {
    let (kernel, bytes) = (built(f, module(f, KERNELS)).kernel("reverse"), noise(4096));
    let memory = f.memory(Kind::Device, &bytes);
    let (whole, short) = (Argument::Local(4096), Argument::Local(4));
    f.queue.push(launch(
        *kernel,
        Grid::new(&[], &[1024], &[1024]),
        arguments![&memory, whole, short],
    ));
    let data = words(&bytes);
    let expected = data
        .iter()
        .zip(data.iter().rev())
        .map(|(own, mirror)| own.wrapping_mul(3).wrapping_add(*mirror));
    assert_eq!(words(&memory.bytes()), Vec::from_iter(expected));
}

fn a_kernel_that_cannot_be_translated_fails_alone(f: &Fixture) {
    let il = kernel_cases::assemble(
        r#"EntryPoint 6 %pipe "pipe"; Define %pipe void %p=global*u32
        %a: %x = ReadPipe u32 %p %p 4:u32 4:u32; Return; FunctionEnd
        EntryPoint 6 %plain "plain"; Define %plain void %out=global*u32
        %b: Store %out 7:u32; Return; FunctionEnd"#,
    );
    let program = built(f, module(f, &il));
    assert_eq!(output(f, &program.kernel("plain")), [7, 0]);
    let log = log(f, &program);
    assert!(
        log.contains("\"pipe\"") && log.contains("OpReadPipe"),
        "{log}"
    );
    gives!(
        PROGRAM_BUILD_FAILURE,
        urKernelCreate(*program, c"pipe".as_ptr(), &mut Default::default())
    );
}
