//! Why a module was refused.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal, whose text is fit for a build log: it names the kernel and the instruction at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Not SPIR-V, truncated, or against the specification.
    Malformed,
    /// SPIR-V of the shader flavour, which Vulkan runs.
    Shader,
    /// Valid, but it needs something that the translator or the target lacks.
    Unsupported,
    /// Past one of the limits that `docs/reference/spirv.md` lists.
    TooLarge,
    /// A symbol is missing, or a kernel is defined twice.
    Link,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Says where it happened, ahead of what is known so far.
    #[cold]
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }
}

macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::error::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};
