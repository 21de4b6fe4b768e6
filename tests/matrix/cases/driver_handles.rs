//! A program that calls CUDA or HIP itself, with our handles and its own.

use super::driver::Driver;
use super::native::{buffer_from, native_command, owned, stream_of};
use crate::client::command::*;
use crate::client::*;

tests![
    work_on_an_exposed_stream_is_in_order,
    the_programs_streams_and_events_work_in_commands,
    an_exposed_pointer_and_the_host_stay_in_step,
    an_exposed_part_stays_in_step_too,
    a_signals_handles_outlast_their_replays,
    the_programs_memory_becomes_a_buffer,
    our_pool_is_never_taken_for_the_programs_memory,
    a_native_command_writes_its_buffers,
    the_primary_context_is_only_borrowed,
];

const SIZE: usize = 2 * MIB;

fn pointer(address: usize) -> Ptr {
    Ptr::NULL + address
}

fn work_on_an_exposed_stream_is_in_order(f: &Fixture) {
    let (driver, bytes) = (Driver::of(f), noise(SIZE));
    let memory = f.allocate(Kind::Device, SIZE);
    let start = memory.start.raw() as usize;
    // The first upload is deferred when the stream is fetched, and the second comes after.
    let mut stream = None;
    for byte in [1, 2] {
        f.queue.push(copy(memory.start, Ptr::of(&bytes), SIZE));
        let stream = *stream.get_or_insert_with(|| stream_of(*f.queue));
        driver.fill(stream, start, byte, SIZE);
        assert_repeats(&memory.bytes(), &[byte]);
    }

    let (pinned, stream) = (f.memory(Kind::Host, &bytes), stream_of(*f.queue));
    let waits: [&dyn Fn(); 3] = [
        &|| f.queue.finish(),
        &|| f.queue.submit(marker(), &[]).wait(),
        &|| eventually("the queue is empty", || f.queue.flag(QueueInfo::EMPTY)),
    ];
    for (wait, byte) in waits.into_iter().zip(3..) {
        driver.fill(stream, pinned.start.raw() as usize, byte, SIZE);
        wait();
        assert_repeats(pinned.start.view(SIZE), &[byte]);
    }
}

fn the_programs_streams_and_events_work_in_commands(f: &Fixture) {
    let (driver, memory) = (Driver::of(f), f.allocate(Kind::Device, SIZE));
    for is_native_handle_owned in [false, true] {
        let stream = driver.stream();
        let properties = QueueNativeProperties {
            is_native_handle_owned,
            ..Default::default()
        };
        let queue: Queue = Owned(get!(urQueueCreateWithNativeHandle(
            stream,
            *f.context,
            DeviceHandle::NULL,
            &properties
        )));
        assert_eq!(stream_of(*queue), stream);
        let ours = queue.submit(fill(memory.start, &[1], SIZE), &[]);
        driver.fill(stream, memory.start.raw() as usize, 2, SIZE);

        let native = driver.recorded_event(stream);
        let properties = EventNativeProperties {
            is_native_handle_owned,
            ..Default::default()
        };
        let event: Event = Owned(get!(urEventCreateWithNativeHandle(
            native,
            *f.context,
            &properties
        )));
        f.queue.submit(marker(), &[*event]).wait();
        assert!(event.is_complete());
        assert_eq!(native, get!(urEventGetNativeHandle(*event)));
        assert_repeats(&memory.bytes(), &[2]);

        drop((event, queue));
        if !is_native_handle_owned {
            driver.call(["cuEventDestroy_v2", "hipEventDestroy"], [native, 0, 0, 0]);
            driver.call(
                ["cuStreamDestroy_v2", "hipStreamDestroy"],
                [stream, 0, 0, 0],
            );
        }
        // An event keeps its queue, which must leave the destroyed stream alone.
        let native = get!(urEventGetNativeHandle(*ours));
        driver.call(["cuEventQuery", "hipEventQuery"], [native, 0, 0, 0]);
    }
}

fn an_exposed_pointer_and_the_host_stay_in_step(f: &Fixture) {
    let (driver, host) = (Driver::of(f), HostMemory::new(1, &noise(SIZE)));
    let (buffer, mut expected) = (f.buffer_over(&host), host.bytes().to_vec());
    let (start, stream): (usize, _) = (
        get!(urMemGetNativeHandle(*buffer, f.device)),
        stream_of(*f.queue),
    );
    for byte in [1, 2] {
        driver.fill(stream, start, byte, 10);
        expected[..10].fill(byte);
        let mapped = f.queue.map(&buffer, MapFlags::READ, 0, SIZE);
        assert_bytes(mapped.view(SIZE), &expected);
        f.queue.unmap(&buffer, mapped);
    }

    let (mapped, mut seen) = (f.queue.map(&buffer, MapFlags::WRITE, 20, 4), [0_u8; 4]);
    mapped.store(b"host");
    f.queue.unmap(&buffer, mapped);
    f.queue
        .run(copy(Ptr::of_mut(&mut seen), pointer(start + 20), 4));
    assert_eq!(&seen, b"host");

    driver.fill(stream, start, 3, SIZE);
    f.queue.finish();
    drop(buffer);
    assert_repeats(host.bytes(), &[3]);
}

