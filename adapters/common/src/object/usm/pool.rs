//! The pools that a program names.

use std::sync::{Arc, Weak};

use core_mem::pool::{Limits, Pool, Usage};
use parking_lot::Mutex;
use ur_api::{Result, ensure, error, ur};

use crate::driver::warn_on_failure;
use crate::handle::{Header, Object, object};
use crate::memory::PhysicalDevice;
use crate::object::context::Context;

#[repr(C)]
pub struct UsmPool {
    header: Header,
    pub flags: ur::UsmPoolFlags,
    owner: Owner,
    /// Its memory on each device that it serves. Never empty.
    parts: Vec<(&'static PhysicalDevice, Arc<Pool>)>,
}
object!(UsmPool, UsmPoolHandle, b"FRusmpol", INVALID_ARGUMENT);

enum Owner {
    Program(Arc<Context>),
    /// A default pool is the context's name for a device's own.
    Context(Weak<Context>),
}

/// A context's default and current pool for each device that has been asked about.
#[derive(Default)]
pub struct DevicePools(Mutex<Vec<Choice>>);

struct Choice {
    default: Arc<UsmPool>,
    current: Weak<UsmPool>,
}

impl UsmPool {
    pub fn new(
        context: &Arc<Context>,
        physical: &[&'static PhysicalDevice],
        flags: ur::UsmPoolFlags,
        limits: impl Fn(Limits) -> Limits,
    ) -> Result<Arc<Self>> {
        let part = |&device: &&'static PhysicalDevice| {
            Ok((device, device.new_pool(limits(device.pool_limits))?))
        };
        Ok(Arc::new(Self {
            header: context.header().child::<Self>(),
            flags,
            owner: Owner::Program(context.clone()),
            parts: physical.iter().map(part).collect::<Result<_>>()?,
        }))
    }

    pub fn is_default(&self) -> bool {
        matches!(self.owner, Owner::Context(_))
    }

    pub fn context(&self) -> Result<Arc<Context>> {
        match &self.owner {
            Owner::Program(context) => Ok(context.clone()),
            Owner::Context(context) => context
                .upgrade()
                .ok_or_else(|| error!(INVALID_CONTEXT, "the pool's context is released")),
        }
    }

    /// The device whose driver provides its host memory.
    pub fn first_physical(&self) -> &'static PhysicalDevice {
        self.parts[0].0
    }

    pub fn on(&self, physical: &PhysicalDevice) -> Result<&Arc<Pool>> {
        let part = self.parts.iter().find(|(device, _)| *device == physical);
        let part = part.ok_or_else(|| error!(INVALID_DEVICE, "the pool is another device's"))?;
        Ok(&part.1)
    }

    pub fn parts(&self) -> impl Iterator<Item = &Pool> {
        self.parts.iter().map(|(_, pool)| &**pool)
    }

    /// The same on each of its devices.
    pub fn limits(&self) -> Limits {
        self.parts[0].1.limits()
    }

    /// A figure of its usage, summed over its devices.
    pub fn total(&self, figure: impl Fn(Usage) -> usize) -> Result<usize> {
        self.context()?.releases.settle();
        Ok(self.parts().map(Pool::usage).map(figure).sum())
    }

    /// The bytes of unused blocks that are kept from now on.
    pub fn set_cache_limit(&self, bytes: usize) -> Result<()> {
        let set = |(device, pool): &(&PhysicalDevice, Arc<Pool>)| {
            device.driver.call_once(|_| pool.set_cache_limit(bytes))
        };
        self.parts.iter().map(set).fold(Ok(()), Result::and)
    }

    pub fn check_serves(&self, context: &Context, physical: &PhysicalDevice) -> Result<()> {
        context.check_owns(&*self.context()?, "the pool")?;
        self.on(physical).map(drop)
    }

    pub fn check_destructible(&self) -> Result<()> {
        ensure!(
            !self.is_default(),
            INVALID_VALUE,
            "a default pool lasts as long as its context"
        );
        Ok(())
    }
}

impl Drop for UsmPool {
    fn drop(&mut self) {
        if let Owner::Program(context) = &self.owner {
            context.releases.sweep();
            // What is still on loan goes straight to the driver when it is freed.
            warn_on_failure(self.set_cache_limit(0));
        }
    }
}

impl DevicePools {
    pub fn default_of(context: &Arc<Context>, physical: &'static PhysicalDevice) -> Arc<UsmPool> {
        Self::with(context, physical, |choice| choice.default.clone())
    }

    /// The pool that was last set, while the program holds it, and else the default.
    pub fn current_of(context: &Arc<Context>, physical: &'static PhysicalDevice) -> Arc<UsmPool> {
        Self::with(context, physical, |Choice { default, current }| {
            current.upgrade().unwrap_or_else(|| default.clone())
        })
    }

    pub fn set_current(
        context: &Arc<Context>,
        physical: &'static PhysicalDevice,
        pool: &Arc<UsmPool>,
    ) {
        Self::with(context, physical, |choice| {
            choice.current = Arc::downgrade(pool)
        });
    }

    fn with<T>(
        context: &Arc<Context>,
        physical: &'static PhysicalDevice,
        act: impl FnOnce(&mut Choice) -> T,
    ) -> T {
        let mut choices = context.usm.pools.0.lock();
        let is_wanted = |choice: &&mut Choice| choice.default.first_physical() == physical;
        if let Some(choice) = choices.iter_mut().find(is_wanted) {
            return act(choice);
        }
        let mut choice = Choice {
            default: Arc::new(UsmPool {
                header: context.header().child::<UsmPool>(),
                flags: ur::UsmPoolFlags::empty(),
                owner: Owner::Context(Arc::downgrade(context)),
                parts: vec![(physical, physical.pool.clone())],
            }),
            current: Weak::new(),
        };
        let outcome = act(&mut choice);
        choices.push(choice);
        outcome
    }
}
