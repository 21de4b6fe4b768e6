//! Test data, and comparisons that say where they differ.

use std::sync::atomic::{AtomicU64, Ordering};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const PAGE: usize = 4096;

/// Bytes that differ from those of every other call, so that stale memory never looks right.
pub fn noise(size: usize) -> Vec<u8> {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(CALLS.fetch_add(1, Ordering::Relaxed)).fill(&mut bytes);
    bytes
}

#[track_caller]
pub fn assert_bytes(actual: &[u8], expected: &[u8]) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    compare(0, actual, expected);
}

/// Asserts that byte `i` is `pattern[i % pattern.len()]`.
#[track_caller]
pub fn assert_repeats(actual: &[u8], pattern: &[u8]) {
    let run = pattern.repeat(actual.len().min(64 * KIB) / pattern.len() + 1);
    for (index, part) in actual.chunks(run.len()).enumerate() {
        compare(index * run.len(), part, &run[..part.len()]);
    }
}

#[track_caller]
fn compare(base: usize, actual: &[u8], expected: &[u8]) {
    if actual == expected {
        return;
    }
    let wrong = || (0..actual.len()).filter(|&index| actual[index] != expected[index]);
    let (first, last) = (wrong().next().unwrap(), wrong().next_back().unwrap());
    let shown = first..actual.len().min(first + 16);
    panic!(
        "{} wrong bytes from {} to {}\n   found {:02x?}\nexpected {:02x?}",
        wrong().count(),
        base + first,
        base + last,
        &actual[shown.clone()],
        &expected[shown],
    );
}
