//! Each bad call gives the specification's code, changes nothing, and leaves its handles usable.

mod command_buffers;
mod creation;
mod handles;
mod launches;
mod queries;
mod ranges;
mod sweep;

/// A bit that no set of flags defines, and a value that no enumeration does.
const UNKNOWN: u32 = 1 << 29;
