//! A command buffer is a graph where that is sound, and gives the same bytes where it is not.

use hip_stand_in::{Fault, ROCM_VARIABLE, StandIn};

use super::stand_in;
use crate::client::command::fill;
use crate::client::*;

tests![
    a_replay_is_one_launch_from_rocm_6,
    a_failed_recording_is_replayed_singly
];

const COMMANDS: usize = 200;

/// Replays a command buffer twice, and gives the driver calls that the second time took.
fn replay_fills(f: &Fixture, driver: StandIn) -> usize {
    let (memory, bytes) = (f.allocate(Kind::Device, COMMANDS), noise(COMMANDS));
    let buffer = f.record((0..COMMANDS).map(|at| fill(memory.start + at, &bytes[at..=at], 1)));
    let [_, calls] = [0, 1].map(|round| {
        memory.store(&[round; COMMANDS]);
        let before = driver.census().calls;
        f.queue.run(buffer.replay());
        let calls = driver.census().calls - before;
        assert_bytes(&memory.bytes(), &bytes);
        calls as usize
    });
    drop(buffer);
    eventually("no graph is left", || driver.census().graphs == 0);
    calls
}

fn a_replay_is_one_launch_from_rocm_6(f: &Fixture) {
    let calls = replay_fills(f, stand_in());
    let has_graphs = std::env::var(ROCM_VARIABLE).unwrap() != "5";
    assert_eq!(calls < COMMANDS, has_graphs, "{calls} calls");
}

fn a_failed_recording_is_replayed_singly(f: &Fixture) {
    let driver = stand_in();
    for call in [
        "hipStreamBeginCapture",
        "hipStreamEndCapture",
        "hipGraphInstantiate",
    ] {
        case!("{call} fails");
        driver.fail(Fault::of(call).for_good());
        assert!(replay_fills(f, driver) >= COMMANDS);
        driver.heal();
    }
}
