//! Handles that must not open.

use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use super::ipc::{self, Given, try_open};
use crate::client::*;

tests![
    a_short_damaged_or_stale_one_is_refused,
    only_the_start_of_a_device_allocation_has_one,
    a_process_may_open_its_own_where_the_driver_allows,
];
tests![Alone: one_from_another_adapter_is_refused, another_user_gets_nothing];

fn try_open_event(f: &Fixture, handle: &[u8]) -> Status {
    let (data, mut event) = (Ptr::of(handle).raw(), EventHandle::NULL);
    let status = ur!(urIPCOpenEventHandleExp(
        *f.context,
        data,
        handle.len(),
        &mut event
    ));
    drop((!event.is_null()).then(|| Owned(event)));
    status
}

fn a_short_damaged_or_stale_one_is_refused(f: &Fixture) {
    let event = ipc::new_event(f);
    let given = Given::of_event(*event);
    let handle = given.bytes();
    assert_eq!(try_open_event(f, &handle), Status::SUCCESS);
    assert_eq!(
        try_open_event(f, &handle[..given.size - 1]),
        Status::INVALID_VALUE
    );
    assert_eq!(try_open(f, &handle).err(), Some(Status::INVALID_VALUE));
    for at in 0..given.size {
        case!("byte {at}");
        let mut damaged = handle.clone();
        damaged[at] ^= 0x10;
        let status = try_open_event(f, &damaged);
        assert!([Status::INVALID_VALUE, Status::INVALID_DEVICE].contains(&status));
    }

    gives!(INVALID_VALUE, urIPCPutMemHandleExp(*f.context, given.data));
    ok!(urIPCPutEventHandleExp(*f.context, given.data));
    gives!(
        INVALID_VALUE,
        urIPCPutEventHandleExp(*f.context, given.data)
    );
    assert_eq!(try_open_event(f, &handle), Status::INVALID_VALUE);

    let given = Given::of_event(*event);
    drop(event);
    assert_eq!(try_open_event(f, &given.bytes()), Status::INVALID_VALUE);
    ok!(urIPCPutEventHandleExp(*f.context, given.data));
}

fn only_the_start_of_a_device_allocation_has_one(f: &Fixture) {
    ipc::require_memory(f);
    let get = |start: Ptr| {
        ur!(urIPCGetMemHandleExp(
            *f.context,
            start.raw(),
            &mut null_mut(),
            &mut 0
        ))
    };
    for kind in f.kinds() {
        let memory = f.allocate(kind, PAGE);
        assert_eq!(get(memory.start + 1), Status::INVALID_VALUE);
        assert_eq!(get(memory.start) == Status::SUCCESS, kind == Kind::Device);
        gives!(
            INVALID_VALUE,
            urIPCCloseMemHandleExp(*f.context, memory.start.raw())
        );
    }
}

/// The neighbours keep their bytes too, although the CPU moves pages to share them.
fn a_process_may_open_its_own_where_the_driver_allows(f: &Fixture) {
    ipc::require_memory(f);
    let is_refused = f.platform.info::<Backend>(PlatformInfo::BACKEND) != Backend::OPENCL;
    let all = [100, 70_000, 100, 70_000, 9 * MIB].map(noise);
    let memories = all.each_ref().map(|bytes| f.memory(Kind::Device, bytes));
    for (memory, bytes) in memories.iter().zip(&all) {
        let opened = try_open(f, &Given::of_memory(f, memory.start).bytes());
        assert_eq!(opened.is_err(), is_refused, "{}", last_error());
        if let Ok(opened) = opened {
            assert_bytes(&ipc::download(f, opened.start, bytes.len()), bytes);
        }
    }
    (memories.iter().zip(&all)).for_each(|(memory, bytes)| assert_bytes(&memory.bytes(), bytes));
}

fn one_from_another_adapter_is_refused() {
    let own = column_adapter();
    let other = if own == "cpu" { "vulkan" } else { "cpu" };
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var("FERRULE_ADAPTERS", format!("{own},{other}")) };
    let (f, other) = (Fixture::new(), Fixture::of_adapter(other));
    let event = ipc::new_event(&other);
    assert_eq!(
        try_open_event(&f, &Given::of_event(*event).bytes()),
        Status::INVALID_VALUE
    );
    assert!(
        last_error().contains("from the adapter"),
        "{}",
        last_error()
    );
}

fn another_user_gets_nothing() {
    const NOBODY: libc::uid_t = 65534;
    // SAFETY: it takes nothing.
    if unsafe { libc::geteuid() } != 0 {
        skip!(machine: "only root can become another user");
    }
    let f = Fixture::new();
    let event = ipc::new_event(&f);
    let handle = Given::of_event(*event).bytes();
    // What an importer that made no checks of its own would get from this process.
    let answer = || {
        let server = u128::from_le_bytes(handle[48..64].try_into().unwrap());
        let address = SocketAddr::from_abstract_name(format!("ferrule-{server:032x}")).unwrap();
        let mut socket = UnixStream::connect_addr(&address).unwrap();
        let _ = socket.write_all(&handle);
        socket.read(&mut [0; 256]).unwrap_or(0)
    };
    assert_ne!(answer(), 0);
    let become_user = |user: libc::uid_t| {
        // SAFETY: the system call, unlike its wrapper, changes only this thread.
        let result = unsafe { libc::syscall(libc::SYS_setresuid, -1, user, -1) };
        assert_eq!(result, 0);
    };
    become_user(NOBODY);
    let (bytes, status) = (answer(), try_open_event(&f, &handle));
    become_user(0);
    assert_eq!((bytes, status), (0, Status::INVALID_OPERATION));
}
