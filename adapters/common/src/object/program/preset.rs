//! A kernel argument that is set ahead of a launch, as releases before oneAPI 2026.2 allow.

use std::sync::Weak;

use smallvec::SmallVec;
use ur_api::ur;

use crate::object::mem::Mem;

#[derive(Clone)]
pub enum Preset {
    Value(SmallVec<[u8; 32]>),
    Pointer(usize),
    /// This many bytes of local memory.
    Local(usize),
    Sampler(ur::SamplerHandle),
    /// libsycl keeps its kernels for good, so a kernel must not keep its last launch's buffers.
    Mem(Weak<Mem>, ur::MemFlags),
}