fn an_exposed_part_stays_in_step_too(f: &Fixture) {
    let (driver, host) = (Driver::of(f), HostMemory::new(1, &noise(SIZE)));
    let (buffer, mut expected) = (f.buffer_over(&host), host.bytes().to_vec());
    let (part, mut seen) = (buffer.part(PAGE, PAGE), [0_u8; 4]);
    let start: usize = get!(urMemGetNativeHandle(*part, f.device));

    (host.start() + PAGE).store(b"host");
    f.queue.run(write(*part, 0, 4, host.start() + PAGE));
    f.queue.run(copy(Ptr::of_mut(&mut seen), pointer(start), 4));
    assert_eq!(&seen, b"host");

    let mapped = f.queue.map(&part, MapFlags::READ, 0, PAGE);
    f.queue.unmap(&part, mapped);
    driver.fill(stream_of(*f.queue), start, 3, PAGE);
    f.queue.finish();
    drop((part, buffer));
    expected[PAGE..][..PAGE].fill(3);
    assert_bytes(host.bytes(), &expected);
}

fn a_signals_handles_outlast_their_replays(f: &Fixture) {
    let (driver, buffer) = (Driver::of(f), f.buffer(&noise(PAGE)));
    let commands = f.command_buffer(Order::Linear);
    let signal = commands.append_between(fill_buffer(*buffer, 0, &[1], PAGE), &[]);
    commands.finalize();
    let mut handles = [(); 8].map(|()| -> usize {
        f.queue.run(commands.replay());
        get!(urEventGetNativeHandle(*signal))
    });
    handles.sort_unstable();
    assert!(handles.is_sorted_by(|a, b| a < b), "{handles:x?}");
    for handle in handles {
        driver.call(["cuEventQuery", "hipEventQuery"], [handle, 0, 0, 0]);
    }
}

fn the_programs_memory_becomes_a_buffer(f: &Fixture) {
    let (driver, bytes) = (Driver::of(f), noise(SIZE));
    let start = driver.memory(SIZE);
    let tail = buffer_from(f, pointer(start + PAGE), null());
    assert_eq!(tail.size(), SIZE - PAGE);
    f.queue.write(&tail, 0, &bytes[PAGE..]);
    drop(tail);
    let whole = buffer_from(f, pointer(start), owned!(MemNativeProperties));
    assert_eq!(
        start,
        get!(urMemGetNativeHandle(*whole, DeviceHandle::NULL))
    );
    assert_bytes(&f.queue.read(&whole)[PAGE..], &bytes[PAGE..]);
    drop(whole);
    gives!(
        INVALID_MEM_OBJECT,
        urMemBufferCreateWithNativeHandle(start, *f.context, null(), &mut MemHandle::default())
    );
}

fn our_pool_is_never_taken_for_the_programs_memory(f: &Fixture) {
    let (_, buffer) = (Driver::of(f), f.buffer(&noise(PAGE)));
    let start: usize = get!(urMemGetNativeHandle(*buffer, f.device));
    drop(buffer);
    gives!(
        INVALID_MEM_OBJECT,
        urMemBufferCreateWithNativeHandle(
            start,
            *f.context,
            owned!(MemNativeProperties),
            &mut MemHandle::default()
        )
    );
}

fn a_native_command_writes_its_buffers(f: &Fixture) {
    let (driver, host) = (Driver::of(f), HostMemory::new(1, &noise(SIZE)));
    let (buffer, mut expected) = (f.buffer_over(&host), host.bytes().to_vec());
    let part = buffer.part(PAGE, PAGE);
    let function = |queue| {
        let start = get!(urMemGetNativeHandle(*part, f.device));
        driver.fill(stream_of(queue), start, 7, 100);
    };
    let profiled = f.new_queue(QueueFlags::PROFILING_ENABLE);
    profiled.push(native_command(&[*part], &function));
    drop((part, buffer));
    expected[PAGE..][..100].fill(7);
    assert_bytes(host.bytes(), &expected);
}

fn the_primary_context_is_only_borrowed(f: &Fixture) {
    let driver = Driver::of(f);
    if !driver.is_cuda {
        return gives!(
            UNSUPPORTED_FEATURE,
            urContextGetNativeHandle(*f.context, &mut 0)
        );
    }
    let native = get!(urContextGetNativeHandle(*f.context));
    assert_eq!(native, driver.make(["cuCtxGetCurrent", ""], 0));
    let context: Owned<ContextHandle> = Owned(get!(urContextCreateWithNativeHandle(
        native,
        f.adapter,
        0,
        null(),
        null()
    )));
    assert_eq!(
        context.list::<DeviceHandle>(ContextInfo::DEVICES),
        [f.device]
    );
    gives!(
        UNSUPPORTED_FEATURE,
        urContextCreateWithNativeHandle(
            native,
            f.adapter,
            1,
            &f.device,
            owned!(ContextNativeProperties),
            &mut ContextHandle::default()
        )
    );
}
