use std::ffi::c_uint;

use super::streams::STREAMS;
use crate::Code;
use crate::call::{Out, call, call_queuing, call_regardless, misuse, require};
use crate::device::{Gpu, ROCM};
use crate::handles::{Handle, Handles};
use crate::stream::Node;

#[derive(Clone)]
pub(crate) struct Graph {
    gpu: &'static Gpu,
    nodes: Vec<Node>,
}

pub(crate) static TEMPLATES: Handles<Graph> = Handles::new("graph");
pub(crate) static INSTANCES: Handles<Graph> = Handles::new("executable graph");

const RELAXED: c_uint = 2;

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamBeginCapture(stream: Handle, mode: c_uint) -> Code {
    call("hipStreamBeginCapture", || {
        require!(
            *ROCM >= 6,
            NOT_SUPPORTED,
            "ROCm 5 captures some commands wrongly"
        );
        require!(
            mode == RELAXED,
            INVALID_VALUE,
            "mode {mode} would fail others' calls"
        );
        let stream = STREAMS.get(stream)?;
        stream.require_running()?;
        *stream.capture.lock() = Some(Vec::new());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamEndCapture(stream: Handle, out: Out<Handle>) -> Code {
    call_regardless("hipStreamEndCapture", |failing| {
        let stream = STREAMS.get(stream)?;
        let (gpu, nodes) = (stream.gpu, stream.capture.lock().take());
        let nodes = nodes.ok_or_else(|| misuse!(ILLEGAL_STATE, "the stream is not capturing"))?;
        if failing {
            return Ok(());
        }
        TEMPLATES.create(out, Graph { gpu, nodes })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphInstantiate(
    out: Out<Handle>,
    graph: Handle,
    _culprit: usize,
    _log: usize,
    _room: usize,
) -> Code {
    call("hipGraphInstantiate", || {
        INSTANCES.create(out, Graph::clone(&*TEMPLATES.get(graph)?))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphDestroy(graph: Handle) -> Code {
    call_regardless("hipGraphDestroy", |_| TEMPLATES.remove(graph).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphLaunch(graph: Handle, stream: Handle) -> Code {
    call_queuing("hipGraphLaunch", |doom| {
        let graph = INSTANCES.get(graph)?;
        graph.gpu.require_current()?;
        let work = graph.nodes.iter().map(|node| node(graph.gpu));
        let work = work.collect::<Result<Vec<_>, _>>()?;
        let replay = move || {
            let _in_use = graph;
            work.into_iter().try_for_each(|work| work())
        };
        STREAMS.get(stream)?.queue(doom, replay).map(drop)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphExecDestroy(graph: Handle) -> Code {
    call_regardless("hipGraphExecDestroy", |_| {
        INSTANCES.remove_unused(graph).map(drop)
    })
}
