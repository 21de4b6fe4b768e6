//! CUDA graphs.

use cudarc::driver::sys::{CUgraphExec, CUstream, CUstreamCaptureMode};
use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Graph, Graphs};
use ur_api::Result;

use crate::api::Api;

pub struct CudaGraphs(pub &'static Api);

impl Graphs<Handle<CUstream>> for CudaGraphs {
    unsafe fn begin_capture(&self, stream: Handle<CUstream>) -> Result<()> {
        // Any stricter mode would make other calls fail meanwhile, the program's own among them.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: our caller passes a live stream.
        unsafe { self.0.cuStreamBeginCapture_v2(stream.0, mode) }
    }

    unsafe fn end_capture(&self, stream: Handle<CUstream>) -> Result<Graph> {
        // SAFETY: our caller passes a live stream, and an instance does not need its template.
        unsafe {
            let template = output(|template| self.0.cuStreamEndCapture(stream.0, template))?;
            let instance =
                output(|instance| self.0.cuGraphInstantiateWithFlags(instance, template, 0));
            // Reporting a failure here would lose the instance as well.
            let _ = self.0.cuGraphDestroy(template);
            Ok(Graph(instance? as usize))
        }
    }

    unsafe fn launch(&self, graph: Graph, stream: Handle<CUstream>) -> Result<()> {
        // SAFETY: our caller passes a live graph and a live stream.
        unsafe { self.0.cuGraphLaunch(graph.0 as CUgraphExec, stream.0) }
    }

    unsafe fn destroy(&self, graph: Graph) -> Result<()> {
        // SAFETY: our caller passes a live graph, and does not use it again.
        unsafe { self.0.cuGraphExecDestroy(graph.0 as CUgraphExec) }
    }
}
