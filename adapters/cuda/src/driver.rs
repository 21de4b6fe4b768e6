//! The [`Driver`] trait in CUDA's terms.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{self, NonNull};

use cudarc::driver::sys::{
    self, CUdevice, CUdeviceptr, CUmem_advise, CUmemorytype, CUpointer_attribute, CUresult,
};
use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Advice, Driver, Exports, Graphs, Location, Modules, Routines, Semaphores};
use ferrule_jit::Nvrtc;
use ur_api::Result;
use ur_api::backend::{
    Atomics, Compiler, Description, Link, MemoryKind, Place, Priority, Region, VirtualMemory,
};
use ur_api::ur::NativeHandle;

use crate::api::{self, Api};
use crate::context::{Current, PrimaryContext};
use crate::exports::CudaExports;
use crate::fill::Fills;
use crate::graph::CudaGraphs;
use crate::libraries::CudaLibraries;
use crate::module::CudaModules;
use crate::semaphore::CudaSemaphores;
use crate::virtual_memory::CudaMappings;

/// `CU_DEVICE_CPU`.
const HOST: CUdevice = -1;

pub struct CudaDriver {
    api: &'static Api,
    device: CUdevice,
    /// It is retained for good.
    context: &'static PrimaryContext,
    /// Whether shared USM is managed memory. Otherwise it is pinned host memory, and takes no hints.
    migrates: bool,
    fills: Fills,
    modules: CudaModules,
    graphs: CudaGraphs,
    libraries: CudaLibraries,
    mappings: Option<CudaMappings>,
    exports: CudaExports,
    semaphores: CudaSemaphores,
}

impl CudaDriver {
    pub fn new(api: &'static Api, device: CUdevice, description: &Description) -> Self {
        let context = &*Box::leak(Box::default());
        let mappings = CudaMappings::new(api, device);
        Self {
            api,
            device,
            context,
            migrates: crate::describe::migrates(api, device),
            fills: Fills::new(api, description.compute.units),
            modules: CudaModules::new(api, device, description.compute.local_memory as usize),
            graphs: CudaGraphs(api),
            libraries: CudaLibraries::new(api, device, context, generation(api, description)),
            mappings,
            exports: CudaExports::new(api, device, mappings),
            semaphores: CudaSemaphores(api),
        }
    }

    fn device_at(&self, location: Location) -> CUdevice {
        match location {
            Location::Host => HOST,
            Location::Device => self.device,
        }
    }
}

