//! An allocation's bytes in one context.

use std::ptr::NonNull;
use std::sync::Arc;

use core_mem::region::Span;
use core_mem::{Side, Transfer};
use ferrule_client::{Owned, create};
use ur_api::ur::{self, MemFlags};

use super::dirty::Dirty;
use super::{Home, UsmBlock, retry_on_oom};
use crate::encoder::{Encoder, Place, Sink};
use crate::raw_queue::RawQueue;
use crate::{Context, Error, Event, Result};

pub struct Resident {
    pub hold: Hold,
    pub transfer_queue: Arc<RawQueue>,
    pub context: Context,
}

/// The adapter's object, or the address, that holds the bytes.
pub enum Hold {
    /// A buffer that the runtime made, and may give up to move the bytes to another context.
    Roaming {
        object: Owned<ur::MemHandle>,
        /// What the runtime must fetch before the release. None if the adapter writes back.
        unfetched: Option<Dirty>,
    },
    Native {
        object: Owned<ur::MemHandle>,
        borrowed: bool,
    },
    Usm(UsmBlock),
    Global {
        address: usize,
        _program: Arc<Owned<ur::ProgramHandle>>,
    },
}

impl Resident {
    pub fn new(context: &Context, transfer_queue: &Arc<RawQueue>, hold: Hold) -> Self {
        Self {
            hold,
            transfer_queue: transfer_queue.clone(),
            context: context.clone(),
        }
    }

    /// A buffer over the host's bytes, or one of the adapter's own if the host has none.
    pub(super) fn over(home: &Home, context: &Context) -> Result<Self> {
        let mut flags = if home.is_writable() {
            MemFlags::READ_WRITE
        } else {
            MemFlags::READ_ONLY
        };
        flags.set(MemFlags::USE_HOST_POINTER, home.address().is_some());
        let properties = ur::BufferProperties {
            p_host: home.address().unwrap_or(0) as *mut _,
            ..Default::default()
        };
        // SAFETY: a home neither moves nor closes until its resident is released.
        let object = retry_on_oom(|| unsafe {
            create!(
                context.adapter(),
                urMemBufferCreate(context.handle(), flags, home.capacity(), &properties)
            )
        })?;
        let fetches = home.address().is_none() || context.runtime_writes_back();
        let unfetched = fetches.then(|| Dirty::new(home.size));
        Ok(Self::new(
            context,
            context.transfer_queue(),
            Hold::Roaming { object, unfetched },
        ))
    }

    pub fn place(&self) -> Place {
        match &self.hold {
            Hold::Roaming { object, .. } | Hold::Native { object, .. } => {
                Place::Object(object.get())
            }
            Hold::Usm(UsmBlock { address, .. }) | Hold::Global { address, .. } => {
                Place::Address(*address)
            }
        }
    }

    /// Starts to clear new memory, which may hold anything.
    pub fn zero(&self, size: usize) -> Result<Event> {
        let mut encoder = self.encoder();
        // SAFETY: `size` is what the resident was just made with, and the event becomes the first
        // hazard of its allocation. After a refusal, `RawQueue::enqueue` has waited.
        unsafe { encoder.fill(self.place(), Span::line(0, size), &[0]) }?;
        Ok(encoder.take_last().expect("a fill is at least one call"))
    }

    /// Makes calls on the transfer queue and waits for them, even if one is refused.
    pub(super) fn transfer(
        &self,
        calls: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut encoder = self.encoder();
        let issued = calls(&mut encoder);
        issued.and(encoder.take_last().map_or(Ok(()), |event| event.wait()))
    }

    pub(super) fn note_written(&mut self, span: &Span) {
        if let Hold::Roaming {
            unfetched: Some(dirty),
            ..
        } = &mut self.hold
        {
            dirty.note_written(span);
        }
    }

    /// The runtime's part of the write-back, to the home at `address`.
    pub(super) fn fetch(&self, address: usize) -> Result<()> {
        let Hold::Roaming {
            unfetched: Some(dirty),
            ..
        } = &self.hold
        else {
            return Ok(());
        };
        (dirty.transfers().iter()).try_for_each(|transfer| self.download(address, transfer))
    }

    fn download(&self, home: usize, transfer: &Transfer) -> Result<()> {
        let locate = |side| match side {
            Side::Source => (self.place(), transfer.span),
            Side::Target => (Place::Address(home), transfer.span),
            Side::Scratch(region) => (Place::Address(region.start.address), region.at(0)),
        };
        let copy = |to, from| {
            // SAFETY: each side holds its span, and `transfer` waits for the copy.
            self.transfer(|encoder| unsafe { encoder.copy(locate(to), locate(from)) })
                .map_err(Error::into_adapter_error)
        };
        let target = NonNull::new((home + transfer.span.start) as *mut u8);
        // SAFETY: the home holds the whole allocation. `State` fetches only when the commands have
        // ended and no map is live.
        unsafe { transfer.run(target, copy) }.map_err(Error::from_adapter_error)
    }

    /// The adapter's part of the write-back.
    pub(super) fn release(self) -> Result<()> {
        match self.hold {
            Hold::Roaming { object, .. } | Hold::Native { object, .. } => {
                // SAFETY: the context keeps its adapter.
                Ok(unsafe { object.release(self.context.adapter()) }?)
            }
            Hold::Usm(_) | Hold::Global { .. } => Ok(()),
        }
    }

    fn encoder(&self) -> Encoder<'_> {
        Encoder::new(&self.context, Sink::Queue(&self.transfer_queue), Vec::new())
    }
}
