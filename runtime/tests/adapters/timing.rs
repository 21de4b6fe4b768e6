//! Dependencies, times, and transfers that do not block.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use ferrule::{Access, Buffer, Error, Queue, QueueOptions, Result, Transfer, Usm, scope};

use crate::{Rig, cases, layer, noise, refused};

cases![
    transfers_make_no_shadow,
    events_have_times,
    a_command_waits_for_what_it_is_told_to,
    a_transfer_keeps_its_owner_and_never_blocks,
    a_scope_outlasts_its_transfers,
];

const SIZE: usize = 1 << 20;

fn queue_with(rig: &Rig, options: QueueOptions) -> Result<Queue> {
    Queue::with_options(rig.queue.context(), rig.queue.device(), options)
}

fn transfers_make_no_shadow(rig: &Rig) -> Result<()> {
    let (device, bytes, mut back) = (rig.queue.device(), noise(SIZE + 1), vec![0; SIZE + 1]);
    let shadows = || device.counters().ok().map(|counters| counters.shadows_made);
    let (before, foreign) = (shadows(), rig.other.context().alloc(Usm::Host, SIZE)?);
    for buffer in [Buffer::zeroed(SIZE)?, foreign] {
        scope(|scope| {
            scope.upload(&rig.queue, &buffer, &bytes[1..])?;
            scope.download(&rig.queue, &mut back[1..], &buffer)
        })?;
        assert!(back[1..] == bytes[1..]);
        let upload: Transfer<Arc<[u8]>> = rig.queue.upload(&buffer, bytes[..SIZE].into())?;
        let download = rig.queue.download(vec![0; SIZE], &buffer)?;
        assert!(*download.wait()? == *upload.wait()?);
        assert_eq!((buffer.counters().shadows_made, shadows()), (0, before));

        let hidden = buffer.restrict(Access::ReadWrite, Access::None)?;
        refused!(
            rig.queue.upload(&hidden, vec![0; SIZE]),
            Error::Denied { .. }
        );
        refused!(rig.queue.download([0; 3], &buffer), Error::Mismatch { .. });
        rig.queue.upload(&buffer.slice(..0)?, [])?.wait()?;
    }
    Ok(())
}

fn events_have_times(rig: &Rig) -> Result<()> {
    let queue = queue_with(rig, QueueOptions::default().profiling())?;
    let (buffer, start) = (Buffer::zeroed(SIZE)?, Instant::now());
    // Three bytes are filled by many calls, of which the last copies nothing but one element.
    let first = queue.fill(&buffer.slice(..SIZE / 2 + 1)?, [1_u8, 2, 3])?;
    let (second, third) = (queue.fill(&buffer, [4; 3])?, queue.fill(&buffer, [5; 3])?);
    let times = [first.times()?, second.times()?, third.times()?];
    assert!(
        times.iter().all(|times| times.start < times.end),
        "{times:?}"
    );
    assert!(times.is_sorted_by_key(|times| times.end));
    assert!((first.duration()? + third.duration()?) < start.elapsed());
    refused!(
        rig.queue.fill(&buffer, [6; 3])?.duration(),
        Error::NotProfiled
    );
    Ok(())
}

fn a_command_waits_for_what_it_is_told_to(rig: &Rig) -> Result<()> {
    let unordered = queue_with(rig, QueueOptions::default().out_of_order())?;
    let [a, b, c, d] = [(); 4].map(|()| Buffer::from_slice(&[0_u8; 64]).unwrap());
    for buffer in [&b, &c] {
        rig.queue.fill(buffer, 9)?.wait()?;
    }
    let gate = layer::hold_next();
    let held = rig.queue.fill(&a, 1)?;
    let waiting = unordered.after([&held]).fill(&b, 2)?;
    unordered.fill(&c, 3)?.wait()?;
    let all = unordered.marker()?;
    let joined = queue_with(rig, QueueOptions::default())?;
    let both = joined.after([&waiting]).marker()?;
    if rig.is_ours {
        assert!(!waiting.is_complete()? && !all.is_complete()? && !both.is_complete()?);
    }
    drop(gate);
    rig.other.after([&all, &both]).fill(&d, 4)?;
    assert!(held.is_complete()? && waiting.is_complete()?);
    assert_eq!([b.to_vec()?, c.to_vec()?], [[2; 64], [3; 64]]);
    Ok(())
}

fn a_transfer_keeps_its_owner_and_never_blocks(rig: &Rig) -> Result<()> {
    struct Owner(Vec<u8>, mpsc::Sender<Vec<u8>>);
    impl AsMut<[u8]> for Owner {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }
    impl Drop for Owner {
        fn drop(&mut self) {
            self.1.send(std::mem::take(&mut self.0)).unwrap();
        }
    }
    let usm = rig
        .queue
        .context()
        .alloc(Usm::Device(rig.queue.device()), SIZE)?;
    let ((sender, dropped), gate) = (mpsc::channel(), layer::hold_next());
    rig.queue.upload(&usm, noise(SIZE))?;
    let download = rig.queue.download(Owner(vec![0; SIZE], sender), &usm)?;
    assert!(!rig.is_ours || !download.event().is_complete()?);
    drop((download, gate));
    assert!(dropped.recv().unwrap() == noise(SIZE));
    Ok(())
}

fn a_scope_outlasts_its_transfers(rig: &Rig) -> Result<()> {
    let (buffer, mut bytes) = (Buffer::from_slice(&noise(SIZE))?, vec![0; SIZE]);
    layer::delay_next();
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        scope::<()>(|scope| {
            std::mem::forget(scope.download(&rig.queue, &mut bytes, &buffer));
            resume_unwind(Box::new(()))
        })
    }));
    assert!(panicked.is_err() && bytes == noise(SIZE));
    Ok(())
}
