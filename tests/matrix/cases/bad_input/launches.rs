//! Bad programs, kernels and launches.

use super::UNKNOWN;
use crate::client::program::*;
use crate::client::*;

tests![
    programs_check_their_lists,
    launches_check_their_kernel_and_grid,
    launches_check_their_arguments,
    launches_check_their_local_memory
];

fn programs_check_their_lists(f: &Fixture) {
    let (context, mut out) = (*f.context, ProgramHandle::NULL);
    let (mut device, mut length, mut binary) = (f.device, 4, b"code".as_ptr());
    let (device, length, binary) = (&raw mut device, &raw mut length, &raw mut binary);
    gives!(
        INVALID_SIZE,
        urProgramCreateWithBinary(context, 0, device, length, binary, null(), &mut out)
    );
    gives!(
        INVALID_NULL_POINTER,
        urProgramCreateWithBinary(context, 1, null_mut(), length, binary, null(), &mut out)
    );
    gives!(
        INVALID_NULL_POINTER,
        urProgramCreateWithBinary(context, 1, device, null_mut(), binary, null(), &mut out)
    );
    gives!(
        INVALID_NULL_POINTER,
        urProgramCreateWithBinary(context, 1, device, length, null_mut(), null(), &mut out)
    );
    gives!(
        INVALID_NULL_POINTER,
        urProgramCreateWithBinary(context, 1, device, length, &mut null(), null(), &mut out)
    );
    let listless = ProgramProperties {
        count: 1,
        ..Default::default()
    };
    gives!(
        INVALID_NULL_POINTER,
        urProgramCreateWithBinary(context, 1, device, length, binary, &listless, &mut out)
    );
    assert!(out.is_null());

    let program = f.unbuilt(b"code", null());
    gives!(
        INVALID_CONTEXT,
        urProgramBuild(*Fixture::new().context, *program, null())
    );
    gives!(
        INVALID_PROGRAM,
        urProgramBuild(context, ProgramHandle(f.queue.0.0), null())
    );
    gives!(
        INVALID_NULL_POINTER,
        urKernelCreate(*program, null(), &mut Default::default())
    );
}

fn launches_check_their_kernel_and_grid(f: &Fixture) {
    let (kernel, foreign, bytes) = (
        f.kernel("locate"),
        Fixture::new().kernel("locate"),
        noise(PAGE),
    );
    let memory = f.memory(Kind::Device, &bytes);
    let on = |kernel, grid| launch(kernel, grid, arguments![&memory]);
    f.refuses(
        Status::INVALID_NULL_HANDLE,
        on(KernelHandle::NULL, Grid::line(1)),
    );
    f.refuses(
        Status::INVALID_KERNEL,
        on(KernelHandle(f.queue.0.0), Grid::line(1)),
    );
    f.refuses(Status::INVALID_CONTEXT, on(*foreign, Grid::line(1)));

    let largest: usize = (*kernel, f.device).info(KernelGroupInfo::WORK_GROUP_SIZE);
    let [widest, ..] = f.device.info::<[usize; 3]>(DeviceInfo::MAX_WORK_ITEM_SIZES);
    let [longest, ..]: [usize; 3] = (*kernel, f.device).info(KernelGroupInfo::GLOBAL_WORK_SIZE);
    let most_groups = longest / widest;
    for (status, grid) in [
        (Status::INVALID_NULL_POINTER, Grid::default()),
        (Status::INVALID_WORK_DIMENSION, Grid::new(&[], &[1; 4], &[])),
        (Status::INVALID_WORK_DIMENSION, Grid::new(&[], &[4, 0], &[])),
        (Status::INVALID_WORK_GROUP_SIZE, Grid::new(&[], &[4], &[0])),
        (Status::INVALID_WORK_GROUP_SIZE, Grid::new(&[], &[4], &[3])),
        (
            Status::INVALID_WORK_GROUP_SIZE,
            Grid::new(&[], &[largest, 2], &[largest, 2]),
        ),
        (
            Status::INVALID_WORK_GROUP_SIZE,
            Grid::new(&[], &[1 << 32; 2], &[1 << 32; 2]),
        ),
        (Status::INVALID_VALUE, Grid::new(&[usize::MAX], &[2], &[])),
        (
            Status::INVALID_VALUE,
            Grid::new(&[], &[most_groups + 1], &[1]),
        ),
    ] {
        case!("{grid:?}");
        f.refuses(status, on(*kernel, grid));
    }
    let own_alternative = launch_or(*kernel, &[*kernel], Grid::line(1), arguments![&memory]);
    own_alternative.expect_append(
        Status::INVALID_VALUE,
        Append::to(*f.command_buffer(Order::Updatable)),
    );
    assert_bytes(&memory.bytes(), &bytes);
}

