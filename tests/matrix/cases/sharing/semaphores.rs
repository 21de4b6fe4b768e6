//! Waiting for another API's semaphores, and signalling them.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};

use ExpExternalSemaphoreType as Type;

use super::external_memory::{chain, is_open, wrong_descriptors};
use super::renderer::Renderer;
use crate::client::command::*;
use crate::client::*;

tests![Heavy: binary_ones_order_both_sides, a_timeline_may_be_awaited_before_its_signal];
tests![a_wrong_descriptor_is_refused_and_left_open];

/// A semaphore, as the other API and as we have it.
pub struct Semaphore<'f> {
    f: &'f Fixture,
    pub handle: ExpExternalSemaphoreHandle,
    theirs: Theirs,
}

enum Theirs {
    EventFd(File),
    Vulkan(Box<Renderer>, ash::vk::Semaphore),
}

fn try_import(
    f: &Fixture,
    descriptor: RawFd,
    kind: Type,
) -> Result<ExpExternalSemaphoreHandle, Status> {
    let (chain, mut handle) = (chain(descriptor), ExpExternalSemaphoreHandle::NULL);
    let mut desc = ExpExternalSemaphoreDesc {
        p_next: (&raw const chain).cast(),
        ..Default::default()
    };
    match ur!(urBindlessImagesImportExternalSemaphoreExp(
        *f.context,
        f.device,
        kind,
        &mut desc,
        &mut handle
    )) {
        Status::SUCCESS => Ok(handle),
        status => Err(status),
    }
}

pub fn eventfd() -> OwnedFd {
    // SAFETY: the descriptor is new, and ours.
    unsafe { OwnedFd::from_raw_fd(libc::eventfd(0, libc::EFD_CLOEXEC)) }
}

fn require(f: &Fixture, kind: Type) {
    if try_import(f, -1, kind) == Err(Status::UNSUPPORTED_FEATURE) {
        skip!(machine: "the driver imports no such semaphore");
    }
}

impl<'f> Semaphore<'f> {
    pub fn new(f: &'f Fixture, kind: Type) -> Self {
        require(f, kind);
        let (theirs, descriptor) = if f.is_on("cpu") {
            let descriptor = eventfd();
            (
                Theirs::EventFd(descriptor.try_clone().unwrap().into()),
                descriptor,
            )
        } else {
            let renderer = Box::new(Renderer::beside(f));
            let (semaphore, descriptor) = renderer.semaphore(kind == Type::TIMELINE_FD);
            (Theirs::Vulkan(renderer, semaphore), descriptor)
        };
        let handle = try_import(f, descriptor.into_raw_fd(), kind);
        let handle = handle.unwrap_or_else(|status| panic!("{status:?}: {}", last_error()));
        Self { f, handle, theirs }
    }

    fn wait(&self, value: Option<u64>) -> Command<'static> {
        let (handle, number) = (self.handle, value.unwrap_or(0));
        command!(
            EXTERNAL_SEMAPHORE_WAIT_EXP,
            urBindlessImagesWaitExternalSemaphoreExp(handle, value.is_some(), number)
        )
    }

    fn signal(&self, value: Option<u64>) -> Command<'static> {
        let (handle, number) = (self.handle, value.unwrap_or(0));
        command!(
            EXTERNAL_SEMAPHORE_SIGNAL_EXP,
            urBindlessImagesSignalExternalSemaphoreExp(handle, value.is_some(), number)
        )
    }

    fn they_signal(&self, value: u64) {
        match &self.theirs {
            Theirs::EventFd(file) => { file }.write_all(&1u64.to_ne_bytes()).unwrap(),
            Theirs::Vulkan(renderer, semaphore) => renderer.signal(*semaphore, value),
        }
    }

    fn they_wait(&self, value: u64) {
        match &self.theirs {
            Theirs::EventFd(file) => { file }.read_exact(&mut [0; 8]).unwrap(),
            Theirs::Vulkan(renderer, semaphore) => renderer.wait(*semaphore, value),
        }
    }
}

impl Drop for Semaphore<'_> {
    fn drop(&mut self) {
        ok!(urBindlessImagesReleaseExternalSemaphoreExp(
            *self.f.context,
            self.f.device,
            self.handle
        ));
    }
}

fn binary_ones_order_both_sides(f: &Fixture) {
    let [ready, done] = [Type::OPAQUE_FD; 2].map(|kind| Semaphore::new(f, kind));
    let memory = f.memory(Kind::Device, &noise(16 * MIB));
    for (order, byte) in [(IN_ORDER, 1), (IN_ORDER, 2), (OUT_OF_ORDER, 3)] {
        let queue = f.new_queue(order);
        // Vulkan demands that the signal comes first. The CPU does not.
        let signals_first = !f.is_on("cpu");
        if signals_first {
            ready.they_signal(0);
        }
        queue.push(ready.wait(None));
        let filled = queue.submit(fill(memory.start, &[byte], 16 * MIB), &[]);
        queue.push(done.signal(None));
        if !signals_first {
            assert!(!filled.is_complete());
            ready.they_signal(0);
        }
        done.they_wait(0);
        assert_repeats(&memory.bytes(), &[byte]);
    }
}

fn a_timeline_may_be_awaited_before_its_signal(f: &Fixture) {
    let timeline = Semaphore::new(f, Type::TIMELINE_FD);
    let memory = f.memory(Kind::Device, &noise(PAGE));
    f.queue.run(fill(memory.start, &[0], PAGE));
    f.queue.refuses(Status::INVALID_VALUE, timeline.wait(None));
    for (order, byte) in [(IN_ORDER, 1), (OUT_OF_ORDER, 2)] {
        let (queue, value) = (f.new_queue(order), 10 * u64::from(byte));
        queue.push(timeline.wait(Some(value)));
        let filled = queue.submit(fill(memory.start, &[byte], PAGE), &[]);
        queue.push(timeline.signal(Some(value + 1)));
        timeline.they_signal(value - 1);
        assert!(!filled.is_complete());
        timeline.they_signal(value);
        timeline.they_wait(value + 1);
        assert_repeats(&memory.bytes(), &[byte]);
    }
}

fn a_wrong_descriptor_is_refused_and_left_open(f: &Fixture) {
    let imports = f
        .device
        .flag(DeviceInfo::EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP);
    let refusal = if imports {
        Status::INVALID_VALUE
    } else {
        Status::UNSUPPORTED_FEATURE
    };
    for descriptor in wrong_descriptors().iter().map(AsRawFd::as_raw_fd) {
        case!(
            "{:?}",
            std::fs::read_link(format!("/proc/self/fd/{descriptor}"))
        );
        assert_eq!(try_import(f, descriptor, Type::OPAQUE_FD), Err(refusal));
        assert!(is_open(descriptor));
    }
    // The refusals have left the driver able to allocate.
    f.allocate(Kind::Device, 40 * MIB);
    assert_eq!(try_import(f, -1, Type::OPAQUE_FD), Err(refusal));
    assert_eq!(
        try_import(f, -1, Type::WIN32_NT),
        Err(Status::UNSUPPORTED_FEATURE)
    );
}
