//! Events that the program makes, and has barriers signal again and again.

use crate::client::command::*;
use crate::client::*;

tests![
    stand_for_their_latest_signal,
    a_wait_is_for_the_signal_before_it,
    are_profiled_by_their_own_flag,
    a_result_that_is_no_reusable_event_is_overwritten,
];

const NONE: ExpEventFlags = ExpEventFlags::empty();

pub fn create(f: &Fixture, flags: ExpEventFlags) -> Event {
    let desc = ExpEventDesc {
        flags,
        ..Default::default()
    };
    Owned(get!(urEventCreateExp(*f.context, f.device, &desc)))
}

#[track_caller]
pub fn signal(queue: &Queue, event: &Event) {
    let mut given = **event;
    ok!(urEnqueueEventsWaitWithBarrierExt(
        **queue,
        null(),
        0,
        null(),
        &mut given
    ));
    assert_eq!(given, **event);
}

fn stand_for_their_latest_signal(f: &Fixture) {
    let memory = f.allocate(Kind::Device, MIB);
    for flags in [NONE, ExpEventFlags::IPC_EXP] {
        let event = create(f, flags);
        assert!(event.is_complete());
        for (order, byte) in [(IN_ORDER, 1), (OUT_OF_ORDER, 2)] {
            case!("{flags:?}, {order:?}");
            let queue = f.new_queue(order);
            let gate = queue.gate();
            queue.submit(fill(memory.start, &[byte], MIB), &[*gate.event]);
            signal(&queue, &event);
            assert!(!event.is_complete());
            gate.open_during(|| event.wait());
            assert_repeats(&memory.bytes(), &[byte]);
        }
        assert_eq!(event.references(), 1);
    }
}

fn a_wait_is_for_the_signal_before_it(f: &Fixture) {
    for flags in [NONE, ExpEventFlags::IPC_EXP] {
        let [first, second, waiter] = [IN_ORDER; 3].map(|order| f.new_queue(order));
        let (event, gate) = (create(f, flags), first.gate());
        signal(&first, &event);
        let waiting = waiter.submit(marker(), &[*event]);
        signal(&second, &event);
        event.wait();
        gate.open_during(|| waiting.wait());
    }
}

fn are_profiled_by_their_own_flag(f: &Fixture) {
    assert!(f.device.flag(DeviceInfo::PER_EVENT_PROFILING_SUPPORT_EXP));
    let [plain, profiled] = [NONE, ExpEventFlags::ENABLE_PROFILING].map(|flags| create(f, flags));
    let ends = [(); 2].map(|()| {
        f.queue.push(host_task(|| {
            std::thread::sleep(std::time::Duration::from_millis(1))
        }));
        signal(&f.queue, &profiled);
        profiled.time(ProfilingInfo::COMMAND_END)
    });
    assert!(ends[0] < ends[1]);
    signal(&f.queue, &plain);
    let (name, mut time) = (ProfilingInfo::COMMAND_END, 0u64);
    gives!(
        PROFILING_INFO_NOT_AVAILABLE,
        urEventGetProfilingInfo(*plain, name, 8, (&raw mut time).cast(), null_mut())
    );
}

/// Programs from before reusable events leave anything there.
fn a_result_that_is_no_reusable_event_is_overwritten(f: &Fixture) {
    let ordinary = f.queue.submit(marker(), &[]);
    for before in [*ordinary, EventHandle(0xdead as _)] {
        let mut event = before;
        ok!(urEnqueueEventsWaitWithBarrierExt(
            *f.queue,
            null(),
            0,
            null(),
            &mut event
        ));
        assert_ne!(event, before);
        Owned(event).wait();
    }
}
