//! The program's own memory, registered or imported.

use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![
    registered_memory_skips_staging,
    kernels_use_registered_memory,
    unregistering_waits_for_commands,
    a_read_only_range_is_never_written,
    copies_may_cross_the_edges_of_an_import,
    bad_ranges_are_refused,
    a_context_ends_its_registrations,
];
tests![Alone: a_mapped_file_works_even_if_the_driver_cannot_pin_it];

fn register(f: &Fixture, start: Ptr, size: usize) -> Status {
    ur!(urUSMHostAllocRegisterExp(
        *f.context,
        start.raw(),
        size,
        null()
    ))
}

fn unregister(f: &Fixture, start: Ptr) -> Status {
    ur!(urUSMHostAllocUnregisterExp(*f.context, start.raw()))
}

/// Runs `test` with all of `host` registered.
fn registered(f: &Fixture, host: &HostMemory, test: impl FnOnce()) {
    check(
        "registering",
        register(f, host.start(), host.size()),
        Status::SUCCESS,
    );
    test();
    check(
        "unregistering",
        unregister(f, host.start()),
        Status::SUCCESS,
    );
}

fn kind_at(f: &Fixture, start: Ptr) -> UsmType {
    (*f.context, start).info(UsmAllocInfo::TYPE)
}

/// Importing is optional for a backend, but these three always do it.
fn is_pinned(f: &Fixture, start: Ptr) -> bool {
    let pinned = kind_at(f, start) == UsmType::HOST;
    let adapter = f.adapter.text(ext::ADAPTER_INFO_NAME);
    assert!(pinned || !["cpu", "cuda", "hip"].contains(&&*adapter));
    pinned
}

fn registered_memory_skips_staging(f: &Fixture) {
    let bytes = noise(4 * MIB);
    let (host, device) = (HostMemory::new(0, &bytes), f.allocate(Kind::Device, MIB));
    let start = host.start();
    registered(f, &host, || {
        let [staged] = f.rise([ext::DEVICE_INFO_BYTES_STAGED], || {
            f.queue.push(copy(device.start, start + 3, MIB));
            f.queue.run(copy(start + (2 * MIB + 1), device.start, MIB));
        });
        assert_bytes(&host.bytes()[2 * MIB + 1..][..MIB], &bytes[3..][..MIB]);
        f.queue.run(fill(start, &[1, 2, 3], 300));
        assert_repeats(&host.bytes()[..300], &[1, 2, 3]);
        if is_pinned(f, start + 9) {
            assert_eq!(staged, 0);
            assert_eq!(
                (*f.context, start + 9).info::<Ptr>(UsmAllocInfo::BASE_PTR),
                start
            );
        }
    });
    assert_eq!(kind_at(f, start), UsmType::UNKNOWN);
}

fn kernels_use_registered_memory(f: &Fixture) {
    let (kernel, bytes) = (f.kernel("axpb"), noise(2 * PAGE));
    let host = HostMemory::new(0, &bytes);
    let (to, from) = (
        Argument::Pointer(host.start() + PAGE),
        Argument::Pointer(host.start()),
    );
    let mut pinned = false;
    registered(f, &host, || {
        pinned = is_pinned(f, host.start());
        if pinned {
            f.queue.push(launch(
                *kernel,
                Grid::line(PAGE / 4),
                arguments![to, from, 3, 7],
            ));
        }
    });
    if !pinned {
        skip!("the driver pins none of the program's memory");
    }
    assert_bytes(&host.bytes()[PAGE..], &axpb(&bytes[..PAGE], 3, 7));
}

fn unregistering_waits_for_commands(f: &Fixture) {
    let bytes = noise(PAGE);
    let (host, device) = (HostMemory::zeroed(0, PAGE), f.memory(Kind::Device, &bytes));
    assert_eq!(register(f, host.start(), PAGE), Status::SUCCESS);
    let gate = f.queue.gate();
    f.queue.push(copy(host.start(), device.start, PAGE));
    gate.open_during(|| assert_eq!(unregister(f, host.start()), Status::SUCCESS));
    assert_bytes(host.bytes(), &bytes);
}

fn a_read_only_range_is_never_written(f: &Fixture) {
    let bytes = noise(PAGE);
    let (host, device) = (HostMemory::new(0, &bytes), f.allocate(Kind::Device, PAGE));
    let properties = ExpUsmHostAllocRegisterProperties {
        flags: ExpUsmHostAllocRegisterFlags::READ_ONLY,
        ..Default::default()
    };
    ok!(urUSMHostAllocRegisterExp(
        *f.context,
        host.start().raw(),
        PAGE,
        &properties
    ));
    f.queue
        .refuses(Status::INVALID_OPERATION, fill(host.start(), &[0], 1));
    f.queue.refuses(
        Status::INVALID_OPERATION,
        copy(host.start(), device.start, 1),
    );
    f.queue.run(copy(device.start, host.start(), PAGE));
    assert_eq!(unregister(f, host.start()), Status::SUCCESS);
    assert_bytes(&device.bytes(), &bytes);
}