// SAFETY, for every block below: the trait's contract covers each handle and address, and each
// pointer that the driver writes through is to a local of the right type.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Driver for CudaDriver {
    type Stream = Handle<sys::CUstream>;
    type Event = Handle<sys::CUevent>;
    type Current = Current;

    fn enter(&self) -> Result<Current> {
        self.context.enter(self.api, self.device)
    }

    fn native_device(&self) -> NativeHandle {
        self.device as NativeHandle
    }

    fn native_context(&self) -> Result<NativeHandle> {
        Ok(unsafe { output(|context| self.api.cuCtxGetCurrent(context)) }? as NativeHandle)
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<*mut u8> {
        let api = self.api;
        let global = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        let pinned = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        Ok(unsafe {
            match kind {
                MemoryKind::Device => {
                    output(|address| api.cuMemAlloc_v2(address, size))? as *mut u8
                }
                MemoryKind::Shared if self.migrates => {
                    output(|address| api.cuMemAllocManaged(address, size, global))? as *mut u8
                }
                _ => output(|address| api.cuMemHostAlloc(address, size, pinned))?.cast(),
            }
        })
    }

    unsafe fn register(&self, host: NonNull<u8>, size: usize, read_only: bool) -> Result<usize> {
        let (api, host) = (self.api, host.as_ptr().cast());
        let mut flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        if read_only {
            flags |= sys::CU_MEMHOSTREGISTER_READ_ONLY;
        }
        unsafe {
            api.cuMemHostRegister_v2(host, size, flags)?;
            let address = output(|address| api.cuMemHostGetDevicePointer_v2(address, host, 0));
            Ok(address.inspect_err(|_| drop(api.cuMemHostUnregister(host)))? as usize)
        }
    }

    unsafe fn free(&self, start: Place) -> Result<()> {
        match start.kind {
            MemoryKind::Imported if let Some(host) = start.host => unsafe {
                self.api.cuMemHostUnregister(host.as_ptr().cast())
            },
            // A program may hand over managed memory of its own, even where ours is pinned.
            MemoryKind::Shared
                if !self.migrates && self.identify(start.address) != Some(MemoryKind::Shared) =>
            unsafe { self.api.cuMemFreeHost(pointer(start)) },
            MemoryKind::Device | MemoryKind::Shared => unsafe {
                self.api.cuMemFree_v2(address(start))
            },
            _ => unsafe { self.api.cuMemFreeHost(pointer(start)) },
        }
    }

    fn identify(&self, address: usize) -> Option<MemoryKind> {
        let mut attributes = [
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        ];
        // The driver leaves zeroes for memory that it does not know.
        let mut values = [0u64; 4];
        let mut pointers = values.each_mut().map(|value| ptr::from_mut(value).cast());
        let (attributes, pointers) = (attributes.as_mut_ptr(), pointers.as_mut_ptr());
        unsafe {
            self.api
                .cuPointerGetAttributes(4, attributes, pointers, address as u64)
        }
        .ok()?;
        let is = |kind: CUmemorytype| values[0] == kind as u64;
        match values {
            [_, managed, ..] if managed != 0 => Some(MemoryKind::Shared),
            [.., owner] if is(CUmemorytype::CU_MEMORYTYPE_DEVICE) => {
                (owner as CUdevice == self.device).then_some(MemoryKind::Device)
            }
            [.., mapped, _] if is(CUmemorytype::CU_MEMORYTYPE_HOST) && mapped == address as u64 => {
                Some(MemoryKind::Host)
            }
            _ => None,
        }
    }

    fn allocation_at(&self, address: usize) -> Result<Range<usize>> {
        let (mut start, mut size) = (0, 0);
        unsafe {
            self.api
                .cuMemGetAddressRange_v2(&mut start, &mut size, address as u64)
        }?;
        Ok(start as usize..start as usize + size)
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(unsafe { output(|free| self.api.cuMemGetInfo_v2(free, &mut 0)) }? as u64)
    }

    fn ordinal(&self) -> u32 {
        self.device as u32
    }

    fn link(&self, peer: &Self) -> Result<Link> {
        use sys::CUdevice_P2PAttribute::*;

        let (api, ours, theirs) = (self.api, self.device, peer.device);
        let get = |name| unsafe {
            output(|value| api.cuDeviceGetP2PAttribute(value, name, ours, theirs))
        };
        Ok(Link {
            access: get(CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED)? != 0,
            atomics: get(CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)? != 0,
        })
    }

    fn set_peer_access(&self, peer: &Self, on: bool) -> Result<()> {
        let api = self.api;
        let theirs = {
            let _current = peer.enter()?;
            unsafe { output(|context| api.cuCtxGetCurrent(context)) }?
        };
        let (outcome, unchanged) = match on {
            true => (
                unsafe { api.cuCtxEnablePeerAccess(theirs, 0) },
                CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
            ),
            false => (
                unsafe { api.cuCtxDisablePeerAccess(theirs) },
                CUresult::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
            ),
        };
        match outcome {
            Err(error) if api::is(&error, unchanged) => Ok(()),
            outcome => outcome,
        }
    }

    fn create_stream(&self, priority: Priority) -> Result<Self::Stream> {
        let (mut least, mut greatest) = (0, 0);
        unsafe {
            self.api
                .cuCtxGetStreamPriorityRange(&mut least, &mut greatest)
        }?;
        let priority = match priority {
            Priority::Low => least,
            Priority::Normal => 0,
            Priority::High => greatest,
        };
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        unsafe { output(|stream| self.api.cuStreamCreateWithPriority(stream, flags, priority)) }
            .map(Handle)
    }

    unsafe fn destroy_stream(&self, stream: Self::Stream) -> Result<()> {
        unsafe { self.api.cuStreamDestroy_v2(stream.0) }
    }

    unsafe fn finish_stream(&self, stream: Self::Stream) -> Result<()> {
        unsafe { self.api.cuStreamSynchronize(stream.0) }
    }

    unsafe fn is_idle(&self, stream: Self::Stream) -> Result<bool> {
        is_ready(unsafe { self.api.cuStreamQuery(stream.0) })
    }

    unsafe fn runs(&self, stream: Self::Stream) -> Result<bool> {
        let theirs = unsafe { output(|context| self.api.cuStreamGetCtx(stream.0, context)) }?;
        Ok(theirs as NativeHandle == self.native_context()?)
    }

    unsafe fn stream_wait(&self, stream: Self::Stream, event: Self::Event) -> Result<()> {
        unsafe { self.api.cuStreamWaitEvent(stream.0, event.0, 0) }
    }

    fn create_event(&self, timed: bool) -> Result<Self::Event> {
        let flags = match timed {
            true => sys::CUevent_flags::CU_EVENT_DEFAULT,
            false => sys::CUevent_flags::CU_EVENT_DISABLE_TIMING,
        };
        unsafe { output(|event| self.api.cuEventCreate(event, flags as u32)) }.map(Handle)
    }

    unsafe fn destroy_event(&self, event: Self::Event) -> Result<()> {
        unsafe { self.api.cuEventDestroy_v2(event.0) }
    }

    unsafe fn record(&self, event: Self::Event, stream: Self::Stream) -> Result<()> {
        unsafe { self.api.cuEventRecord(event.0, stream.0) }
    }

    unsafe fn is_reached(&self, event: Self::Event) -> Result<bool> {
        is_ready(unsafe { self.api.cuEventQuery(event.0) })
    }

    unsafe fn await_event(&self, event: Self::Event) -> Result<()> {
        unsafe { self.api.cuEventSynchronize(event.0) }
    }

    unsafe fn milliseconds_between(&self, from: Self::Event, to: Self::Event) -> Result<f32> {
        unsafe { output(|elapsed| self.api.cuEventElapsedTime(elapsed, from.0, to.0)) }
    }

    unsafe fn copy(
        &self,
        Handle(stream): Self::Stream,
        to: Place,
        from: Place,
        size: usize,
    ) -> Result<()> {
        // Naming the direction spares the driver from looking the pointers up.
        unsafe {
            match (to.kind, from.kind) {
                (MemoryKind::Device, MemoryKind::Pageable) => {
                    self.api
                        .cuMemcpyHtoDAsync_v2(address(to), pointer(from), size, stream)
                }
                (MemoryKind::Pageable, MemoryKind::Device) => {
                    self.api
                        .cuMemcpyDtoHAsync_v2(pointer(to), address(from), size, stream)
                }
                _ => self
                    .api
                    .cuMemcpyAsync(address(to), address(from), size, stream),
            }
        }
    }

    unsafe fn copy_2d(&self, stream: Self::Stream, to: &Region, from: &Region) -> Result<()> {
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: ptr::null(),
            srcDevice: address(from.start),
            srcArray: ptr::null_mut(),
            srcPitch: from.pitch.row,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: ptr::null_mut(),
            dstDevice: address(to.start),
            dstArray: ptr::null_mut(),
            dstPitch: to.pitch.row,
            WidthInBytes: to.extent.width,
            Height: to.extent.height,
        };
        unsafe { self.api.cuMemcpy2DAsync_v2(&copy, stream.0) }
    }

    unsafe fn fill(&self, stream: Self::Stream, to: &Region, pattern: &[u8]) -> Result<()> {
        unsafe { self.fills.submit(stream.0, to, pattern) }
    }

    unsafe fn prefetch(
        &self,
        stream: Self::Stream,
        start: Place,
        size: usize,
        to: Location,
    ) -> Result<()> {
        if !self.migrates {
            return Ok(());
        }
        unsafe {
            self.api
                .cuMemPrefetchAsync(address(start), size, self.device_at(to), stream.0)
        }
    }

    unsafe fn advise(&self, start: Place, size: usize, advice: Advice, set: bool) -> Result<()> {
        use CUmem_advise::*;

        if !self.migrates {
            return Ok(());
        }
        let ([clears, sets], location) = match advice {
            Advice::ReadMostly => (
                [
                    CU_MEM_ADVISE_UNSET_READ_MOSTLY,
                    CU_MEM_ADVISE_SET_READ_MOSTLY,
                ],
                Location::Device,
            ),
            Advice::PreferredLocation(at) => (
                [
                    CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
                    CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
                ],
                at,
            ),
            Advice::AccessedBy(at) => (
                [
                    CU_MEM_ADVISE_UNSET_ACCESSED_BY,
                    CU_MEM_ADVISE_SET_ACCESSED_BY,
                ],
                at,
            ),
        };
        let advice = if set { sets } else { clears };
        unsafe {
            self.api
                .cuMemAdvise(address(start), size, advice, self.device_at(location))
        }
    }

    fn modules(&self) -> Option<&dyn Modules<Self::Stream>> {
        Some(&self.modules)
    }

    fn compiler(&self, description: &Description) -> Option<Box<dyn Compiler>> {
        let (capability, driver) = generation(self.api, description)?;
        Some(Box::new(Nvrtc::new(capability, driver)))
    }

    fn routines(&self) -> Option<&dyn Routines<Self::Stream>> {
        Some(&self.libraries)
    }

    fn atomics(&self) -> Atomics {
        let mut atomics = Atomics::default();
        // A managed page moves to whichever processor makes an atomic of system scope on it.
        atomics.shared_with_host = self.migrates;
        atomics
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        Some(self.mappings.as_ref()?)
    }

    fn exports(&self) -> &dyn Exports {
        &self.exports
    }

    fn semaphores(&self) -> Option<&dyn Semaphores<Self::Stream>> {
        Some(&self.semaphores)
    }

    fn graphs(&self) -> Option<&dyn Graphs<Self::Stream>> {
        Some(&self.graphs)
    }
}

/// The compute capability, such as 90, and the driver's major CUDA release.
fn generation(api: &Api, description: &Description) -> Option<(u32, u32)> {
    let capability = description.architecture.replace('.', "").parse().ok()?;
    // SAFETY: the call writes one integer.
    let version = unsafe { output(|version| api.cuDriverGetVersion(version)) }.ok()?;
    Some((capability, version as u32 / 1000))
}

fn is_ready(query: Result<()>) -> Result<bool> {
    match query {
        Err(error) if api::is(&error, CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn address(place: Place) -> CUdeviceptr {
    place.address as CUdeviceptr
}

fn pointer(place: Place) -> *mut c_void {
    place.address as *mut c_void
}
