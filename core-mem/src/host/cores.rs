//! Which cores a thread may run on.

use std::{io, mem, process};

/// Those of the process, whatever the calling thread is pinned to.
pub fn process_cores() -> io::Result<Vec<usize>> {
    cores_of(process::id() as libc::pid_t)
}

pub(super) fn thread_cores() -> io::Result<Vec<usize>> {
    cores_of(0)
}

fn cores_of(thread: libc::pid_t) -> io::Result<Vec<usize>> {
    // SAFETY: a zeroed set is valid, the kernel writes only within it, and no index is past it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        if libc::sched_getaffinity(thread, size_of_val(&set), &mut set) != 0 {
            return Err(io::Error::last_os_error());
        }
        let cores = 0..libc::CPU_SETSIZE as usize;
        Ok(cores.filter(|core| libc::CPU_ISSET(*core, &set)).collect())
    }
}

/// If the kernel refuses, as it does an empty list, the thread keeps the cores that it has.
pub(super) fn keep_to(cores: &[usize]) {
    // SAFETY: a zeroed set is empty, and the call reads only the set.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        cores.iter().for_each(|core| libc::CPU_SET(*core, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

/// Runs `work` with this thread on some of `cores`, and then gives it back those that it had.
pub(super) fn within<T>(cores: &[usize], work: impl FnOnce() -> T) -> T {
    let is_outside = |own: &Vec<usize>| own.iter().any(|core| !cores.contains(core));
    let own = thread_cores().ok().filter(is_outside);
    own.iter().for_each(|_| keep_to(cores));
    let result = work();
    own.iter().for_each(|own| keep_to(own));
    result
}
