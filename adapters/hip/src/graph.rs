//! HIP graphs.

use std::ptr::null_mut;

use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Graph, Graphs, Template};
use ur_api::Result;

use crate::abi::{hipGraph_t, hipGraphExec_t, hipStream_t, hipStreamCaptureModeRelaxed};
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

    unsafe fn end_capture(&self, stream: Handle<hipStream_t>) -> Result<Template> {
        // SAFETY: our caller passes a live stream, and the call writes one handle.
        let graph = unsafe { output(|graph| call!(self.0, hipStreamEndCapture(stream.0, graph))) }?;
        Ok(Template(graph as usize))
    }

    fn create_template(&self) -> Result<Template> {
        // SAFETY: the call writes one handle.
        let graph = unsafe { output(|graph| call!(self.0, hipGraphCreate(graph, 0))) }?;
        Ok(Template(graph as usize))
    }

    unsafe fn destroy_template(&self, template: Template) -> Result<()> {
        // SAFETY: our caller passes a live template, and does not use it again.
        unsafe { call!(self.0, hipGraphDestroy(template.0 as hipGraph_t)) }
    }

    unsafe fn instantiate(&self, template: Template) -> Result<Graph> {
        let (api, graph) = (self.0, template.0 as hipGraph_t);
        // SAFETY: our caller passes a live template, and the call writes one handle.
        let instance = unsafe {
            output(|out| {
                call!(
                    api,
                    hipGraphInstantiate(out, graph, null_mut(), null_mut(), 0)
                )
            })
        }?;
        Ok(Graph(instance as usize))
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
