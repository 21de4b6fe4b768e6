//! The user's memory: shadows, write-backs and lifetimes.

use std::io::Write;
use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;

use ferrule::{Buffer, Counters, Error, Ownership, Result, Usm, scope};

use crate::{Rig, STRICT, cases, layer, noise, refused};

cases![
    one_shadow_and_one_small_write_back,
    a_shadow_is_lazy_and_remade_for_a_stricter_device,
    a_shadow_forced_by_the_host_is_carried_home_by_the_runtime,
    scattered_changes_come_home_in_few_copies,
    a_read_only_mapping_is_never_written,
    the_write_back_goes_elsewhere,
    a_scope_outlasts_leaks_and_panics,
    callbacks_run_last_first_after_the_write_back,
    plain_buffers_are_released_in_the_background,
    native_handles_are_wrapped,
];

/// The first index from which `bytes` are `excess` past a multiple of `alignment`.
fn skew(bytes: &[u8], alignment: usize, excess: usize) -> usize {
    bytes.as_ptr().align_offset(alignment) + excess
}

fn one_shadow_and_one_small_write_back(rig: &Rig) -> Result<()> {
    const SIZE: usize = 1 << 20;
    let adapters_counters = || match rig.is_ours {
        true => rig.queue.device().counters(),
        false => Ok(Counters::default()),
    };
    for excess in [0, 1] {
        let mut bytes = noise(SIZE + 2 * STRICT);
        let (start, mut expected) = (skew(&bytes, STRICT, excess), bytes.clone());
        expected[start + 5000..][..64].fill(7);
        let before = adapters_counters()?;
        let ours = scope(|scope| {
            let buffer = scope.buffer(&mut bytes[start..][..SIZE]);
            rig.queue.fill(&buffer.slice(5000..5064)?, 7)?;
            rig.queue.copy(&Buffer::zeroed(SIZE)?, &buffer)?;
            buffer.close()?;
            refused!(rig.queue.fill(&buffer, 0), Error::Closed);
            Ok(buffer.counters())
        })?;
        let after = adapters_counters()?;
        assert!(bytes == expected);
        assert_eq!(
            ours.shadows_made,
            u64::from(rig.runtime_stages && excess == 1)
        );
        assert_eq!(ours.bytes_written_back, 64 * ours.shadows_made);
        assert!(ours.shadows_made + after.shadows_made - before.shadows_made <= 1);
        // An adapter's write-back to the runtime's shadow is a leg of the same route.
        assert!(ours.write_backs <= 1 && after.write_backs - before.write_backs <= 1);
        assert!(after.bytes_written_back - before.bytes_written_back <= 4096);
    }
    Ok(())
}

fn a_shadow_is_lazy_and_remade_for_a_stricter_device(rig: &Rig) -> Result<()> {
    let mut bytes = noise(3 * STRICT);
    let (start, mut expected) = (skew(&bytes, STRICT, 1), bytes.clone());
    scope(|scope| {
        let buffer = scope.buffer(&mut bytes[start..][..9000]);
        buffer.map_mut()?[0] = 1;
        assert_eq!(buffer.counters().shadows_made, 0);
        rig.queue.fill(&buffer.slice(1..2)?, 2)?;
        rig.other.fill(&buffer.slice(2..3)?, 3)?;
        if rig.other.device() != rig.queue.device() {
            assert!(buffer.map()?.as_ptr().addr().is_multiple_of(STRICT));
        }
        rig.queue
            .copy(&buffer.slice(8000..8003)?, &buffer.slice(..3)?)
            .map(drop)
    })?;
    for at in [0, 8000] {
        expected[start + at..][..3].copy_from_slice(&[1, 2, 3]);
    }
    assert!(bytes == expected);
    Ok(())
}

fn a_shadow_forced_by_the_host_is_carried_home_by_the_runtime(rig: &Rig) -> Result<()> {
    let mut bytes = [9_u8; 32];
    let start = skew(&bytes, 4, 1);
    let counters = scope(|scope| {
        let words = scope.buffer(&mut bytes[start..][..12]).cast::<u32>()?;
        words.slice(..1)?.map_mut()?[0] = 0x0101_0101;
        assert_eq!(words.counters().shadows_made, 1);
        rig.queue.fill(&words.slice(2..)?, 0x0202_0202)?;
        words.close().map(|()| words.counters())
    })?;
    assert_eq!(
        (
            counters.shadows_made,
            counters.write_backs,
            counters.bytes_written_back
        ),
        (1, 1, 8)
    );
    assert_eq!(
        bytes[start - 1..][..14],
        [9, 1, 1, 1, 1, 9, 9, 9, 9, 2, 2, 2, 2, 9]
    );
    Ok(())
}

fn scattered_changes_come_home_in_few_copies(rig: &Rig) -> Result<()> {
    const ROWS: usize = 10_000;
    const PITCH: usize = 100;
    let mut bytes = noise(ROWS * PITCH + 1);
    let mut expected = bytes.clone();
    scope(|scope| {
        let buffer = scope.buffer(&mut bytes[1..]);
        for column in [8, 40] {
            let cells = buffer.rect([column, 0], [4, ROWS], [PITCH, 0])?;
            rig.queue.write(&cells, &[7; 4 * ROWS])?;
            (expected[1..].chunks_mut(PITCH)).for_each(|row| row[column..][..4].fill(7));
        }
        layer::take_command_count();
        Ok(())
    })?;
    assert!(layer::take_command_count() <= 1 && bytes == expected);
    Ok(())
}

