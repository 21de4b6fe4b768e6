//! What `urLoaderInit` found, for tools that must say why an adapter is missing.

use std::fmt;
use std::path::PathBuf;

use ferrule_config::ConfigError;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The `adapters.toml` in use, or `None` for the built-in copy, which also stands in for a
    /// broken file.
    pub config: Result<Option<PathBuf>, ConfigError>,
    /// Those that were loaded come first, in the order of `urAdapterGet`.
    pub candidates: Vec<Candidate>,
}

/// An adapter that the loader knew of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    pub name: String,
    /// The section of `adapters.toml` that loaded it, if the adapter goes by another name.
    pub section: Option<String>,
    pub origin: Origin,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    BuiltIn,
    /// A path, or a bare file name if it was left to the system's search.
    Library(PathBuf),
    /// It is named only in `FERRULE_ADAPTERS`.
    Nowhere,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    Loaded,
    /// The configuration leaves it out, for the reason given.
    LeftOut(String),
    /// It is one of the usual adapters, and nobody asked for it by name. That is no error.
    NotInstalled,
    /// It declines to work on this machine, or is a usual one of another release. That is no error either.
    Unavailable(String),
    /// It is missing, broken or of another release.
    Failed(String),
}

impl Candidate {
    /// Why the settings of its [`section`](Self::section) do not reach it.
    pub fn misnaming(&self) -> Option<String> {
        let (section, name) = (self.section.as_ref()?, &self.name);
        Some(format!(
            "the library of [adapters.{section}] calls itself {name}, and takes its settings \
             from [adapters.{name}] alone; give the section that name"
        ))
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "adapter {} ({}): {}",
            self.name, self.origin, self.outcome
        )
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => f.write_str("built in"),
            Self::Library(path) => path.display().fmt(f),
            Self::Nowhere => f.write_str("no library"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loaded => "loaded",
            Self::NotInstalled => "not installed",
            Self::LeftOut(why) | Self::Unavailable(why) | Self::Failed(why) => why,
        })
    }
}
