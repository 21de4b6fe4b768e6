//! Launches that share an event, as the layer sees them.

use std::sync::mpsc;

use ferrule::{Buffer, Error, Event, Kernel, Program, Queue, Result, Usm};

use crate::dispatch::kernel;
use crate::{Rig, cases, layer, module, refused};

cases![
    dropped_events_cost_no_event,
    a_kept_event_is_of_its_own_launch,
    a_batch_outlives_its_queue_and_its_buffers,
    a_refusal_in_a_batch_leaves_nothing_running,
    a_failure_reaches_the_launches_behind_it,
];

struct Counter {
    saxpy: Kernel,
    one: Buffer<'static, f32>,
    sum: Buffer<'static, f32>,
}

impl Counter {
    fn new(rig: &Rig) -> Result<Self> {
        let alloc = || rig.queue.context().alloc(Usm::Host, 1);
        let (saxpy, one, sum) = (kernel(rig, "saxpy")?, alloc()?, alloc()?);
        one.map_mut()?[0] = 1.0;
        sum.map_mut()?[0] = 0.0;
        Ok(Self { saxpy, one, sum })
    }

    fn add(&self, queue: &Queue) -> Result<Event> {
        // SAFETY: one work-item uses one element of each.
        unsafe { queue.dispatch(&self.saxpy, 1, &[&1.0_f32, &self.one, &self.sum]) }
    }
}

fn dropped_events_cost_no_event(rig: &Rig) -> Result<()> {
    let counter = Counter::new(rig)?;
    layer::take_event_count();
    (0..600).try_for_each(|_| counter.add(&rig.queue).map(drop))?;
    assert_eq!(counter.sum.to_vec()?, [600.0]);
    assert_eq!(layer::take_event_count(), 3);
    Ok(())
}

fn a_kept_event_is_of_its_own_launch(rig: &Rig) -> Result<()> {
    let counter = Counter::new(rig)?;
    let (kept, gate) = (counter.add(&rig.queue)?, layer::hold_next());
    // That is the marker for the first launch.
    layer::spare_next();
    let later = counter.add(&rig.queue)?;
    kept.wait()?;
    assert!(!later.is_complete()?);
    drop(gate);
    later.wait()
}

fn a_batch_outlives_its_queue_and_its_buffers(rig: &Rig) -> Result<()> {
    let (counter, (sender, released)) = (Counter::new(rig)?, mpsc::channel());
    let event = counter.add(&Queue::new(rig.queue.context(), rig.queue.device())?)?;
    assert_eq!((event.wait(), counter.sum.to_vec()?), (Ok(()), vec![1.0]));

    let gate = layer::hold_next();
    counter.add(&rig.queue)?;
    counter.sum.on_close(move || sender.send(()).unwrap())?;
    drop(counter);
    assert!(released.try_recv().is_err());
    drop(gate);
    released.recv().unwrap();
    Ok(())
}

/// The call that is refused is a launch, and then the marker that would end the batch.
fn a_refusal_in_a_batch_leaves_nothing_running(rig: &Rig) -> Result<()> {
    let counter = Counter::new(rig)?;
    counter.add(&rig.queue)?;
    layer::fail_next_after_submitting();
    refused!(counter.add(&rig.queue), Error::Adapter { .. });
    assert_eq!(*counter.sum.map()?, [2.0]);

    layer::delay_next();
    counter.add(&rig.queue)?;
    layer::fail_next_after_submitting();
    assert_eq!(*counter.sum.map()?, [3.0]);
    rig.queue.finish()
}

/// The failure is first heard through the batch's own marker, and then through an earlier event.
fn a_failure_reaches_the_launches_behind_it(rig: &Rig) -> Result<()> {
    // On a GPU, a failed assertion loses the device.
    if rig.queue.device().adapter() != "cpu" {
        return Ok(());
    }
    // SAFETY: clang made the module, so it is valid.
    let fail =
        unsafe { Program::from_spirv(rig.queue.context(), &module("failing")) }?.kernel("fail")?;
    for keeps_event in [false, true] {
        let (counter, spoilt) = (Counter::new(rig)?, Buffer::from_slice(&[0.0_f32])?);
        let gate = layer::hold_next();
        // SAFETY: the kernel touches no memory.
        let failed = keeps_event.then_some(unsafe { rig.queue.dispatch(&fail, 1, &[&spoilt]) }?);
        counter.add(&rig.queue)?;
        drop(gate);
        assert!(failed.is_none_or(|event| event.wait().is_err()));
        refused!(counter.sum.map(), Error::Adapter { .. });
        refused!(spoilt.map(), Error::Adapter { .. });
        refused!(rig.queue.finish(), Error::Adapter { .. });

        let fresh = Counter::new(rig)?;
        fresh.add(&rig.queue)?;
        assert_eq!(fresh.sum.to_vec()?, [1.0]);
        rig.queue.finish()?;
    }
    Ok(())
}