fn copies_may_cross_the_edges_of_an_import(f: &Fixture) {
    let (host, device) = (
        HostMemory::zeroed(0, 5 * PAGE),
        f.allocate(Kind::Device, 5 * PAGE),
    );
    for first in [PAGE, PAGE + 100] {
        let start = host.start() + first;
        for _twice in 0..2 {
            ok!(urUSMImportExp(*f.context, start.raw(), 2 * PAGE));
        }
        assert_eq!(kind_at(f, start), UsmType::UNKNOWN);
        let edges = [
            0,
            first - 9,
            first,
            first + 2 * PAGE,
            first + 2 * PAGE + 9,
            5 * PAGE,
        ];
        for (from, to) in edges
            .into_iter()
            .flat_map(|a| edges.map(|b| (a, b)))
            .filter(|(a, b)| a < b)
        {
            case!("{from}..{to}, with an import at {first}");
            let (part, bytes) = (host.start() + from, noise(to - from));
            part.store(&bytes);
            f.queue.run(copy(device.start, part, bytes.len()));
            part.view(bytes.len()).fill(0);
            f.queue.run(copy(part, device.start, bytes.len()));
            assert_bytes(part.view(bytes.len()), &bytes);
        }
        for _twice in 0..2 {
            ok!(urUSMReleaseExp(*f.context, start.raw()));
        }
    }
}

fn bad_ranges_are_refused(f: &Fixture) {
    let (host, usm) = (
        HostMemory::zeroed(0, 3 * PAGE),
        f.allocate(Kind::Device, 40 * MIB),
    );
    let start = host.start();
    let in_usm = Ptr(usm.start.0.next_multiple_of(PAGE));
    for (start, size) in [
        (start, 0),
        (start, 100),
        (start + 1, PAGE),
        (start, 1 << 46),
        (start, !4095),
        (in_usm, PAGE),
    ] {
        case!("{size} bytes at {start:x?}");
        assert_eq!(register(f, start, size), Status::INVALID_VALUE);
    }
    assert_eq!(register(f, Ptr::NULL, PAGE), Status::INVALID_NULL_POINTER);
    gives!(INVALID_SIZE, urUSMImportExp(*f.context, start.raw(), 0));
    gives!(
        INVALID_SIZE,
        urUSMImportExp(*f.context, start.raw(), usize::MAX)
    );
    assert_eq!(unregister(f, usm.start), Status::INVALID_VALUE);

    assert_eq!(register(f, start + PAGE, PAGE), Status::SUCCESS);
    assert_eq!(register(f, start, 3 * PAGE), Status::INVALID_VALUE);
    assert_eq!(
        unregister(&Fixture::new(), start + PAGE),
        Status::INVALID_VALUE
    );
    gives!(
        INVALID_MEM_OBJECT,
        urUSMFree(*f.context, (start + PAGE).raw())
    );
    f.queue.refuses(
        Status::INVALID_SIZE,
        copy(usm.start, start + PAGE, PAGE + 1),
    );
    assert_eq!(unregister(f, start + PAGE), Status::SUCCESS);
    assert_eq!(unregister(f, start + PAGE), Status::INVALID_VALUE);
}

fn a_context_ends_its_registrations(f: &Fixture) {
    let host = HostMemory::zeroed(0, PAGE);
    assert_eq!(
        register(&Fixture::new(), host.start(), PAGE),
        Status::SUCCESS
    );
    registered(f, &host, || ());
}

fn a_mapped_file_works_even_if_the_driver_cannot_pin_it() {
    const SWITCHES: &str = "FERRULE_VULKAN_TESTING";
    let switches = std::env::var(SWITCHES).unwrap_or_default();
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var(SWITCHES, switches + ",anonymous-imports") };
    let (f, bytes) = (Fixture::new(), noise(2 * MIB));
    let (host, device) = (
        HostMemory::read_only_file(&bytes),
        f.allocate(Kind::Device, MIB),
    );
    host.protect(libc::PROT_READ | libc::PROT_WRITE);
    registered(&f, &host, || {
        f.queue.push(copy(device.start, host.start(), MIB));
        f.queue.run(copy(host.start() + MIB, device.start, MIB));
    });
    assert_bytes(&host.bytes()[MIB..], &bytes[..MIB]);
}
