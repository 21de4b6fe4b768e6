//! Masks on the CPU. Most cases are too short for them to pay, so here they are chosen at random.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ferrule_compiler::Target;
use kernel_cases::{Arg, Device, Launch, cases};

use crate::host::{Host, build, execute, link};

#[derive(Default)]
struct Masking {
    launches: AtomicU64,
    masked: AtomicU64,
}

impl Device for Masking {
    fn sub_group_size(&self) -> usize {
        Host.sub_group_size()
    }

    fn sub_group_sizes(&self) -> Vec<usize> {
        Host.sub_group_sizes()
    }

    fn run(&self, launch: &Launch, args: &mut [Arg]) {
        let program = link(launch).with_random_masks(self.launches.fetch_add(1, Relaxed));
        let c = program.translate(Target::C).unwrap();
        self.masked
            .fetch_add(c.source.contains("|= active").into(), Relaxed);
        assert_eq!(execute(&build(&c), &c.kernels[0], launch.shape, args), 0);
    }
}

#[test]
fn masked_flow_gives_the_same_results() {
    let device = Masking::default();
    cases::loops_with_many_exits(&device);
    cases::natural_loops(&device);
    cases::barriers_in_flow(&device);
    cases::collectives_under_divergence(&device);
    cases::switches(&device);
    cases::loops_that_never_run(&device);
    cases::stores_before_lanes_meet(&device);
    cases::reentered_loop(&device);
    assert!(2 * device.masked.into_inner() > device.launches.into_inner());
}
