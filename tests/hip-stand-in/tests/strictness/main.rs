//! The stand-in judges the adapter, so these tests judge the stand-in.

mod faults;
mod kernels;
mod memory;
mod streams;
mod versions;

use std::process::{Command, Output};

use hip_stand_in::api::*;
use hip_stand_in::{Code, ROCM_VARIABLE, StandIn, catch_misuse};
use parking_lot::{Mutex, MutexGuard};

const HOST_TO_DEVICE: u32 = 1;
const ANY_DIRECTION: u32 = 4;
const PORTABLE: u32 = 1;
const UNTIMED: u32 = 2;

/// The stand-in to oneself, with no fault or limit left over, and a stream on device 0.
fn turn() -> (MutexGuard<'static, ()>, StandIn, usize) {
    static TURN: Mutex<()> = Mutex::new(());
    let (turn, stand_in) = (TURN.lock(), StandIn::linked());
    stand_in.heal();
    stand_in.limit_memory(usize::MAX);
    ok(hipSetDevice(0));
    (turn, stand_in, new_stream())
}

#[track_caller]
fn ok(code: Code) {
    assert_eq!(code, Code::SUCCESS);
}

#[track_caller]
fn refused(cause: &str, call: impl FnOnce() -> Code) {
    let (code, complaint) = catch_misuse(call);
    assert_ne!(code, Code::SUCCESS);
    let complaint = complaint.expect("it counts as misuse");
    assert!(complaint.contains(cause), "{complaint}");
}

#[track_caller]
fn made<T: Default>(call: impl FnOnce(Option<&mut T>) -> Code) -> T {
    let mut result = T::default();
    ok(call(Some(&mut result)));
    result
}

fn new_stream() -> usize {
    made(|out| hipStreamCreateWithPriority(out, 1, 0))
}

fn recorded(stream: usize, flags: u32) -> usize {
    let event = made(|out| hipEventCreateWithFlags(out, flags));
    ok(hipEventRecord(event, stream));
    event
}

fn device_memory(size: usize) -> usize {
    made(|out| hipMalloc(out, size))
}

fn pinned_memory(size: usize) -> usize {
    made(|out| hipHostMalloc(out, size, PORTABLE))
}

fn copy(to: usize, from: usize, size: usize, direction: u32, stream: usize) -> Code {
    // SAFETY: the tests pass no pageable memory but their own live arrays.
    unsafe { hipMemcpyAsync(to, from, size, direction, stream) }
}

fn download<const N: usize>(from: usize, stream: usize) -> [u8; N] {
    let mut bytes = [0; N];
    ok(copy(
        bytes.as_mut_ptr() as _,
        from,
        N,
        ANY_DIRECTION,
        stream,
    ));
    bytes
}

/// Reads pinned memory, without waiting for anything.
fn peek(address: usize) -> u8 {
    // SAFETY: the tests pass live pinned memory that no running command writes.
    unsafe { (address as *const u8).read_volatile() }
}

/// Runs one ignored test in a process of its own.
fn in_child(test: &str, rocm: &str) -> Output {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--ignored", "--exact", test]);
    child.env(ROCM_VARIABLE, rocm).output().unwrap()
}
