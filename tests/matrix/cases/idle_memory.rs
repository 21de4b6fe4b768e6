//! On the CPU, memory that is freed goes back to the system, unless a loop keeps reusing it.

use crate::client::command::fill;
use crate::client::*;

tests![Alone: a_burst_goes_back_to_the_system, a_loop_keeps_its_pages];

fn on_the_cpu() -> Fixture {
    if column_adapter() != "cpu" {
        skip!("only the CPU adapter's blocks are ordinary pages");
    }
    Fixture::new()
}

fn touched(f: &Fixture, size: usize) -> Memory<'_> {
    let memory = f.allocate(Kind::Device, size);
    f.queue.run(fill(memory.start, &[1], size));
    memory
}

/// The bytes of a range that have pages behind them.
fn bytes_in_memory(start: Ptr, size: usize) -> usize {
    let mut pages = vec![0u8; size / PAGE];
    // SAFETY: there is a flag for each page of the range, and the call touches nothing else.
    assert_eq!(
        unsafe { libc::mincore(start.raw(), size, pages.as_mut_ptr()) },
        0
    );
    PAGE * pages.iter().filter(|&flags| flags & 1 != 0).count()
}

fn a_burst_goes_back_to_the_system() {
    const BURST: usize = 512 * MIB;
    let f = on_the_cpu();
    for size in [BURST, 32 * MIB, MIB / 2] {
        case!("in pieces of {size} bytes");
        let before = resident_bytes();
        let mut pieces: Vec<_> = (0..BURST / size).map(|_| touched(&f, size)).collect();
        assert!(resident_bytes() > before + BURST / 2);
        fastrand::Rng::with_seed(1).shuffle(&mut pieces);
        drop(pieces);
        eventually("the process has shrunk again", || {
            f.counter(ext::DEVICE_INFO_BYTES_IN_USE) == 0 && resident_bytes() < before + 96 * MIB
        });
        // To reuse these blocks at once would make a loop of the bursts.
        let pool = get!(urUSMPoolGetDefaultDevicePoolExp(*f.context, f.device));
        ok!(urUSMPoolTrimToExp(*f.context, f.device, pool, 0));
    }
}

fn a_loop_keeps_its_pages() {
    const SIZE: usize = 256 * MIB;
    let f = on_the_cpu();
    // The first rounds teach the pool. So does any later one that a busy machine has stalled.
    let rounds_with_faults = (0..10).filter(|_| {
        let memory = f.allocate(Kind::Device, SIZE);
        let had_pages = bytes_in_memory(memory.start, SIZE) == SIZE;
        f.queue.run(fill(memory.start, &[1], SIZE));
        !had_pages
    });
    assert!(rounds_with_faults.count() <= 4);
}
