//! The program's own memory on another GPU than the queue's.

use super::stand_in;
use crate::cases::driver::Driver;
use crate::client::command::{copy, fill};
use crate::client::*;

tests![its_memory_is_filled_and_copied_in_the_context_or_out_of_it];

fn its_memory_is_filled_and_copied_in_the_context_or_out_of_it(f: &Fixture) {
    stand_in();
    let (driver, [first, second]) = (Driver::of(f), f.two_devices());
    driver.call(["", "hipSetDevice"], [1]);
    let theirs = Ptr(driver.memory(MIB));
    driver.call(["", "hipSetDevice"], [0]);
    for (devices, byte) in [(&[*first, *second][..], 1), (&[*first], 2)] {
        let (f, mut bytes) = (Fixture::over(devices), vec![0; MIB]);
        f.queue.push(fill(theirs, &[byte], MIB));
        f.queue.run(copy(Ptr::of_mut(&mut bytes), theirs, MIB));
        assert_repeats(&bytes, &[byte]);
    }
    driver.call(["", "hipFree"], [theirs.0]);
}
