//! The child process. It reads tests' names, runs each, and answers with a marked line.
//!
//! A panic on any thread ends it at once: unwinding would release queues that a test has left
//! blocked, and the next test deserves a sound process.

use std::panic;

use super::{Body, Test};
use crate::client::{self, Fixture};

pub const PASSED: &str = "@matrix passed";
pub const SKIPPED: &str = "@matrix skipped ";
pub const CASE: &str = "@matrix case ";

/// Set if a missing device is a failure.
pub const REQUIRED: &str = "FERRULE_MATRIX_DEVICE_REQUIRED";
/// The label of the policy that the worker's configuration asks for.
pub const POLICY: &str = "FERRULE_MATRIX_POLICY";

pub struct Skip(pub String);

/// Ends the test as skipped, for the reason given.
macro_rules! skip {
    (machine: $($reason:tt)+) => { skip!($($reason)+) };
    ($($reason:tt)+) => {
        std::panic::resume_unwind(Box::new($crate::harness::worker::Skip(format!($($reason)+))))
    };
}

/// Says what the test tries next. A failure, even a crash, shows the last few of these.
macro_rules! case {
    ($($case:tt)+) => {
        println!("{}{}", $crate::harness::worker::CASE, format_args!($($case)+))
    };
}

pub fn serve() {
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
                let Skip(reason) = *payload.downcast().expect("only a skip unwinds");
                println!("{SKIPPED}{}", reason.replace('\n', "; "));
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
    skip!("no device: {reason}")
}
