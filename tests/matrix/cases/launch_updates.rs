//! Changing a launch in a finalized command buffer.

use super::launches::{assert_located, reversed};
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![
    change_arguments_of_every_kind,
    change_the_grid,
    change_local_memory,
    change_the_kernel,
    leave_queued_replays_alone,
    are_all_made_or_none,
    need_an_updatable_finalized_buffer,
];

#[derive(Default)]
pub struct Update {
    command: ExpCommandBufferCommandHandle,
    kernel: KernelHandle,
    /// With no sizes, the old one-dimensional grid stays.
    grid: Grid,
    arguments: Vec<(u32, Argument)>,
}

impl Update {
    pub fn of(command: ExpCommandBufferCommandHandle, arguments: Vec<(u32, Argument)>) -> Self {
        Self {
            command,
            arguments,
            ..Default::default()
        }
    }
}

#[derive(Default)]
struct Lists {
    buffers: Vec<ExpCommandBufferUpdateMemobjArgDesc>,
    pointers: Vec<ExpCommandBufferUpdatePointerArgDesc>,
    values: Vec<ExpCommandBufferUpdateValueArgDesc>,
}

impl Lists {
    fn of(update: &Update) -> Self {
        let mut lists = Self::default();
        for &(arg_index, ref argument) in &update.arguments {
            let value = |arg_size, p_new_value_arg| ExpCommandBufferUpdateValueArgDesc {
                arg_index,
                arg_size,
                p_new_value_arg,
                ..Default::default()
            };
            match argument {
                Argument::Sampler(_) => unreachable!("an update cannot give a sampler"),
                Argument::Value(bytes) => {
                    lists.values.push(value(bytes.len(), bytes.as_ptr().cast()))
                }
                Argument::Local(size) => lists.values.push(value(*size, null())),
                Argument::Pointer(pointer) => {
                    lists.pointers.push(ExpCommandBufferUpdatePointerArgDesc {
                        arg_index,
                        p_new_pointer_arg: std::ptr::from_ref(pointer).cast(),
                        ..Default::default()
                    })
                }
                Argument::Buffer(handle, _) => {
                    lists.buffers.push(ExpCommandBufferUpdateMemobjArgDesc {
                        arg_index,
                        h_new_mem_obj_arg: *handle,
                        ..Default::default()
                    })
                }
            }
        }
        lists
    }
}

#[track_caller]
pub fn apply(status: Status, buffer: &CommandBuffer, updates: &[Update]) {
    let lists: Vec<_> = updates.iter().map(Lists::of).collect();
    let describe = |(update, lists): (&Update, &Lists)| {
        let (dimensions, [offset, global, group]) = update.grid.raw();
        ExpCommandBufferUpdateKernelLaunchDesc {
            h_command: update.command,
            h_new_kernel: update.kernel,
            num_new_mem_obj_args: lists.buffers.len() as u32,
            num_new_pointer_args: lists.pointers.len() as u32,
            num_new_value_args: lists.values.len() as u32,
            new_work_dim: dimensions.max(1),
            p_new_mem_obj_arg_list: first_or_null(&lists.buffers),
            p_new_pointer_arg_list: first_or_null(&lists.pointers),
            p_new_value_arg_list: first_or_null(&lists.values),
            p_new_global_work_offset: offset.cast_mut(),
            p_new_global_work_size: global.cast_mut(),
            p_new_local_work_size: group.cast_mut(),
            ..Default::default()
        }
    };
    let raw: Vec<_> = updates.iter().zip(&lists).map(describe).collect();
    let actual = ur!(urCommandBufferUpdateKernelLaunchExp(
        **buffer,
        raw.len() as u32,
        raw.as_ptr()
    ));
    check("the update", actual, status);
}

/// A finalized command buffer of one launch, and that launch's name.
pub fn updatable(f: &Fixture, launch: Command) -> (CommandBuffer, ExpCommandBufferCommandHandle) {
    let powers: DeviceCommandBufferUpdateCapabilityFlags = f
        .device
        .info(DeviceInfo::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP);
    assert!(powers.is_all());
    let buffer = f.command_buffer(Order::Updatable);
    let name = buffer.append_named(launch);
    buffer.finalize();
    (buffer, name)
}

fn change_arguments_of_every_kind(f: &Fixture) {
    let (kernel, [first, second]) = (f.kernel("axpb"), [256; 2].map(noise));
    let (source, other_source) = (f.memory(Kind::Device, &first), f.buffer(&second));
    let [target, other_target] = [256; 2].map(|size| f.allocate(Kind::Device, size));
    let (buffer, name) = updatable(
        f,
        launch(*kernel, Grid::line(64), arguments![&target, &source, 3, 1]),
    );
    f.queue.run(buffer.replay());

    let changes = vec![
        (3, 9.into()),
        (1, (&other_source).into()),
        (0, (&other_target).into()),
    ];
    apply(Status::SUCCESS, &buffer, &[Update::of(name, changes)]);
    f.queue.push(buffer.replay());
    assert_bytes(&target.bytes(), &axpb(&first, 3, 1));
    assert_bytes(&other_target.bytes(), &axpb(&second, 3, 9));
}

fn change_the_grid(f: &Fixture) {
    let (kernel, memory) = (f.kernel("locate"), f.allocate(Kind::Device, 24 * 210));
    let (buffer, command) = updatable(
        f,
        launch(*kernel, Grid::new(&[], &[8], &[4]), arguments![&memory]),
    );
    for grid in [
        Grid::new(&[], &[21], &[]),
        Grid::new(&[5], &[12], &[6]),
        Grid::new(&[1, 2, 3], &[6, 5, 7], &[2, 5, 1]),
    ] {
        case!("{grid:?}");
        apply(
            Status::SUCCESS,
            &buffer,
            &[Update {
                command,
                grid: grid.clone(),
                ..Default::default()
            }],
        );
        f.queue.push(fill(memory.start, &[0xFF], memory.size));
        f.queue.push(buffer.replay());
        assert_located(&memory.bytes(), &grid);
    }
}

