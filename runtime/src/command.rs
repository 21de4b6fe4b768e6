//! Commands as values, and the one path by which they are ordered and submitted.

use std::ops::Range;
use std::sync::Arc;

use core_mem::region::{self, Span};
use ferrule_client::{Owned, create};
use parking_lot::MutexGuard;
use smallvec::SmallVec;
use ur_api::ur;

use crate::encoder::{Encoder, Events, Place, Sink};
use crate::launch::{FEW_ARGUMENTS, Launch};
use crate::memory::{Memory, State};
use crate::{Context, Error, Event, Queue, Result};

/// Some bytes of an allocation.
#[derive(Clone)]
pub struct Operand {
    pub memory: Arc<Memory>,
    pub span: Span,
}

impl Operand {
    pub fn is_empty(&self) -> bool {
        self.span.bytes() == 0
    }

    pub fn hull(&self) -> Range<usize> {
        region::hull(&self.span)
    }

    #[inline]
    pub fn need(&self, writes: bool) -> Need<'_> {
        Need {
            operand: self,
            range: self.hull(),
            writes,
        }
    }
}

/// What a command does to one operand.
pub struct Need<'c> {
    pub operand: &'c Operand,
    /// The operand's hull.
    pub range: Range<usize>,
    pub writes: bool,
}

pub type Needs<'c> = SmallVec<[Need<'c>; FEW_ARGUMENTS]>;

pub enum Command {
    Copy {
        to: Operand,
        from: Operand,
    },
    Fill {
        to: Operand,
        pattern: Vec<u8>,
    },
    /// In a command buffer.
    Launch(Box<Launch<'static>>),
}

impl Command {
    pub fn copy(to: &Operand, from: &Operand) -> Result<Self> {
        let (mut to, mut from) = (to.clone(), from.clone());
        (to.span, from.span) = conform(to.span, from.span)?;
        if Arc::ptr_eq(&to.memory, &from.memory)
            && !to.is_empty()
            && region::overlap(&to.span, &from.span)
        {
            return Err(Error::Overlap {
                to: to.hull(),
                from: from.hull(),
            });
        }
        Ok(Self::Copy { to, from })
    }

    pub fn fill(to: &Operand, pattern: &[u8]) -> Self {
        Self::Fill {
            to: to.clone(),
            pattern: pattern.to_vec(),
        }
    }

    pub fn needs(&self) -> Needs<'_> {
        let mut needs = Needs::new();
        match self {
            Self::Copy { to, from } => needs.extend([to.need(true), from.need(false)]),
            Self::Fill { to, .. } => needs.push(to.need(true)),
            Self::Launch(launch) => launch.add_needs(&mut needs),
        }
        needs
    }

    pub fn run(&self, queue: &Queue) -> Result<Event> {
        submit(queue, &mut self.needs(), Events::Each, |encoder, bound| {
            self.encode(encoder, bound)
        })
    }

    /// `bound` is of a submission that has this command's needs.
    pub fn encode(&self, encoder: &mut Encoder<'_>, bound: &Bound<'_>) -> Result<()> {
        // SAFETY: a view lies within its allocation, which is released only when the commands in its
        // hazards have ended, and `submit` adds this one there.
        unsafe {
            match self {
                Self::Copy { to, .. } | Self::Fill { to, .. } if to.is_empty() => Ok(()),
                Self::Copy { to, from } => {
                    encoder.copy((bound.place(to), to.span), (bound.place(from), from.span))
                }
                Self::Fill { to, pattern } => encoder.fill(bound.place(to), to.span, pattern),
                Self::Launch(launch) => launch.encode(encoder, bound),
            }
        }
    }
}

/// Gives two spans one extent. A side with no gaps takes the shape of the other.
pub fn conform(to: Span, from: Span) -> Result<(Span, Span)> {
    let is_packed = |span: &Span| span.bytes() == 0 || span.span() == span.bytes();
    if to.extent == from.extent {
        Ok((to, from))
    } else if to.bytes() == from.bytes() && is_packed(&to) {
        Ok((Span::packed(to.start, from.extent), from))
    } else if to.bytes() == from.bytes() && is_packed(&from) {
        Ok((to, Span::packed(from.start, to.extent)))
    } else {
        let [to, from] =
            [to.extent, from.extent].map(|extent| [extent.width, extent.height, extent.depth]);
        Err(Error::Mismatch { to, from })
    }
}

