use std::fmt;
use std::sync::Arc;

use crate::ur::Status;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A result code, and a message that names the value at fault.
///
/// It is cheap to clone, as one failure reaches every event that depends on it.
#[derive(Clone, Debug)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug)]
struct Details {
    status: Status,
    driver_code: i32,
    message: String,
    is_failed_assertion: bool,
}

impl Error {
    #[cold]
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self::from_driver(status, 0, message)
    }

    /// A driver's failure, whose own code `urAdapterGetLastError` passes on.
    #[cold]
    pub fn from_driver(status: Status, driver_code: i32, message: impl Into<String>) -> Self {
        Self(Arc::new(Details {
            status,
            driver_code,
            message: message.into(),
            is_failed_assertion: false,
        }))
    }

    /// Marks the error of a kernel that failed an assertion, which aborts a SYCL program.
    pub fn into_failed_assertion(mut self) -> Self {
        Arc::make_mut(&mut self.0).is_failed_assertion = true;
        self
    }

    pub fn is_failed_assertion(&self) -> bool {
        self.0.is_failed_assertion
    }

    pub fn status(&self) -> Status {
        self.0.status
    }

    pub fn driver_code(&self) -> i32 {
        self.0.driver_code
    }

    pub fn is_out_of_memory(&self) -> bool {
        [Status::OUT_OF_HOST_MEMORY, Status::OUT_OF_DEVICE_MEMORY].contains(&self.status())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`]: `error!(INVALID_SIZE, "size {size} is odd")`.
#[macro_export]
macro_rules! error {
    ($status:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ur::Status::$status, format!($($message)+))
    };
}

/// Returns an [`Error`], written as for [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}