fn change_local_memory(f: &Fixture) {
    let (kernel, bytes) = (f.kernel("reverse"), noise(512));
    let memory = f.memory(Kind::Device, &bytes);
    let arguments = arguments![&memory, Argument::Local(8), Argument::Local(8)];
    let (buffer, name) = updatable(f, launch(*kernel, Grid::new(&[], &[128], &[2]), arguments));
    let larger = Update::of(
        name,
        vec![(1, Argument::Local(256)), (2, Argument::Local(256))],
    );
    apply(
        Status::SUCCESS,
        &buffer,
        &[Update {
            grid: Grid::new(&[], &[128], &[64]),
            ..larger
        }],
    );
    f.queue.push(buffer.replay());
    assert_eq!(words(&memory.bytes()), reversed(&bytes, 64));
}

fn change_the_kernel(f: &Fixture) {
    let [first, second, stranger] = ["axpb", "flip", "flip"].map(|name| f.kernel(name));
    let (source, target) = (
        f.memory(Kind::Device, &6u32.to_ne_bytes()),
        f.allocate(Kind::Device, 4),
    );
    let arguments = arguments![&target, &source, 3, 8];
    let (buffer, command) = updatable(
        f,
        launch_or(*first, &[*second], Grid::line(1), arguments.clone()),
    );
    let to = |kernel| Update {
        kernel,
        ..Update::of(command, (0..).zip(arguments.clone()).collect())
    };
    apply(Status::INVALID_VALUE, &buffer, &[to(*stranger)]);
    for (kernel, expected) in [(*second, 6 ^ 3 ^ 8), (*first, 6 * 3 + 8)] {
        apply(Status::SUCCESS, &buffer, &[to(kernel)]);
        f.queue.push(buffer.replay());
        assert_eq!(words(&target.bytes()), [expected]);
    }
}

fn leave_queued_replays_alone(f: &Fixture) {
    let (kernel, memory) = (f.kernel("axpb"), f.memory(Kind::Device, &[0; 4]));
    let (buffer, name) = updatable(
        f,
        launch(*kernel, Grid::line(1), arguments![&memory, &memory, 10, 1]),
    );
    for digit in 2..=6 {
        f.queue.push(buffer.replay());
        apply(
            Status::SUCCESS,
            &buffer,
            &[Update::of(name, vec![(3, digit.into())])],
        );
    }
    assert_eq!(words(&memory.bytes()), [12345]);
}

fn are_all_made_or_none(f: &Fixture) {
    let (kernel, memory) = (f.kernel("axpb"), f.memory(Kind::Device, &[0; 4]));
    let append_digit = |digit| {
        launch(
            *kernel,
            Grid::line(1),
            arguments![&memory, &memory, 10, digit],
        )
    };
    let (buffer, (_other, foreign)) = (
        f.command_buffer(Order::Updatable),
        updatable(f, append_digit(0)),
    );
    let [first, second] = [1, 2].map(|digit| buffer.append_named(append_digit(digit)));
    let transfer = buffer.append_named(prefetch(memory.start, 4, UsmMigrationFlags::empty()));
    buffer.finalize();

    let digit = |name, digit: u32| Update::of(name, vec![(3, digit.into())]);
    for (status, bad) in [
        (Status::INVALID_NULL_HANDLE, digit(Default::default(), 9)),
        (
            Status::INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
            digit(foreign, 9),
        ),
        (
            Status::INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
            digit(transfer, 9),
        ),
        (
            Status::INVALID_KERNEL_ARGUMENT_INDEX,
            Update::of(second, vec![(5, 9.into())]),
        ),
        (
            Status::INVALID_KERNEL_ARGUMENT_SIZE,
            Update::of(second, vec![(3, Argument::Value(vec![9; 3]))]),
        ),
        (
            Status::INVALID_WORK_GROUP_SIZE,
            Update {
                grid: Grid::new(&[], &[5], &[2]),
                ..digit(second, 9)
            },
        ),
        (
            Status::INVALID_VALUE,
            Update {
                grid: Grid::new(&[], &[1, 1], &[]),
                ..digit(second, 9)
            },
        ),
    ] {
        apply(status, &buffer, &[digit(first, 9), bad]);
    }
    f.queue.push(buffer.replay());
    apply(
        Status::SUCCESS,
        &buffer,
        &[digit(second, 4), digit(first, 3)],
    );
    f.queue.push(buffer.replay());
    assert_eq!(words(&memory.bytes()), [1234]);
}

fn need_an_updatable_finalized_buffer(f: &Fixture) {
    let (kernel, memory) = (f.kernel("locate"), f.allocate(Kind::Device, 24));
    let buffer = f.command_buffer(Order::Updatable);
    let name = buffer.append_named(launch(*kernel, Grid::line(1), arguments![&memory]));
    apply(
        Status::INVALID_OPERATION,
        &buffer,
        &[Update::of(name, vec![])],
    );
    apply(
        Status::INVALID_OPERATION,
        &f.record([]),
        &[Update::of(name, vec![])],
    );
    buffer.finalize();
    apply(Status::INVALID_SIZE, &buffer, &[]);
    gives!(
        INVALID_OPERATION,
        urCommandBufferUpdateSignalEventExp(name, &mut Default::default())
    );
}
