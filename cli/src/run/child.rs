//! Runs a program as a child and waits for it, so that a summary can be printed afterwards.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use libc::c_int;

static CHILD: AtomicI32 = AtomicI32::new(0);

/// Gives its exit code as a shell would: 128 and up for a signal.
pub fn run(command: &mut Command) -> io::Result<ExitCode> {
    let mut child = command.spawn()?;
    CHILD.store(child.id().cast_signed(), Relaxed);
    // SAFETY: the handler makes one call, which is safe in a signal.
    unsafe {
        // The terminal sends these two to the program as well.
        for signal in [libc::SIGINT, libc::SIGQUIT] {
            libc::signal(signal, libc::SIG_IGN);
        }
        for signal in [libc::SIGHUP, libc::SIGTERM] {
            libc::signal(signal, pass_on as *const () as libc::sighandler_t);
        }
    }
    let status = child.wait()?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(ExitCode::FAILURE, |code| (code as u8).into()))
}

extern "C" fn pass_on(signal: c_int) {
    // SAFETY: `kill` touches no memory, and may be called in a signal handler.
    unsafe { libc::kill(CHILD.load(Relaxed), signal) };
}
