//! Null handles, handles of the wrong kind or of another context, and bad wait lists.

use std::ffi::c_void;

use crate::cases::scene::Scene;
use crate::client::command::*;
use crate::client::*;

tests![
    commands_check_their_queue,
    commands_check_their_buffers,
    commands_check_their_wait_list,
    commands_refuse_device_memory_of_another_context,
    commands_refuse_null_pointers,
    counts_and_queries_check_their_handle,
    other_calls_check_their_handles,
    a_device_must_belong_to_the_context,
    only_live_allocations_are_freed,
    only_live_maps_are_unmapped,
    the_last_error_names_the_call_and_the_value,
];

fn commands_check_their_queue(f: &Fixture) {
    let scene = Scene::new(f);
    for command in scene.commands() {
        command.expect_refusal(Status::INVALID_NULL_HANDLE, Call::on(QueueHandle::NULL));
        command.expect_refusal(Status::INVALID_QUEUE, Call::on(QueueHandle(f.context.0.0)));
    }
    scene.assert_untouched();
}

fn commands_check_their_buffers(f: &Fixture) {
    let (scene, other) = (Scene::new(f), Fixture::new());
    let foreign = Scene::new(&other);
    for (buffer, status) in [
        (MemHandle::NULL, Status::INVALID_NULL_HANDLE),
        (MemHandle(f.queue.0.0), Status::INVALID_MEM_OBJECT),
        (*foreign.buffer, Status::INVALID_CONTEXT),
    ] {
        scene
            .commands_on(buffer)
            .into_iter()
            .for_each(|command| f.refuses(status, command));
    }
    scene.assert_untouched();
    foreign.assert_untouched();
}

fn commands_check_their_wait_list(f: &Fixture) {
    let (scene, other) = (Scene::new(f), Fixture::new());
    let (good, foreign) = (
        f.queue.submit(marker(), &[]),
        other.queue.submit(marker(), &[]),
    );
    let call = Call::on(*f.queue);
    for command in scene
        .commands()
        .iter()
        .filter(|command| command.has_wait_list())
    {
        let bad_list = |call| command.expect_refusal(Status::INVALID_EVENT_WAIT_LIST, call);
        bad_list(Call { count: 1, ..call });
        bad_list(Call {
            waits: &good.0,
            ..call
        });
        bad_list(call.after(&[*good, EventHandle::NULL]));
        bad_list(call.after(&[*good, EventHandle(f.queue.0.0)]));
        command.expect_refusal(Status::INVALID_CONTEXT, call.after(&[*good, *foreign]));
    }
    assert_eq!(good.references(), 1);
    scene.assert_untouched();
    // The refused unmaps left their map alive.
    scene
        .commands()
        .into_iter()
        .for_each(|command| f.queue.run(command));
}

/// Every way for a command to name `pointer` as USM.
fn commands_at(scene: &Scene, pointer: Ptr) -> Vec<Command<'static>> {
    let good = scene.usm.start;
    vec![
        copy(pointer, good, 64),
        copy(good, pointer, 64),
        copy_2d(pointer, 16, good, 16, [8, 4]),
        copy_2d(good, 16, pointer, 16, [8, 4]),
        fill(pointer, &[1], 64),
        fill_2d(pointer, 16, &[1], [8, 4]),
        prefetch(pointer, 64, UsmMigrationFlags::HOST_TO_DEVICE),
        advise(pointer, 64, UsmAdviceFlags::DEFAULT),
        read(*scene.buffer, 0, 64, pointer),
        write(*scene.buffer, 0, 64, pointer),
        read_rect(
            *scene.buffer,
            Rect::PACKED,
            pointer,
            Rect::PACKED,
            [8, 4, 1],
        ),
        write_rect(
            *scene.buffer,
            Rect::PACKED,
            pointer,
            Rect::PACKED,
            [8, 4, 1],
        ),
    ]
}

fn commands_refuse_device_memory_of_another_context(f: &Fixture) {
    let (scene, other) = (Scene::new(f), Fixture::new());
    let foreign = Scene::new(&other);
    for command in commands_at(&scene, foreign.usm.start + 1) {
        f.refuses(Status::INVALID_CONTEXT, command);
    }
    scene.assert_untouched();
    foreign.assert_untouched();
}

