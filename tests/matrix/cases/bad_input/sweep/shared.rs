//! The part of the stage that is shared with other processes and APIs.

use std::mem::ManuallyDrop;
use std::os::fd::{IntoRawFd, OwnedFd};

use super::stage::{SIZE, Stage};
use crate::cases::sharing::external_memory::{Exportable, Imported, chain};
use crate::cases::sharing::ipc::{self, Given};
use crate::cases::sharing::peer::{Peer, Request};
use crate::cases::sharing::semaphores::eventfd;
use crate::client::*;

/// What the stage releases itself, unless the call does.
#[derive(Default)]
pub struct Shared {
    peer: Option<Peer>,
}

impl Stage {
    pub(super) fn make_shared(&mut self, name: &'static str) -> usize {
        let (context, device) = (*self.f.context, self.f.device);
        match name {
            "shared event" => self.keep(ipc::new_event(&self.f)),
            "pIPCEventHandleData" => {
                Given::of_event(EventHandle(self.get("shared event") as _)).data as usize
            }
            "handle size" => Given::of_event(EventHandle(self.get("shared event") as _)).size,
            "shared usm" => {
                ipc::require_memory(&self.f);
                let start: *mut _ = get!(urUSMDeviceAlloc(
                    context,
                    device,
                    null(),
                    UsmPoolHandle::NULL,
                    SIZE
                ));
                start as usize
            }
            "pIPCMemHandleData" => {
                let start = Ptr(self.get("shared usm"));
                Given::of_memory(&self.f, start).data as usize
            }
            "peer's memory handle" => {
                ipc::require_memory(&self.f);
                let handle = self
                    .shared
                    .peer
                    .insert(Peer::start())
                    .ask(Request::Allocate(SIZE, 1));
                self.host.push_mut(HostMemory::new(0, &handle)).start().0
            }
            "opened usm" => {
                let [handle, size] =
                    ["peer's memory handle", "handle size"].map(|name| self.get(name));
                ManuallyDrop::new(ipc::open(&self.f, Ptr(handle).view(size)))
                    .start
                    .0
            }
            "shared physical memory" => {
                ipc::require_physical_memory(&self.f);
                let size = self.get("granule");
                self.keep(ipc::new_physical(&self.f, size))
            }
            "pIPCPhysMemHandleData" => {
                let memory = PhysicalMemHandle(self.get("shared physical memory") as _);
                Given::of_physical(&self.f, memory).data as usize
            }
            "opened physical memory" => {
                let [handle, size] =
                    ["pIPCPhysMemHandleData", "handle size"].map(|name| self.get(name));
                self.keep(ipc::open_physical(&self.f, Ptr(handle).view(size)))
            }
            "exportable" => {
                ManuallyDrop::new(Exportable::new(&self.f, &noise(SIZE)))
                    .start
                    .0
            }
            "memory descriptor" => {
                let descriptor = self.memory_descriptor();
                self.chain(descriptor)
            }
            "external memory" => {
                ManuallyDrop::new(Imported::new(&self.f, self.memory_descriptor(), SIZE))
                    .handle
                    .0 as usize
            }
            "external mapping" => {
                Imported::new(&self.f, self.memory_descriptor(), SIZE)
                    .map(0, SIZE)
                    .0
            }
            "semaphore descriptor" => {
                if !self.f.is_on("cpu") {
                    skip!("only the CPU's semaphores need no other API");
                }
                let signalled = eventfd();
                std::io::Write::write_all(
                    &mut std::fs::File::from(signalled.try_clone().unwrap()),
                    &1u64.to_ne_bytes(),
                )
                .unwrap();
                self.chain(signalled)
            }
            "semaphore" => {
                let mut desc = ExpExternalSemaphoreDesc {
                    p_next: self.get("semaphore descriptor") as _,
                    ..Default::default()
                };
                let kind = ExpExternalSemaphoreType::OPAQUE_FD;
                let semaphore: ExpExternalSemaphoreHandle = get!(
                    urBindlessImagesImportExternalSemaphoreExp(context, device, kind, &mut desc)
                );
                semaphore.0 as usize
            }
            _ => unreachable!("the stage has no {name}"),
        }
    }

    fn memory_descriptor(&self) -> OwnedFd {
        Exportable::new(&self.f, &noise(SIZE)).export()
    }

    fn chain(&mut self, descriptor: OwnedFd) -> usize {
        let link = [chain(descriptor.into_raw_fd())];
        let bytes = Ptr::of(&link).view(size_of_val(&link));
        self.host.push_mut(HostMemory::new(0, bytes)).start().0
    }
}
