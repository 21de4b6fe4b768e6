//! CUDA graphs.

use cudarc::driver::sys::{CUgraph, CUgraphExec, CUstream, CUstreamCaptureMode};
use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Graph, Graphs, Template};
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

    unsafe fn end_capture(&self, stream: Handle<CUstream>) -> Result<Template> {
        // SAFETY: our caller passes a live stream, and the call writes one handle.
        let graph = unsafe { output(|graph| self.0.cuStreamEndCapture(stream.0, graph)) }?;
        Ok(Template(graph as usize))
    }

    fn create_template(&self) -> Result<Template> {
        // SAFETY: the call writes one handle.
        let graph = unsafe { output(|graph| self.0.cuGraphCreate(graph, 0)) }?;
        Ok(Template(graph as usize))
    }

    unsafe fn destroy_template(&self, template: Template) -> Result<()> {
        // SAFETY: our caller passes a live template, and does not use it again.
        unsafe { self.0.cuGraphDestroy(template.0 as CUgraph) }
    }

    unsafe fn instantiate(&self, template: Template) -> Result<Graph> {
        let graph = template.0 as CUgraph;
        // SAFETY: our caller passes a live template, and the call writes one handle.
        let instance = unsafe { output(|out| self.0.cuGraphInstantiateWithFlags(out, graph, 0)) }?;
        Ok(Graph(instance as usize))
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