fn commands_refuse_null_pointers(f: &Fixture) {
    let scene = Scene::new(f);
    let (buffer, usm) = (*scene.buffer, scene.usm.start.raw());
    let others = [
        unmap(buffer, Ptr::NULL),
        command!(USM_FILL, urEnqueueUSMFill(usm, 1, null(), 64)),
        command!(USM_FILL_2D, urEnqueueUSMFill2D(usm, 16, 1, null(), 8, 4)),
        command!(
            MEM_BUFFER_FILL,
            urEnqueueMemBufferFill(buffer, null(), 1, 0, 64)
        ),
        command!(
            HOST_TASK_EXP,
            urEnqueueHostTaskExp(None, null_mut(), null())
        ),
    ];
    for command in commands_at(&scene, Ptr::NULL).into_iter().chain(others) {
        f.refuses(Status::INVALID_NULL_POINTER, command);
    }
    gives!(
        INVALID_NULL_POINTER,
        urEnqueueMemBufferMap(
            *f.queue,
            buffer,
            true,
            MapFlags::READ,
            0,
            64,
            0,
            null(),
            null_mut(),
            null_mut()
        )
    );
    scene.assert_untouched();
}

fn counts_and_queries_check_their_handle(f: &Fixture) {
    #[track_caller]
    fn refuse<H: Counted>(make: fn(*mut c_void) -> H, other_kind: *mut c_void, wrong_kind: Status) {
        for (handle, status) in [
            (make(null_mut()), Status::INVALID_NULL_HANDLE),
            (make(other_kind), wrong_kind),
        ] {
            assert_eq!(
                [
                    handle.retain(),
                    handle.release(),
                    handle.query(H::COUNT, 0, null_mut(), &mut 0)
                ],
                [status; 3]
            );
        }
    }
    let (queue, context) = (f.queue.0.0, f.context.0.0);
    refuse(AdapterHandle, queue, Status::INVALID_ARGUMENT);
    refuse(DeviceHandle, queue, Status::INVALID_DEVICE);
    refuse(ContextHandle, queue, Status::INVALID_CONTEXT);
    refuse(QueueHandle, context, Status::INVALID_QUEUE);
    refuse(EventHandle, queue, Status::INVALID_EVENT);
    refuse(MemHandle, queue, Status::INVALID_MEM_OBJECT);
    refuse(UsmPoolHandle, queue, Status::INVALID_ARGUMENT);
    assert_eq!([f.queue.references(), f.context.references()], [1, 1]);
}

fn other_calls_check_their_handles(f: &Fixture) {
    unsafe extern "C" fn never(_: EventHandle, _: ExecutionInfo, _: *mut c_void) {
        panic!("a refused callback ran");
    }
    let (memory, other_kind) = (
        f.allocate(Kind::Device, 8),
        f.new_pool(UsmPoolFlags::empty()),
    );
    let (start, region) = (
        memory.start.raw(),
        BufferRegion {
            size: 1,
            ..Default::default()
        },
    );
    let (access, no_pool) = (MemFlags::READ_WRITE, UsmPoolHandle::NULL);
    for bad in [null_mut(), other_kind.0.0] {
        macro_rules! refuses {
            ($status:ident, $($call:tt)+) => {
                if bad.is_null() { gives!(INVALID_NULL_HANDLE, $($call)+) } else { gives!($status, $($call)+) }
            };
        }
        let (platform, device, context) =
            (PlatformHandle(bad), DeviceHandle(bad), ContextHandle(bad));
        refuses!(
            INVALID_ARGUMENT,
            urPlatformGet(AdapterHandle(bad), 0, null_mut(), &mut 0)
        );
        refuses!(
            INVALID_PLATFORM,
            urPlatformGetInfo(platform, PlatformInfo::NAME, 0, null_mut(), &mut 0)
        );
        refuses!(
            INVALID_PLATFORM,
            urDeviceGet(platform, DeviceType::ALL, 0, null_mut(), &mut 0)
        );
        refuses!(
            INVALID_DEVICE,
            urDeviceGetGlobalTimestamps(device, &mut 0, &mut 0)
        );
        refuses!(
            INVALID_DEVICE,
            urContextCreate(
                2,
                [f.device, device].as_ptr(),
                null(),
                &mut Default::default()
            )
        );
        refuses!(
            INVALID_DEVICE,
            urQueueCreate(*f.context, device, null(), &mut Default::default())
        );
        refuses!(
            INVALID_DEVICE,
            urUSMDeviceAlloc(*f.context, device, null(), no_pool, 8, &mut null_mut())
        );
        refuses!(
            INVALID_CONTEXT,
            urQueueCreate(context, f.device, null(), &mut Default::default())
        );
        refuses!(
            INVALID_CONTEXT,
            urMemBufferCreate(context, access, 8, null(), &mut Default::default())
        );
        refuses!(
            INVALID_CONTEXT,
            urUSMHostAlloc(context, null(), no_pool, 8, &mut null_mut())
        );
        refuses!(
            INVALID_CONTEXT,
            urUSMSharedAlloc(context, f.device, null(), no_pool, 8, &mut null_mut())
        );
        refuses!(
            INVALID_CONTEXT,
            urUSMPoolCreate(context, &mut Default::default(), &mut Default::default())
        );
        refuses!(
            INVALID_CONTEXT,
            urUSMGetMemAllocInfo(context, start, UsmAllocInfo::TYPE, 0, null_mut(), &mut 0)
        );
        refuses!(INVALID_CONTEXT, urUSMFree(context, start));
        refuses!(INVALID_QUEUE, urQueueFinish(QueueHandle(bad)));
        refuses!(INVALID_QUEUE, urQueueFlush(QueueHandle(bad)));
        refuses!(
            INVALID_EVENT,
            urEventSetCallback(
                EventHandle(bad),
                ExecutionInfo::COMPLETE,
                Some(never),
                null_mut()
            )
        );
        refuses!(
            INVALID_MEM_OBJECT,
            urMemBufferPartition(
                MemHandle(bad),
                access,
                BufferCreateType::REGION,
                &region,
                &mut Default::default()
            )
        );
    }
    gives!(INVALID_EVENT, urEventWait(1, &EventHandle(other_kind.0.0)));
    gives!(INVALID_VALUE, urEventWait(0, &EventHandle::NULL));
    gives!(INVALID_NULL_POINTER, urEventWait(1, null()));

    let event = f.queue.submit(marker(), &[]);
    gives!(
        INVALID_NULL_POINTER,
        urEventSetCallback(*event, ExecutionInfo::COMPLETE, None, null_mut())
    );
    gives!(
        UNSUPPORTED_ENUMERATION,
        urEventSetCallback(*event, ExecutionInfo::QUEUED, Some(never), null_mut())
    );
    gives!(
        INVALID_ENUMERATION,
        urEventSetCallback(
            *event,
            ExecutionInfo(super::UNKNOWN),
            Some(never),
            null_mut()
        )
    );
    assert_eq!(other_kind.references(), 1);
}

