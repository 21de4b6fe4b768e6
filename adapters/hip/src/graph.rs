//! HIP graphs.

use std::ptr::null_mut;

use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Graph, Graphs};
use ur_api::Result;

use crate::abi::{hipGraphExec_t, hipStream_t, hipStreamCaptureModeRelaxed};
use crate::api::Api;

pub struct HipGraphs(&'static Api);

impl HipGraphs {
    /// Early ROCm 5 runs a module's kernel at once on a capturing stream, and later ROCm 5 captures
    /// a 2D memset with no element size. There, commands are replayed singly.
    pub fn new(api: &'static Api) -> Option<Self> {
        (api.version.major() >= 6).then_some(Self(api))
    }
}

impl Graphs<Handle<hipStream_t>> for HipGraphs {
    unsafe fn begin_capture(&self, stream: Handle<hipStream_t>) -> Result<()> {
        // In a stricter mode, the program's own allocations would fail meanwhile.
        // SAFETY: our caller passes a live stream.
        unsafe {
            call!(
                self.0,
                hipStreamBeginCapture(stream.0, hipStreamCaptureModeRelaxed)
            )
        }
    }

    unsafe fn end_capture(&self, stream: Handle<hipStream_t>) -> Result<Graph> {
        let api = self.0;
        // SAFETY: our caller passes a live stream, and an instance does not need its template.
        unsafe {
            let graph = output(|graph| call!(api, hipStreamEndCapture(stream.0, graph)))?;
            let instance = output(|instance| {
                call!(
                    api,
                    hipGraphInstantiate(instance, graph, null_mut(), null_mut(), 0)
                )
            });
            // Reporting a failure here would lose the instance as well.
            let _ = call!(api, hipGraphDestroy(graph));
            Ok(Graph(instance? as usize))
        }
    }

    unsafe fn launch(&self, graph: Graph, stream: Handle<hipStream_t>) -> Result<()> {
        // SAFETY: our caller passes a live graph and a live stream.
        unsafe { call!(self.0, hipGraphLaunch(graph.0 as hipGraphExec_t, stream.0)) }
    }

    unsafe fn destroy(&self, graph: Graph) -> Result<()> {
        // SAFETY: our caller passes a live graph, and does not use it again.
        unsafe { call!(self.0, hipGraphExecDestroy(graph.0 as hipGraphExec_t)) }
    }
}
