//! Pools, and memory that another process, API or library also uses.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{Command, Stdio};

use ferrule::{Access, Arg, Buffer, Error, Ownership, Pool, Queue, Result, Usm};
use libloading::Library;

use crate::{CHILD, Rig, cases, noise, refused};

cases![
    a_pool_bounds_and_reuses_its_memory,
    an_owned_handle_is_freed,
    another_process_opens_a_buffer,
    a_descriptor_carries_a_buffer,
    the_stream_is_lent,
];

const MIB: usize = 1 << 20;
/// What `CHILD` has for the owner of staging, in the process that opens a handle.
pub const IMPORTER: &str = "importer";

fn a_pool_bounds_and_reuses_its_memory(rig: &Rig) -> Result<()> {
    let (context, device) = (rig.queue.context(), rig.queue.device());
    refused!(
        Pool::new(context, device, 0),
        Error::Invalid(_) | Error::Unsupported { .. }
    );
    if !rig.is_ours {
        return Ok(());
    }
    let pool = Pool::new(context, device, 8 * MIB)?;
    for _ in 0..4 {
        let buffer = pool.alloc::<u8>(5 * MIB)?;
        assert_eq!(buffer.slice(..9)?.to_vec()?, [0; 9]);
        assert!((5 * MIB..=pool.reserved()?).contains(&pool.used()?));
        refused!(pool.alloc::<u8>(5 * MIB), Error::Adapter { .. });
        rig.queue.fill(&buffer, 1)?;
    }
    pool.alloc::<u8>(5 * MIB)?.close()?;
    assert!(pool.used()? == 0 && pool.reserved()? > 0);
    pool.trim()?;
    assert_eq!(pool.reserved()?, 0);
    let survivor = pool.alloc(4)?;
    drop(pool);
    rig.queue.fill(&survivor, 7_u8)?;
    assert_eq!(survivor.to_vec()?, [7; 4]);
    Ok(())
}

fn an_owned_handle_is_freed(rig: &Rig) -> Result<()> {
    if !rig.is_ours {
        return Ok(());
    }
    let (context, device) = (rig.queue.context(), rig.queue.device());
    let pool = Pool::new(context, device, 8 * MIB)?;
    let usm = ManuallyDrop::new(pool.alloc::<u8>(MIB)?);
    let handle = usm.native_handle(&rig.queue)?;
    // SAFETY: it is zeroed USM, which its first owner never uses or frees.
    let owned = unsafe { Buffer::<u8>::from_native(context, handle, MIB, Ownership::Owned, None) }?;
    assert!(pool.used()? >= MIB);
    owned.close()?;
    assert_eq!(pool.used()?, 0);
    Ok(())
}

fn another_process_opens_a_buffer(rig: &Rig) -> Result<()> {
    let (context, device) = (rig.queue.context(), rig.queue.device());
    let buffer = context.alloc::<u8>(Usm::Device(device), MIB)?;
    refused!(buffer.slice(1..)?.ipc_handle(), Error::Invalid(_));
    refused!(
        context.alloc::<u8>(Usm::Host, 1)?.ipc_handle(),
        Error::Invalid(_)
    );
    refused!(
        buffer.restrict(Access::Read, Access::Read)?.ipc_handle(),
        Error::Denied { .. }
    );
    for garbage in [vec![], noise(80)] {
        let opened = Buffer::<u8>::open_ipc(context, device, &garbage);
        refused!(opened, Error::Adapter { .. } | Error::Unsupported { .. });
    }
    if !rig.is_ours {
        return Ok(());
    }
    rig.queue.upload(&buffer, noise(MIB))?;
    let handle = buffer.ipc_handle()?;
    let mut importer = Command::new(std::env::current_exe().unwrap())
        .env(CHILD, format!("{} {IMPORTER}", device.adapter()))
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let sent = importer.stdin.take().unwrap().write_all(&handle);
    assert!(importer.wait().unwrap().success() && sent.is_ok());
    assert!(buffer.to_vec()? == [&[7; 10], &noise(MIB)[10..]].concat());
    Ok(())
}