fn launches_check_their_arguments(f: &Fixture) {
    let (kernel, bytes, foreign) = (f.kernel("axpb"), noise(4), Fixture::new().buffer(&[0; 4]));
    let memory = f.memory(Kind::Device, &bytes);
    let unknown_access = Argument::Buffer(*foreign, MemFlags::from_bits_retain(UNKNOWN));
    let wrong_kind = Argument::Buffer(MemHandle(f.queue.0.0), MemFlags::READ_WRITE);
    for (status, arguments) in [
        (
            Status::INVALID_KERNEL_ARGUMENT_INDEX,
            arguments![&memory, &memory, 1],
        ),
        (
            Status::INVALID_KERNEL_ARGUMENT_INDEX,
            arguments![&memory, &memory, 1, 2, 3],
        ),
        (
            Status::INVALID_KERNEL_ARGUMENT_SIZE,
            arguments![&memory, 0, 1, 2],
        ),
        (
            Status::INVALID_KERNEL_ARGUMENT_SIZE,
            arguments![&memory, &memory, &memory, 2],
        ),
        (
            Status::INVALID_KERNEL_ARGUMENT_SIZE,
            arguments![&memory, &memory, Argument::Value(vec![]), 2],
        ),
        (Status::INVALID_CONTEXT, arguments![&memory, &foreign, 1, 2]),
        (
            Status::INVALID_MEM_OBJECT,
            arguments![&memory, wrong_kind, 1, 2],
        ),
        (
            Status::INVALID_ENUMERATION,
            arguments![&memory, unknown_access, 1, 2],
        ),
    ] {
        f.refuses(status, launch(*kernel, Grid::line(1), arguments));
    }

    let good = arguments![&memory, &memory, 1, 2];
    let spoiled = |spoil: fn(&mut ExpKernelArgProperties)| {
        let mut raw = raw_arguments(&good);
        spoil(&mut raw[2]);
        let kernel = *kernel;
        command!(
            KERNEL_LAUNCH,
            urEnqueueKernelLaunchWithArgsExp(
                kernel,
                1,
                null(),
                &1,
                null(),
                4,
                raw.as_ptr(),
                null()
            )
        )
    };
    f.refuses(
        Status::INVALID_ENUMERATION,
        spoiled(|argument| argument.ty = ExpKernelArgType(UNKNOWN)),
    );
    f.refuses(
        Status::INVALID_KERNEL_ARGUMENT_INDEX,
        spoiled(|argument| argument.index = 7),
    );
    f.refuses(
        Status::INVALID_NULL_POINTER,
        spoiled(|argument| argument.value = Default::default()),
    );
    assert_bytes(&memory.bytes(), &bytes);
}

fn launches_check_their_local_memory(f: &Fixture) {
    let (kernel, bytes) = (f.kernel("reverse"), noise(4));
    let memory = f.memory(Kind::Device, &bytes);
    let most = f.device.info::<u64>(DeviceInfo::LOCAL_MEM_SIZE) as usize;
    for (status, size) in [
        (Status::INVALID_KERNEL_ARGUMENT_SIZE, 0),
        (Status::OUT_OF_RESOURCES, most),
        (Status::OUT_OF_RESOURCES, usize::MAX),
    ] {
        f.refuses(
            status,
            launch(
                *kernel,
                Grid::line(1),
                arguments![&memory, Argument::Local(size), Argument::Local(4)],
            ),
        );
    }
    assert_bytes(&memory.bytes(), &bytes);
}
