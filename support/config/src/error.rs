use std::fmt;
use std::path::{Path, PathBuf};

/// Why a file or a variable was refused. It prints as one line: `PATH:LINE: CAUSE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    path: PathBuf,
    line: Option<usize>,
    cause: String,
}

impl ConfigError {
    pub(crate) fn of_file(path: &Path, cause: impl fmt::Display) -> Self {
        Self {
            path: path.to_owned(),
            line: None,
            cause: cause.to_string(),
        }
    }

    pub(crate) fn of_variable(name: &str, cause: impl fmt::Display) -> Self {
        Self::of_file(name.as_ref(), cause)
    }

    /// A fault that follows the text `before`.
    pub(crate) fn after(path: &Path, before: &[u8], cause: impl fmt::Display) -> Self {
        Self {
            line: Some(before.split(|&byte| byte == b'\n').count()),
            ..Self::of_file(path, cause)
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for ConfigError {}
