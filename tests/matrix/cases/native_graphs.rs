//! Nodes that the program adds with the driver's own calls, as commands of a command buffer.

use std::ffi::c_void;

use super::driver::Driver;
use crate::client::command::*;
use crate::client::*;

tests![
    a_native_command_runs_between_its_neighbours,
    a_buffers_own_graph_runs_first,
    support_is_told_truthfully,
];

fn driver_with_graphs(f: &Fixture) -> Driver {
    if !f
        .device
        .flag(DeviceInfo::COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP)
    {
        skip!("the platform has no native graphs");
    }
    Driver::of(f)
}

/// Adds a node that fills a row of bytes.
fn add_fill(driver: &Driver, f: &Fixture, buffer: &CommandBuffer, to: Ptr, byte: u8, size: usize) {
    let graph: usize = get!(urCommandBufferGetNativeHandleExp(**buffer));
    // The drivers have the same six fields, in different orders.
    let (params, context) = match driver.is_cuda {
        true => (
            [to.0, 0, 1 << 32 | byte as usize, size, 1, 0],
            get!(urContextGetNativeHandle(*f.context)),
        ),
        false => ([to.0, 1, 1, 0, byte.into(), size], 0),
    };
    let mut node = 0usize;
    let arguments = [
        &raw mut node as usize,
        graph,
        0,
        0,
        params.as_ptr() as usize,
        context,
    ];
    driver.call(["cuGraphAddMemsetNode", "hipGraphAddMemsetNode"], arguments);
}

fn append_native(
    buffer: &CommandBuffer,
    child: &CommandBuffer,
    after: &[u32],
    function: &dyn Fn(),
) -> Result<u32, Status> {
    unsafe extern "C" fn call(function: *mut c_void) {
        // SAFETY: it is the reference below, and is called before the append returns.
        unsafe { (*function.cast::<&dyn Fn()>())() }
    }
    let (data, mut point) = ((&raw const function).cast_mut().cast(), 0);
    let (count, points) = (after.len() as u32, first_or_null(after));
    match ur!(urCommandBufferAppendNativeCommandExp(
        **buffer,
        Some(call),
        data,
        **child,
        count,
        points,
        &mut point
    )) {
        Status::SUCCESS => Ok(point),
        status => Err(status),
    }
}

fn a_native_command_runs_between_its_neighbours(f: &Fixture) {
    let driver = driver_with_graphs(f);
    let [first, second] = [(); 2].map(|()| f.allocate(Kind::Device, 2 * PAGE));
    let [buffer, child] = [Order::BySyncPoints; 2].map(|order| f.command_buffer(order));
    let filled = buffer.append(fill(first.start, &[1], 2 * PAGE), &[]);
    let add = || add_fill(&driver, f, &child, first.start, 2, PAGE);
    let native = append_native(&buffer, &child, &[filled], &add).expect("it is offered");
    drop(child);
    buffer.append(copy(second.start, first.start, 2 * PAGE), &[native]);
    buffer.finalize();
    for _ in 0..2 {
        second.store(&noise(2 * PAGE));
        f.queue.run(buffer.replay());
        assert_bytes(&second.bytes(), &[[2; PAGE], [1; PAGE]].concat());
    }
}

fn a_buffers_own_graph_runs_first(f: &Fixture) {
    let (driver, memory) = (
        driver_with_graphs(f),
        f.memory(Kind::Device, &noise(2 * PAGE)),
    );
    let buffer = f.command_buffer(Order::Linear);
    buffer.append(fill(memory.start, &[1], PAGE), &[]);
    add_fill(&driver, f, &buffer, memory.start, 2, 2 * PAGE);
    buffer.finalize();
    f.queue.run(buffer.replay());
    assert_bytes(&memory.bytes(), &[[1; PAGE], [2; PAGE]].concat());
}

fn support_is_told_truthfully(f: &Fixture) {
    let [buffer, child] = [Order::BySyncPoints; 2].map(|order| f.command_buffer(order));
    let refusal = |child, after| append_native(&buffer, child, after, &|| panic!("it was called"));
    if !f
        .device
        .flag(DeviceInfo::COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP)
    {
        gives!(
            UNSUPPORTED_FEATURE,
            urCommandBufferGetNativeHandleExp(*buffer, &mut 0)
        );
        return assert_eq!(refusal(&child, &[]), Err(Status::UNSUPPORTED_FEATURE));
    }
    assert_eq!(
        refusal(&buffer, &[]),
        Err(Status::INVALID_COMMAND_BUFFER_EXP)
    );
    assert_eq!(
        refusal(&child, &[7]),
        Err(Status::INVALID_COMMAND_BUFFER_SYNC_POINT_EXP)
    );
    assert_eq!(append_native(&buffer, &child, &[], &|| ()), Ok(0));
    buffer.finalize();
    assert_eq!(refusal(&child, &[]), Err(Status::INVALID_OPERATION));
}
