//! Runs every case on every adapter, under each ownership, in a child process for each pair.
//!
//! Arguments choose adapters by name. One with no device is skipped, unless
//! `FERRULE_MATRIX_REQUIRE` lists it.

mod any_adapter;
mod arena;
mod buffers;
mod commands;
mod drops;
mod faults;
#[allow(dead_code, reason = "the matrix uses more of it")]
#[path = "../../../tests/matrix/kernels/mod.rs"]
mod kernels;
mod launches;
mod layer;
mod views;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitCode};
use std::{env, fs};

use ferrule::{Device, Queue, Result};

/// Set in a child, to its adapter and who stages for it.
const CHILD: &str = "FERRULE_RUNTIME_TEST";
/// The value of `CHILD` in the one that can start no thread.
const NO_THREAD: &str = "no-thread";
const NO_DEVICE: u8 = 77;
/// What the CPU declares when it is the second adapter: more than any page or other device.
const STRICT: usize = 1 << 16;

pub struct Rig {
    pub queue: Queue,
    /// In another context, and on another adapter unless that under test is the CPU.
    pub other: Queue,
    pub runtime_stages: bool,
}

pub type Case = (&'static str, fn(&Rig) -> Result<()>);

#[macro_export]
macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        pub const CASES: &[$crate::Case] = &[$((stringify!($case), $case)),*];
    };
}

#[macro_export]
macro_rules! refused {
    ($result:expr, $error:pat) => {
        match $result.map(drop) {
            Err($error) => {}
            other => panic!("expected {}, not {other:?}", stringify!($error)),
        }
    };
}

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

fn main() -> ExitCode {
    if let Ok(child) = env::var(CHILD) {
        // SAFETY: it takes no pointer. Its signal ends a child that hangs, at exit too.
        unsafe { libc::alarm(240) };
        if child == NO_THREAD {
            drops::with_no_thread().unwrap();
            return ExitCode::SUCCESS;
        }
        let (adapter, staging) = child.split_once(' ').unwrap();
        return run_cases(adapter, staging == "runtime");
    }
    let chosen: Vec<_> = env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let required = env::var("FERRULE_MATRIX_REQUIRE").unwrap_or_default();
    let mut outcome = ExitCode::SUCCESS;
    for adapter in ["cpu", "vulkan", "hip", "cuda"] {
        if !chosen.is_empty() && !chosen.iter().any(|name| name == adapter) {
            continue;
        }
        for (staging, write_back) in [
            ("runtime", "runtime"),
            ("runtime", "adapter"),
            ("adapter", "runtime"),
            ("adapter", "adapter"),
        ] {
            let verdict = match run_child(adapter, staging, write_back) {
                Some(0) => "ok",
                Some(code) if code == i32::from(NO_DEVICE) && !required.contains(adapter) => {
                    "skipped: no device"
                }
                _ => {
                    outcome = ExitCode::FAILURE;
                    "FAILED"
                }
            };
            println!(
                "{adapter}, staging by the {staging}, write-back by the {write_back}: {verdict}"
            );
        }
    }
    if run_with_no_thread() {
        println!("cpu, with no thread to be had: ok");
        outcome
    } else {
        println!("cpu, with no thread to be had: FAILED");
        ExitCode::FAILURE
    }
}

fn child(role: &str, adapters: &str) -> Command {
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .env(CHILD, role)
        .env("FERRULE_ADAPTERS", adapters)
        .env_remove("UR_ADAPTERS_FORCE_LOAD")
        .env_remove("ONEAPI_DEVICE_SELECTOR");
    child
}

/// Each new thread asks for a stack that is larger than the address space.
fn run_with_no_thread() -> bool {
    let mut child = child(NO_THREAD, "cpu");
    child.env("RUST_MIN_STACK", (1_u64 << 60).to_string());
    child.status().unwrap().success()
}

fn run_child(adapter: &str, staging: &str, write_back: &str) -> Option<i32> {
    let mut text = format!(
        "version = 1\n[adapters.{adapter}.host_pointers]\nstaging = '{staging}'\nwrite_back = '{write_back}'\n"
    );
    let mut adapters = adapter.to_owned();
    if adapter != "cpu" {
        text += &format!("[adapters.cpu.host_pointers]\nalignment = {STRICT}\n");
        adapters += ",cpu";
    }
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("adapters.toml");
    fs::write(&config, text).unwrap();
    let mut child = child(&format!("{adapter} {staging}"), &adapters);
    child
        .env("FERRULE_CONFIG", config)
        .env("FERRULE_CACHE_DIR", folder.path());
    if adapter == "hip" && hip_stand_in::path().exists() {
        child.env(hip_stand_in::ROCM_VARIABLE, "6");
    }
    child.status().unwrap().code()
}

fn run_cases(adapter: &str, runtime_stages: bool) -> ExitCode {
    let is_on_stand_in = env::var_os(hip_stand_in::ROCM_VARIABLE).is_some();
    if is_on_stand_in {
        hip_stand_in::StandIn::load();
    }
    let devices = Device::all().unwrap();
    let Some(&device) = devices.iter().find(|device| device.adapter() == adapter) else {
        return NO_DEVICE.into();
    };
    // SAFETY: no object has been made yet, so no other thread is at work.
    unsafe { layer::install(adapter) };
    let mut outcome = ExitCode::SUCCESS;
    for (name, case) in [
        buffers::CASES,
        commands::CASES,
        views::CASES,
        launches::CASES,
        arena::CASES,
        any_adapter::CASES,
        drops::CASES,
        if is_on_stand_in { faults::CASES } else { &[] },
    ]
    .concat()
    {
        let [queue, other] =
            [device, devices[devices.len() - 1]].map(|device| Queue::on(device).unwrap());
        let rig = Rig {
            queue,
            other,
            runtime_stages,
        };
        if catch_unwind(AssertUnwindSafe(|| case(&rig).unwrap())).is_err() {
            println!("  {name} failed");
            outcome = ExitCode::FAILURE;
        }
    }
    outcome
}
