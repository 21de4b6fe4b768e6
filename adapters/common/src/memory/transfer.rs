//! Picks the route of each copy and fill: the stream, the host's cores, or the staging pipeline.

use core_mem::host::{self, Pages};
use core_mem::region::{self, Chunks};
use core_mem::{KIB, MIB, doubling_copies};
use ferrule_trace::{Activity, Route};
use ur_api::backend::{Command, MemoryKind, Place, Region};

use super::{Located, PhysicalDevice};
use crate::schedule::{Step, Submission};

/// The most that waits on the host between two devices that cannot reach each other.
const RELAY: usize = 64 * MIB;
/// How much of a pattern is uploaded for a device to spread by copying.
const SEED: usize = 64 * KIB;

/// # Safety
/// Both stay valid until the submission's command ends. They have one extent and do not overlap.
pub unsafe fn copy(
    physical: &'static PhysicalDevice,
    submission: &mut Submission<'_>,
    to: Located,
    from: Located,
) -> Step {
    let (Some(target), Some(source)) = (to.as_seen_by(physical), from.as_seen_by(physical)) else {
        // SAFETY: the same contract.
        return unsafe { relay(physical, submission, to, from) };
    };
    let (to, from) = region::simplify(target, source);
    let (bytes, traits) = (to.bytes(), &physical.description().transfers);
    let is_direct = |pageable: &Region, limit| {
        let start = pageable.start.address;
        bytes <= limit
            && to.is_contiguous()
            && from.is_contiguous()
            && !physical.pins.meet(start..start + bytes)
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

    // SAFETY: our caller keeps both regions valid, and each route is one that reaches them.
    unsafe {
        match route {
            Route::Host if !traits.runs_on_host => submission.do_on_host(activity, || {
                host::copy(&physical.team, &to, &from);
                Ok(())
            }),
            Route::Staged => submission.do_on_host(activity, || {
                physical.driver.call(|_| match goes_down {
                    true => physical.stager.download(&to, &from),
                    false => physical.stager.upload(&to, &from),
                })
            }),
            _ => {
                // The driver returns from a pageable download only when it has ended.
                if route == Route::Driver && goes_down {
                    submission.may_wait_for_device()?;
                }
                submission.submit(&Command::Copy { to, from }, activity)
            }
        }
    }
}

/// # Safety
/// `to` stays valid until the submission's command ends.
pub unsafe fn fill(
    physical: &'static PhysicalDevice,
    submission: &mut Submission<'_>,
    to: Located,
    pattern: &[u8],
) -> Step {
    let Some(target) = to.as_seen_by(physical) else {
        submission.on_host(usize::MAX)?;
        let owner = to.owner.unwrap_or(physical);
        // SAFETY: the fill ends within the call, for which our caller keeps the region valid.
        return Ok(owner.run_now(|submission| unsafe { fill(owner, submission, to, pattern) })?);
    };
    let (to, _) = region::simplify(target, target);
    let (bytes, traits) = (to.bytes(), &physical.description().transfers);
    let on_host = is_host_memory(to.start.kind);
    let is_taken =
        pattern.len() <= traits.longest_pattern || traits.word_fills && is_words(&to, pattern);

    // SAFETY: our caller keeps the region valid, and each route is one that reaches it.
    unsafe {
        if is_taken && (traits.runs_on_host || !on_host) {
            submission.submit(&Command::Fill { to, pattern }, Activity::Fill(bytes))
        } else if on_host {
            submission.do_on_host(Activity::Fill(bytes), || {
                host::fill(&physical.team, &to, pattern);
                Ok(())
            })
        } else {
            fill_by_copies(physical, submission, to, pattern)
        }
    }
}

fn is_words(to: &Region, pattern: &[u8]) -> bool {
    let is_aligned = (to.start.address | to.bytes()).is_multiple_of(pattern.len());
    matches!(pattern.len(), 2 | 4) && to.is_contiguous() && is_aligned
}

/// Uploads the start of a fill, and doubles it on the device. A strided fill is uploaded whole.
unsafe fn fill_by_copies(
    physical: &'static PhysicalDevice,
    submission: &mut Submission<'_>,
    to: Region,
    pattern: &[u8],
) -> Step {
    let seed = match to.is_contiguous() {
        true => Region::line(
            to.start,
            SEED.next_multiple_of(pattern.len()).min(to.bytes()),
        ),
        false => to,
    };
    let upload = Activity::Move(Route::Staged, seed.bytes());
    // SAFETY: the seed is a part of `to`, which our caller keeps valid.
    let fill = |_: &_| unsafe { physical.stager.fill(&seed, pattern) };
    submission.do_on_host(upload, || physical.driver.call(fill))?;
    let whole = Region::line(0, to.bytes());
    for (target, source) in doubling_copies(whole, seed.bytes()) {
        let [to, from] = [target, source].map(|part| part.at(to.start.advance(part.start)));
        // SAFETY: both are parts of `to`, and they do not overlap.
        unsafe { submission.submit(&Command::Copy { to, from }, Activity::Fill(to.bytes())) }?;
    }
    Ok(())
}

/// Copies memory that the device cannot reach, by way of the devices that can.
unsafe fn relay(
    physical: &'static PhysicalDevice,
    submission: &mut Submission<'_>,
    to: Located,
    from: Located,
) -> Step {
    submission.on_host(usize::MAX)?;
    let [sender, receiver] = [from, to].map(|side| side.owner.unwrap_or(physical));
    let reaches_both = |physical: &_| {
        to.as_seen_by(physical)
            .and(from.as_seen_by(physical))
            .is_some()
    };
    if let Some(physical) = [receiver, sender]
        .into_iter()
        .find(|physical| reaches_both(physical))
    {
        // SAFETY: the copy ends within the call, for which our caller keeps both regions valid.
        return Ok(physical.run_now(|submission| unsafe { copy(physical, submission, to, from) })?);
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
        sender.run_now(|submission| unsafe { copy(sender, submission, between, part(from)) })?;
        // SAFETY: as above.
        receiver.run_now(|submission| unsafe { copy(receiver, submission, part(to), between) })?;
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
