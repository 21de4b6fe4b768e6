//! Short programs that between them make every kind of call on a backend.
//!
//! Each believes a success: it checks the bytes as soon as a call has said that they are there.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use super::trial::{Fallible, Outcome, Trial, attempt, enqueue, try_get};
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

pub struct Scenario {
    pub name: &'static str,
    pub devices: usize,
    pub run: fn(&Trial) -> Outcome,
}

/// Those that the platform has the devices for.
pub fn all() -> impl Iterator<Item = Scenario> {
    macro_rules! scenarios {
        ($($run:ident on $devices:literal),*) => {
            [$(Scenario { name: stringify!($run), devices: $devices, run: $run }),*]
        };
    }
    let scenarios = scenarios![
        creation on 1, virtual_memory on 1, staged_transfers on 1, downloads on 1, events on 1,
        out_of_order on 1, maps on 1, write_back on 1, command_buffers on 1, builds on 1,
        moves_between_devices on 2
    ];
    (scenarios.into_iter()).filter(|scenario| scenario.devices <= all_devices().len())
}

/// Several batches of staging, on every adapter.
const LONG: usize = MIB + 12 * KIB;
/// Just too long for any driver to take as it is.
const STAGED: usize = 96 * KIB;

/// Quicker than noise. The period is prime, so that misplaced bytes still show.
fn bytes(size: usize) -> Vec<u8> {
    let mut bytes = noise(4099).repeat(size.div_ceil(4099));
    bytes.truncate(size);
    bytes
}

fn allocate<'t>(t: &'t Trial, kind: Kind, size: usize) -> Outcome<Memory<'t>> {
    t.step(|| t.f.try_allocate(kind, null(), UsmPoolHandle::NULL, size))
}

fn create_buffer(t: &Trial, flags: MemFlags, size: usize, host: Ptr) -> Outcome<Buffer> {
    let properties = BufferProperties {
        p_host: host.raw(),
        ..Default::default()
    };
    t.step(|| try_get!(urMemBufferCreate(*t.f.context, flags, size, &properties)).map(Owned))
}

fn buffer_of(t: &Trial, bytes: &[u8]) -> Outcome<Buffer> {
    let flags = MemFlags::ALLOC_COPY_HOST_POINTER;
    create_buffer(t, flags, bytes.len(), Ptr::of(bytes))
}

/// Asserts that a blocking read, if it succeeds, gives `expected`.
#[track_caller]
fn expect(queue: &Queue, expected: &[u8], read: impl Fn(Ptr) -> Command<'static>) -> Outcome {
    let mut found = vec![0; expected.len()];
    queue.try_run(read(Ptr::of_mut(&mut found)))?;
    assert_bytes(&found, expected);
    Ok(())
}

#[track_caller]
fn expect_at(queue: &Queue, start: Ptr, expected: &[u8]) -> Outcome {
    expect(queue, expected, |to| copy(to, start, expected.len()))
}

#[track_caller]
fn expect_in(queue: &Queue, buffer: &Buffer, expected: &[u8]) -> Outcome {
    expect(queue, expected, |to| read(**buffer, 0, expected.len(), to))
}

fn creation(t: &Trial) -> Outcome {
    let (f, data) = (&t.f, bytes(PAGE));
    let buffer = buffer_of(t, &data)?;
    t.step(|| expect_in(&f.queue, &buffer, &data))?;
    let zeroing = f.new_pool(UsmPoolFlags::ZERO_INITIALIZE_BLOCK);
    for kind in f.usm_kinds() {
        let memory = t.step(|| f.try_allocate(kind, null(), *zeroing, PAGE))?;
        t.step(|| expect_at(&f.queue, memory.start, &[0; PAGE]))?;
    }
    Ok(())
}

fn virtual_memory(t: &Trial) -> Outcome {
    let (f, context, size) = (&t.f, *t.f.context, 2 * MIB);
    if !f.device.flag(DeviceInfo::VIRTUAL_MEMORY_SUPPORT) {
        return Ok(());
    }
    // The context's release undoes the reservation and the mapping.
    let start: *mut _ = t.step(|| try_get!(urVirtualMemReserve(context, null(), size)))?;
    let memory = Owned(t.step(|| try_get!(urPhysicalMemCreate(context, f.device, size, null())))?);
    let (access, at) = (VirtualMemAccessFlags::READ_WRITE, Ptr(start as usize));
    t.step(|| attempt!(urVirtualMemMap(context, start, size, *memory, 0, access)))?;
    t.step(|| {
        f.queue.try_push(fill(at, &[7], PAGE))?;
        expect_at(&f.queue, at, &[7; PAGE])
    })
}

