//! Timestamps, host tasks and context deleters.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::client::command::*;
use crate::client::*;

tests![
    timestamps_bracket_work_on_any_queue,
    a_timestamp_waits_its_turn,
    a_host_task_runs_once_for_each_enqueue,
    a_host_task_may_use_another_queue,
    deleters_run_once_when_the_context_goes,
];

fn timestamp() -> Command<'static> {
    command!(
        TIMESTAMP_RECORDING_EXP,
        blocking,
        urEnqueueTimestampRecordingExp(blocking)
    )
}

fn time_of(event: &Event) -> u64 {
    let mut time = 0;
    event.wait();
    ok!(urEventGetProfilingInfo(
        **event,
        ProfilingInfo::COMMAND_END,
        8,
        (&raw mut time).cast(),
        null_mut()
    ));
    time
}

fn timestamps_bracket_work_on_any_queue(f: &Fixture) {
    assert!(f.device.flag(DeviceInfo::TIMESTAMP_RECORDING_SUPPORT_EXP));
    let buffer = f.buffer(&noise(8 * MIB));
    for flags in [QueueFlags::empty(), QueueFlags::PROFILING_ENABLE] {
        let queue = f.new_queue(flags);
        let before = queue.submit(timestamp(), &[]);
        queue.push(fill_buffer(*buffer, 0, &[1, 2], 8 * MIB));
        let after = queue.submit(timestamp(), &[]);
        assert!(0 < time_of(&before) && time_of(&before) < time_of(&after));
        assert_eq!(
            after.info::<CommandType>(EventInfo::COMMAND_TYPE),
            CommandType::TIMESTAMP_RECORDING_EXP
        );
    }
    timestamp().expect(Status::INVALID_NULL_POINTER, Call::on(*f.queue));
}

fn a_timestamp_waits_its_turn(f: &Fixture) {
    let other = f.new_queue(QueueFlags::empty());
    let (first, gate, mut event) = (
        other.submit(timestamp(), &[]),
        f.queue.gate(),
        EventHandle::NULL,
    );
    let (waits, call) = (
        [*gate.event],
        Call {
            blocking: true,
            event: &raw mut event,
            ..Call::on(*other)
        },
    );
    gate.open_during(|| timestamp().expect(Status::SUCCESS, call.after(&waits)));
    assert!(time_of(&first) < time_of(&Owned(event)));
}

fn a_host_task_runs_once_for_each_enqueue(f: &Fixture) {
    assert!(f.device.flag(DeviceInfo::ENQUEUE_HOST_TASK_SUPPORT_EXP));
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = runs.clone();
    let task = host_task(move || _ = counted.fetch_add(1, SeqCst));
    (0..1000).for_each(|_| task.expect(Status::SUCCESS, Call::on(*f.queue)));
    task.expect_refusal(
        Status::INVALID_EVENT_WAIT_LIST,
        Call {
            count: 1,
            ..Call::on(*f.queue)
        },
    );
    eventually("they ran with no flush", || runs.load(SeqCst) >= 1000);
    f.queue.finish();
    assert_eq!(runs.load(SeqCst), 1000);
}

fn a_host_task_may_use_another_queue(f: &Fixture) {
    let (source, target) = (f.buffer(&noise(MIB)), f.buffer(&noise(MIB)));
    let (other, from, to) = (
        f.new_queue(QueueFlags::empty()),
        source.clone(),
        target.clone(),
    );
    f.queue.push(fill_buffer(*source, 0, &[4], MIB));
    f.queue
        .push(host_task(move || other.write(&to, 0, &other.read(&from))));
    assert_repeats(&f.queue.read(&target), &[4]);
}

fn deleters_run_once_when_the_context_goes(f: &Fixture) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn add(amount: *mut c_void) {
        CALLS.fetch_add(amount as usize, SeqCst);
    }
    let own = Fixture::over(&[f.device]);
    own.queue
        .run(fill_buffer(*own.buffer(&noise(8)), 0, &[1], 8));
    for amount in [1, 10] {
        ok!(urContextSetExtendedDeleter(
            *own.context,
            Some(add),
            Ptr(amount).raw()
        ));
    }
    gives!(
        INVALID_NULL_POINTER,
        urContextSetExtendedDeleter(*own.context, None, null_mut())
    );
    let last = own.context.clone();
    drop(own);
    assert_eq!(CALLS.load(SeqCst), 0);
    drop(last);
    assert_eq!(CALLS.load(SeqCst), 11);
}
