//! The child process. It reads tests' names, runs each, and answers with a marked line.
//!
//! A panic on any thread ends it at once: unwinding would release queues that a test has left
//! blocked, and the next test deserves a sound process.

use std::panic;

use super::{Body, Test};
use crate::client::{self, Fixture};

pub const PASSED: &str = "@matrix passed";
pub const SKIPPED: &str = "@matrix skipped ";
/// It comes before the reason of a skip that depends on the machine.
pub const ON_THIS_MACHINE: &str = "here ";
pub const VENDOR: &str = "@matrix vendor ";
pub const CASE: &str = "@matrix case ";

/// Set if a missing device is a failure.
pub const REQUIRED: &str = "FERRULE_MATRIX_DEVICE_REQUIRED";
/// The label of the policy that the worker's configuration asks for.
pub const POLICY: &str = "FERRULE_MATRIX_POLICY";

/// The vendor id of Mesa's drivers for the CPU.
pub const LAVAPIPE: u32 = 0x1_0005;

pub struct Skip {
    pub reason: String,
    /// Whether the same target may run the test on another machine.
    pub depends_on_machine: bool,
}

/// Ends the test as skipped, for want of a power that the target lacks on every machine. With
/// `machine:` before the reason, for want of something that another machine may have.
macro_rules! skip {
    (@because $depends_on_machine:literal, $($reason:tt)+) => {
        std::panic::resume_unwind(Box::new($crate::harness::worker::Skip {
            reason: format!($($reason)+),
            depends_on_machine: $depends_on_machine,
        }))
    };
    (machine: $($reason:tt)+) => { skip!(@because true, $($reason)+) };
    ($($reason:tt)+) => { skip!(@because false, $($reason)+) };
}

/// Says what the test tries next. A failure, even a crash, shows the last few of these.
macro_rules! case {
    ($($case:tt)+) => {
        println!("{}{}", $crate::harness::worker::CASE, format_args!($($case)+))
    };
}

pub fn prepare() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        // SAFETY: it takes no pointer, and runs nothing that could wait for another thread.
        unsafe { libc::_exit(101) }
    }));
    // SAFETY: it takes no pointer. A hung worker must not outlive a harness that was killed.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    if std::env::var_os(hip_stand_in::ROCM_VARIABLE).is_some() {
        hip_stand_in::StandIn::load();
    }
}

pub fn serve() {
    let tests = Test::all();
    for name in std::io::stdin().lines() {
        let name = name.expect("a test's name");
        let test = tests
            .iter()
            .find(|test| test.name() == name)
            .expect("a known test");
        match panic::catch_unwind(|| run(test)) {
            Ok(()) => println!("{PASSED}"),
            Err(payload) => {
                let skip: Skip = *payload.downcast().expect("only a skip unwinds");
                let place = if skip.depends_on_machine {
                    ON_THIS_MACHINE
                } else {
                    ""
                };
                println!("{SKIPPED}{place}{}", skip.reason.replace('\n', "; "));
            }
        }
    }
}

fn run(test: &Test) {
    match test.body {
        Body::Bare(body) => body(),
        Body::Prepared(body) => client::assert_no_leak(|| body(&Fixture::new())),
    }
}

/// Ends the test for want of a device.
pub fn no_device(reason: &str) -> ! {
    assert!(
        std::env::var_os(REQUIRED).is_none(),
        "a required adapter has no device: {reason}"
    );
    skip!(machine: "no device: {reason}")
}

/// Tells the harness whose device the column runs on, once the worker has found one.
pub fn announce_vendor(id: u32, runs_spirv: bool) {
    match id {
        0x10DE => println!("{VENDOR}nvidia"),
        LAVAPIPE if runs_spirv => println!("{VENDOR}lavapipe"),
        LAVAPIPE => println!("{VENDOR}old-lavapipe"),
        _ => println!("{VENDOR}{id:#x}"),
    }
}
