//! The ranges that the host has mapped. They exclude each other and commands as borrows do.

use std::ops::Range;
use std::ptr::{null, null_mut};

use core_mem::region::Span;
use ferrule_client::call;
use iset::IntervalMap;
use ur_api::ur::{self, MapFlags};

use super::home::Shadow;
use super::{Hold, Resident, State};
use crate::encoder::Place;
use crate::error::check_multiple;
use crate::{Error, Result, Usm};

/// No range here is empty, and a writing map overlaps no other map.
#[derive(Default)]
pub struct Maps {
    reading: IntervalMap<usize, Mapped>,
    writing: IntervalMap<usize, Mapped>,
    /// The sum of the maps' guards.
    guards: usize,
}

struct Mapped {
    address: usize,
    via: Via,
    /// Readers of the very same range share one map.
    guards: usize,
}

enum Via {
    Directly,
    Adapter,
    /// A copy in memory of the map's own.
    Copy {
        _bytes: Shadow,
    },
}

impl Maps {
    pub fn count(&self) -> usize {
        self.guards
    }

    #[inline]
    pub fn check_free(&self, range: &Range<usize>, writes: bool) -> Result<()> {
        if self.guards == 0 || range.is_empty() {
            return Ok(());
        }
        self.find_clash(range, writes)
            .map_or(Ok(()), |range| Err(Error::Mapped { range }))
    }

    fn find_clash(&self, range: &Range<usize>, writes: bool) -> Option<Range<usize>> {
        let writers = self.writing.intervals(range.clone());
        let readers = writes.then(|| self.reading.intervals(range.clone()));
        writers.chain(readers.into_iter().flatten()).next()
    }

    fn of_kind(&mut self, writes: bool) -> &mut IntervalMap<usize, Mapped> {
        if writes {
            &mut self.writing
        } else {
            &mut self.reading
        }
    }
}

impl State {
    /// The address of `range`, up to date. The range is not empty, and starts at a multiple of
    /// `alignment`.
    pub fn map(&mut self, range: Range<usize>, writes: bool, alignment: usize) -> Result<usize> {
        self.check_open()?;
        self.maps.check_free(&range, writes)?;
        self.hazards.wait_before(&range, writes)?;
        self.settle(alignment, writes)?;
        let address = if let Some(shared) = self.maps.reading.get_mut(range.clone()) {
            shared.guards += 1;
            shared.address
        } else {
            let (address, via) = self.begin(&range, writes, alignment)?;
            let mapped = Mapped {
                address,
                via,
                guards: 1,
            };
            self.maps.of_kind(writes).insert(range.clone(), mapped);
            address
        };
        self.maps.guards += 1;
        if writes {
            self.note_written(&line(&range));
        }
        if let Err(error) = check_multiple(address, alignment) {
            return self.unmap(&range).and(Err(error));
        }
        Ok(address)
    }

    /// Ends one guard of `range`. A close has ended them all.
    pub fn unmap(&mut self, range: &Range<usize>) -> Result<()> {
        let writes = self.maps.writing.contains(range.clone());
        let maps = self.maps.of_kind(writes);
        let Some(mapped) = maps.get_mut(range.clone()) else {
            return Ok(());
        };
        mapped.guards -= 1;
        let is_last = mapped.guards == 0;
        let ended = is_last.then(|| maps.remove(range.clone())).flatten();
        self.maps.guards -= 1;
        let outcome = ended.map_or(Ok(()), |mapped| self.end(range, writes, &mapped));
        if writes {
            self.note_loss(outcome)
        } else {
            outcome
        }
    }

    /// Ends the maps whose guards were forgotten.
    pub(super) fn unmap_all(&mut self) -> Result<()> {
        let (maps, mut outcome) = (std::mem::take(&mut self.maps), Ok(()));
        for (maps, writes) in [(maps.reading, false), (maps.writing, true)] {
            for (range, mapped) in maps {
                outcome = outcome.and(self.end(&range, writes, &mapped));
            }
        }
        outcome
    }

    fn begin(
        &mut self,
        range: &Range<usize>,
        writes: bool,
        alignment: usize,
    ) -> Result<(usize, Via)> {
        let Some(resident) = &self.resident else {
            return Ok((self.home.materialise()? + range.start, Via::Directly));
        };
        let in_place = match &resident.hold {
            Hold::Usm(block) => (!matches!(block.kind, Usm::Device(_))).then_some(block.address),
            // Memory that must not be written is always current, and an adapter's map may store to it.
            _ => self.home.address().filter(|_| !self.home.is_writable()),
        };
        if let Some(address) = in_place {
            return Ok((address + range.start, Via::Directly));
        }
        match resident.place() {
            // An adapter's map may store to all of its range, so it must miss every live slice.
            Place::Object(object) if !self.maps.reading.has_overlap(range.clone()) => {
                Ok((map_object(resident, object, range, writes)?, Via::Adapter))
            }
            place => {
                let (bytes, span) = (Shadow::new(range.len(), alignment)?, line(range));
                let to = (Place::Address(bytes.address), span.at(0));
                // SAFETY: both sides hold the span, and `transfer` waits for the copy.
                resident.transfer(|encoder| unsafe { encoder.copy(to, (place, span)) })?;
                Ok((bytes.address, Via::Copy { _bytes: bytes }))
            }
        }
    }

    fn end(&self, range: &Range<usize>, writes: bool, mapped: &Mapped) -> Result<()> {
        let Some(resident) = &self.resident else {
            return Ok(());
        };
        let span = line(range);
        // SAFETY: a resident outlives its maps, and `transfer` waits while `mapped` is borrowed.
        resident.transfer(|encoder| unsafe {
            match (&mapped.via, resident.place()) {
                (Via::Adapter, Place::Object(object)) => {
                    encoder.unmap(&resident.transfer_queue, object, mapped.address)
                }
                (Via::Copy { .. }, place) if writes => {
                    encoder.copy((place, span), (Place::Address(mapped.address), span.at(0)))
                }
                _ => Ok(()),
            }
        })
    }
}

fn map_object(
    resident: &Resident,
    object: ur::MemHandle,
    range: &Range<usize>,
    writes: bool,
) -> Result<usize> {
    let (mut flags, mut start) = (MapFlags::READ, null_mut());
    flags.set(MapFlags::WRITE, writes);
    // SAFETY: the resident owns the object and the queue, and the call blocks.
    resident.transfer_queue.enqueue(|queue| unsafe {
        call!(
            resident.context.adapter(),
            urEnqueueMemBufferMap(
                queue,
                object,
                true,
                flags,
                range.start,
                range.len(),
                0,
                null(),
                null_mut(),
                &mut start
            )
        )
    })?;
    Ok(start as usize)
}

fn line(range: &Range<usize>) -> Span {
    Span::line(range.start, range.len())
}
