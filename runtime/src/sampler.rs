use ferrule_client::{Owned, create};
use ur_api::ur;
/// What a sampler reads outside an image, as the Unified Runtime names it.
pub use ur_api::ur::SamplerAddressingMode as Addressing;
/// How a sampler blends pixels, as the Unified Runtime names it.
pub use ur_api::ur::SamplerFilterMode as Filter;

use crate::{Context, Result};

/// How a kernel reads an [`Image`](crate::Image), as an [`Argument`](crate::Argument).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    addressing: Addressing,
    filter: Filter,
    is_normalized: bool,
}

impl Sampler {
    /// One whose coordinates count pixels.
    pub fn new(addressing: Addressing, filter: Filter) -> Self {
        Self {
            addressing,
            filter,
            is_normalized: false,
        }
    }

    /// The same, with coordinates that run from 0 to 1 across the image.
    #[must_use]
    pub fn normalized(self) -> Self {
        Self {
            is_normalized: true,
            ..self
        }
    }

    pub(crate) fn create(self, context: &Context) -> Result<Owned<ur::SamplerHandle>> {
        let desc = ur::SamplerDesc {
            normalized_coords: self.is_normalized,
            addressing_mode: self.addressing,
            filter_mode: self.filter,
            ..Default::default()
        };
        // SAFETY: the context is borrowed, and the descriptor has no chain.
        Ok(unsafe { create!(context.adapter(), urSamplerCreate(context.handle(), &desc)) }?)
    }
}
