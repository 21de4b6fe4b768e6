//! The release of dropped memory.

use std::sync::mpsc::{self, Receiver};
use std::thread::{self, ThreadId};

use ferrule::{Buffer, Device, Queue, Result, Usm};

use crate::{Rig, cases, layer};

cases![
    a_busy_context_holds_no_memory_of_another,
    a_callback_may_panic_or_drop_more,
    the_backlog_is_bounded,
];

/// Drops a buffer that `queue` is filling. The receiver is told which thread released it.
fn drop_in_use(queue: &Queue) -> Result<Receiver<ThreadId>> {
    let (buffer, (sender, released)) = (Buffer::from_slice(&[0_u8; 64])?, mpsc::channel());
    queue.fill(&buffer, 1)?;
    buffer.on_close(move || _ = sender.send(thread::current().id()))?;
    Ok(released)
}

fn a_busy_context_holds_no_memory_of_another(rig: &Rig) -> Result<()> {
    let idle = Queue::on(rig.queue.device())?;
    let gate = layer::hold_next();
    let held = drop_in_use(&rig.queue)?;
    for _ in 0..3 {
        drop_in_use(&idle)?.recv().unwrap();
    }
    assert!(held.try_recv().is_err());
    drop(gate);
    held.recv().unwrap();
    Ok(())
}

fn a_callback_may_panic_or_drop_more(rig: &Rig) -> Result<()> {
    let [panics, drops] = [Buffer::<u8>::zeroed(1)?, Buffer::zeroed(1)?];
    rig.queue.copy(&panics, &drops)?;
    let (queue, (sender, inner)) = (rig.queue.clone(), mpsc::channel());
    panics.on_close(|| std::panic::resume_unwind(Box::new(())))?;
    drops.on_close(move || sender.send(drop_in_use(&queue)).unwrap())?;
    drop((panics, drops));
    inner.recv().unwrap()?.recv().unwrap();
    Ok(())
}

fn the_backlog_is_bounded(rig: &Rig) -> Result<()> {
    const LONGEST_BACKLOG: usize = 1 << 15;
    // The bound is the runtime's own, so the quickest adapter is enough.
    if rig.queue.device().adapter() != "cpu" {
        return Ok(());
    }
    let gate = layer::hold_next();
    let oldest = drop_in_use(&rig.queue)?;
    let drop_one = || rig.queue.context().alloc::<u8>(Usm::Host, 1).map(drop);
    let (sender, waits) = mpsc::channel();
    layer::on_next_poll(move || {
        drop(gate);
        sender.send(()).unwrap();
    });
    (1..LONGEST_BACKLOG).try_for_each(|_| drop_one())?;
    assert!(waits.try_recv().is_err());
    drop_one()?;
    waits.try_recv().unwrap();
    oldest.recv().unwrap();
    Ok(())
}

/// For a process in which no thread can be started.
pub fn with_no_thread() -> Result<()> {
    assert!(thread::Builder::new().spawn(|| ()).is_err());
    let queue = Queue::on(Device::all()?[0])?;
    for _ in 0..2 {
        let releaser = drop_in_use(&queue)?.try_recv();
        assert_eq!(releaser, Ok(thread::current().id()));
    }
    Ok(())
}
