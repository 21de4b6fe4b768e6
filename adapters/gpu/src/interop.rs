//! Gives the driver's handles to the program, and takes the program's.

use std::sync::Arc;

use ur_api::Result;
use ur_api::backend::{Block, Interop, Mark, NativeGraph, Place, Stream};
use ur_api::ur::NativeHandle;

use crate::graph::GpuTemplate;
use crate::mark::GpuMark;
use crate::stream::{GpuStream, ours};
use crate::{Driver, Gpu};

/// In both drivers, handles up to this one name default streams, which nobody destroys.
const LAST_DEFAULT_STREAM: NativeHandle = 2;

impl<D: Driver> Interop for Gpu<D> {
    fn device(&self) -> NativeHandle {
        self.shared.driver.native_device()
    }

    fn context(&self) -> Result<NativeHandle> {
        self.shared.with(D::native_context)
    }

    fn stream(&self, stream: &dyn Stream) -> Result<NativeHandle> {
        Ok(ours::<GpuStream<D>>(stream)?.raw.into())
    }

    fn event(&self, mark: &dyn Mark) -> Result<NativeHandle> {
        Ok(ours::<GpuMark<D>>(mark)?.event.into())
    }

    fn is_idle(&self, stream: &dyn Stream) -> Result<bool> {
        let raw = ours::<GpuStream<D>>(stream)?.raw;
        // SAFETY: the stream is live.
        self.shared.with(|driver| unsafe { driver.is_idle(raw) })
    }

    fn while_current(&self, code: &mut dyn FnMut()) -> Result<()> {
        let _current = self.shared.driver.enter()?;
        code();
        Ok(())
    }

    unsafe fn adopt_stream(
        &self,
        handle: NativeHandle,
        owned: bool,
    ) -> Result<Option<Box<dyn Stream>>> {
        let raw = handle.into();
        // SAFETY: our caller passes a stream, and keeps it live while it is used.
        let runs_here = self.shared.with(|driver| unsafe { driver.runs(raw) })?;
        Ok(runs_here.then(|| {
            Box::new(GpuStream {
                gpu: self.shared.clone(),
                raw,
                owned: owned && handle > LAST_DEFAULT_STREAM,
            }) as _
        }))
    }

    unsafe fn adopt_event(&self, handle: NativeHandle, owned: bool) -> Result<Arc<dyn Mark>> {
        Ok(Arc::new(GpuMark::adopt(&self.shared, handle.into(), owned)))
    }

    fn allocation_at(&self, address: usize) -> Result<Option<Block>> {
        self.shared.with(|driver| {
            let Some(kind) = driver.identify(address) else {
                return Ok(None);
            };
            let range = driver.allocation_at(address)?;
            let is_theirs = !self.blocks.lock().contains(&range.start);
            Ok(is_theirs.then(|| Block {
                start: Place::new(kind, range.start as *mut u8),
                size: range.len(),
            }))
        })
    }

    fn has_graphs(&self) -> bool {
        self.shared.driver.graphs().is_some()
    }

    fn create_graph(&self) -> Result<Box<dyn NativeGraph>> {
        Ok(Box::new(GpuTemplate::new(&self.shared)?))
    }
}
