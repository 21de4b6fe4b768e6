//! Seeded damage to valid inputs, for the tests of parsers.
//!
//! `FUZZ_SECONDS` runs for that long instead of a fixed count, from the seed `FUZZ_SEED`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use fastrand::Rng;

const QUICK_RUNS: u64 = 3000;

/// Gives `accepts` damaged forms of the samples. It must not panic, and must not accept them all or none.
pub fn fuzz(samples: &[impl AsRef<[u8]>], accepts: impl Fn(&[u8]) -> bool) {
    let setting = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse().expect(name))
    };
    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    assert!(
        samples.iter().all(|sample| accepts(sample)),
        "a sample is refused"
    );

    let (first_seed, seconds) = (setting("FUZZ_SEED").unwrap_or(0), setting("FUZZ_SECONDS"));
    let (began, mut runs, mut accepted) = (Instant::now(), 0, 0);
    while seconds.map_or(runs < QUICK_RUNS, |limit| began.elapsed().as_secs() < limit) {
        let seed = first_seed + runs;
        let mut rng = Rng::with_seed(seed);
        let mut input = rng.choice(&samples).expect("a sample").to_vec();
        for _ in 0..rng.usize(1..=4) {
            damage(
                &mut input,
                rng.choice(&samples).expect("a sample"),
                &mut rng,
            );
        }
        match catch_unwind(AssertUnwindSafe(|| accepts(&input))) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => panic!("FUZZ_SEED={seed} gave \"{}\"", input.escape_ascii()),
        }
        runs += 1;
    }
    println!("{runs} inputs, of which {accepted} were accepted");
    assert!((1..runs).contains(&accepted));
}

fn damage(input: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    if input.is_empty() {
        return;
    }
    // Fields are aligned to their size, and most damage keeps that.
    let width = 1 << rng.u32(..4);
    let at = rng.usize(..input.len()) / width * width;
    let end = input.len().min(at + width);
    let gift = &donor[rng.usize(..donor.len()) / width * width..];
    let (length, highest) = (input.len() as u64, u64::MAX >> (64 - 8 * width));
    let edges = [
        0,
        1,
        length,
        length + 1,
        highest / 2,
        highest / 2 + 1,
        highest,
    ];
    match rng.u8(..16) {
        0 => input.truncate(at),
        1 => drop(input.drain(at..end)),
        2 | 3 => drop(input.splice(at..at, gift.iter().copied().take(width))),
        4..7 => input[at] ^= 1 << rng.u32(..8),
        7..9 => input[at] = input[at].wrapping_add_signed(rng.i8(-4..=4)),
        9..12 => input[at..end]
            .iter_mut()
            .zip(gift)
            .for_each(|(to, from)| *to = *from),
        _ => {
            let edge = edges[rng.usize(..edges.len())].to_le_bytes();
            input[at..end].copy_from_slice(&edge[..end - at]);
        }
    }
}
