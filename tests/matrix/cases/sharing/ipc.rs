//! The `urIPC*` calls, with a handle as the bytes that a program would send.

use std::ffi::c_void;

use crate::cases::reusable_events;
use crate::client::*;

pub fn require_memory(f: &Fixture) {
    if !f.device.flag(DeviceInfo::IPC_MEMORY_SUPPORT_EXP) {
        skip!("the device shares no memory");
    }
}

pub fn require_physical_memory(f: &Fixture) {
    if !f.device.flag(DeviceInfo::IPC_PHYSICAL_MEMORY_SUPPORT_EXP) {
        skip!(machine: "the driver shares no physical memory");
    }
}

/// A handle that the context keeps until it is put.
#[derive(Clone, Copy)]
pub struct Given {
    pub data: *mut c_void,
    pub size: usize,
}

impl Given {
    pub fn of_memory(f: &Fixture, start: Ptr) -> Self {
        let mut data = null_mut();
        let size = get!(urIPCGetMemHandleExp(*f.context, start.raw(), &mut data));
        Self { data, size }
    }

    pub fn of_physical(f: &Fixture, memory: PhysicalMemHandle) -> Self {
        let mut data = null_mut();
        let size = get!(urIPCGetPhysMemHandleExp(*f.context, memory, &mut data));
        Self { data, size }
    }

    pub fn of_event(event: EventHandle) -> Self {
        let mut data = null_mut();
        let size = get!(urIPCGetEventHandleExp(event, &mut data));
        Self { data, size }
    }

    pub fn bytes(self) -> Vec<u8> {
        Ptr(self.data as usize).view(self.size).to_vec()
    }
}

pub fn new_event(f: &Fixture) -> Event {
    reusable_events::create(f, ExpEventFlags::IPC_EXP)
}

pub fn new_physical(f: &Fixture, size: usize) -> Owned<PhysicalMemHandle> {
    let properties = PhysicalMemProperties {
        flags: PhysicalMemFlags::ENABLE_IPC,
        ..Default::default()
    };
    Owned(get!(urPhysicalMemCreate(
        *f.context,
        f.device,
        size,
        &properties
    )))
}

/// Another process's allocation, which is closed when dropped.
pub struct Opened<'f> {
    f: &'f Fixture,
    pub start: Ptr,
}

pub fn try_open<'f>(f: &'f Fixture, handle: &[u8]) -> Result<Opened<'f>, Status> {
    let (data, mut start) = (Ptr::of(handle).raw(), null_mut());
    match ur!(urIPCOpenMemHandleExp(
        *f.context,
        f.device,
        data,
        handle.len(),
        &mut start
    )) {
        Status::SUCCESS => Ok(Opened {
            f,
            start: Ptr(start as usize),
        }),
        status => Err(status),
    }
}

#[track_caller]
pub fn open<'f>(f: &'f Fixture, handle: &[u8]) -> Opened<'f> {
    try_open(f, handle).unwrap_or_else(|status| panic!("{status:?}: {}", last_error()))
}

#[track_caller]
pub fn open_event(f: &Fixture, handle: &[u8]) -> Event {
    Owned(get!(urIPCOpenEventHandleExp(
        *f.context,
        Ptr::of(handle).raw(),
        handle.len()
    )))
}

#[track_caller]
pub fn open_physical(f: &Fixture, handle: &[u8]) -> Owned<PhysicalMemHandle> {
    let data = Ptr::of(handle).raw();
    Owned(get!(urIPCOpenPhysMemHandleExp(
        *f.context,
        f.device,
        data,
        handle.len()
    )))
}

#[track_caller]
pub fn download(f: &Fixture, start: Ptr, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    f.queue
        .run(command::copy(Ptr::of_mut(&mut bytes), start, size));
    bytes
}

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        ok!(urIPCCloseMemHandleExp(*self.f.context, self.start.raw()));
    }
}