pub fn import(queue: &Queue) -> Result<()> {
    let mut handle = Vec::new();
    io::stdin().read_to_end(&mut handle).unwrap();
    let buffer = Buffer::<u8>::open_ipc(queue.context(), queue.device(), &handle)?;
    assert!(buffer.to_vec()? == noise(MIB));
    queue.fill(&buffer.slice(..10)?, 7)?;
    buffer.close()
}

fn a_descriptor_carries_a_buffer(rig: &Rig) -> Result<()> {
    let (device, second) = (rig.queue.device(), Queue::on(rig.queue.device())?);
    let exported = Buffer::<u8>::exportable(rig.queue.context(), device, 2 * MIB);
    if !rig.is_ours {
        refused!(exported, Error::Adapter { .. });
        return Ok(());
    }
    let (ours, fd) = exported?;
    // SAFETY: it is of this device, and has this size.
    let theirs = unsafe { Buffer::<u8>::from_fd(second.context(), device, fd, 2 * MIB) }?;
    assert!(theirs.to_vec()? == vec![0; 2 * MIB]);
    rig.queue.write(&ours, &noise(2 * MIB))?;
    ours.close()?;
    assert!(theirs.to_vec()? == noise(2 * MIB));
    theirs.close()?;

    let pipe = io::pipe().unwrap().0.into();
    // SAFETY: Ferrule's adapters refuse a pipe before any driver sees it.
    let imported = unsafe { Buffer::<u8>::from_fd(second.context(), device, pipe, MIB) };
    refused!(imported, Error::Adapter { .. });
    Ok(())
}

fn the_stream_is_lent(rig: &Rig) -> Result<()> {
    let (library, symbol) = match rig.queue.device().adapter() {
        "cuda" => ("libcuda.so.1".into(), "cuMemsetD8Async"),
        "hip" if rig.is_on_stand_in => (hip_stand_in::path(), "hipMemsetD8Async"),
        "hip" => ("libamdhip64.so".into(), "hipMemsetD8Async"),
        _ => {
            refused!(
                rig.queue.with_native(&[], |_, _| ()),
                Error::Unsupported { .. }
            );
            return Ok(());
        }
    };
    // SAFETY: the adapter has loaded this library for good, and both functions have this signature.
    let memset = unsafe {
        let library = Library::new(library).unwrap();
        *library
            .get::<unsafe extern "C" fn(usize, u8, usize, usize) -> c_int>(symbol)
            .unwrap()
    };
    let usm = rig
        .queue
        .context()
        .alloc(Usm::Device(rig.queue.device()), MIB)?;
    for buffer in [usm, Buffer::from_owner(vec![0_u8; MIB])] {
        let middle = [Arg::output(&buffer.slice(2..6)?)];
        // SAFETY: the pointer is of four bytes, and the stream is its device's.
        let set =
            |value, count, stream, at: &[usize]| unsafe { memset(at[0], value, count, stream) };
        rig.queue.fill(&buffer, 1)?;
        let (status, event) = rig
            .queue
            .with_native(&middle, |stream, at| set(7, 4, stream, at))?;
        assert_eq!((status, event.wait()), (0, Ok(())));
        let panics = |stream, at: &[usize]| resume_unwind(Box::new(set(8, 1, stream, at)));
        assert!(
            catch_unwind(AssertUnwindSafe(|| rig
                .queue
                .with_native::<()>(&middle, panics)))
            .is_err()
        );
        assert_eq!(buffer.slice(..8)?.to_vec()?, [1, 1, 8, 7, 7, 7, 1, 1]);
    }
    refused!(
        rig.queue.with_native(&[Arg::value(1)], |_, _| ()),
        Error::Invalid(_)
    );
    Ok(())
}