/// The allocations of one submission, locked in the order of their addresses, and bound.
pub struct Bound<'m>(SmallVec<[(&'m Memory, MutexGuard<'m, State>, Place); FEW_ARGUMENTS]>);

impl<'m> Bound<'m> {
    pub fn place(&self, operand: &Operand) -> Place {
        self.0[self.index(operand)].2
    }

    /// The place of just an operand's bytes, since an adapter counts all of an object as used. A
    /// sub-buffer that this takes is added to `made`.
    #[inline]
    pub fn view(
        &self,
        context: &Context,
        operand: &Operand,
        flags: ur::MemFlags,
        made: &mut Vec<Owned<ur::MemHandle>>,
    ) -> Result<Place> {
        let (memory, state, place) = &self.0[self.index(operand)];
        let (origin, size) = (operand.span.start, operand.span.bytes());
        let object = match *place {
            Place::Address(address) => return Ok(Place::Address(address + origin)),
            // A native handle's object may be longer than its buffer.
            whole if size == memory.size && state.fixed().is_none() => return Ok(whole),
            Place::Object(object) => object,
        };
        let region = ur::BufferRegion {
            origin,
            size,
            ..Default::default()
        };
        // SAFETY: the object's resident stays while its allocation is locked, as it is in `self`.
        let part = unsafe {
            create!(
                context.adapter(),
                urMemBufferPartition(object, flags, ur::BufferCreateType::REGION, &region)
            )
        }?;
        Ok(Place::Object(made.push_mut(part).get()))
    }

    pub fn epochs(&self) -> Vec<u64> {
        self.0.iter().map(|(_, state, _)| state.epoch).collect()
    }

    fn index(&self, operand: &Operand) -> usize {
        let wanted = Arc::as_ptr(&operand.memory);
        self.0
            .partition_point(|(memory, ..)| std::ptr::from_ref(*memory) < wanted)
    }
}

/// Brings the memory to the context, and has `issue` enqueue after whatever conflicts with it.
/// If it fails, nothing that it enqueued is still running.
pub fn submit(
    queue: &Queue,
    needs: &mut Needs<'_>,
    events: Events,
    issue: impl FnOnce(&mut Encoder<'_>, &Bound<'_>) -> Result<()>,
) -> Result<Event> {
    let (context, raw, mut after) = (queue.context(), queue.raw(), queue.wait_list()?);
    let is_batched = matches!(events, Events::Shared) && raw.can_batch();
    let sink = if is_batched {
        Sink::Batch(raw)
    } else {
        Sink::Queue(raw)
    };
    needs.retain(|need| !need.range.is_empty());
    needs.sort_unstable_by_key(|need| Arc::as_ptr(&need.operand.memory));
    let by_allocation = || needs.chunk_by(|a, b| Arc::ptr_eq(&a.operand.memory, &b.operand.memory));
    let mut bound = Bound(SmallVec::new());
    for group in by_allocation() {
        let memory = &*group[0].operand.memory;
        let mut state = memory.lock();
        for need in group {
            state.maps.check_free(&need.range, need.writes)?;
        }
        let place = state.bind(context, group.iter().any(|need| need.writes))?;
        for need in group {
            // The open batch has already waited for whatever an access that it covers must.
            let is_covered = state
                .covering(need)
                .is_some_and(|end| end.is_open_batch_of(raw));
            if !(is_batched && is_covered) {
                after.extend(state.hazards.before(&need.range, need.writes));
            }
        }
        bound.0.push((memory, state, place));
    }
    after.sort_unstable_by_key(Event::id);
    after.dedup_by_key(|event| event.id());
    let mut encoder = Encoder::new(context, sink, after);
    let issued = issue(&mut encoder, &bound);
    let Some(end) = encoder.take_last() else {
        return issued.and_then(|()| encoder.marker(raw));
    };
    for (group, (_, state, _)) in by_allocation().zip(&mut bound.0) {
        group.iter().for_each(|need| state.record(need, &end));
    }
    bound.0.clear();
    // The calls that were enqueued before a failure may use the caller's own memory.
    issued.inspect_err(|_| drop(end.wait()))?;
    Ok(end)
}
