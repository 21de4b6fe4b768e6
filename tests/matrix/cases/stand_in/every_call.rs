//! Fails the first driver call of a scenario, then the second, and so on to the end.

use std::mem::ManuallyDrop;

use hip_stand_in::{Fault, StandIn};

use super::stand_in;
use crate::client::*;

tests![Alone: any_call_may_fail_once, any_call_may_fail_for_good];

const SIZE: usize = 600 * KIB;

fn any_call_may_fail_once() {
    fail_each_call(stand_in(), Fault::any());
}

fn any_call_may_fail_for_good() {
    fail_each_call(stand_in(), Fault::any().for_good());
}

/// Each run gives the right bytes or an error, and the one after it works. The stand-in aborts if
/// the adapter misuses it on the way out.
fn fail_each_call(driver: StandIn, fault: Fault) {
    assert_eq!(scenario(Fixture::new()), Ok(()));
    for spared in 0.. {
        case!("call {spared} fails");
        let (fixture, before) = (Fixture::new(), driver.census());
        driver.fail(fault.after(spared));
        let outcome = scenario(fixture);
        driver.heal();
        if driver.census().injected_faults == before.injected_faults {
            assert_eq!(outcome, Ok(()));
            return assert!(spared > 20, "the scenario hardly used the driver");
        }
        assert_eq!(scenario(Fixture::new()), Ok(()), "{}", last_error());
    }
}

fn succeeds(status: Status) -> Result<(), Status> {
    (status == Status::SUCCESS).then_some(()).ok_or(status)
}

/// Sends bytes through USM into a host-pointer buffer, over two queues, and releases everything.
fn scenario(f: Fixture) -> Result<(), Status> {
    let other = f.new_queue(QueueFlags::PROFILING_ENABLE);
    let Fixture {
        queue,
        context,
        device,
        ..
    } = f;
    let queues = [queue, other].map(|queue| ManuallyDrop::new(queue).0);
    let context = ManuallyDrop::new(context).0;
    let (bytes, host) = (noise(SIZE), HostMemory::zeroed(1, SIZE));
    let (mut usm, mut buffer, mut event) = (null_mut(), MemHandle::NULL, EventHandle::NULL);

    let mut work = || {
        let [first, second] = queues;
        let (flags, p_host) = (MemFlags::USE_HOST_POINTER, host.start().raw());
        let properties = BufferProperties {
            p_host,
            ..Default::default()
        };
        succeeds(ur!(urMemBufferCreate(
            context,
            flags,
            SIZE,
            &properties,
            &mut buffer
        )))?;
        succeeds(ur!(urUSMDeviceAlloc(
            context,
            device,
            null(),
            UsmPoolHandle::NULL,
            SIZE,
            &mut usm
        )))?;
        let source = bytes.as_ptr().cast();
        succeeds(ur!(urEnqueueUSMMemcpy(
            first,
            true,
            usm,
            source,
            SIZE,
            0,
            null(),
            null_mut()
        )))?;
        let pattern = b"abc".as_ptr().cast();
        succeeds(ur!(urEnqueueUSMFill(
            first,
            usm,
            3,
            pattern,
            300 * KIB,
            0,
            null(),
            &mut event
        )))?;
        succeeds(ur!(urEnqueueMemBufferWrite(
            second,
            buffer,
            false,
            0,
            SIZE,
            usm,
            1,
            &event,
            null_mut()
        )))?;
        succeeds(ur!(urQueueFinish(second)))
    };
    let mut outcomes = vec![work()];
    outcomes.extend((!event.is_null()).then(|| succeeds(event.release())));
    outcomes.extend((!buffer.is_null()).then(|| succeeds(buffer.release())));
    outcomes.extend((!usm.is_null()).then(|| succeeds(ur!(urUSMFree(context, usm)))));
    outcomes.extend(queues.map(|queue| succeeds(queue.release())));
    outcomes.push(succeeds(context.release()));
    outcomes.into_iter().collect::<Result<(), _>>()?;

    let (filled, copied) = host.bytes().split_at(300 * KIB);
    assert_repeats(filled, b"abc");
    assert_bytes(copied, &bytes[300 * KIB..]);
    Ok(())
}
