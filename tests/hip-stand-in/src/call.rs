//! What every entry point goes through: injected faults on the way in, misuse on the way out.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::io::Write;

use crate::faults::{self, Strike};

/// A `hipError_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(pub u32);

macro_rules! codes {
    ($($constant:ident = $value:literal, $name:literal;)*) => {
        impl Code {
            $(pub const $constant: Self = Self($value);)*

            pub(crate) fn name(self) -> &'static CStr {
                match self.0 {
                    $($value => $name,)*
                    _ => Self::UNKNOWN.name(),
                }
            }
        }
    };
}

codes! {
    SUCCESS = 0, c"hipSuccess";
    INVALID_VALUE = 1, c"hipErrorInvalidValue";
    OUT_OF_MEMORY = 2, c"hipErrorOutOfMemory";
    NOT_INITIALIZED = 3, c"hipErrorNotInitialized";
    INVALID_PITCH = 12, c"hipErrorInvalidPitchValue";
    INVALID_DIRECTION = 21, c"hipErrorInvalidMemcpyDirection";
    NO_DEVICE = 100, c"hipErrorNoDevice";
    INVALID_DEVICE = 101, c"hipErrorInvalidDevice";
    INVALID_IMAGE = 200, c"hipErrorInvalidImage";
    INVALID_CONTEXT = 201, c"hipErrorInvalidContext";
    NO_BINARY_FOR_GPU = 209, c"hipErrorNoBinaryForGpu";
    INVALID_HANDLE = 400, c"hipErrorInvalidHandle";
    ILLEGAL_STATE = 401, c"hipErrorIllegalState";
    NOT_FOUND = 500, c"hipErrorNotFound";
    NOT_READY = 600, c"hipErrorNotReady";
    ILLEGAL_ADDRESS = 700, c"hipErrorIllegalAddress";
    PEER_ALREADY_ENABLED = 704, c"hipErrorPeerAccessAlreadyEnabled";
    PEER_NOT_ENABLED = 705, c"hipErrorPeerAccessNotEnabled";
    ALREADY_REGISTERED = 712, c"hipErrorHostMemoryAlreadyRegistered";
    LAUNCH_FAILURE = 719, c"hipErrorLaunchFailure";
    NOT_SUPPORTED = 801, c"hipErrorNotSupported";
    CAPTURE_UNSUPPORTED = 900, c"hipErrorStreamCaptureUnsupported";
    UNKNOWN = 999, c"hipErrorUnknown";
}

pub enum Refusal {
    /// What a correct program must expect, such as exhausted memory.
    Error(Code),
    /// A fault in the caller.
    Misuse(Code, String),
}

impl From<Code> for Refusal {
    fn from(code: Code) -> Self {
        Self::Error(code)
    }
}

pub type Outcome<T = ()> = Result<T, Refusal>;

macro_rules! misuse {
    ($code:ident, $($message:tt)+) => {
        $crate::call::Refusal::Misuse($crate::Code::$code, format!($($message)+))
    };
}

/// Reports misuse unless the condition holds.
macro_rules! require {
    ($condition:expr, $($misuse:tt)+) => {
        if !$condition {
            return Err($crate::call::misuse!($($misuse)+));
        }
    };
}

pub(crate) use {misuse, require};

thread_local! {
    /// It stays until it is asked for, as in ROCm 7.
    pub static LAST_ERROR: Cell<Code> = const { Cell::new(Code::SUCCESS) };
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static CAUGHT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `calls` with misuse answered by an error code, and gives the last complaint.
/// It works on the linked [`api`](crate::api), not on the loaded library.
pub fn catch_misuse<T>(calls: impl FnOnce() -> T) -> (T, Option<String>) {
    CATCHING.set(true);
    let result = calls();
    CATCHING.set(false);
    (result, CAUGHT.take())
}

/// An entry point that does nothing when it is made to fail.
pub fn call(name: &'static str, body: impl FnOnce() -> Outcome) -> Code {
    let fail = |strike: Strike| Err(strike.code.into());
    answer(name, faults::strike(name).map_or_else(body, fail))
}

/// An entry point that waits or releases, and does so even when it is made to fail. Otherwise a
/// caller would be blamed for work and objects that it has no way to be rid of.
pub fn call_regardless(name: &'static str, body: impl FnOnce(bool) -> Outcome) -> Code {
    let strike = faults::strike(name);
    let code = answer(name, body(strike.is_some()));
    strike.map_or(code, |strike| answer(name, Err(strike.code.into())))
}

/// An entry point that queues a command. `body` gets the code that the command must fail with.
pub fn call_queuing(name: &'static str, body: impl FnOnce(Option<Code>) -> Outcome) -> Code {
    faults::PLAN.lock().commands += 1;
    match faults::strike(name) {
        Some(Strike { code, late: false }) => answer(name, Err(code.into())),
        strike => answer(name, body(strike.map(|strike| strike.code))),
    }
}

fn answer(name: &str, outcome: Outcome) -> Code {
    match outcome {
        Ok(()) => Code::SUCCESS,
        Err(Refusal::Error(code)) => {
            LAST_ERROR.set(code);
            code
        }
        Err(Refusal::Misuse(code, cause)) => {
            let complaint = format!("HIP stand-in: {name}: {cause}");
            if !CATCHING.get() {
                // Not `eprintln!`, whose output a test harness holds back and the abort would lose.
                let _ = writeln!(std::io::stderr(), "{complaint}");
                std::process::abort();
            }
            CAUGHT.set(Some(complaint));
            code
        }
    }
}

/// Where a call puts a result.
pub type Out<'a, T> = Option<&'a mut T>;

pub fn put<T>(out: Out<T>, value: T) -> Outcome {
    *out.ok_or_else(|| misuse!(INVALID_VALUE, "the result pointer is null"))? = value;
    Ok(())
}
