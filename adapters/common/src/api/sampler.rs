//! Samplers, whose settings a kernel gets as a value.

use std::sync::Arc;

use ur_api::ur::{self, SamplerInfo};
use ur_api::{InfoOut, Result};

use super::args::{Out, known};
use super::unanswered;
use crate::handle::{Header, Object, Ref, object};
use crate::object::context::Context;
use crate::object::mem::describe_sampler;

#[repr(C)]
pub struct Sampler {
    header: Header,
    pub context: Arc<Context>,
    normalized: bool,
    addressing: ur::SamplerAddressingMode,
    filter: ur::SamplerFilterMode,
}
object!(Sampler, SamplerHandle, b"FRsamplr", INVALID_SAMPLER);

impl Sampler {
    pub fn for_kernels(&self) -> ferrule_jit::Sampler {
        describe_sampler(self.normalized, self.filter, [self.addressing; 3])
    }
}

pub fn sampler_create(
    context: Ref<Context>,
    desc: ur::SamplerDesc,
    out: Out<ur::SamplerHandle>,
) -> Result<()> {
    let sampler = Sampler {
        header: context.header().child::<Sampler>(),
        context: context.share(),
        normalized: desc.normalized_coords,
        addressing: known(desc.addressing_mode, "pDesc->addressingMode")?,
        filter: known(desc.filter_mode, "pDesc->filterMode")?,
    };
    out.write(Arc::new(sampler).into_handle())
}

pub fn sampler_retain(sampler: Ref<Sampler>) -> Result<()> {
    sampler.retain();
    Ok(())
}

pub fn sampler_release(sampler: Ref<Sampler>) -> Result<()> {
    sampler.release().map(drop)
}

pub fn sampler_get_info(sampler: Ref<Sampler>, query: SamplerInfo, out: InfoOut) -> Result<()> {
    match query {
        SamplerInfo::REFERENCE_COUNT => out.value(sampler.references()),
        SamplerInfo::CONTEXT => out.value(sampler.context.handle()),
        SamplerInfo::NORMALIZED_COORDS => out.value(sampler.normalized),
        SamplerInfo::ADDRESSING_MODE => out.value(sampler.addressing),
        SamplerInfo::FILTER_MODE => out.value(sampler.filter),
        _ => unanswered(query),
    }
}
