//! What a failing or a slow driver does, played by the stand-in for ROCm.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use ferrule::{Arg, Buffer, Error, Pool, Queue, QueueOptions, Result, Usm};
use hip_stand_in::{Fault, StandIn};

use crate::{Rig, cases, noise, refused};

cases![
    dropped_memory_makes_room,
    a_failing_driver_leaks_nothing_and_tears_nothing,
    a_lost_write_back_is_never_forgotten,
    a_failed_command_spoils_only_what_it_writes,
];

const MIB: usize = 1 << 20;

/// Does `work` while the device stands still, which it does for a moment only.
fn while_slow<T>(work: impl FnOnce() -> T) -> T {
    let hold = StandIn::load().hold();
    thread::scope(|scope| {
        scope.spawn(move || {
            thread::sleep(Duration::from_millis(100));
            drop(hold);
        });
        work()
    })
}

fn dropped_memory_makes_room(rig: &Rig) -> Result<()> {
    let (context, usm) = (rig.queue.context(), Usm::Device(rig.queue.device()));
    StandIn::load().limit_memory(150 * MIB);
    let second = while_slow(|| {
        drop(context.alloc::<u8>(usm, 100 * MIB)?);
        context.alloc::<u8>(usm, 100 * MIB)
    });
    StandIn::load().limit_memory(usize::MAX);
    assert_eq!(second?.slice(..4)?.to_vec()?, [0; 4]);
    Ok(())
}

/// Fails each call of the driver in turn. The stand-in ends the process if memory that a command
/// still uses is freed.
fn a_failing_driver_leaks_nothing_and_tears_nothing(rig: &Rig) -> Result<()> {
    let (context, device) = (rig.queue.context(), rig.queue.device());
    let (pool, bytes) = (
        Pool::new(context, device, 8 * MIB)?,
        Arc::<[u8]>::from(noise(MIB / 8)),
    );
    let work = || {
        let queue = Queue::new(context, device)?;
        let options = QueueOptions::default().out_of_order().profiling();
        let (timed, pooled) = (
            Queue::with_options(context, device, options)?,
            pool.alloc(bytes.len())?,
        );
        let (shared, _fd) = Buffer::exportable(context, device, bytes.len())?;
        let upload = queue.upload(&pooled, bytes.clone())?;
        timed
            .after([upload.event()])
            .copy(&shared, &pooled)?
            .times()?;
        queue.with_native(&[Arg::input(&shared)], |_, _| ())?;
        assert!(*queue.download(vec![0; bytes.len()], &shared)?.wait()? == *bytes);
        Ok::<_, Error>(())
    };
    let mut failures = 0;
    for spared in 0..60 {
        StandIn::load().fail(Fault::any().after(spared));
        failures += usize::from(work().is_err());
        StandIn::load().heal();
        // A leak would keep this waiting until the child's alarm.
        while Arc::strong_count(&bytes) > 1 || pool.trim().and(pool.used())? > 0 {
            thread::sleep(Duration::from_millis(1));
        }
    }
    assert!(failures > 10, "{failures}");
    work()
}

fn a_lost_write_back_is_never_forgotten(rig: &Rig) -> Result<()> {
    let buffer = Buffer::from_owner(vec![1_u8; MIB]);
    rig.queue.fill(&buffer, 7)?.wait()?;
    StandIn::load().fail(Fault::of("hipMemcpy").for_good());
    let moved = rig.other.fill(&buffer.slice(..1)?, 7);
    StandIn::load().heal();
    refused!(moved, Error::Adapter { .. });
    // It is the runtime that can try again.
    match buffer.to_vec() {
        Ok(bytes) => assert!(bytes == vec![7; MIB]),
        Err(error) => assert_eq!(buffer.close(), Err(error)),
    }
    Ok(())
}

fn a_failed_command_spoils_only_what_it_writes(rig: &Rig) -> Result<()> {
    let (context, usm) = (rig.queue.context(), Usm::Device(rig.queue.device()));
    let (to, from) = (context.alloc::<u8>(usm, MIB)?, context.alloc(usm, MIB)?);
    assert_eq!([to.to_vec()?[0], from.to_vec()?[0]], [0, 0]);
    StandIn::load().fail(Fault::of("hipMemcpy").late());
    refused!(rig.queue.copy(&to, &from)?.wait(), Error::Adapter { .. });
    refused!(to.map(), Error::Adapter { .. });
    from.map_mut()?[0] = 5;
    Queue::new(context, rig.queue.device())?.fill(&from.slice(1..)?, 6)?;
    assert_eq!(from.to_vec()?[..2], [5, 6]);
    Ok(())
}
