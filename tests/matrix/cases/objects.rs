//! What contexts, queues, events, buffers and pools say of themselves, and how long they live.

use crate::client::command::*;
use crate::client::*;

tests![
    contexts_describe_themselves,
    queues_describe_themselves,
    buffers_and_pools_describe_themselves,
    counts_follow_retain_and_release,
    counts_hide_internal_references,
    children_keep_their_context_alive,
    an_event_outlives_its_queue,
    a_command_keeps_its_buffers_alive,
    releasing_a_context_frees_its_usm,
];

fn contexts_describe_themselves(f: &Fixture) {
    assert_eq!(f.context.info::<u32>(ContextInfo::NUM_DEVICES), 1);
    assert_eq!(
        f.context.list::<DeviceHandle>(ContextInfo::DEVICES),
        [f.device]
    );
    assert!(f.context.flag(ContextInfo::USM_MEMCPY2D_SUPPORT));
    assert!(f.context.flag(ContextInfo::USM_FILL2D_SUPPORT));
}

fn queues_describe_themselves(f: &Fixture) {
    let flags = QueueFlags::PROFILING_ENABLE | QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
    assert!(
        f.device
            .info::<QueueFlags>(DeviceInfo::QUEUE_PROPERTIES)
            .contains(flags)
    );
    let queue = f.new_queue(flags);
    assert_eq!(queue.info::<ContextHandle>(QueueInfo::CONTEXT), *f.context);
    assert_eq!(queue.info::<DeviceHandle>(QueueInfo::DEVICE), f.device);
    assert_eq!(queue.info::<QueueFlags>(QueueInfo::FLAGS), flags);

    assert!(queue.flag(QueueInfo::EMPTY));
    let gate = queue.gate();
    assert!(!queue.flag(QueueInfo::EMPTY));
    gate.open();
    queue.finish();
    assert!(queue.flag(QueueInfo::EMPTY));
}

fn buffers_and_pools_describe_themselves(f: &Fixture) {
    let buffer = f.buffer(&noise(1001));
    assert_eq!(buffer.size(), 1001);
    assert_eq!(buffer.info::<ContextHandle>(MemInfo::CONTEXT), *f.context);
    let pool = f.new_pool(UsmPoolFlags::empty());
    assert_eq!(pool.info::<ContextHandle>(UsmPoolInfo::CONTEXT), *f.context);
}

fn counts_follow_retain_and_release(f: &Fixture) {
    #[track_caller]
    fn count<H: Counted>(handle: &Owned<H>, first: u32) {
        assert_eq!(handle.references(), first);
        let more = [handle.clone(), handle.clone()];
        assert_eq!(handle.references(), first + 2);
        drop(more);
        assert_eq!(handle.references(), first);
    }
    count(&f.context, 1);
    count(&f.queue, 1);
    count(&f.queue.submit(marker(), &[]), 1);
    count(&f.buffer(&noise(8)), 1);
    count(&f.new_pool(UsmPoolFlags::empty()), 1);
    let held = f.adapter.references();
    ok!(urAdapterRetain(f.adapter));
    count(&Owned(f.adapter), held + 1);
}

fn counts_hide_internal_references(f: &Fixture) {
    let buffer = f.buffer(&noise(64));
    let _part = buffer.part(8, 8);
    let gate = f.queue.gate();
    let event = f
        .queue
        .submit(fill_buffer(*buffer, 0, &[1], 64), &[*gate.event]);
    let counts = [
        f.context.references(),
        f.queue.references(),
        buffer.references(),
        gate.event.references(),
        event.references(),
    ];
    assert_eq!(counts, [1; 5]);
}

fn children_keep_their_context_alive(f: &Fixture) {
    let (own, bytes) = (Fixture::new(), noise(PAGE));
    let (buffer, pool) = (own.buffer(&bytes), own.new_pool(UsmPoolFlags::empty()));
    let (queue, context) = (own.queue.clone(), *own.context);
    drop(own);

    assert_bytes(&queue.read(&buffer), &bytes);
    drop((queue, buffer));
    assert_eq!(pool.info::<ContextHandle>(UsmPoolInfo::CONTEXT), context);
    assert_eq!(
        context.list::<DeviceHandle>(ContextInfo::DEVICES),
        [f.device]
    );
}

fn an_event_outlives_its_queue(f: &Fixture) {
    let buffer = f.buffer(&noise(MIB));
    let queue = f.new_queue(QueueFlags::PROFILING_ENABLE);
    let event = queue.submit(fill_buffer(*buffer, 0, &[7], MIB), &[]);
    drop(queue);
    event.wait();
    let queue: QueueHandle = event.info(EventInfo::COMMAND_QUEUE);
    assert_eq!(queue.info::<DeviceHandle>(QueueInfo::DEVICE), f.device);
    f.queue.submit(marker(), &[*event]).wait();
    assert_repeats(&f.queue.read(&buffer), &[7]);
}

fn a_command_keeps_its_buffers_alive(f: &Fixture) {
    let bytes = noise(MIB);
    let (source, target) = (f.buffer(&bytes), f.buffer(&noise(MIB)));
    let (copier, host) = (f.new_queue(QueueFlags::empty()), HostMemory::zeroed(1, MIB));
    let gate = copier.gate();
    copier.push(copy_buffer(*target, 0, *source, 0, MIB));
    copier.push(read(*target, 0, MIB, host.start()));
    drop((source, target));
    let _successors = [f.buffer(&noise(MIB)), f.buffer(&noise(MIB))];
    gate.open();
    copier.finish();
    assert_bytes(host.bytes(), &bytes);
}

fn releasing_a_context_frees_its_usm(f: &Fixture) {
    assert_no_leak(|| {
        let own = Fixture::new();
        f.usm_kinds()
            .into_iter()
            .for_each(|kind| std::mem::forget(own.allocate(kind, MIB)));
    });
}
