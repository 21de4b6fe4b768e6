//! Runs every case on every adapter, under each ownership, in a child process for each pair.
//!
//! Arguments choose adapters by name. One with no device is skipped, unless
//! `FERRULE_MATRIX_REQUIRE` lists it. Intel's is among them if `FERRULE_TEST_VENV` is set.

mod any_adapter;
mod arena;
mod batches;
mod buffers;
mod commands;
mod devices;
mod dispatch;
mod drops;
mod faults;
mod intel;
#[allow(dead_code, reason = "the matrix uses more of it")]
#[path = "../../../tests/matrix/kernels/mod.rs"]
mod kernels;
mod launches;
mod layer;
mod routines;
mod sharing;
mod timing;
mod views;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use ferrule::{Device, Queue, Result};
use ferrule_build::Module;

/// Set in a child, to its adapter and who stages for it.
pub const CHILD: &str = "FERRULE_RUNTIME_TEST";
/// The value of `CHILD` in the one that can start no thread.
const NO_THREAD: &str = "no-thread";
const NO_DEVICE: u8 = 77;
/// Who stages, and who writes back.
const OWNERSHIPS: [(&str, &str); 4] = [
    ("runtime", "runtime"),
    ("runtime", "adapter"),
    ("adapter", "runtime"),
    ("adapter", "adapter"),
];
/// What the CPU declares when it is the second adapter: more than any page or other device.
pub const STRICT: usize = 1 << 16;

pub struct Rig {
    pub queue: Queue,
    /// In another context, and on another adapter unless that under test is the CPU.
    pub other: Queue,
    pub runtime_stages: bool,
    /// If not, there is no layer, and nothing that only Ferrule's adapters offer.
    pub is_ours: bool,
    pub is_on_stand_in: bool,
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

/// The SPIR-V of a file beside this one. Away from the sources, it is the module as it was built.
pub fn module(name: &str) -> Vec<u8> {
    let source = Path::new("tests/adapters").join(name).with_extension("cl");
    match name {
        _ if source.exists() => fs::read(Module::new(source).compile().unwrap()).unwrap(),
        "failing" => include_bytes!("failing.spv").into(),
        "images" => include_bytes!("images.spv").into(),
        _ => include_bytes!("kernels.spv").into(),
    }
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
        return run_cases(adapter, staging);
    }
    let chosen: Vec<_> = env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let required = env::var("FERRULE_MATRIX_REQUIRE").unwrap_or_default();
    let (mut outcome, cache) = (ExitCode::SUCCESS, tempfile::tempdir().unwrap());
    for adapter in ["cpu", "vulkan", "hip", "cuda", intel::ADAPTER] {
        if !chosen.is_empty() && !chosen.iter().any(|name| name == adapter) {
            continue;
        }
        // Intel's adapter makes no promise to stage or to write back.
        let count = if adapter == intel::ADAPTER { 1 } else { 4 };
        for &(staging, write_back) in &OWNERSHIPS[..count] {
            let is_required = required.contains(adapter)
                || adapter == intel::ADAPTER && intel::library().is_some();
            let verdict = match run_child(adapter, staging, write_back, cache.path()) {
                Some(0) => "ok",
                Some(code) if code == i32::from(NO_DEVICE) && !is_required => "skipped: no device",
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

fn run_child(adapter: &str, staging: &str, write_back: &str, cache: &Path) -> Option<i32> {
    let mut text = format!(
        "version = 1\n[adapters.{adapter}.host_pointers]\nstaging = '{staging}'\nwrite_back = '{write_back}'\n"
    );
    let mut adapters = adapter.to_owned();
    if adapter != "cpu" {
        text += &format!("[adapters.cpu.host_pointers]\nalignment = {STRICT}\n");
        adapters += ",cpu";
    }
    let mut child = child(&format!("{adapter} {staging}"), &adapters);
    if adapter == intel::ADAPTER {
        let Some(section) = intel::configure(&mut child) else {
            return Some(NO_DEVICE.into());
        };
        text += &section;
    }
    let config = cache.join("adapters.toml");
    fs::write(&config, text).unwrap();
    child
        .env("FERRULE_CONFIG", config)
        .env("FERRULE_CACHE_DIR", cache);
    if adapter == "hip" && hip_stand_in::path().exists() {
        child.env(hip_stand_in::ROCM_VARIABLE, "6");
    }
    child.status().unwrap().code()
}

fn run_cases(adapter: &str, staging: &str) -> ExitCode {
    let is_on_stand_in = env::var_os(hip_stand_in::ROCM_VARIABLE).is_some();
    if is_on_stand_in {
        hip_stand_in::StandIn::load();
    }
    let is_ours = adapter != intel::ADAPTER;
    if !is_ours {
        intel::start();
    }
    let devices = Device::all().unwrap();
    let Some(&device) = devices.iter().find(|device| device.adapter() == adapter) else {
        return NO_DEVICE.into();
    };
    if staging == sharing::IMPORTER {
        sharing::import(&Queue::on(device).unwrap()).unwrap();
        return ExitCode::SUCCESS;
    }
    if is_ours {
        // SAFETY: no object has been made yet, so no other thread is at work.
        unsafe { layer::install(adapter) };
    }
    // The stand-in runs no real code, and an old lavapipe builds none.
    let runs_spirv = device.properties().unwrap().runs_spirv && !is_on_stand_in;
    if !runs_spirv {
        println!("  skipped: this device runs no SPIR-V");
    }
    let only_if = |is_able, cases: &'static [Case]| if is_able { cases } else { &[] };
    let mut outcome = ExitCode::SUCCESS;
    for (name, case) in [
        devices::CASES,
        buffers::CASES,
        commands::CASES,
        views::CASES,
        launches::CASES,
        arena::CASES,
        timing::CASES,
        sharing::CASES,
        only_if(runs_spirv, dispatch::CASES),
        only_if(runs_spirv, routines::CASES),
        only_if(runs_spirv && is_ours, batches::CASES),
        only_if(is_ours, any_adapter::CASES),
        only_if(is_ours, drops::CASES),
        only_if(is_on_stand_in, faults::CASES),
    ]
    .concat()
    {
        let [queue, other] =
            [device, devices[devices.len() - 1]].map(|device| Queue::on(device).unwrap());
        let rig = Rig {
            queue,
            other,
            runtime_stages: staging == "runtime",
            is_ours,
            is_on_stand_in,
        };
        if catch_unwind(AssertUnwindSafe(|| case(&rig).unwrap())).is_err() {
            println!("  {name} failed");
            outcome = ExitCode::FAILURE;
        }
    }
    outcome
}
