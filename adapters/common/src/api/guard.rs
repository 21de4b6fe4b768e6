//! What surrounds every entry point: no panic escapes, and each failure leaves a message.

use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ferrule_trace::{Activity, Stopwatch, log};
use parking_lot::Mutex;
use ur_api::ur::{LoggerLevel, Status};
use ur_api::{Error, Result, error};

use crate::driver::contain;
use crate::driver::float_env::DefaultFloatEnv;
use crate::handle::callback::{LoggerCallback, UserData};
use crate::handle::process::is_forked_child;

thread_local! {
    static LAST_FAILURE: Cell<Option<Failure>> = const { Cell::new(None) };
}

/// Clients fail calls by the thousand to learn what a device takes, so it is put in words on demand.
struct Failure {
    call: &'static str,
    error: Error,
    message: Option<CString>,
}

/// The program's logger. Adapters that are linked into one library share it.
pub static LOGGER: Mutex<Logger> = Mutex::new(Logger {
    callback: None,
    level: LoggerLevel::QUIET,
});

#[derive(Clone, Copy)]
pub struct Logger {
    pub callback: Option<(LoggerCallback, UserData)>,
    pub level: LoggerLevel,
}

#[inline]
pub fn guard(call: &'static str, body: impl FnOnce() -> Result<()>) -> Status {
    if is_forked_child() && call != "urAdapterGetLastError" {
        return refuse_in_child(call);
    }
    let _float_env = DefaultFloatEnv::enter();
    let mut watch = Stopwatch::start();
    let status = match contain(body) {
        Ok(()) => Status::SUCCESS,
        Err(error) => report(call, error),
    };
    watch.lap(Activity::Call(call));
    status
}

/// This thread's last message, which lasts until its next failure, and the driver's code.
pub fn last_error() -> (*const c_char, i32) {
    let last = LAST_FAILURE.try_with(|last| {
        let mut failure = last.take()?;
        let message = failure
            .message
            .get_or_insert_with(|| message(failure.call, &failure.error));
        let answer = (message.as_ptr(), failure.error.driver_code());
        last.set(Some(failure));
        Some(answer)
    });
    last.ok().flatten().unwrap_or((c"".as_ptr(), 0))
}

#[cold]
fn refuse_in_child(call: &'static str) -> Status {
    // The child's exit handlers release what it inherited, and must not fail for it.
    let verbs = ["Release", "Free", "Destroy", "Unregister", "Unmap"];
    if verbs.iter().any(|verb| call.contains(verb)) && !call.starts_with("urEnqueue") {
        return Status::SUCCESS;
    }
    const CAUSE: &str = "this process was forked after its parent had used a device, so it can use \
        none; start it with exec, or in Python with multiprocessing.get_context(\"spawn\")";
    // libsycl and dpctl drop the message, and say only that the call failed.
    static IS_TOLD: AtomicBool = AtomicBool::new(false);
    if !IS_TOLD.swap(true, Relaxed) {
        log::error_once(CAUSE);
    }
    remember(call, error!(DEVICE_NOT_AVAILABLE, "{CAUSE}"))
}

#[cold]
fn report(call: &'static str, error: Error) -> Status {
    log::debug!("{call}: {error}");
    let logger = *LOGGER.lock();
    if let Some((callback, data)) = logger.callback
        && logger.level != LoggerLevel::QUIET
    {
        let message = message(call, &error);
        // SAFETY: the program gave this callback for this use.
        unsafe { callback(LoggerLevel::ERROR, message.as_ptr(), data.pointer()) };
    }
    remember(call, error)
}

fn remember(call: &'static str, error: Error) -> Status {
    let (status, message) = (error.status(), None);
    // A thread that is exiting has nowhere to keep it.
    let _ = LAST_FAILURE.try_with(|last| {
        last.set(Some(Failure {
            call,
            error,
            message,
        }))
    });
    status
}

fn message(call: &str, error: &Error) -> CString {
    CString::new(format!("{call}: {error}")).unwrap_or_default()
}
