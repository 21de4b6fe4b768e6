//! The binary interface: our types against Intel's headers, and the symbols that we export.

mod generated;
mod layout;
mod symbols;
