//! The scenarios of `faults`, with HIP's own calls failing. These reach the backend's error paths,
//! and the stand-in aborts if the adapter misuses it on the way out.

use hip_stand_in::StandIn;

use super::stand_in;
use crate::cases::faults::{Census, Fault, Saboteur, fail_each_call};
use crate::client::command::marker;
use crate::client::*;

tests![Alone: may_fail_once, may_fail_for_good];

fn may_fail_once() {
    fail_each_call(&warmed_up(), Fault::Passing);
}

fn may_fail_for_good() {
    fail_each_call(&warmed_up(), Fault::Loss);
}

/// The first time that is asked of a device makes a stream, which the adapter keeps.
fn warmed_up() -> StandIn {
    let (driver, f) = (stand_in(), Fixture::new());
    let (queue, memory) = (
        f.new_queue(QueueFlags::PROFILING_ENABLE),
        f.allocate(Kind::Device, 8),
    );
    queue.push(command::fill(memory.start, &[1], 8));
    let (event, mut time) = (queue.submit(marker(), &[]), 0u64);
    let (name, time) = (ProfilingInfo::COMMAND_END, (&raw mut time).cast());
    ok!(urEventGetProfilingInfo(*event, name, 8, time, null_mut()));
    driver
}

impl Saboteur for StandIn {
    fn arm(&self, fault: Fault, spared: u64) {
        let once = hip_stand_in::Fault::any().after(spared);
        self.fail(match fault {
            Fault::Loss => once.for_good(),
            _ => once,
        });
    }

    fn heal(&self) {
        StandIn::heal(*self);
    }

    fn strikes(&self) -> u64 {
        StandIn::census(*self).injected_faults
    }

    /// Without events, which the adapter pools.
    fn census(&self) -> Census {
        let alive = StandIn::census(*self);
        vec![
            ("allocation", alive.allocations),
            ("stream", alive.streams),
            ("module", alive.modules),
            ("graph", alive.graphs),
        ]
    }
}
