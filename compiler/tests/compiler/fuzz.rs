//! Mutated modules get a translation or an error, and never a panic.
//!
//! `FUZZ_SECONDS` runs for that long instead of a fixed count, from the seed `FUZZ_SEED`, and also
//! has `spirv-val` and the C compiler check what is accepted. `CASES` lists the cases to mutate.

use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use fastrand::Rng;
use ferrule_compiler::framing::{self, HEADER_WORDS};
use ferrule_compiler::{Module, Program, Target};
use kernel_cases::first_launches;

use crate::host::{TARGETS, build};
use crate::shaders::validate;

const QUICK_RUNS: u64 = 3000;

type Instructions = Vec<Vec<u32>>;

fn originals() -> Vec<Vec<Instructions>> {
    let split_all = |modules: Vec<Vec<u8>>| modules.iter().map(|bytes| split(bytes)).collect();
    first_launches().into_iter().map(split_all).collect()
}

/// The header counts as one instruction.
fn split(bytes: &[u8]) -> Instructions {
    let words = framing::words(bytes).unwrap();
    let header = &words[..HEADER_WORDS];
    let instructions = framing::instructions(&words).map(Result::unwrap);
    let body = instructions.map(|inst| &words[inst.at..inst.end()]);
    [header].into_iter().chain(body).map(Vec::from).collect()
}

/// Most changes keep the framing, so that they get past the parser.
fn mutate(module: &mut Instructions, random: &mut Rng) {
    let (at, other) = (random.usize(1..module.len()), random.usize(1..module.len()));
    let (donor, bound) = (module[other].clone(), module[0][3]);
    let kin = module
        .iter()
        .skip(other)
        .find(|inst| inst[0] == module[at][0])
        .unwrap_or(&donor)
        .clone();
    let inst = &mut module[at];
    let word = random.usize(..inst.len()).max(1).min(inst.len() - 1);
    match random.u8(..12) {
        0 => inst[word] = random.u32(..bound),
        1 => {
            inst[word] =
                [0, 1, 2, 3, 4, 7, 8, 16, 64, 1 << 20, 1 << 31, u32::MAX][random.usize(..12)]
        }
        2 => inst[word] = inst[word].wrapping_add_signed(random.i32(-3..=3)),
        3 | 4 => inst[word] = kin[word.min(kin.len() - 1)],
        5 => inst[0] = donor[0],
        6 => inst[0] = inst[0].wrapping_add_signed(random.i32(-8..=8)),
        7 => inst.truncate(word.max(1)),
        8 => inst.push(random.u32(..bound)),
        9 => module.swap(at, other),
        10 => drop(module.remove(at)),
        _ => module.insert(at, donor),
    }
}

fn join(module: &mut Instructions, random: &mut Rng) -> Vec<u8> {
    module[1..]
        .iter_mut()
        .for_each(|inst| inst[0] = (inst.len() as u32) << 16 | inst[0] & 0xffff);
    let mut bytes: Vec<u8> = module
        .concat()
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .collect();
    let at = random.usize(..bytes.len());
    match random.u8(..32) {
        0 => bytes.truncate(at),
        1 | 2 => bytes[at] ^= 1 << random.u8(..8),
        _ => {}
    }
    bytes
}

/// Says whether the mutant was accepted.
fn attempt(originals: &[Vec<Instructions>], seed: u64, check: bool) -> bool {
    let mut random = Rng::with_seed(seed);
    let mut modules = originals[random.usize(..originals.len())].clone();
    for _ in 0..random.u8(1..=3) {
        let which = random.usize(..modules.len());
        mutate(&mut modules[which], &mut random);
    }
    let target = TARGETS[random.usize(..TARGETS.len())];
    let parsed: Result<Vec<_>, _> = modules
        .iter_mut()
        .map(|module| Module::parse(&join(module, &mut random)))
        .collect();
    let translation = parsed
        .and_then(Program::link)
        .and_then(|program| program.translate(target));
    match (&translation, target) {
        (Ok(translation), Target::C) if check && seed.is_multiple_of(100) => {
            drop(build(translation))
        }
        (Ok(translation), Target::Vulkan(_)) if check => validate(translation),
        _ => {}
    }
    translation.is_ok()
}

#[test]
fn mutants_never_panic() {
    let number = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().expect("a number"))
    };
    let (limit, first) = (
        number("FUZZ_SECONDS").map(Duration::from_secs),
        number("FUZZ_SEED").unwrap_or(0),
    );
    let (originals, start) = (originals(), Instant::now());
    let (mut runs, mut accepted, mut slowest) = (0, 0, (Duration::ZERO, 0));
    while limit.map_or(runs < QUICK_RUNS, |limit| start.elapsed() < limit) {
        let (seed, began) = (first + runs, Instant::now());
        let outcome = catch_unwind(|| attempt(&originals, seed, limit.is_some()));
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("FUZZ_SEED={seed} failed")));
        slowest = slowest.max((began.elapsed(), seed));
        runs += 1;
    }
    println!(
        "{runs} mutants, of which {accepted} were accepted; the slowest, and its seed: {slowest:.1?}"
    );
    assert!(
        accepted > runs / 50 && accepted < runs / 2,
        "the mutator no longer tests both outcomes"
    );
}