/// Only the last call can tell of the others' failures.
fn staged_transfers(t: &Trial) -> Outcome {
    let (queue, sent, pattern) = (&t.f.queue, bytes(LONG), noise(300));
    let memory = allocate(t, Kind::Device, LONG)?;
    let expected = [&pattern.repeat(500), &sent[150_000..]].concat();
    t.step(|| {
        queue.try_push(copy(memory.start, Ptr::of(&sent), LONG))?;
        queue.try_push(fill(memory.start, &pattern, 150_000))?;
        expect_at(queue, memory.start, &expected)
    })
}

/// Whichever call tells of a failure, nothing writes the host's memory after it.
fn downloads(t: &Trial) -> Outcome {
    let (queue, data) = (&t.beside, bytes(STAGED));
    let source = allocate(t, Kind::Device, STAGED)?;
    t.step(|| queue.try_run(copy(source.start, Ptr::of(&data), STAGED)))?;
    let pinned =
        t.f.supports(Kind::Host)
            .then(|| allocate(t, Kind::Host, STAGED));
    for target in [t.f.allocate(Kind::Pageable, STAGED)]
        .into_iter()
        .chain(pinned.transpose()?)
    {
        let download = || copy(target.start, source.start, STAGED);
        let by_event = || {
            let event = queue.try_submit(download(), &[])?;
            attempt!(urEventWait(1, &event.0))
        };
        for calls in [&by_event as &dyn Fn() -> Outcome, &|| {
            queue.try_run(download())
        }] {
            target.start.view(STAGED).fill(0);
            t.step_into(&target, calls)?;
            assert_bytes(&target.bytes(), &data);
        }
    }
    Ok(())
}

/// Two chains that may take a stream each, and a download that depends on both by its memory alone.
fn out_of_order(t: &Trial) -> Outcome {
    let (queue, memory) = (&t.unordered, allocate(t, Kind::Device, 4 * PAGE)?);
    let target = t.f.allocate(Kind::Pageable, 2 * PAGE);
    t.step_into(&target, || {
        for (half, pattern) in [memory.start, memory.start + PAGE]
            .into_iter()
            .zip([b"ab", b"cd"])
        {
            queue.try_push(fill(half + 2 * PAGE, pattern, PAGE))?;
            queue.try_push(copy(half, half + 2 * PAGE, PAGE))?;
        }
        queue.try_run(copy(target.start, memory.start, 2 * PAGE))
    })?;
    assert_repeats(&target.part(0, PAGE), b"ab");
    assert_repeats(&target.part(PAGE, PAGE), b"cd");
    Ok(())
}

fn events(t: &Trial) -> Outcome {
    let (first, second) = (&t.f.queue, &t.beside);
    let [from, to] = [(); 2].map(|()| allocate(t, Kind::Device, PAGE));
    let (from, to, mut found) = (from?, to?, vec![0; PAGE]);
    t.step(|| {
        let filled = first.try_submit(fill(from.start, b"ab", PAGE), &[])?;
        let copied = second.try_submit(copy(to.start, from.start, PAGE), &[*filled])?;
        let download = copy(Ptr::of_mut(&mut found), to.start, PAGE);
        let downloaded = first.try_submit(download, &[*copied])?;
        attempt!(urQueueFlush(**second))?;
        attempt!(urEventWait(1, &downloaded.0))?;
        assert_repeats(&found, b"ab");
        let (name, mut time) = (ProfilingInfo::COMMAND_END, 0u64);
        let time = (&raw mut time).cast();
        attempt!(urEventGetProfilingInfo(*copied, name, 8, time, null_mut()))
    })
}

