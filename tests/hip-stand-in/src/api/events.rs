use std::ffi::c_uint;

use super::streams::STREAMS;
use crate::call::{Out, call, call_queuing, call_regardless, put, require};
use crate::device::Gpu;
use crate::event::Event;
use crate::handles::{Handle, Handles};
use crate::{Code, faults};

pub(crate) static EVENTS: Handles<Event> = Handles::new("event");

const BLOCKING_SYNC: c_uint = 1;
const DISABLE_TIMING: c_uint = 2;
const RELEASE_TO_SYSTEM: c_uint = 0x8000_0000;

#[unsafe(no_mangle)]
pub extern "C" fn hipEventCreateWithFlags(out: Out<Handle>, flags: c_uint) -> Code {
    call("hipEventCreateWithFlags", || {
        let known = flags & !(BLOCKING_SYNC | DISABLE_TIMING | RELEASE_TO_SYSTEM) == 0;
        require!(known, INVALID_VALUE, "the flags {flags:#x} are unknown");
        EVENTS.create(out, Event::new(Gpu::current(), flags & DISABLE_TIMING == 0))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipEventDestroy(event: Handle) -> Code {
    call_regardless("hipEventDestroy", |_| EVENTS.remove(event).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipEventRecord(event: Handle, stream: Handle) -> Code {
    call_queuing("hipEventRecord", |doom| {
        EVENTS.get(event)?.record(STREAMS.get(stream)?, doom)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipEventQuery(event: Handle) -> Code {
    call_regardless("hipEventQuery", |failing| {
        let point = EVENTS.get(event)?.point()?;
        // An error says that the work has ended badly, so it must have ended. And which call is
        // the nth must not depend on how long a caller polls.
        let waits = failing || faults::is_watched("hipEventQuery");
        Ok(if waits { point.wait() } else { point.query() }?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipEventSynchronize(event: Handle) -> Code {
    call_regardless("hipEventSynchronize", |_| {
        Ok(EVENTS.get(event)?.point()?.wait()?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipEventElapsedTime(out: Out<f32>, start: Handle, end: Handle) -> Code {
    call("hipEventElapsedTime", || {
        let (start, end) = (EVENTS.get(start)?, EVENTS.get(end)?);
        put(out, end.milliseconds_since(&start)?)
    })
}
