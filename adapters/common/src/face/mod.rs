//! What loaders see: the dispatch tables of each oneAPI release, and the OpenCL handles' calls.

mod adapted;
pub mod cell;
pub mod export;
mod handshake;
mod opencl;
mod table;
