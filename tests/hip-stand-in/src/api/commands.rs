use std::ffi::{c_int, c_uint};

use super::streams::STREAMS;
use crate::Code;
use crate::call::{Outcome, call, call_queuing, require};
use crate::device::{Gpu, ROCM};
use crate::handles::Handle;
use crate::memory::{self, Kind};
use crate::stream::Work;
use crate::transfer::{Rows, Shape};

const HOST_TO_HOST: c_uint = 0;
const HOST_TO_DEVICE: c_uint = 1;
const DEVICE_TO_HOST: c_uint = 2;
const DEVICE_TO_DEVICE: c_uint = 3;
const ANY_DIRECTION: c_uint = 4;
const CPU: c_int = -1;

/// With pageable memory on either side, it waits for the whole stream.
///
/// # Safety
/// A pageable range is valid during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemcpyAsync(
    to: usize,
    from: usize,
    size: usize,
    direction: c_uint,
    stream: Handle,
) -> Code {
    call_queuing("hipMemcpyAsync", |doom| {
        let operands = move || Ok([Rows::line(to, size)?, Rows::line(from, size)?]);
        // SAFETY: the caller's promise, and it waits for any pageable memory.
        unsafe { copy(operands, true, direction, stream, doom) }
    })
}

/// It waits only for a pageable destination, and may read a pageable source later.
///
/// # Safety
/// A pageable range is valid until the copy ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemcpy2DAsync(
    to: usize,
    to_pitch: usize,
    from: usize,
    from_pitch: usize,
    width: usize,
    height: usize,
    direction: c_uint,
    stream: Handle,
) -> Code {
    call_queuing("hipMemcpy2DAsync", |doom| {
        let shape = Shape { width, height };
        let [to, from] = match *ROCM == 5 && direction == ANY_DIRECTION {
            true => [to, from].map(with_offset_twice),
            false => [to, from],
        };
        let operands = move || {
            Ok([
                Rows::pitched(to, to_pitch, shape)?,
                Rows::pitched(from, from_pitch, shape)?,
            ])
        };
        // SAFETY: the caller's promise.
        unsafe { copy(operands, false, direction, stream, doom) }
    })
}

/// The fault of ROCm 5.6 to 6.0 in a 2D copy whose direction they infer: the offset of a pointer
/// into pinned, registered or managed memory is added to the pointer again.
fn with_offset_twice(address: usize) -> usize {
    let excess = memory::inspect(address, |allocation, offset| match allocation.kind {
        Kind::Pinned | Kind::Registered | Kind::Managed => offset,
        Kind::Device | Kind::Reserved => 0,
    });
    address + excess.unwrap_or(0)
}

/// # Safety
/// The destination and the source have one shape, and a pageable one is valid until the copy ends.
unsafe fn copy(
    operands: impl Fn() -> Outcome<[Rows; 2]> + Send + Sync + 'static,
    waits_for_source: bool,
    direction: c_uint,
    stream: Handle,
    doom: Option<Code>,
) -> Outcome {
    let stream = STREAMS.get(stream)?;
    let [to_pageable, from_pageable] = operands()?.map(|rows| rows.kind().is_none());
    if to_pageable || from_pageable {
        stream.require_running()?;
    }
    stream.clone().submit(doom, move |gpu| {
        let [to, from] = operands()?;
        check_copy(&to, &from, direction, gpu)?;
        Ok(Box::new(move || {
            // SAFETY: they do not overlap, and our caller gives them one shape and keeps a pageable
            // one valid.
            unsafe { to.copy_from(&from) };
            Ok(())
        }))
    })?;
    if to_pageable || from_pageable && waits_for_source {
        stream.end()?.wait()?;
    }
    Ok(())
}

