//! The C boundary: handles, argument conversion, the panic guard and the dispatch tables.

pub mod args;
pub mod export;
pub mod guard;
pub mod handle;
pub mod ledger;
pub mod table;