fn a_read_only_mapping_is_never_written(rig: &Rig) -> Result<()> {
    let (mut expected, mut file) = (noise(1 << 16), tempfile::tempfile().unwrap());
    file.write_all(&expected).unwrap();
    // SAFETY: the file has no name. A write to the mapping would end the process.
    let buffer = Buffer::from_read_only_owner(unsafe { memmap2::Mmap::map(&file) }.unwrap());
    let mut seen = vec![0; expected.len()];
    rig.queue.read(&mut seen, &buffer)?;
    assert!(seen == expected);
    rig.queue.fill(&buffer.slice(10..20)?, 1)?;
    expected[10..20].fill(1);
    assert!(buffer.to_vec()? == expected);
    buffer.close()?;
    assert_eq!(buffer.counters().write_backs, 0);
    Ok(())
}

fn the_write_back_goes_elsewhere(rig: &Rig) -> Result<()> {
    let (from, mut changed, mut unchanged, mut short) = ([1_u16, 2, 3], [0; 3], [0; 3], [0; 2]);
    scope(|scope| {
        refused!(scope.redirected(&mut short, &from), Error::Mismatch { .. });
        scope.redirected(&mut unchanged, &from)?;
        rig.queue
            .fill(&scope.redirected(&mut changed, &from)?.slice(1..2)?, 8)?;
        rig.queue.fill(&scope.read_only(&from), 5).map(drop)
    })?;
    assert_eq!(
        (std::hint::black_box(from), changed, unchanged),
        ([1, 2, 3], [1, 8, 3], [1, 2, 3])
    );
    Ok(())
}

fn a_scope_outlasts_leaks_and_panics(rig: &Rig) -> Result<()> {
    let mut bytes = vec![0_u8; 4 << 20];
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        scope::<()>(|scope| {
            let buffer = scope.buffer(&mut bytes[1..]);
            rig.queue.fill(&buffer, 3)?;
            let first = buffer.slice(..1)?;
            let mut map = first.map_mut()?;
            map[0] = 4;
            forget(map);
            forget(rig.queue.fill(&buffer.slice(1..)?, 5)?);
            forget((first, buffer));
            std::panic::resume_unwind(Box::new(()))
        })
    }));
    assert!(unwound.is_err() && bytes[..2] == [0, 4] && bytes[2..].iter().all(|&byte| byte == 5));
    Ok(())
}

fn callbacks_run_last_first_after_the_write_back(rig: &Rig) -> Result<()> {
    struct Owner(Vec<u8>, mpsc::Sender<u8>);
    impl AsMut<[u8]> for Owner {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0[1..]
        }
    }
    impl Drop for Owner {
        fn drop(&mut self) {
            self.1.send(self.0[50]).unwrap();
        }
    }
    let (sender, heard) = mpsc::channel();
    let buffer = Buffer::from_owner(Owner(vec![0; 100], sender.clone()));
    for (number, sender) in [(1, sender.clone()), (2, sender)] {
        buffer.on_close(move || sender.send(number).unwrap())?;
    }
    let view = buffer.slice(40..)?;
    assert_eq!(
        view.host_pointer(),
        buffer.host_pointer().map(|start| start.wrapping_add(40))
    );
    rig.queue.fill(&view, 9)?;
    drop(buffer);
    assert!(heard.try_recv().is_err());
    drop(view);
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [9, 2, 1]);
    Ok(())
}

fn plain_buffers_are_released_in_the_background(rig: &Rig) -> Result<()> {
    let (buffer, (sender, heard)) = (Buffer::<u8>::zeroed(1 << 20)?, mpsc::channel());
    let filled = rig.queue.fill(&buffer, 1)?;
    buffer.on_close(move || {
        sender
            .send((thread::current().id(), filled.is_complete()))
            .unwrap()
    })?;
    drop(buffer);
    let (thread, had_ended) = heard.recv().unwrap();
    assert!(thread != thread::current().id() && had_ended?);
    Ok(())
}

fn native_handles_are_wrapped(rig: &Rig) -> Result<()> {
    let context = rig.queue.context();
    // OpenCL's own handle of memory is a `cl_mem`, and never an address.
    let source = match rig.is_ours {
        true => context.alloc::<u32>(Usm::Device(rig.queue.device()), 64)?,
        false => Buffer::zeroed(64)?,
    };
    let (handle, foreign) = (
        source.native_handle(&rig.queue)?,
        rig.other.fill(&Buffer::zeroed(1)?, 0_u8)?,
    );
    let ready = rig.queue.fill(&source, 6)?;
    // SAFETY: `source` outlives each wrapper, and is left alone meanwhile.
    let wrap = |context, len, ready| unsafe {
        Buffer::<u32>::from_native(context, handle, len, Ownership::Borrowed, ready)
    };
    refused!(
        wrap(rig.other.context(), 64, Some(&ready)),
        Error::ForeignContext { .. }
    );
    refused!(
        wrap(context, 64, Some(&foreign)),
        Error::ForeignContext { .. }
    );
    refused!(wrap(context, 1 << 30, None), Error::OutOfBounds { .. });
    let sibling = ferrule::Context::new(context.devices())?;
    if rig.is_ours {
        refused!(wrap(&sibling, 64, None), Error::Adapter { .. });
    }
    let wrapped = wrap(context, 64, Some(&ready))?;
    assert_eq!(wrapped.to_vec()?, [6; 64]);
    wrapped.slice(..1)?.map_mut()?[0] = 7;
    drop(wrapped);
    assert_eq!(source.slice(..2)?.to_vec()?, [7, 6]);
    Ok(())
}
