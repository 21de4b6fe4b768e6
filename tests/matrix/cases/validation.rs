//! `UR_LAYER_FULL_VALIDATION`. `bad_input::sweep` gives released handles to every entry point.

use std::mem::forget;
use std::sync::mpsc;

use crate::client::command::*;
use crate::client::*;

tests![Alone:
    a_released_handle_is_refused_while_its_object_lives_and_after,
    what_a_query_or_a_callback_gives_may_be_used,
    leaks_are_listed_once_at_teardown,
    a_tidy_program_hears_nothing,
    with_no_layer_leaks_are_not_listed,
];

fn validated() -> Fixture {
    let config: LoaderConfigHandle = get!(urLoaderConfigCreate());
    let layer = c"UR_LAYER_FULL_VALIDATION".as_ptr();
    ok!(urLoaderConfigEnableLayer(config, layer));
    ok!(urLoaderInit(DeviceInitFlags::empty(), config));
    ok!(urLoaderConfigRelease(config));
    let f = Fixture::new();
    ok!(urLoaderTearDown());
    f
}

fn a_released_handle_is_refused_while_its_object_lives_and_after() {
    let f = validated();
    let queue = f.new_queue(QueueFlags::empty());
    let (event, handle) = (queue.submit(marker(), &[]), *queue);
    drop(queue);
    let log = logged(|| gives!(INVALID_QUEUE, urQueueFinish(handle)));
    let line = format!("error: hQueue ({:p}) is used after its release", handle.0);
    assert_eq!(log, [line]);

    drop(event);
    let successors = [(); 100].map(|()| f.new_queue(QueueFlags::empty()));
    assert!(successors.iter().all(|queue| **queue != handle));
    gives!(INVALID_QUEUE, urQueueRetain(handle));
    gives!(INVALID_QUEUE, urQueueRelease(handle));
}

fn what_a_query_or_a_callback_gives_may_be_used() {
    let Fixture { queue, context, .. } = validated();
    let handle = *context;
    drop(context);
    gives!(INVALID_CONTEXT, urContextRetain(handle));
    assert_eq!(queue.info::<ContextHandle>(QueueInfo::CONTEXT), handle);
    assert_eq!([handle.retain(), handle.release()], [Status::SUCCESS; 2]);
    assert_eq!(handle.info::<u32>(ContextInfo::NUM_DEVICES), 1);

    let (gate, (sender, receiver)) = (queue.gate(), mpsc::channel());
    let event = queue.submit(marker(), &[]);
    let handle = *event;
    event.then(move || sender.send(ur!(urEventWait(1, &handle))).unwrap());
    drop((event, gate));
    assert_eq!(receiver.recv(), Ok(Status::SUCCESS));
}

fn leaks_are_listed_once_at_teardown() {
    let (f, other) = (validated(), Fixture::new());
    let name = f.adapter.text(ext::ADAPTER_INFO_NAME);
    let line = |what: &str, at: usize| format!("error: {name}: leaked {what}: {at:#x}");
    let start = std::mem::ManuallyDrop::new(other.allocate(Kind::Device, 5)).start;
    let log = logged(|| drop(other));
    assert_eq!(log, [line("1 USM allocation (5 bytes)", start.0)]);

    let (buffer, memory) = (f.buffer(&noise(8)), f.allocate(Kind::Device, 100));
    let expected = [
        line("1 Mem", buffer.0.0 as usize),
        line("1 USM allocation (100 bytes)", memory.start.0),
    ];
    (0..9).for_each(|_| forget(f.queue.submit(marker(), &[])));
    forget((buffer, memory));
    let adapter = f.adapter;
    drop(f);
    let log = logged(|| ok!(urLoaderTearDown()));
    assert!(log[0].contains("leaked 9 Event: 0x") && log[0].ends_with(" ..."));
    assert_eq!(log[1..], expected);
    assert_eq!(logged(|| ok!(urAdapterRelease(adapter))), [""; 0]);
}

fn a_tidy_program_hears_nothing() {
    let f = validated();
    let log = logged(|| {
        let (buffer, memory) = (f.buffer(&noise(8)), f.memory(Kind::Device, &noise(8)));
        let recording = f.record([read(*buffer, 0, 8, memory.start)]);
        f.queue.submit(recording.replay(), &[]).wait();
        drop((buffer, memory, recording));
        ok!(urAdapterRelease(f.adapter));
        drop(f);
        ok!(urLoaderTearDown());
    });
    assert_eq!(log, [""; 0]);
}

fn with_no_layer_leaks_are_not_listed() {
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::remove_var("UR_ENABLE_LAYERS") };
    forget(Fixture::new());
    assert_eq!(logged(|| ok!(urLoaderTearDown())), [""; 0]);
}
