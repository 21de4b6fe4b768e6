//! The [`Driver`] trait in HIP's terms.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::Range;
use std::ptr::NonNull;

use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{Advice, Driver, Exports, Graphs, Location, Modules};
use ferrule_jit::HipRtc;
use ur_api::backend::{
    Compiler, Description, Extent, Link, MemoryKind, Place, Priority, Region, VirtualMemory,
};
use ur_api::ur::NativeHandle;
use ur_api::{Result, bail};

use crate::abi::{self, *};
use crate::api::Api;
use crate::exports::HipExports;
use crate::graph::HipGraphs;
use crate::module::HipModules;
use crate::virtual_memory::HipMappings;

pub struct HipDriver {
    api: &'static Api,
    ordinal: c_int,
    modules: HipModules,
    graphs: Option<HipGraphs>,
    mappings: Option<HipMappings>,
    exports: HipExports,
}

/// Puts back the device that was current, if it was another.
pub struct Current(Option<(&'static Api, c_int)>);

impl Drop for Current {
    fn drop(&mut self) {
        if let Some((api, ordinal)) = self.0 {
            // SAFETY: the call takes a number. The device was current a moment ago.
            let _ = unsafe { call!(api, hipSetDevice(ordinal)) };
        }
    }
}

impl HipDriver {
    pub fn new(api: &'static Api, ordinal: c_int, description: &Description) -> Self {
        let target = description.architecture.clone();
        let mappings = HipMappings::new(api, ordinal);
        Self {
            api,
            ordinal,
            modules: HipModules::new(api, ordinal, target),
            graphs: HipGraphs::new(api),
            mappings,
            exports: HipExports::new(api, mappings),
        }
    }

    fn is_ready(&self, query: &'static str, code: hipError_t) -> Result<bool> {
        if code == abi::hipErrorNotReady {
            self.api.functions.forget_error();
            return Ok(false);
        }
        self.api.check(query, code).map(|()| true)
    }

    fn device_at(&self, location: Location) -> c_int {
        match location {
            Location::Host => hipCpuDeviceId,
            Location::Device => self.ordinal,
        }
    }
}

// SAFETY, for every block below: the trait's contract covers each handle and address, and each
// pointer that the runtime writes through is to a local of the right type.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Driver for HipDriver {
    type Stream = Handle<hipStream_t>;
    type Event = Handle<hipEvent_t>;
    type Current = Current;

    fn enter(&self) -> Result<Current> {
        let ordinal = unsafe { output(|ordinal| call!(self.api, hipGetDevice(ordinal))) }?;
        if ordinal == self.ordinal {
            return Ok(Current(None));
        }
        unsafe { call!(self.api, hipSetDevice(self.ordinal)) }?;
        Ok(Current(Some((self.api, ordinal))))
    }

    fn native_device(&self) -> NativeHandle {
        self.ordinal as NativeHandle
    }

    fn native_context(&self) -> Result<NativeHandle> {
        bail!(UNSUPPORTED_FEATURE, "HIP has devices, and no contexts")
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<*mut u8> {
        // Coherence is asked for, or the HIP_HOST_COHERENT variable would decide it.
        let pinned = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
        let api = self.api;
        let start = unsafe {
            output(|address| match kind {
                MemoryKind::Device => call!(api, hipMalloc(address, size)),
                MemoryKind::Shared => {
                    call!(api, hipMallocManaged(address, size, hipMemAttachGlobal))
                }
                _ => call!(api, hipHostMalloc(address, size, pinned)),
            })
        };
        Ok(start?.cast())
    }

    /// The flag for read-only memory is newer than the oldest ROCm that we serve.
    unsafe fn register(&self, host: NonNull<u8>, size: usize, _: bool) -> Result<usize> {
        let (api, host) = (self.api, host.as_ptr().cast());
        let flags = hipHostRegisterPortable | hipHostRegisterMapped;
        unsafe {
            call!(api, hipHostRegister(host, size, flags))?;
            let address = output(|address| call!(api, hipHostGetDevicePointer(address, host, 0)));
            Ok(address
                .inspect_err(|_| drop(call!(api, hipHostUnregister(host))))?
                .addr())
        }
    }

    unsafe fn free(&self, start: Place) -> Result<()> {
        unsafe {
            match start.kind {
                MemoryKind::Imported if let Some(host) = start.host => {
                    call!(self.api, hipHostUnregister(host.as_ptr().cast()))
                }
                MemoryKind::Device | MemoryKind::Shared => call!(self.api, hipFree(pointer(start))),
                _ => call!(self.api, hipHostFree(pointer(start))),
            }
        }
    }

    fn identify(&self, address: usize) -> Option<MemoryKind> {
        let Api {
            functions, release, ..
        } = self.api;
        let (mut found, address) = (hipPointerAttribute_t::default(), address as *mut c_void);
        // Pageable memory is an error in ROCm 5, and has a type of its own later.
        if unsafe { (functions.hipPointerGetAttributes)(&mut found, address) } != hipSuccess {
            functions.forget_error();
            return None;
        }
        if found.isManaged != 0 {
            Some(MemoryKind::Shared)
        } else if found.memoryType == release.hipMemoryTypeDevice {
            (found.device == self.ordinal).then_some(MemoryKind::Device)
        } else {
            // Registered memory may have another address on the device.
            let is_mapped = found.hostPointer == address && found.devicePointer == address;
            let is_ours =
                found.device == self.ordinal || found.allocationFlags & hipHostMallocPortable != 0;
            (found.memoryType == release.hipMemoryTypeHost && is_mapped && is_ours)
                .then_some(MemoryKind::Host)
        }
    }

    fn allocation_at(&self, address: usize) -> Result<Range<usize>> {
        let (mut size, address) = (0, address as *mut c_void);
        let start = unsafe {
            output(|base| call!(self.api, hipMemGetAddressRange(base, &mut size, address)))
        }?;
        Ok(start.addr()..start.addr() + size)
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(unsafe { output(|free| call!(self.api, hipMemGetInfo(free, &mut 0))) }? as u64)
    }

    fn ordinal(&self) -> u32 {
        self.ordinal as u32
    }

    fn link(&self, peer: &Self) -> Result<Link> {
        let (api, ours, theirs) = (self.api, self.ordinal, peer.ordinal);
        let atomics = hipDevP2PAttrNativeAtomicSupported;
        unsafe {
            let access =
                output(|access| call!(api, hipDeviceCanAccessPeer(access, ours, theirs)))? != 0;
            // HIP fails this query where it knows of no link.
            let atomics =
                output(|value| call!(api, hipDeviceGetP2PAttribute(value, atomics, ours, theirs)));
            Ok(Link {
                access,
                atomics: access && atomics.is_ok_and(|value| value != 0),
            })
        }
    }

    fn set_peer_access(&self, peer: &Self, on: bool) -> Result<()> {
        let (outcome, unchanged) = match on {
            true => (
                unsafe { call!(self.api, hipDeviceEnablePeerAccess(peer.ordinal, 0)) },
                hipErrorPeerAccessAlreadyEnabled,
            ),
            false => (
                unsafe { call!(self.api, hipDeviceDisablePeerAccess(peer.ordinal)) },
                hipErrorPeerAccessNotEnabled,
            ),
        };
        match outcome {
            Err(error) if error.driver_code() == unchanged as i32 => Ok(()),
            outcome => outcome,
        }
    }

    fn create_stream(&self, priority: Priority) -> Result<Self::Stream> {
        let (api, mut least, mut greatest) = (self.api, 0, 0);
        unsafe {
            call!(
                api,
                hipDeviceGetStreamPriorityRange(&mut least, &mut greatest)
            )
        }?;
        let priority = match priority {
            Priority::Low => least,
            Priority::Normal => 0,
            Priority::High => greatest,
        };
        let flags = hipStreamNonBlocking;
        unsafe { output(|stream| call!(api, hipStreamCreateWithPriority(stream, flags, priority))) }
            .map(Handle)
    }

    unsafe fn destroy_stream(&self, stream: Self::Stream) -> Result<()> {
        unsafe { call!(self.api, hipStreamDestroy(stream.0)) }
    }

    unsafe fn finish_stream(&self, stream: Self::Stream) -> Result<()> {
        unsafe { call!(self.api, hipStreamSynchronize(stream.0)) }
    }

    unsafe fn is_idle(&self, stream: Self::Stream) -> Result<bool> {
        let code = unsafe { (self.api.functions.hipStreamQuery)(stream.0) };
        self.is_ready("hipStreamQuery", code)
    }

    unsafe fn runs(&self, stream: Self::Stream) -> Result<bool> {
        Ok(unsafe { (self.api.functions.hipGetStreamDeviceId)(stream.0) } == self.ordinal)
    }

    unsafe fn stream_wait(&self, stream: Self::Stream, event: Self::Event) -> Result<()> {
        unsafe { call!(self.api, hipStreamWaitEvent(stream.0, event.0, 0)) }
    }

    fn create_event(&self, timed: bool) -> Result<Self::Event> {
        let flags = match timed {
            true => hipEventDefault,
            false => hipEventDisableTiming,
        };
        unsafe { output(|event| call!(self.api, hipEventCreateWithFlags(event, flags))) }
            .map(Handle)
    }

    unsafe fn destroy_event(&self, event: Self::Event) -> Result<()> {
        unsafe { call!(self.api, hipEventDestroy(event.0)) }
    }

    unsafe fn record(&self, event: Self::Event, stream: Self::Stream) -> Result<()> {
        unsafe { call!(self.api, hipEventRecord(event.0, stream.0)) }
    }

    unsafe fn is_reached(&self, event: Self::Event) -> Result<bool> {
        let code = unsafe { (self.api.functions.hipEventQuery)(event.0) };
        self.is_ready("hipEventQuery", code)
    }

    unsafe fn await_event(&self, event: Self::Event) -> Result<()> {
        unsafe { call!(self.api, hipEventSynchronize(event.0)) }
    }

    unsafe fn milliseconds_between(&self, from: Self::Event, to: Self::Event) -> Result<f32> {
        unsafe { output(|elapsed| call!(self.api, hipEventElapsedTime(elapsed, from.0, to.0))) }
    }

    unsafe fn copy(&self, stream: Self::Stream, to: Place, from: Place, size: usize) -> Result<()> {
        // HIP looks both pointers up whatever direction it is told.
        let (to, from, kind) = (pointer(to), pointer(from), hipMemcpyDefault);
        unsafe { call!(self.api, hipMemcpyAsync(to, from, size, kind, stream.0)) }
    }

    unsafe fn copy_2d(&self, stream: Self::Stream, to: &Region, from: &Region) -> Result<()> {
        let Extent { width, height, .. } = to.extent;
        unsafe {
            call!(
                self.api,
                hipMemcpy2DAsync(
                    pointer(to.start),
                    to.pitch.row,
                    pointer(from.start),
                    from.pitch.row,
                    width,
                    height,
                    direction(to.start, from.start),
                    stream.0
                )
            )
        }
    }

    unsafe fn fill(&self, Handle(stream): Self::Stream, to: &Region, pattern: &[u8]) -> Result<()> {
        let (api, start, pitch) = (self.api, pointer(to.start), to.pitch.row);
        let Extent { width, height, .. } = to.extent;
        unsafe {
            match (height, pattern) {
                (1, &[byte]) => call!(api, hipMemsetD8Async(start, byte, width, stream)),
                (1, &[a, b]) => {
                    let word = u16::from_ne_bytes([a, b]);
                    call!(api, hipMemsetD16Async(start, word, width / 2, stream))
                }
                (1, &[a, b, c, d]) => {
                    let word = i32::from_ne_bytes([a, b, c, d]);
                    call!(api, hipMemsetD32Async(start, word, width / 4, stream))
                }
                (_, &[byte]) => {
                    let byte = byte.into();
                    call!(
                        api,
                        hipMemset2DAsync(start, pitch, byte, width, height, stream)
                    )
                }
                _ => bail!(UNSUPPORTED_FEATURE, "HIP has no such memset"),
            }
        }
    }

    unsafe fn prefetch(
        &self,
        stream: Self::Stream,
        start: Place,
        size: usize,
        to: Location,
    ) -> Result<()> {
        let (start, to) = (pointer(start), self.device_at(to));
        unsafe { call!(self.api, hipMemPrefetchAsync(start, size, to, stream.0)) }
    }

    unsafe fn advise(&self, start: Place, size: usize, advice: Advice, set: bool) -> Result<()> {
        let (advice, at) = match (advice, set) {
            (Advice::ReadMostly, true) => (hipMemAdviseSetReadMostly, Location::Device),
            (Advice::ReadMostly, false) => (hipMemAdviseUnsetReadMostly, Location::Device),
            (Advice::PreferredLocation(at), true) => (hipMemAdviseSetPreferredLocation, at),
            (Advice::PreferredLocation(at), false) => (hipMemAdviseUnsetPreferredLocation, at),
            (Advice::AccessedBy(at), true) => (hipMemAdviseSetAccessedBy, at),
            (Advice::AccessedBy(at), false) => (hipMemAdviseUnsetAccessedBy, at),
        };
        let (start, device) = (pointer(start), self.device_at(at));
        unsafe { call!(self.api, hipMemAdvise(start, size, advice, device)) }
    }

    fn modules(&self) -> Option<&dyn Modules<Self::Stream>> {
        Some(&self.modules)
    }

    fn compiler(&self, description: &Description) -> Option<Box<dyn Compiler>> {
        let wavefront = description.compute.sub_group_size;
        Some(Box::new(HipRtc::new(&description.architecture, wavefront)))
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        Some(self.mappings.as_ref()?)
    }

    fn exports(&self) -> &dyn Exports {
        &self.exports
    }

    fn graphs(&self) -> Option<&dyn Graphs<Self::Stream>> {
        Some(self.graphs.as_ref()?)
    }
}

fn pointer(place: Place) -> *mut c_void {
    place.address as *mut c_void
}

/// The kind of a 2D copy. Left to infer it, ROCm 5.6 to 6.0 count a pinned or managed pointer's
/// offset into its allocation twice.
fn direction(to: Place, from: Place) -> c_uint {
    // Managed memory may pass for either side, and a copy between hosts would block the caller.
    let on_device = |place: Place| matches!(place.kind, MemoryKind::Device | MemoryKind::Shared);
    match (on_device(from), on_device(to)) {
        (false, false) => hipMemcpyHostToHost,
        (false, true) => hipMemcpyHostToDevice,
        (true, false) => hipMemcpyDeviceToHost,
        (true, true) => hipMemcpyDeviceToDevice,
    }
}