fn check_copy(to: &Rows, from: &Rows, direction: c_uint, gpu: &Gpu) -> Outcome {
    let host = |rows: &Rows| rows.kind() != Some(Kind::Device);
    let device = |rows: &Rows| matches!(rows.kind(), Some(Kind::Device | Kind::Managed));
    let truthful = match direction {
        HOST_TO_HOST => host(from) && host(to),
        HOST_TO_DEVICE => host(from) && device(to),
        DEVICE_TO_HOST => device(from) && host(to),
        DEVICE_TO_DEVICE => device(from) && device(to),
        other => other == ANY_DIRECTION,
    };
    require!(
        truthful,
        INVALID_DIRECTION,
        "kind {direction} does not describe a copy from {:?} to {:?}",
        from.kind(),
        to.kind()
    );
    require!(!to.overlaps(from), INVALID_VALUE, "the ranges overlap");
    to.require_copyable(gpu)?;
    from.require_copyable(gpu)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemsetD8Async(to: usize, value: u8, count: usize, stream: Handle) -> Code {
    fill_line("hipMemsetD8Async", to, [value], count, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemsetD16Async(to: usize, value: u16, count: usize, stream: Handle) -> Code {
    fill_line("hipMemsetD16Async", to, value.to_ne_bytes(), count, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemsetD32Async(to: usize, value: c_int, count: usize, stream: Handle) -> Code {
    fill_line("hipMemsetD32Async", to, value.to_ne_bytes(), count, stream)
}

/// Only the low byte of `value` counts.
#[unsafe(no_mangle)]
pub extern "C" fn hipMemset2DAsync(
    to: usize,
    pitch: usize,
    value: c_int,
    width: usize,
    height: usize,
    stream: Handle,
) -> Code {
    call_queuing("hipMemset2DAsync", |doom| {
        let rows = move || Rows::pitched(to, pitch, Shape { width, height });
        fill(rows, [value as u8], stream, doom)
    })
}

fn fill_line<const N: usize>(
    name: &'static str,
    to: usize,
    pattern: [u8; N],
    count: usize,
    stream: Handle,
) -> Code {
    call_queuing(name, |doom| {
        let aligned = to.is_multiple_of(N);
        require!(aligned, INVALID_VALUE, "{to:#x} is not aligned to {N}");
        let line = move || Rows::line(to, count.saturating_mul(N));
        fill(line, pattern, stream, doom)
    })
}

fn fill<const N: usize>(
    rows: impl Fn() -> Outcome<Rows> + Send + Sync + 'static,
    pattern: [u8; N],
    stream: Handle,
    doom: Option<Code>,
) -> Outcome {
    STREAMS.get(stream)?.submit(doom, fill_node(rows, pattern))
}

pub(super) fn fill_node<const N: usize>(
    rows: impl Fn() -> Outcome<Rows> + Send + Sync + 'static,
    pattern: [u8; N],
) -> impl Fn(&'static Gpu) -> Outcome<Work> + Send + Sync + 'static {
    move |gpu| {
        let to = rows()?;
        to.require_reachable(gpu)?;
        Ok(Box::new(move || {
            // SAFETY: reachable rows are in an allocation, and every caller gives whole patterns.
            unsafe { to.fill(&pattern) };
            Ok(())
        }))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemPrefetchAsync(
    start: usize,
    size: usize,
    device: c_int,
    stream: Handle,
) -> Code {
    call_queuing("hipMemPrefetchAsync", |doom| {
        let range = managed(start, size, device)?;
        let work = move || {
            drop(range);
            Ok(())
        };
        STREAMS.get(stream)?.queue(doom, work).map(drop)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemAdvise(start: usize, size: usize, advice: c_uint, device: c_int) -> Code {
    call("hipMemAdvise", || {
        let known = matches!(advice, 1..=6 | 100 | 101);
        require!(known, INVALID_VALUE, "advice {advice} is unknown");
        managed(start, size, device).map(drop)
    })
}

/// The range of a hint that concerns `device`.
fn managed(start: usize, size: usize, device: c_int) -> Outcome<Rows> {
    if device != CPU {
        Gpu::get(device)?;
    }
    let range = Rows::line(start, size)?;
    let is_managed = range.kind() == Some(Kind::Managed);
    require!(is_managed, INVALID_VALUE, "{start:#x} is not managed");
    Ok(range)
}
