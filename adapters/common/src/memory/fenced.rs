//! The lifetime rule: what commands use is released only when they have ended.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use core_mem::pool::Pool;

use super::releases::Releases;
use crate::driver::warn_on_failure;
use crate::schedule::{Fence, Usage};

/// Something that commands use. Memory has no `Drop`, so [`Self::release`] is its only way back.
pub trait Resource: Send + 'static {
    fn release(self, _: &Passed)
    where
        Self: Sized,
    {
    }

    /// Whether releasing it would make room in `pool`.
    fn is_from(&self, _pool: &Arc<Pool>) -> bool {
        false
    }
}

/// The proof that a fence has passed, or that its device is lost.
pub struct Passed(pub(super) ());

/// Owns a resource. When dropped, it releases that behind the commands that may be using it.
pub struct Fenced<T: Resource> {
    /// Some until it is dropped.
    resource: Option<T>,
    usage: Usage,
    is_addressable: AtomicBool,
    releases: Arc<Releases>,
}

/// Which commands may use a resource.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Only those that name it.
    Named,
    /// The program has its address, so also those that [may use anything](Releases::unrestricted).
    Addressable,
}

impl Passed {
    /// A lost device must not keep the program from freeing, so a failure is only logged.
    pub fn after_waiting_for(fence: &Fence) -> Self {
        warn_on_failure(fence.wait());
        Self(())
    }
}

impl<T: Resource> Fenced<T> {
    pub fn new(resource: T, reach: Reach, releases: &Arc<Releases>) -> Self {
        Self {
            resource: Some(resource),
            usage: Usage::default(),
            is_addressable: AtomicBool::new(reach == Reach::Addressable),
            releases: releases.clone(),
        }
    }

    /// Where a command that names the resource is noted.
    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    pub fn set_reach(&self, reach: Reach) {
        (self.is_addressable).store(reach == Reach::Addressable, Relaxed);
    }

    /// The commands so far that may be using it, for a caller that must wait for them.
    pub fn fence(&self) -> Fence {
        let mut fence = self.usage.fence();
        if self.reach() == Reach::Addressable {
            fence.extend(&self.releases.unrestricted_fence());
        }
        fence
    }

    fn reach(&self) -> Reach {
        match self.is_addressable.load(Relaxed) {
            true => Reach::Addressable,
            false => Reach::Named,
        }
    }
}

impl<T: Resource> Deref for Fenced<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.resource.as_ref().expect("only the drop takes it")
    }
}

impl<T: Resource> Drop for Fenced<T> {
    fn drop(&mut self) {
        if let Some(resource) = self.resource.take() {
            let fence = self.usage.take_last().unwrap_or_default();
            (self.releases).release_after(fence, self.reach(), resource);
        }
    }
}
