//! Picks the route of each copy and fill: the stream, the host's cores, or the staging pipeline.

use core_mem::host::{self, Pages};
use core_mem::region::{self, Chunks};
use core_mem::{KIB, MIB};
use ferrule_trace::{Activity, Route};
use ur_api::backend::{Command, MemoryKind, Place, Region};

use super::Located;
use crate::queue::{Step, Turn};

/// The most that waits on the host between two devices that cannot reach each other.
const RELAY: usize = 64 * MIB;
/// How much of a pattern is uploaded for a device to spread by copying.
const SEED: usize = 64 * KIB;

/// # Safety
/// Both stay valid until the turn's command ends. They have one extent and do not overlap.
pub unsafe fn copy(turn: &mut Turn<'_>, to: Located, from: Located) -> Step {
    let hardware = turn.hardware();
    let (Some(target), Some(source)) = (to.as_seen_by(hardware), from.as_seen_by(hardware)) else {
        // SAFETY: the same contract.
        return unsafe { relay(turn, to, from) };
    };
    let (to, from) = region::simplify(target, source);
    let (bytes, traits) = (to.bytes(), &hardware.description().transfers);
    let is_direct = |pageable: &Region, limit| {
        let start = pageable.start.address;
        bytes <= limit
            && to.is_contiguous()
            && from.is_contiguous()
            && !hardware.pins.meet(start..start + bytes)
    };

    let route = match (to.start.kind, from.start.kind) {
        _ if traits.runs_on_host => Route::Host,
        (a, b) if is_host_memory(a) && is_host_memory(b) => Route::Host,
        (_, MemoryKind::Pageable) if !is_direct(&from, traits.direct_upload) => Route::Staged,
        (MemoryKind::Pageable, _) if !is_direct(&to, traits.direct_download) => Route::Staged,
        (MemoryKind::Pageable, _) | (_, MemoryKind::Pageable) => Route::Driver,
        (a, b) if is_host_memory(a) || is_host_memory(b) => Route::Pinned,
        _ => Route::Device,
    };
    let (activity, goes_down) = (
        Activity::Move(route, bytes),
        to.start.kind == MemoryKind::Pageable,
    );

    // SAFETY: the caller vouches for both regions, and each route is one that reaches them.
    unsafe {
        match route {
            Route::Host if !traits.runs_on_host => turn.do_on_host(activity, || {
                host::copy(&hardware.team, &to, &from);
                Ok(())
            }),
            Route::Staged => turn.do_on_host(activity, || {
                hardware.with_room(|| match goes_down {
                    true => hardware.stager.download(&to, &from),
                    false => hardware.stager.upload(&to, &from),
                })
            }),
            _ => {
                // The driver returns from a pageable download only when it has ended.
                if route == Route::Driver && goes_down {
                    turn.may_wait()?;
                }
                turn.submit(&Command::Copy { to, from }, activity)
            }
        }
    }
}

/// # Safety
/// `to` stays valid until the turn's command ends.
pub unsafe fn fill(turn: &mut Turn<'_>, to: Located, pattern: &[u8]) -> Step {
    let hardware = turn.hardware();
    let Some(target) = to.as_seen_by(hardware) else {
        turn.on_host(usize::MAX)?;
        // SAFETY: the same contract.
        return Ok(to
            .owner
            .unwrap_or(hardware)
            .run_now(|turn| unsafe { fill(turn, to, pattern) })?);
    };
    let (to, _) = region::simplify(target, target);
    let (bytes, traits) = (to.bytes(), &hardware.description().transfers);
    let on_host = is_host_memory(to.start.kind);
    let is_taken =
        pattern.len() <= traits.longest_pattern || traits.word_fills && is_words(&to, pattern);

    // SAFETY: the caller vouches for the region, and each route is one that reaches it.
    unsafe {
        if is_taken && (traits.runs_on_host || !on_host) {
            turn.submit(&Command::Fill { to, pattern }, Activity::Fill(bytes))
        } else if on_host {
            turn.do_on_host(Activity::Fill(bytes), || {
                host::fill(&hardware.team, &to, pattern);
                Ok(())
            })
        } else {
            fill_by_copies(turn, to, pattern)
        }
    }
}

fn is_words(to: &Region, pattern: &[u8]) -> bool {
    let is_aligned = (to.start.address | to.bytes()).is_multiple_of(pattern.len());
    matches!(pattern.len(), 2 | 4) && to.is_contiguous() && is_aligned
}

/// Uploads the start of a fill, and doubles it on the device. A strided fill is uploaded whole.
unsafe fn fill_by_copies(turn: &mut Turn<'_>, to: Region, pattern: &[u8]) -> Step {
    let hardware = turn.hardware();
    let seed = match to.is_contiguous() {
        true => Region::line(
            to.start,
            SEED.next_multiple_of(pattern.len()).min(to.bytes()),
        ),
        false => to,
    };
    let upload = Activity::Move(Route::Staged, seed.bytes());
    // SAFETY: the seed is a part of `to`, for which the caller vouches.
    let fill = || unsafe { hardware.stager.fill(&seed, pattern) };
    turn.do_on_host(upload, || hardware.with_room(fill))?;
    let mut done = seed.bytes();
    while done < to.bytes() {
        let size = done.min(to.bytes() - done);
        let (from, to) = (
            Region::line(to.start, size),
            Region::line(to.start.advance(done), size),
        );
        // SAFETY: both are parts of `to`, and they do not overlap.
        unsafe { turn.submit(&Command::Copy { to, from }, Activity::Fill(size)) }?;
        done += size;
    }
    Ok(())
}

/// Copies memory that the turn's device cannot reach, by way of the devices that can.
unsafe fn relay(turn: &mut Turn<'_>, to: Located, from: Located) -> Step {
    turn.on_host(usize::MAX)?;
    let [sender, receiver] = [from, to].map(|side| side.owner.unwrap_or(turn.hardware()));
    let reaches_both = |hardware: &_| {
        to.as_seen_by(hardware)
            .and(from.as_seen_by(hardware))
            .is_some()
    };
    if let Some(hardware) = [receiver, sender]
        .into_iter()
        .find(|hardware| reaches_both(hardware))
    {
        // SAFETY: the caller vouches for both regions.
        return Ok(hardware.run_now(|turn| unsafe { copy(turn, to, from) })?);
    }

    let pages = Pages::new(to.region.bytes().min(RELAY))?;
    let start = Place::new(MemoryKind::Pageable, pages.start().as_ptr());
    let chunks = Chunks::new(to.region.extent, RELAY);
    while let Some(chunk) = chunks.claim() {
        let part = |side: Located| Located {
            region: chunk.of(&side.region),
            ..side
        };
        let between = Located::pageable(Region::packed(start, chunk.extent));
        // SAFETY: the chunk fits the pages, and is a part of both regions.
        sender.run_now(|turn| unsafe { copy(turn, between, part(from)) })?;
        // SAFETY: as above.
        receiver.run_now(|turn| unsafe { copy(turn, part(to), between) })?;
    }
    Ok(())
}

/// Whether the bytes always live on the host, where its own cores are the quickest way to them.
fn is_host_memory(kind: MemoryKind) -> bool {
    matches!(
        kind,
        MemoryKind::Pageable | MemoryKind::Imported | MemoryKind::Host
    )
}