fn a_device_must_belong_to_the_context(f: &Fixture) {
    let [inside, outside] = f.two_devices();
    let context = Fixture::over(&[*inside]).context;
    gives!(
        INVALID_DEVICE,
        urQueueCreate(*context, *outside, null(), &mut Default::default())
    );
    gives!(
        INVALID_DEVICE,
        urUSMDeviceAlloc(
            *context,
            *outside,
            null(),
            UsmPoolHandle::NULL,
            8,
            &mut null_mut()
        )
    );
    gives!(
        INVALID_DEVICE,
        urUSMSharedAlloc(
            *context,
            *outside,
            null(),
            UsmPoolHandle::NULL,
            8,
            &mut null_mut()
        )
    );
}

fn only_live_allocations_are_freed(f: &Fixture) {
    let (other, heap) = (Fixture::new(), noise(100));
    gives!(INVALID_NULL_POINTER, urUSMFree(*f.context, null_mut()));
    for kind in f.usm_kinds() {
        let (live, theirs) = (f.memory(kind, &heap), other.memory(kind, &heap));
        let freed = f.allocate(kind, 100).start;
        for pointer in [freed, live.start + 1, live.start + 64, Ptr::of(&heap)] {
            gives!(INVALID_MEM_OBJECT, urUSMFree(*f.context, pointer.raw()));
        }
        gives!(INVALID_CONTEXT, urUSMFree(*f.context, theirs.start.raw()));
        let successors = [(); 2].map(|()| f.memory(kind, &noise(100)));
        assert_ne!(successors[0].start, successors[1].start);
        assert_bytes(&live.bytes(), &heap);
        assert_bytes(&theirs.bytes(), &heap);
    }
}

fn only_live_maps_are_unmapped(f: &Fixture) {
    let scene = Scene::new(f);
    f.refuses(
        Status::INVALID_VALUE,
        unmap(*scene.buffer, scene.host.start),
    );
    let mapped = f.queue.map(&scene.buffer, MapFlags::WRITE, 64, 64);
    f.refuses(Status::INVALID_VALUE, unmap(*scene.buffer, mapped + 1));
    f.refuses(Status::INVALID_VALUE, unmap(*scene.other_buffer, mapped));
    f.queue.unmap(&scene.buffer, mapped);
    f.refuses(Status::INVALID_VALUE, unmap(*scene.buffer, mapped));
    scene.assert_untouched();
}

fn the_last_error_names_the_call_and_the_value(f: &Fixture) {
    let scene = Scene::new(f);
    f.refuses(
        Status::INVALID_SIZE,
        read(*scene.buffer, 987_654, 1, scene.host.start),
    );
    let message = last_error();
    assert!(
        message.contains("urEnqueueMemBufferRead") && message.contains("987654"),
        "{message}"
    );
    assert_ne!(std::thread::spawn(last_error).join().unwrap(), message);
    gives!(
        INVALID_NULL_POINTER,
        urAdapterGetLastError(f.adapter, null_mut(), &mut 0)
    );
    gives!(
        INVALID_NULL_POINTER,
        urAdapterGetLastError(f.adapter, &mut null(), null_mut())
    );
}
