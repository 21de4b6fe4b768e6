use std::ffi::c_uint;
use std::sync::Arc;

use parking_lot::Mutex;

use super::commands::fill_node;
use super::streams::STREAMS;
use crate::Code;
use crate::call::{Out, call, call_queuing, call_regardless, misuse, require};
use crate::device::{Gpu, ROCM};
use crate::handles::{Handle, Handles};
use crate::stream::Node;
use crate::transfer::Rows;

pub(crate) struct Graph {
    gpu: &'static Gpu,
    nodes: Mutex<Vec<Node>>,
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
        let nodes = Mutex::new(nodes);
        TEMPLATES.create(out, Graph { gpu, nodes })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphCreate(out: Out<Handle>, flags: c_uint) -> Code {
    call("hipGraphCreate", || {
        require!(flags == 0, INVALID_VALUE, "the flags are {flags}, not 0");
        let (gpu, nodes) = (Gpu::current(), Mutex::default());
        TEMPLATES.create(out, Graph { gpu, nodes })
    })
}

/// A `hipMemsetParams`.
#[repr(C)]
pub struct MemsetParams {
    to: usize,
    element_size: c_uint,
    height: usize,
    pitch: usize,
    value: c_uint,
    width: usize,
}

/// It takes one row of bytes, and runs nodes in the order that they were added.
#[unsafe(no_mangle)]
pub extern "C" fn hipGraphAddMemsetNode(
    _node: usize,
    graph: Handle,
    _dependencies: usize,
    _count: usize,
    params: Option<&MemsetParams>,
) -> Code {
    call("hipGraphAddMemsetNode", || {
        let Some(&MemsetParams {
            to,
            element_size: 1,
            height: 1,
            value,
            width,
            ..
        }) = params
        else {
            return Err(misuse!(NOT_SUPPORTED, "it is no row of bytes"));
        };
        let node = fill_node(move || Rows::line(to, width), [value as u8]);
        TEMPLATES.get(graph)?.nodes.lock().push(Arc::new(node));
        Ok(())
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
        let template = TEMPLATES.get(graph)?;
        let (gpu, nodes) = (template.gpu, Mutex::new(template.nodes.lock().clone()));
        INSTANCES.create(out, Graph { gpu, nodes })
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
        let nodes = graph.nodes.lock().clone();
        let work = nodes.iter().map(|node| node(graph.gpu));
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
