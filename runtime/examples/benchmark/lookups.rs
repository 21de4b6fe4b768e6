//! Finding the allocation of a virtual pointer.

use std::hint::black_box;

use anyhow::Result;
use ferrule::Arena;

use crate::seconds;

pub fn run() -> Result<()> {
    const COUNT: usize = 1_000_000;
    let (arena, mut random) = (Arena::default(), fastrand::Rng::with_seed(2));
    let malloc = |_| arena.malloc(random.usize(64..4096));
    let starts = (0..COUNT).map(malloc).collect::<Result<Vec<_>, _>>()?;
    let probe = |_| (starts[random.usize(..COUNT)], random.usize(..64));
    let probes: Vec<_> = (0..COUNT).map(probe).collect();
    let resolved = seconds(|| {
        for &(start, offset) in &probes {
            assert_eq!(arena.resolve(start + offset)?.1, offset);
        }
        Ok(())
    })?;
    let searched = seconds(|| {
        for &(start, offset) in &probes {
            let after = black_box(&starts).partition_point(|&other| other <= start + offset);
            assert_eq!(starts[after - 1], start);
        }
        Ok(())
    })?;
    let [resolved, searched] = [resolved, searched].map(|total| total * 1e9 / COUNT as f64);
    println!(
        "a random lookup among {COUNT} allocations: {resolved:.0} ns, a binary search {searched:.0} ns"
    );
    Ok(())
}
