//! The ranges that the host has mapped. They exclude each other and commands as borrows do.

use std::ops::Range;
use std::ptr::{null, null_mut};

use core_mem::region::Span;
use ferrule_client::call;
use ur_api::ur::MapFlags;

use super::home::Shadow;
use super::uses::conflict;
use super::{Hold, Resident, State, UsmBlock};
use crate::encoder::Place;
use crate::error::check_multiple;
use crate::{Error, Result};

#[derive(Default)]
pub struct Maps(Vec<Mapped>);

struct Mapped {
    range: Range<usize>,
    writes: bool,
    address: usize,
    via: Via,
}

enum Via {
    Directly,
    Adapter,
    /// A copy of memory that the host cannot reach.
    Copy {
        _bytes: Shadow,
    },
}

impl Maps {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn check_free(&self, range: &Range<usize>, writes: bool) -> Result<()> {
        let clash = self
            .0
            .iter()
            .find(|it| conflict((&it.range, it.writes), (range, writes)));
        clash.map_or(Ok(()), |it| {
            Err(Error::Mapped {
                range: it.range.clone(),
            })
        })
    }
}

impl State {
    /// The address of `range`, up to date. The range is not empty, and starts at a multiple of
    /// `alignment`.
    pub fn map(&mut self, range: Range<usize>, writes: bool, alignment: usize) -> Result<usize> {
        self.check_open()?;
        self.maps.check_free(&range, writes)?;
        self.uses.wait_before(&range, writes)?;
        self.settle(alignment, writes)?;
        let (address, via) = match &self.resident {
            Some(resident) => map(resident, &range, writes, alignment)?,
            None => (self.home.materialise()? + range.start, Via::Directly),
        };
        if writes {
            self.note_written(&Span::line(range.start, range.len()));
        }
        self.maps.0.push(Mapped {
            range: range.clone(),
            writes,
            address,
            via,
        });
        if let Err(error) = check_multiple(address, alignment) {
            return self.unmap(&range, address).and(Err(error));
        }
        Ok(address)
    }

    pub fn unmap(&mut self, range: &Range<usize>, address: usize) -> Result<()> {
        let index = self
            .maps
            .0
            .iter()
            .position(|it| (&it.range, it.address) == (range, address));
        let mapped = index.map(|index| self.maps.0.swap_remove(index));
        match mapped {
            Some(mapped) if mapped.writes => self.note_loss(self.end(&mapped)),
            Some(mapped) => self.end(&mapped),
            None => Ok(()),
        }
    }

    /// Ends the maps whose guards were forgotten.
    pub(super) fn unmap_all(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(mapped) = self.maps.0.pop() {
            outcome = outcome.and(self.end(&mapped));
        }
        outcome
    }

    fn end(&self, mapped: &Mapped) -> Result<()> {
        let Some(resident) = &self.resident else {
            return Ok(());
        };
        let span = Span::line(mapped.range.start, mapped.range.len());
        // SAFETY: a resident outlives its maps, and the errand waits.
        resident.errand(|encoder| unsafe {
            match (&mapped.via, resident.place()) {
                (Via::Adapter, Place::Object(object)) => {
                    encoder.unmap(resident.errands, object, mapped.address)
                }
                (Via::Copy { .. }, place) if mapped.writes => {
                    encoder.copy((place, span), (Place::Address(mapped.address), span.at(0)))
                }
                _ => Ok(()),
            }
        })
    }
}

fn map(
    resident: &Resident,
    range: &Range<usize>,
    writes: bool,
    alignment: usize,
) -> Result<(usize, Via)> {
    if let Hold::Usm(UsmBlock {
        address,
        on_host: true,
        ..
    }) = resident.hold
    {
        return Ok((address + range.start, Via::Directly));
    }
    let span = Span::line(range.start, range.len());
    let Place::Object(object) = resident.place() else {
        let bytes = Shadow::new(range.len(), alignment)?;
        let to = (Place::Address(bytes.address), span.at(0));
        // SAFETY: both sides hold the span, and the errand waits.
        resident.errand(|encoder| unsafe { encoder.copy(to, (resident.place(), span)) })?;
        return Ok((bytes.address, Via::Copy { _bytes: bytes }));
    };
    let (mut flags, mut start) = (MapFlags::READ, null_mut());
    flags.set(MapFlags::WRITE, writes);
    // SAFETY: the handles are live, and the call blocks.
    unsafe {
        call!(
            resident.context.adapter(),
            urEnqueueMemBufferMap(
                resident.errands,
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
    }?;
    Ok((start as usize, Via::Adapter))
}
