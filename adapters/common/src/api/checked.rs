//! Turns the arguments of a memory command into [`Work`], for queues and command buffers alike.

use std::ptr::NonNull;
use std::slice;

use core_mem::region::{self, Span};
use ferrule_trace::log;
use ur_api::backend::{Extent, Pitch};
use ur_api::ur::{self, UsmAdviceFlags as Advice};
use ur_api::{Error, Result, ensure};

use super::args::{Data, known};
use crate::driver::libsycl;
use crate::object::context::Context;
use crate::object::mem::Mem;
use crate::work::{Hint, Operand, Work};

pub fn rect(origin: [usize; 3], extent: Extent, row: usize, slice: usize) -> Result<Span> {
    if [extent.width, extent.height, extent.depth].contains(&0) && libsycl::is_caller() {
        return Ok(Span::line(0, 0));
    }
    region::rect(origin, extent, Pitch { row, slice })
}

pub fn buffer(context: &Context, buffer: &Mem, span: Span) -> Result<Operand> {
    context.check_owns(&buffer.storage.context, "the buffer")?;
    Operand::in_buffer(buffer, span)
}

pub fn read(context: &Context, from: &Mem, source: Span, to: Data, target: Span) -> Result<Work> {
    let from = buffer(context, from, source)?;
    Work::copy(
        Operand::at(context, to.start(target.bytes())?, target)?,
        from,
    )
}

pub fn write(context: &Context, to: &Mem, target: Span, from: Data, source: Span) -> Result<Work> {
    Work::copy(
        buffer(context, to, target)?,
        Operand::at(context, from.start(source.bytes())?, source)?,
    )
}

pub fn copy(context: &Context, from: &Mem, source: Span, to: &Mem, target: Span) -> Result<Work> {
    Work::copy(buffer(context, to, target)?, buffer(context, from, source)?)
}

/// # Safety
/// `pattern` is readable for `length` bytes.
pub unsafe fn buffer_fill(
    context: &Context,
    to: &Mem,
    span: Span,
    pattern: NonNull<u8>,
    length: usize,
) -> Result<Work> {
    ensure!(
        length.is_power_of_two() && span.start.is_multiple_of(length),
        INVALID_SIZE,
        "patternSize is {length}, not a power of two that divides the offset, {}",
        span.start
    );
    // SAFETY: the same contract.
    unsafe { fill(buffer(context, to, span)?, pattern, length) }
}

/// # Safety
/// `pattern` is readable for `length` bytes.
pub unsafe fn fill(to: Operand, pattern: NonNull<u8>, length: usize) -> Result<Work> {
    let size = to.span().bytes();
    if size == 0 && libsycl::is_caller() {
        return Ok(Work::Nothing);
    }
    ensure!(
        size != 0 && size.is_multiple_of(length),
        INVALID_SIZE,
        "{size} bytes are not one or more whole patterns of {length}"
    );
    // SAFETY: our caller passes `length` readable bytes, which is no more than the checked region
    // has.
    Work::fill(to, unsafe {
        slice::from_raw_parts(pattern.as_ptr(), length)
    })
}

/// `size` bytes at a pointer, for a command that takes an empty range only from libsycl.
pub fn line(context: &Context, pointer: NonNull<u8>, size: usize) -> Result<Operand> {
    ensure!(size != 0 || libsycl::is_caller(), INVALID_SIZE, "size is 0");
    Operand::at(context, pointer, Span::line(0, size))
}

pub fn plane(
    context: &Context,
    pointer: NonNull<u8>,
    pitch: usize,
    width: usize,
    height: usize,
) -> Result<Operand> {
    ensure!(
        pitch != 0 && height != 0,
        INVALID_SIZE,
        "the pitch is {pitch} and the height {height}"
    );
    let span = match width {
        0 => Span::line(0, 0),
        _ => rect(
            [0; 3],
            Extent {
                width,
                height,
                depth: 1,
            },
            pitch,
            0,
        )?,
    };
    let operand = Operand::at(context, pointer, span)?;
    // SYCL asks for no room after the last row.
    if let Operand::Pointer(_, Some(allocation)) = &operand
        && !libsycl::is_caller()
        && allocation.is_pooled()
    {
        let size = allocation.size;
        ensure!(
            span.pitch.slice <= size,
            INVALID_SIZE,
            "{height} rows of {pitch} exceed an allocation of {size}"
        );
    }
    Ok(operand)
}

pub fn prefetch(
    context: &Context,
    pointer: Data,
    size: usize,
    flags: ur::UsmMigrationFlags,
) -> Result<Work> {
    ensure!(
        !flags.is_all(),
        INVALID_VALUE,
        "{flags:?} contradict each other"
    );
    let to_host = flags.contains(ur::UsmMigrationFlags::DEVICE_TO_HOST);
    hint(context, pointer, size, Hint::Prefetch { to_host }).or_else(ignore_for_libsycl)
}

pub fn advise(context: &Context, pointer: Data, size: usize, advice: Advice) -> Result<Work> {
    check_advice(advice)
        .and_then(|()| hint(context, pointer, size, Hint::Advise(advice)))
        .or_else(ignore_for_libsycl)
}

fn hint(context: &Context, pointer: Data, size: usize, hint: Hint) -> Result<Work> {
    let start = pointer.start(size)?;
    ensure!(size != 0, INVALID_SIZE, "size is 0");
    Ok(Work::Hint(line(context, start, size)?, hint))
}

/// libsycl checks no hint, and in SYCL each device defines its own advice.
fn ignore_for_libsycl(refusal: Error) -> Result<Work> {
    if !libsycl::is_caller() {
        return Err(refusal);
    }
    log::debug!("a hint is ignored: {refusal}");
    Ok(Work::Nothing)
}

fn check_advice(advice: Advice) -> Result<()> {
    known(advice, "advice")?;
    for pair in [
        Advice::SET_READ_MOSTLY | Advice::CLEAR_READ_MOSTLY,
        Advice::SET_PREFERRED_LOCATION | Advice::CLEAR_PREFERRED_LOCATION,
        Advice::SET_NON_ATOMIC_MOSTLY | Advice::CLEAR_NON_ATOMIC_MOSTLY,
        Advice::BIAS_CACHED | Advice::BIAS_UNCACHED,
        Advice::SET_ACCESSED_BY_DEVICE | Advice::CLEAR_ACCESSED_BY_DEVICE,
        Advice::SET_ACCESSED_BY_HOST | Advice::CLEAR_ACCESSED_BY_HOST,
        Advice::SET_PREFERRED_LOCATION_HOST | Advice::CLEAR_PREFERRED_LOCATION_HOST,
        Advice::SET_NON_COHERENT_MEMORY | Advice::CLEAR_NON_COHERENT_MEMORY,
    ] {
        ensure!(
            !advice.contains(pair),
            INVALID_VALUE,
            "{pair:?} contradict each other"
        );
    }
    Ok(())
}
