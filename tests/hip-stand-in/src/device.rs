//! The machine that is played: its ROCm, its two GPUs, and each thread's current one.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::ROCM_VARIABLE;
use crate::call::{Outcome, misuse, require};

pub const MEMORY: usize = 8 << 30;
pub const LOCAL_MEMORY: usize = 64 << 10;
pub const MAX_PITCH: usize = i32::MAX as usize;

/// The major version of ROCm.
pub static ROCM: LazyLock<c_int> = LazyLock::new(|| {
    let parse = |text: String| text.parse().expect("HIP_STAND_IN_ROCM is a number");
    std::env::var(ROCM_VARIABLE).map_or(6, parse)
});

pub struct Gpu {
    pub ordinal: c_int,
    pub name: &'static str,
    pub architecture: &'static str,
    pub generation: c_int,
    pub compute_units: c_int,
    pub wavefront: c_int,
    pub pci_bus: c_int,
    /// Whether it has been given access to the other one's memory.
    pub reaches_peer: AtomicBool,
}

pub static GPUS: [Gpu; 2] = [
    Gpu {
        ordinal: 0,
        name: "HIP stand-in 0",
        architecture: "gfx90a:sramecc+:xnack-",
        generation: 9,
        compute_units: 104,
        wavefront: 64,
        pci_bus: 0x43,
        reaches_peer: AtomicBool::new(false),
    },
    Gpu {
        ordinal: 1,
        name: "HIP stand-in 1",
        architecture: "gfx1100",
        generation: 11,
        compute_units: 48,
        wavefront: 32,
        pci_bus: 0xc3,
        reaches_peer: AtomicBool::new(false),
    },
];

thread_local! {
    static CURRENT: Cell<&'static Gpu> = const { Cell::new(&GPUS[0]) };
}

impl Gpu {
    pub fn get(ordinal: c_int) -> Outcome<&'static Self> {
        let gpu = GPUS.iter().find(|gpu| gpu.ordinal == ordinal);
        gpu.ok_or_else(|| misuse!(INVALID_DEVICE, "there is no device {ordinal}"))
    }

    pub fn current() -> &'static Self {
        CURRENT.get()
    }

    pub fn make_current(&'static self) {
        CURRENT.set(self);
    }

    /// HIP consults the thread's device even in calls that name a stream, and seldom says so.
    pub fn require_current(&self) -> Outcome {
        let (wanted, current) = (self.ordinal, Self::current().ordinal);
        require!(
            wanted == current,
            INVALID_DEVICE,
            "the object is on device {wanted}, but device {current} is current"
        );
        Ok(())
    }

    /// The architecture without its features.
    pub fn processor(&self) -> &str {
        self.architecture.split(':').next().unwrap_or_default()
    }

    pub fn reaches(&self, owner: &Self) -> bool {
        self == owner || self.reaches_peer.load(Ordering::Relaxed)
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}
