//! How a test steers the loaded library.
//!
//! A test links this crate and loads it too, and the two copies share no state. So each control
//! is an exported function, which [`StandIn`] calls in the loaded copy.

use std::path::PathBuf;
use std::sync::LazyLock;

use libloading::Library;

use crate::api::{events, graphs, modules, sharing, streams, virtual_memory};
use crate::faults::PLAN;
use crate::{Fault, memory, stream};

/// What is alive, and what has happened so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Census {
    pub allocations: usize,
    pub streams: usize,
    pub events: usize,
    pub modules: usize,
    pub graphs: usize,
    pub calls: u64,
    /// The calls that queue work. Unlike polls, their number does not depend on timing.
    pub commands: u64,
    pub injected_faults: u64,
}

#[repr(C)]
enum Order {
    Fail(Fault),
    Heal,
    Hold(bool),
    LimitMemory(usize),
    Count,
}

type Control = extern "C" fn(&Order) -> Census;

#[unsafe(export_name = "hipStandInControl")]
extern "C" fn control(order: &Order) -> Census {
    match *order {
        Order::Fail(fault) => PLAN.lock().faults.push(fault),
        Order::Heal => PLAN.lock().faults.clear(),
        Order::Hold(held) => stream::hold(held),
        Order::LimitMemory(bytes) => memory::limit(bytes),
        Order::Count => {}
    }
    let plan = PLAN.lock();
    Census {
        allocations: memory::count() + virtual_memory::PHYSICAL.count() + sharing::EXTERNAL.count(),
        streams: streams::STREAMS.count(),
        events: events::EVENTS.count(),
        modules: modules::MODULES.count(),
        graphs: graphs::TEMPLATES.count() + graphs::INSTANCES.count(),
        calls: plan.calls,
        commands: plan.commands,
        injected_faults: plan.strikes,
    }
}

/// The library, which cargo builds beside the tests that depend on this crate.
pub fn path() -> PathBuf {
    let test = std::env::current_exe().expect("the test has a path");
    test.with_file_name("libhip_stand_in.so")
}

/// A function of the loaded library, for a test that plays a program with HIP code of its own.
///
/// # Safety
/// `F` is the function's type.
pub unsafe fn loaded<F: Copy>(name: &str) -> F {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        // SAFETY: the library is this crate, and runs nothing as it loads.
        unsafe { Library::new(path()) }.expect("the HIP stand-in is built beside the test")
    });
    // SAFETY: our caller names the function's type as `F`, and the library is never unloaded.
    *unsafe { LIBRARY.get(name) }.expect("the HIP stand-in exports it")
}

/// The controls. They act on the whole process, so tests that use them must take turns.
#[derive(Clone, Copy)]
pub struct StandIn(Control);

impl StandIn {
    /// Loads the library, after which this process takes it for ROCm's.
    pub fn load() -> Self {
        // SAFETY: the symbol is `control`.
        Self(unsafe { loaded("hipStandInControl") })
    }

    /// The controls of the copy that is linked in, as [`api`](crate::api).
    pub fn linked() -> Self {
        Self(control)
    }

    pub fn fail(self, fault: Fault) {
        self.0(&Order::Fail(fault));
    }

    /// Withdraws every fault. A stream that has failed stays so.
    pub fn heal(self) {
        self.0(&Order::Heal);
    }

    /// Stops every stream until the guard is dropped.
    pub fn hold(self) -> Hold {
        self.0(&Order::Hold(true));
        Hold(self)
    }

    /// Caps each device's memory, and pinned memory. `usize::MAX` lifts the cap.
    pub fn limit_memory(self, bytes: usize) {
        self.0(&Order::LimitMemory(bytes));
    }

    pub fn census(self) -> Census {
        self.0(&Order::Count)
    }
}

#[must_use]
pub struct Hold(StandIn);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0(&Order::Hold(false));
    }
}
