//! Commands as values, and the one path by which they are ordered and submitted.

use std::ops::Range;
use std::sync::Arc;

use core_mem::region::{self, Span};
use parking_lot::MutexGuard;

use crate::encoder::{Encoder, Place, Sink};
use crate::launch::Launch;
use crate::memory::{Memory, State};
use crate::raw_queue::RawQueue;
use crate::{Context, Error, Event, Result};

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
        if self.is_empty() {
            self.span.start..self.span.start
        } else {
            region::hull(&self.span)
        }
    }
}

/// An operand, and whether it is written.
pub type Need<'c> = (&'c Operand, bool);

pub enum Command {
    Copy { to: Operand, from: Operand },
    Fill { to: Operand, pattern: Vec<u8> },
    Launch(Launch),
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

    pub fn needs(&self) -> Vec<Need<'_>> {
        match self {
            Self::Copy { to, from } => vec![(to, true), (from, false)],
            Self::Fill { to, .. } => vec![(to, true)],
            Self::Launch(launch) => launch.needs().collect(),
        }
    }

    pub fn run(&self, context: &Context, queue: &RawQueue) -> Result<Event> {
        submit(context, queue, self.needs(), |encoder, bound| {
            self.encode(encoder, bound)
        })
    }

    pub fn encode(&self, encoder: &mut Encoder<'_>, bound: &Bound<'_>) -> Result<()> {
        // SAFETY: an allocation is released only when the commands in its hazards have ended, and
        // `submit` adds this one there. Whoever made a launch promised that its kernel is sound.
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
pub struct Bound<'m>(Vec<(&'m Memory, MutexGuard<'m, State>, Place)>);

impl<'m> Bound<'m> {
    /// `submit` has left out the empty operands.
    fn new(context: &Context, needs: &[Need<'m>]) -> Result<Self> {
        let mut sorted = needs.to_vec();
        sorted.sort_by_key(|(operand, _)| Arc::as_ptr(&operand.memory));
        let mut bound = Vec::new();
        for group in sorted.chunk_by(|a, b| Arc::ptr_eq(&a.0.memory, &b.0.memory)) {
            let memory: &'m Memory = &group[0].0.memory;
            let mut state = memory.lock();
            for (operand, writes) in group {
                state.maps.check_free(&operand.hull(), *writes)?;
            }
            let place = state.bind(context, group.iter().any(|(_, writes)| *writes))?;
            bound.push((memory, state, place));
        }
        Ok(Self(bound))
    }

    pub fn place(&self, operand: &Operand) -> Place {
        self.0[self.index(operand)].2
    }

    pub fn epochs(&self) -> Vec<u64> {
        self.0.iter().map(|(_, state, _)| state.epoch).collect()
    }

    fn state(&mut self, operand: &Operand) -> &mut State {
        let index = self.index(operand);
        &mut self.0[index].1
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
    context: &Context,
    queue: &RawQueue,
    mut needs: Vec<Need<'_>>,
    issue: impl FnOnce(&mut Encoder<'_>, &Bound<'_>) -> Result<()>,
) -> Result<Event> {
    needs.retain(|(operand, _)| !operand.is_empty());
    let mut bound = Bound::new(context, &needs)?;
    let mut after = Vec::new();
    for (operand, writes) in &needs {
        let hazards = &mut bound.state(operand).hazards;
        after.extend(hazards.before(&operand.hull(), *writes));
    }
    after.sort_unstable_by_key(|event| event.handle().0);
    after.dedup_by_key(|event| event.handle());
    let mut encoder = Encoder::new(context, Sink::Queue(queue), after);
    let issued = issue(&mut encoder, &bound);
    let Some(end) = encoder.last() else {
        issued?;
        let mut encoder = Encoder::new(context, Sink::Queue(queue), Vec::new());
        encoder.marker(queue)?;
        return Ok(encoder.last().expect("the marker was enqueued"));
    };
    for (operand, writes) in needs {
        let state = bound.state(operand);
        state.hazards.add(operand.hull(), writes, end.clone());
        if writes {
            state.note_written(&operand.span);
        }
    }
    drop(bound);
    // The calls that were enqueued before a failure may use the caller's own memory.
    issued.inspect_err(|_| drop(end.wait()))?;
    Ok(end)
}
