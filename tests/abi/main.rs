//! The binary interface: our types against Intel's headers, the symbols that we export, and the
//! tables of each oneAPI release.

mod generated;
mod handshake;
mod imitation;
mod layout;
mod older_calls;
mod symbols;
