//! The loaded runtime: its functions, the layouts of its release, and the meaning of its codes.

use std::ffi::{CStr, c_int};
use std::fmt;

use ferrule_gpu::ffi::cause;
use ur_api::ur::Status;
use ur_api::{Error, Result, bail, error};

use crate::abi::{self, Functions, GetProperties, Release, hipError_t};
use crate::library;

pub struct Api {
    pub functions: Functions,
    pub get_properties: GetProperties,
    pub launch_cooperatively: Option<abi::LaunchCooperatively>,
    pub release: Release,
    pub version: Version,
}

/// As `hipRuntimeGetVersion` gives it.
#[derive(Clone, Copy)]
pub struct Version(c_int);

impl Version {
    pub fn major(self) -> c_int {
        self.0 / 10_000_000
    }

    pub fn is_at_least(self, major: c_int, minor: c_int) -> bool {
        self.0 / 100_000 >= major * 100 + minor
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (minor, patch) = (self.0 / 100_000 % 100, self.0 % 100_000);
        write!(f, "HIP {}.{minor}.{patch}", self.major())
    }
}

impl Api {
    pub fn load() -> Result<&'static Self> {
        let library = library::open()?;
        let lacking = |failure: libloading::Error| {
            error!(
                DEVICE_NOT_FOUND,
                "the HIP runtime lacks a function: {}; install ROCm 5.1 or later",
                cause(&failure)
            )
        };
        // SAFETY: it is HIP's runtime, which is never unloaded.
        let functions = unsafe { Functions::resolve(&library) }.map_err(lacking)?;

        let mut version = Version(0);
        // SAFETY: the call writes one integer.
        let code = unsafe { (functions.hipRuntimeGetVersion)(&mut version.0) };
        if code != abi::hipSuccess {
            return Err(functions.error("hipRuntimeGetVersion", code));
        }
        let Some(release) = Release::of(version.major()) else {
            bail!(
                DEVICE_NOT_FOUND,
                "{version} is not supported: install ROCm 5, 6 or 7"
            );
        };

        // SAFETY: `tests/hip-oracle` holds this symbol and its type against each release's headers.
        let get_properties = *unsafe { library.get(release.get_properties) }.map_err(lacking)?;
        // SAFETY: likewise, for the releases that have it.
        let launch_cooperatively = unsafe { library.get("hipModuleLaunchCooperativeKernel") };
        Ok(Box::leak(Box::new(Self {
            functions,
            get_properties,
            launch_cooperatively: launch_cooperatively.ok().map(|symbol| *symbol),
            release,
            version,
        })))
    }

    pub fn check(&self, call: &str, code: hipError_t) -> Result<()> {
        match code {
            abi::hipSuccess => Ok(()),
            _ => Err(self.functions.error(call, code)),
        }
    }
}

impl Functions {
    /// Clears the thread's last error, which the program's own HIP code would take for its own.
    pub fn forget_error(&self) {
        // SAFETY: the call takes nothing.
        unsafe { (self.hipGetLastError)() };
    }

    #[cold]
    fn error(&self, call: &str, code: hipError_t) -> Error {
        self.forget_error();
        // SAFETY: the runtime gives a static string for any code.
        let name = unsafe { CStr::from_ptr((self.hipGetErrorName)(code)) };
        let message = format!("{call}: {} (HIP error {code})", name.to_string_lossy());
        let error = Error::from_driver(status(call, code), code as i32, message);
        match code {
            abi::hipErrorAssert => error.into_failed_assertion(),
            _ => error,
        }
    }
}

fn status(call: &str, code: hipError_t) -> Status {
    match code {
        abi::hipErrorOutOfMemory if call.starts_with("hipHost") => Status::OUT_OF_HOST_MEMORY,
        abi::hipErrorOutOfMemory => Status::OUT_OF_DEVICE_MEMORY,
        abi::hipErrorInvalidValue => Status::INVALID_VALUE,
        abi::hipErrorNotSupported => Status::UNSUPPORTED_FEATURE,
        abi::hipErrorLaunchOutOfResources => Status::OUT_OF_RESOURCES,
        abi::hipErrorDeinitialized
        | abi::hipErrorContextIsDestroyed
        | abi::hipErrorECCNotCorrectable
        | abi::hipErrorIllegalAddress
        | abi::hipErrorLaunchTimeOut
        | abi::hipErrorAssert
        | abi::hipErrorLaunchFailure => Status::DEVICE_LOST,
        _ => Status::ADAPTER_SPECIFIC,
    }
}
