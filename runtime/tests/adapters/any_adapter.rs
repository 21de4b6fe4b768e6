//! What the runtime must do itself, because the specification does not make an adapter do it.

use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Waker};

use ferrule::{Buffer, Error, Queue, QueueOptions, Result, Usm};
use memmap2::MmapMut;

use crate::{Rig, cases, layer, noise, refused};

cases![
    a_copy_that_fails_after_submission_is_over_before_a_map,
    no_call_that_fails_after_submission_leaves_its_command_running,
    a_wait_that_fails_still_outlasts_its_command,
    a_second_map_stores_nothing_under_the_first,
    a_map_stores_nothing_to_read_only_memory,
    a_queue_is_flushed_for_whoever_does_not_block_on_it,
];

const SIZE: usize = 1 << 20;

fn a_copy_that_fails_after_submission_is_over_before_a_map(rig: &Rig) -> Result<()> {
    let (context, bytes) = (rig.queue.context(), noise(SIZE));
    let from = context.alloc(Usm::Device(rig.queue.device()), SIZE)?;
    let to = context.alloc::<u8>(Usm::Host, SIZE)?;
    rig.queue.write(&from, &bytes)?;
    let has_ended = layer::fail_next_after_submitting();
    refused!(rig.queue.copy(&to, &from), Error::Adapter { .. });
    let map = to.map()?;
    assert!(has_ended.load(SeqCst) && *map == *bytes);
    rig.queue.finish()
}

fn no_call_that_fails_after_submission_leaves_its_command_running(rig: &Rig) -> Result<()> {
    let (context, device) = (rig.queue.context(), Usm::Device(rig.queue.device()));
    let usm = context.alloc::<u8>(device, SIZE)?;
    let (lent, fresh) = (Buffer::from_owner(noise(SIZE)), Buffer::<u8>::zeroed(SIZE)?);
    let mut bytes = vec![0; SIZE];
    let check = |what, call: &mut dyn FnMut() -> Result<()>| {
        let has_ended = layer::fail_next_after_submitting();
        refused!(call(), Error::Adapter { .. });
        assert!(has_ended.load(SeqCst), "{what}");
        call()
    };
    check("a read", &mut || rig.queue.read(&mut bytes, &usm))?;
    check("a write", &mut || rig.queue.write(&usm, &bytes))?;
    check("a fill", &mut || rig.queue.fill(&lent, 1).map(drop))?;
    check("a first use", &mut || rig.queue.fill(&fresh, 1).map(drop))?;
    check("a map", &mut || usm.map().map(drop))?;
    check("an allocation", &mut || {
        context.alloc::<u8>(device, SIZE).map(drop)
    })
}

fn a_wait_that_fails_still_outlasts_its_command(rig: &Rig) -> Result<()> {
    let (buffer, mut bytes) = (Buffer::from_slice(&noise(SIZE))?, vec![0; SIZE]);
    layer::delay_next();
    layer::fail_next_wait();
    refused!(rig.queue.read(&mut bytes, &buffer), Error::Adapter { .. });
    assert!(bytes == noise(SIZE));
    Ok(())
}

/// Runs `work` while a store to any whole page of `bytes` would end the process.
fn while_read_only<T>(bytes: &[u8], work: impl FnOnce() -> T) -> T {
    const LARGEST_PAGE: usize = 1 << 16;
    let pages = &bytes[bytes.as_ptr().align_offset(LARGEST_PAGE)..];
    let (start, size) = (pages.as_ptr(), pages.len() / LARGEST_PAGE * LARGEST_PAGE);
    let protect = |protection| {
        // SAFETY: the pages lie within a shared slice, so nothing may write them anyway.
        let status = unsafe { libc::mprotect(start.cast_mut().cast(), size, protection) };
        assert_eq!(status, 0);
    };
    protect(libc::PROT_READ);
    let result = work();
    protect(libc::PROT_READ | libc::PROT_WRITE);
    result
}

/// Once a discrete device has given out its pointer, each of the adapter's maps downloads anew.
fn a_second_map_stores_nothing_under_the_first(rig: &Rig) -> Result<()> {
    let bytes = noise(SIZE);
    for buffer in [Buffer::zeroed(SIZE)?, Buffer::from_owner(vec![0; SIZE])] {
        rig.queue.write(&buffer, &bytes)?;
        buffer.native_handle(&rig.queue)?;
        let middle = SIZE / 4..3 * SIZE / 4;
        let view = buffer.slice(middle.clone())?;
        let first = view.map()?;
        while_read_only(&first, || {
            for range in [middle.clone(), 0..SIZE, 0..SIZE / 2, SIZE / 2..middle.end] {
                assert!(*buffer.slice(range.clone())?.map()? == bytes[range]);
            }
            Ok::<_, Error>(())
        })?;
        assert!(*first == bytes[middle] && buffer.map_count() == 1);
        refused!(rig.queue.fill(&view, 0), Error::Mapped { .. });
    }
    Ok(())
}

fn a_map_stores_nothing_to_read_only_memory(rig: &Rig) -> Result<()> {
    let mut pages = MmapMut::map_anon(SIZE).unwrap();
    pages.copy_from_slice(&noise(SIZE));
    let buffer = Buffer::from_read_only_owner(pages.make_read_only().unwrap());
    rig.queue.copy(&Buffer::zeroed(SIZE)?, &buffer)?;
    assert!(*buffer.map()? == noise(SIZE));
    Ok(())
}

fn a_queue_is_flushed_for_whoever_does_not_block_on_it(rig: &Rig) -> Result<()> {
    let buffer = Buffer::<u8>::zeroed(64)?;
    let second = Queue::new(rig.queue.context(), rig.queue.device())?;
    rig.queue.fill(&buffer, 1)?;
    let own = [layer::last_queue()];
    layer::take_flushed();
    let event = rig.queue.fill(&buffer, 2)?;
    assert_eq!(layer::take_flushed(), []);
    event.is_complete()?;
    assert_eq!(layer::take_flushed(), own);
    let completion = pin!(rig.queue.fill(&buffer, 3)?.into_future());
    let _ = completion.poll(&mut Context::from_waker(Waker::noop()));
    assert_eq!(layer::take_flushed(), own);
    rig.queue.fill(&buffer, 4)?;
    second.fill(&buffer, 5)?;
    assert_eq!(layer::take_flushed(), own);
    rig.queue.flush();
    assert_eq!(layer::take_flushed(), own);
    assert_eq!(buffer.to_vec()?, [5; 64]);

    // Its other commands would otherwise wait for this one.
    let options = QueueOptions::default().out_of_order();
    let unordered = Queue::with_options(rig.queue.context(), rig.queue.device(), options)?;
    unordered.fill(&buffer, 6)?.wait()?;
    assert_eq!(layer::take_flushed(), [layer::last_queue()]);
    Ok(())
}