fn maps(t: &Trial) -> Outcome {
    let (queue, mut data, mapped) = (&t.f.queue, bytes(2 * STAGED), Cell::default());
    let buffer = buffer_of(t, &data)?;
    let flags = MapFlags::READ | MapFlags::WRITE;
    t.step(|| queue.try_run(map(*buffer, flags, 1, STAGED, &mapped)))?;
    assert_bytes(mapped.get().view(STAGED), &data[1..][..STAGED]);
    data[1..][..STAGED].copy_from_slice(&bytes(STAGED));
    mapped.get().store(&data[1..][..STAGED]);
    t.step(|| queue.try_push(unmap(*buffer, mapped.get())))?;
    t.step(|| expect_in(queue, &buffer, &data))
}

/// The release alone waits for the last command, and reports on it.
fn write_back(t: &Trial) -> Outcome {
    for misalignment in [0, 1] {
        let data = bytes(STAGED);
        let host = HostMemory::new(misalignment, &data);
        let buffer = create_buffer(t, MemFlags::USE_HOST_POINTER, STAGED, host.start())?;
        let buffer = ManuallyDrop::new(buffer);
        let filled = t.step(|| {
            let command = fill_buffer(**buffer, PAGE, b"ab", STAGED - PAGE);
            t.f.queue.try_push(command)?;
            attempt!(urQueueFlush(*t.f.queue))?;
            // A passing fault in a command is no excuse for the release, so it is met here.
            match t.fault {
                super::Fault::Passing => attempt!(urQueueFinish(*t.f.queue)),
                _ => Ok(()),
            }
        });
        filled.and(t.release(buffer))?;
        assert_bytes(&host.bytes()[..PAGE], &data[..PAGE]);
        assert_repeats(&host.bytes()[PAGE..], b"ab");
    }
    Ok(())
}

fn command_buffers(t: &Trial) -> Outcome {
    let (queue, mut sent) = (&t.f.queue, bytes(PAGE));
    let (memory, buffer) = (allocate(t, Kind::Device, PAGE)?, buffer_of(t, &sent)?);
    // The driver records the two stretches on either side of the pageable copy.
    let commands = t.f.record([
        fill(memory.start, &[1], PAGE),
        copy(memory.start + 8, Ptr::of(&sent), PAGE - 8),
        write(*buffer, 0, PAGE, memory.start),
    ]);
    for _ in 0..2 {
        sent.copy_from_slice(&bytes(PAGE));
        t.step(|| {
            queue.try_push(commands.replay())?;
            expect_in(queue, &buffer, &[&[1; 8], &sent[..PAGE - 8]].concat())
        })?;
    }
    Ok(())
}

fn builds(t: &Trial) -> Outcome {
    let (f, data) = (&t.f, bytes(PAGE));
    let adapter = f.adapter.text(ext::ADAPTER_INFO_NAME);
    let binary = crate::kernels::binary(&adapter, "axpb").expect("a kernel");
    let program = f.unbuilt(&binary, null());
    t.step(|| attempt!(urProgramBuild(*f.context, *program, null())))?;
    let kernel = Owned(t.step(|| try_get!(urKernelCreate(*program, c"axpb".as_ptr())))?);
    let (input, output) = (buffer_of(t, &data)?, allocate(t, Kind::Device, PAGE)?);
    t.step(|| {
        let arguments = arguments![&output, &input, 3, 1];
        (f.queue).try_push(launch(*kernel, Grid::line(PAGE / 4), arguments))?;
        expect_at(&f.queue, output.start, &axpb(&data, 3, 1))
    })
}

fn moves_between_devices(t: &Trial) -> Outcome {
    let (near, data) = (&t.f.queue, bytes(PAGE));
    let (buffer, memory) = (buffer_of(t, &data)?, allocate(t, Kind::Device, PAGE)?);
    let expected = [&[7; 8], &data[8..]].concat();
    t.step(|| {
        let filled = t.far.try_submit(fill_buffer(*buffer, 0, &[7], 8), &[])?;
        // The far device cannot reach this memory.
        let copied = (t.far).try_submit(read(*buffer, 0, PAGE, memory.start), &[*filled])?;
        enqueue(&marker(), Call::on(**near).after(&[*copied]))?;
        expect_at(near, memory.start, &expected)?;
        expect_in(near, &buffer, &expected)
    })
}
