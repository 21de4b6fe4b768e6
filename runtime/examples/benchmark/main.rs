//! What the safe API costs, beside baselines from the same run. Build it with `--release`.
//!
//! Arguments choose among `launches`, `overlap`, `transfers` and `lookups`, and the default is all.
//! An argument that names a file has that file mapped and brought to each device.

mod launches;
mod loading;
mod lookups;
mod overlap;
mod transfers;

use std::env;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use ferrule::{Context, Device, Kernel, Program};

const ROUNDS: usize = 9;
const PARTS: [&str; 4] = ["launches", "overlap", "transfers", "lookups"];

fn main() -> Result<()> {
    let chosen: Vec<_> = env::args().skip(1).collect();
    let files = chosen.iter().filter(|word| !PARTS.contains(&word.as_str()));
    let files: Vec<_> = files.map(Path::new).collect();
    for file in &files {
        ensure!(file.is_file(), "{file:?} is no file, nor one of {PARTS:?}");
    }
    let wants = |part| chosen.is_empty() || chosen.iter().any(|word| word == part);
    for device in Device::all()? {
        println!("{device:?}");
        if device.properties()?.runs_spirv {
            (files.iter()).try_for_each(|file| loading::run(device, file))?;
            if wants("launches") {
                launches::run(device)?;
            }
            if wants("overlap") {
                overlap::run(device)?;
            }
        }
        if wants("transfers") {
            transfers::run(device)?;
        }
    }
    if wants("lookups") {
        lookups::run()?;
    }
    Ok(())
}

fn kernel(context: &Context, name: &str) -> Result<Kernel> {
    let module = include_bytes!("../../tests/adapters/kernels.spv");
    // SAFETY: clang made the module, so it is valid.
    Ok(unsafe { Program::from_spirv(context, module) }?.kernel(name)?)
}

/// Whether cudarc's device 0 is this one. cudarc panics where there is no driver.
fn is_first_cuda_device(device: Device) -> Result<bool> {
    let mut all = Device::all()?.into_iter();
    Ok(all.find(|it| it.adapter() == "cuda") == Some(device))
}

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
