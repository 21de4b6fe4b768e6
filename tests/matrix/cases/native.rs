//! Native handles on every platform, and native commands.

use std::cell::Cell;
use std::ffi::c_void;

use super::images::{RGBA8, desc};
use crate::client::command::*;
use crate::client::*;

tests![
    handles_come_back_as_the_same_objects,
    a_handle_of_another_context_is_refused,
    no_event_is_an_event_that_has_ended,
    usm_becomes_a_buffer,
    usm_becomes_a_buffer_of_two_devices,
    owned_usm_is_freed_with_its_buffer,
    what_is_no_memory_is_refused,
    an_image_comes_back_only_as_itself,
    a_native_command_runs_in_its_turn_before_the_call_returns,
    bad_native_commands_are_refused,
];

/// Native properties that give the handle away.
macro_rules! owned {
    ($properties:ident) => {
        &$properties {
            is_native_handle_owned: true,
            ..Default::default()
        }
    };
}
pub(super) use owned;

pub fn native_command<'a>(
    memory: &'a [MemHandle],
    function: &'a dyn Fn(QueueHandle),
) -> Command<'a> {
    unsafe extern "C" fn run(queue: QueueHandle, function: *mut c_void) {
        // SAFETY: the enqueue, whose local this is, has not returned.
        let function = unsafe { *function.cast::<&dyn Fn(QueueHandle)>() };
        function(queue);
    }
    command!(
        ENQUEUE_NATIVE_EXP,
        urEnqueueNativeCommandExp(
            Some(run),
            (&raw const function).cast_mut().cast(),
            memory.len() as u32,
            first_or_null(memory),
            null()
        )
    )
}

pub fn stream_of(queue: QueueHandle) -> NativeHandle {
    get!(urQueueGetNativeHandle(queue, null_mut()))
}

pub fn buffer_from(f: &Fixture, start: Ptr, properties: *const MemNativeProperties) -> Buffer {
    let native = start.raw() as NativeHandle;
    Owned(get!(urMemBufferCreateWithNativeHandle(
        native, *f.context, properties
    )))
}

fn handles_come_back_as_the_same_objects(f: &Fixture) {
    let native = get!(urDeviceGetNativeHandle(f.device));
    let device: DeviceHandle = get!(urDeviceCreateWithNativeHandle(native, f.adapter, null()));
    assert_eq!(device, f.device);

    let (context, native) = (*f.context, stream_of(*f.queue));
    for device in [f.device, DeviceHandle::NULL] {
        let queue: Queue = Owned(get!(urQueueCreateWithNativeHandle(
            native,
            context,
            device,
            null()
        )));
        assert_eq!((*queue, queue.references()), (*f.queue, 2));
    }

    let (bytes, event) = (noise(PAGE), f.queue.submit(marker(), &[]));
    let native = get!(urEventGetNativeHandle(*event));
    event.wait();
    assert_eq!(native, get!(urEventGetNativeHandle(*event)));
    let again: Event = Owned(get!(urEventCreateWithNativeHandle(native, context, null())));
    assert_eq!(*again, *event);

    let buffer = f.buffer(&bytes);
    let native = get!(urMemGetNativeHandle(*buffer, f.device));
    let again = Owned(get!(urMemBufferCreateWithNativeHandle(
        native,
        context,
        null()
    )));
    drop(buffer);
    assert_bytes(&f.queue.read(&again), &bytes);
}

fn a_handle_of_another_context_is_refused(f: &Fixture) {
    let (other, buffer) = (Fixture::new(), f.buffer(&noise(PAGE)));
    let (context, event) = (*other.context, f.queue.submit(marker(), &[]));
    let native = stream_of(*f.queue);
    gives!(
        INVALID_CONTEXT,
        urQueueCreateWithNativeHandle(
            native,
            context,
            f.device,
            owned!(QueueNativeProperties),
            &mut QueueHandle::default()
        )
    );
    let native = get!(urEventGetNativeHandle(*event));
    gives!(
        INVALID_CONTEXT,
        urEventCreateWithNativeHandle(
            native,
            context,
            owned!(EventNativeProperties),
            &mut EventHandle::default()
        )
    );
    let usm = f.allocate(Kind::Device, PAGE);
    for native in [
        get!(urMemGetNativeHandle(*buffer, f.device)),
        usm.start.raw() as NativeHandle,
    ] {
        gives!(
            INVALID_CONTEXT,
            urMemBufferCreateWithNativeHandle(
                native,
                context,
                owned!(MemNativeProperties),
                &mut MemHandle::default()
            )
        );
    }
    assert_eq!(
        [
            f.queue.references(),
            event.references(),
            buffer.references()
        ],
        [1; 3]
    );
}

fn no_event_is_an_event_that_has_ended(f: &Fixture) {
    let event: Event = Owned(get!(urEventCreateWithNativeHandle(0, *f.context, null())));
    assert!(event.is_complete());
    assert_eq!(
        event.info::<QueueHandle>(EventInfo::COMMAND_QUEUE),
        QueueHandle::NULL
    );
    assert_eq!(event.info::<ContextHandle>(EventInfo::CONTEXT), *f.context);
    f.queue.submit(marker(), &[*event]).wait();
}

