//! What loaders see: the dispatch tables, and the OpenCL handles' calls.

pub mod cell;
pub mod export;
mod opencl;
mod table;
