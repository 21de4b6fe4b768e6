use std::ffi::{c_int, c_uint};

use super::events::EVENTS;
use crate::Code;
use crate::call::{Out, call, call_queuing, call_regardless, put, require};
use crate::device::Gpu;
use crate::handles::{Handle, Handles};
use crate::stream::Stream;

/// The null stream is not among them: it would wait for the program's other streams.
pub(crate) static STREAMS: Handles<Stream> = Handles::new("stream");

const NON_BLOCKING: c_uint = 1;
const LEAST_PRIORITY: c_int = 1;
const GREATEST_PRIORITY: c_int = -1;

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) -> Code {
    call("hipDeviceGetStreamPriorityRange", || {
        put(least, LEAST_PRIORITY)?;
        put(greatest, GREATEST_PRIORITY)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamCreateWithPriority(
    out: Out<Handle>,
    flags: c_uint,
    priority: c_int,
) -> Code {
    call("hipStreamCreateWithPriority", || {
        require!(
            flags == NON_BLOCKING,
            INVALID_VALUE,
            "the flags are {flags}, so the stream would wait for the null stream"
        );
        let priority = priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY);
        STREAMS.create(out, Stream::new(Gpu::current(), priority))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamGetPriority(stream: Handle, out: Out<c_int>) -> Code {
    call("hipStreamGetPriority", || {
        put(out, STREAMS.get(stream)?.priority)
    })
}

/// Work that is still queued runs on, as HIP's documents allow.
#[unsafe(no_mangle)]
pub extern "C" fn hipStreamDestroy(stream: Handle) -> Code {
    call_regardless("hipStreamDestroy", |_| {
        STREAMS.remove(stream)?.require_running()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamSynchronize(stream: Handle) -> Code {
    call_regardless("hipStreamSynchronize", |_| {
        Ok(STREAMS.get(stream)?.end()?.wait()?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamQuery(stream: Handle) -> Code {
    call_regardless("hipStreamQuery", |failing| {
        let end = STREAMS.get(stream)?.end()?;
        Ok(if failing { end.wait() } else { end.query() }?)
    })
}

/// It has no error code, and gives -1 for what is no stream.
#[unsafe(no_mangle)]
pub extern "C" fn hipGetStreamDeviceId(stream: Handle) -> c_int {
    STREAMS.get(stream).map_or(-1, |stream| stream.gpu.ordinal)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint) -> Code {
    call_queuing("hipStreamWaitEvent", |doom| {
        require!(flags == 0, INVALID_VALUE, "the flags are {flags}, not 0");
        let point = EVENTS.get(event)?.point()?;
        let stream = STREAMS.get(stream)?;
        stream.queue(doom, move || point.wait()).map(drop)
    })
}