fn usm_becomes_a_buffer(f: &Fixture) {
    let last = f
        .context
        .list(ContextInfo::DEVICES)
        .pop()
        .expect("a device");
    let queue = f.queue_on(last, QueueFlags::empty());
    for kind in f.usm_kinds() {
        case!("{kind:?}");
        let mut bytes = noise(2 * PAGE);
        let memory = f.memory(kind, &bytes);
        let buffer = buffer_from(f, memory.start + PAGE, null());
        assert_bytes(&queue.read(&buffer), &bytes[PAGE..]);
        queue.write(&buffer, 3, b"moved");
        drop(buffer);
        bytes[PAGE + 3..][..5].copy_from_slice(b"moved");
        assert_bytes(&memory.bytes(), &bytes);
    }
}

fn usm_becomes_a_buffer_of_two_devices(f: &Fixture) {
    let devices = f.two_devices();
    usm_becomes_a_buffer(&Fixture::over(&[*devices[0], *devices[1]]));
}

fn owned_usm_is_freed_with_its_buffer(f: &Fixture) {
    let memory = f.allocate(Kind::Device, PAGE);
    let start = memory.start;
    gives!(
        INVALID_VALUE,
        urMemBufferCreateWithNativeHandle(
            (start + 8).raw() as NativeHandle,
            *f.context,
            owned!(MemNativeProperties),
            &mut MemHandle::default()
        )
    );
    let buffers = [(); 2].map(|()| buffer_from(f, start, owned!(MemNativeProperties)));
    std::mem::forget(memory);
    let kind = || (*f.context, start).info::<UsmType>(UsmAllocInfo::TYPE);
    for buffer in buffers {
        assert_eq!(kind(), UsmType::DEVICE);
        drop(buffer);
    }
    assert_eq!(kind(), UsmType::UNKNOWN);
}

fn what_is_no_memory_is_refused(f: &Fixture) {
    let heap = [0u8; 64];
    for native in [0, 8, heap.as_ptr() as NativeHandle] {
        gives!(
            INVALID_MEM_OBJECT,
            urMemBufferCreateWithNativeHandle(
                native,
                *f.context,
                null(),
                &mut MemHandle::default()
            )
        );
    }
    gives!(
        INVALID_DEVICE,
        urDeviceCreateWithNativeHandle(999, f.adapter, null(), &mut DeviceHandle::default())
    );
    gives!(
        INVALID_CONTEXT,
        urContextCreateWithNativeHandle(
            0,
            f.adapter,
            1,
            &f.device,
            null(),
            &mut ContextHandle::default()
        )
    );
}

fn an_image_comes_back_only_as_itself(f: &Fixture) {
    let [small, large] = [4, 64].map(|side| desc(MemType::IMAGE2D, [side, side, 1]));
    let (context, flags) = (*f.context, MemFlags::READ_WRITE);
    let image: Buffer = Owned(get!(urMemImageCreate(
        context,
        flags,
        &RGBA8,
        &small,
        null_mut()
    )));
    let native = get!(urMemGetNativeHandle(*image, f.device));
    let again: Buffer = Owned(get!(urMemImageCreateWithNativeHandle(
        native,
        context,
        &RGBA8,
        &small,
        null()
    )));
    assert_eq!(*again, *image);
    let out = &mut MemHandle::default();
    gives!(
        INVALID_IMAGE_FORMAT_DESCRIPTOR,
        urMemImageCreateWithNativeHandle(native, context, &RGBA8, &large, null(), out)
    );
    gives!(
        INVALID_MEM_OBJECT,
        urMemBufferCreateWithNativeHandle(native, context, null(), out)
    );

    let usm = f.allocate(Kind::Device, PAGE);
    let native = usm.start.raw() as NativeHandle;
    gives!(
        INVALID_IMAGE_SIZE,
        urMemImageCreateWithNativeHandle(native, context, &RGBA8, &large, null(), out)
    );
    let over: Buffer = Owned(get!(urMemImageCreateWithNativeHandle(
        native,
        context,
        &RGBA8,
        &small,
        null()
    )));
    assert_eq!(over.size(), 64);
}

fn a_native_command_runs_in_its_turn_before_the_call_returns(f: &Fixture) {
    assert!(
        f.device
            .flag(DeviceInfo::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP)
    );
    let (buffer, gate) = (f.buffer(&noise(PAGE)), f.queue.gate());
    let (memory, runs) = ([*buffer], Cell::new(0));
    let function = |queue| {
        assert!(queue == *f.queue && gate.event.is_complete());
        let pointer: NativeHandle = get!(urMemGetNativeHandle(*buffer, f.device));
        assert!(stream_of(queue) != 0 && pointer != 0);
        runs.set(runs.get() + 1);
    };
    gate.open_during(|| f.queue.push(native_command(&memory, &function)));
    assert_eq!(runs.get(), 1);
    f.queue
        .submit(native_command(&memory, &function), &[])
        .wait();
    assert_eq!(runs.get(), 2);
}

fn bad_native_commands_are_refused(f: &Fixture) {
    let (other, never) = (Fixture::new(), |_| panic!("a refused command ran"));
    let foreign = other.buffer(&noise(PAGE));
    f.queue
        .refuses(Status::INVALID_CONTEXT, native_command(&[*foreign], &never));
    f.queue.refuses(
        Status::INVALID_NULL_HANDLE,
        native_command(&[MemHandle::NULL], &never),
    );
    let nothing = command!(
        ENQUEUE_NATIVE_EXP,
        urEnqueueNativeCommandExp(None, null_mut(), 0, null(), null())
    );
    f.queue.refuses(Status::INVALID_NULL_POINTER, nothing);
    let nested = |_| {
        f.queue
            .refuses(Status::INVALID_OPERATION, native_command(&[], &never))
    };
    f.queue.run(native_command(&[], &nested));
}
