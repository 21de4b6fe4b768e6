//! Recordings, as graphs that are captured from a private stream or filled by the program.

use std::fmt;
use std::sync::Arc;

use ur_api::backend::{Command, NativeGraph, Priority, Recorder, Recording, Stream};
use ur_api::ur::NativeHandle;
use ur_api::{Result, error};

use crate::driver::{Graph, Graphs, Template};
use crate::stream::GpuStream;
use crate::{Driver, Shared};

pub struct GpuRecorder<D: Driver> {
    stream: GpuStream<D>,
    capturing: bool,
}

pub struct GpuTemplate<D: Driver> {
    gpu: Arc<Shared<D>>,
    template: Template,
}

pub struct GpuRecording<D: Driver> {
    gpu: Arc<Shared<D>>,
    pub graph: Graph,
}

pub fn graphs<D: Driver>(driver: &D) -> Result<&dyn Graphs<D::Stream>> {
    driver
        .graphs()
        .ok_or_else(|| error!(UNSUPPORTED_FEATURE, "the driver has no graphs"))
}

impl<D: Driver> GpuRecorder<D> {
    pub fn new(gpu: &Arc<Shared<D>>) -> Result<Self> {
        let graphs = graphs(&gpu.driver)?;
        let stream = GpuStream::new(gpu.clone(), Priority::Normal)?;
        // SAFETY: the stream is ours.
        gpu.with(|_| unsafe { graphs.begin_capture(stream.raw) })?;
        Ok(Self {
            stream,
            capturing: true,
        })
    }

    fn end(&mut self) -> Result<GpuTemplate<D>> {
        self.capturing = false;
        let gpu = self.stream.gpu.clone();
        // SAFETY: the stream is ours, and capturing.
        let template =
            gpu.regardless(|driver| unsafe { graphs(driver)?.end_capture(self.stream.raw) })?;
        Ok(GpuTemplate { gpu, template })
    }
}

impl<D: Driver> Recorder for GpuRecorder<D> {
    unsafe fn add(&mut self, command: &Command<'_>) -> Result<()> {
        // SAFETY: the same contract.
        unsafe { self.stream.submit(command) }
    }

    fn finish(mut self: Box<Self>) -> Result<Arc<dyn Recording>> {
        self.end()?.instantiate()
    }
}

impl<D: Driver> Drop for GpuRecorder<D> {
    fn drop(&mut self) {
        if self.capturing {
            // Whatever made the caller give up has been reported.
            drop(self.end());
        }
    }
}

impl<D: Driver> GpuTemplate<D> {
    pub fn new(gpu: &Arc<Shared<D>>) -> Result<Self> {
        Ok(Self {
            template: gpu.with(|driver| graphs(driver)?.create_template())?,
            gpu: gpu.clone(),
        })
    }
}

impl<D: Driver> NativeGraph for GpuTemplate<D> {
    fn handle(&self) -> NativeHandle {
        self.template.0
    }

    fn instantiate(&self) -> Result<Arc<dyn Recording>> {
        let gpu = self.gpu.clone();
        // SAFETY: the template is ours.
        let graph = gpu.with(|driver| unsafe { graphs(driver)?.instantiate(self.template) })?;
        Ok(Arc::new(GpuRecording { gpu, graph }))
    }
}

impl<D: Driver> Drop for GpuTemplate<D> {
    fn drop(&mut self) {
        // SAFETY: the template is ours, and this is its last use.
        (self.gpu).clean_up(|driver| unsafe { graphs(driver)?.destroy_template(self.template) });
    }
}

impl<D: Driver> Recording for GpuRecording<D> {}

impl<D: Driver> fmt::Debug for GpuRecording<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.graph.fmt(f)
    }
}

impl<D: Driver> Drop for GpuRecording<D> {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and its replays have ended.
        self.gpu
            .clean_up(|driver| unsafe { graphs(driver)?.destroy(self.graph) });
    }
}
