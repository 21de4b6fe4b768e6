use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;

use ur_api::Result;
use ur_api::backend::{
    Atomics, Call, Compiler, Description, KernelDescription, Libraries, Link, MemoryKind, Physical,
    Place, Priority, Region, Shareable, VirtualMemory,
};
use ur_api::ur::{ExpExternalSemaphoreType, NativeHandle};

/// One GPU's driver calls, each as close to the driver's own as the two allow.
///
/// Everything but `enter`, `identify` and `native_device` is called with the device current,
/// though a wait or a release goes ahead even if `enter` fails. A method is `unsafe`
/// if it takes a stream, an event or memory: they must be live, and this device's to use.
#[allow(clippy::missing_safety_doc, reason = "one contract, stated above")]
pub trait Driver: Send + Sync + 'static {
    type Stream: Copy + Send + Sync + From<NativeHandle> + Into<NativeHandle>;
    type Event: Copy + Send + Sync + From<NativeHandle> + Into<NativeHandle>;
    /// Puts back, when dropped, the device that the program had current.
    type Current;

    fn enter(&self) -> Result<Self::Current>;
    fn native_device(&self) -> NativeHandle;
    fn native_context(&self) -> Result<NativeHandle>;

    /// Host and staging memory is pinned for every device, and has one address on all.
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<*mut u8>;
    /// Pins the program's memory for every device, and gives the address that they know it by.
    unsafe fn register(&self, host: NonNull<u8>, size: usize, read_only: bool) -> Result<usize>;
    /// Undoes `allocate` or `register`.
    unsafe fn free(&self, start: Place) -> Result<()>;
    /// The kind of memory at an address, if this device can use it at that address and it is
    /// not another device's own.
    fn identify(&self, address: usize) -> Option<MemoryKind>;
    /// The whole allocation around an identified address.
    fn allocation_at(&self, address: usize) -> Result<Range<usize>>;
    fn free_memory(&self) -> Result<u64>;

    /// Its number among the driver's devices.
    fn ordinal(&self) -> u32;
    fn link(&self, peer: &Self) -> Result<Link>;
    /// It succeeds if the program has already had the driver do so.
    fn set_peer_access(&self, peer: &Self, on: bool) -> Result<()>;

    /// The stream is not ordered against the driver's default one.
    fn create_stream(&self, priority: Priority) -> Result<Self::Stream>;
    unsafe fn destroy_stream(&self, stream: Self::Stream) -> Result<()>;
    unsafe fn finish_stream(&self, stream: Self::Stream) -> Result<()>;
    unsafe fn is_idle(&self, stream: Self::Stream) -> Result<bool>;
    /// Whether a stream of the program's, of any device, is this device's to use.
    unsafe fn runs(&self, stream: Self::Stream) -> Result<bool>;
    unsafe fn stream_wait(&self, stream: Self::Stream, event: Self::Event) -> Result<()>;

    fn create_event(&self, timed: bool) -> Result<Self::Event>;
    unsafe fn destroy_event(&self, event: Self::Event) -> Result<()>;
    unsafe fn record(&self, event: Self::Event, stream: Self::Stream) -> Result<()>;
    unsafe fn is_reached(&self, event: Self::Event) -> Result<bool>;
    unsafe fn await_event(&self, event: Self::Event) -> Result<()>;
    /// Negative if `to` came first.
    unsafe fn milliseconds_between(&self, from: Self::Event, to: Self::Event) -> Result<f32>;

    unsafe fn copy(&self, stream: Self::Stream, to: Place, from: Place, size: usize) -> Result<()>;
    /// Both have one slice, and a row pitch that fits an `i32`.
    unsafe fn copy_2d(&self, stream: Self::Stream, to: &Region, from: &Region) -> Result<()>;
    /// `to` is one row, or as for `copy_2d`. The fill is one that the description allows.
    unsafe fn fill(&self, stream: Self::Stream, to: &Region, pattern: &[u8]) -> Result<()>;

    unsafe fn prefetch(
        &self,
        stream: Self::Stream,
        start: Place,
        size: usize,
        to: Location,
    ) -> Result<()>;
    /// Sets the advice, or clears it.
    unsafe fn advise(&self, start: Place, size: usize, advice: Advice, set: bool) -> Result<()>;

    fn modules(&self) -> Option<&dyn Modules<Self::Stream>> {
        None
    }

    /// As `Device::compiler`. The device is not current.
    fn compiler(&self, _description: &Description) -> Option<Box<dyn Compiler>> {
        None
    }

    /// As `Device::atomics`.
    fn atomics(&self) -> Atomics {
        Atomics::default()
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        None
    }

    fn exports(&self) -> &dyn Exports;

    fn semaphores(&self) -> Option<&dyn Semaphores<Self::Stream>> {
        None
    }

    fn routines(&self) -> Option<&dyn Routines<Self::Stream>> {
        None
    }

    fn graphs(&self) -> Option<&dyn Graphs<Self::Stream>> {
        None
    }
}

/// The calls for native code, under the contract of [`Driver`].
#[allow(clippy::missing_safety_doc)]
pub trait Modules<Stream> {
    /// As `Device::load_program`. A binary may be garbage, or cut short.
    fn load(&self, binaries: &[&[u8]]) -> Result<Module>;
    unsafe fn unload(&self, module: Module) -> Result<()>;
    unsafe fn function_names(&self, module: Module) -> Result<Vec<String>>;
    unsafe fn function(
        &self,
        module: Module,
        name: &CStr,
    ) -> Result<Option<(Function, KernelDescription)>>;
    /// A variable's address and size.
    unsafe fn global(&self, module: Module, name: &CStr) -> Result<Option<(*mut u8, usize)>>;
    /// Comes before a launch or an occupancy query that adds local memory to the function's own.
    /// `total` counts both, and is within the description's limit.
    unsafe fn allow_local_memory(&self, _function: Function, _total: usize) -> Result<()> {
        Ok(())
    }
    unsafe fn launch(
        &self,
        stream: Stream,
        function: Function,
        grid: &Grid,
        arguments: &mut [*mut c_void],
    ) -> Result<()>;
    /// Whether a grid may be cooperative. The device is not current.
    fn launches_cooperatively(&self) -> bool;
    /// How many groups of this many work-items and bytes of local memory fit one compute unit.
    unsafe fn occupancy(&self, function: Function, items: usize, local: usize) -> Result<usize>;
}

/// The calls of the vendor's libraries, under the contract of [`Driver`]. The device is not current
/// for [`Libraries::identify`], nor when a plan is dropped.
#[allow(clippy::missing_safety_doc)]
pub trait Routines<Stream>: Libraries {
    unsafe fn run(&self, stream: Stream, call: &Call<'_>) -> Result<()>;
}

/// The calls for graphs, under the contract of [`Driver`].
#[allow(clippy::missing_safety_doc)]
pub trait Graphs<Stream> {
    unsafe fn begin_capture(&self, stream: Stream) -> Result<()>;
    unsafe fn end_capture(&self, stream: Stream) -> Result<Template>;
    fn create_template(&self) -> Result<Template>;
    unsafe fn destroy_template(&self, template: Template) -> Result<()>;
    /// The result does not need its template.
    unsafe fn instantiate(&self, template: Template) -> Result<Graph>;
    unsafe fn launch(&self, graph: Graph, stream: Stream) -> Result<()>;
    unsafe fn destroy(&self, graph: Graph) -> Result<()>;
}

/// The calls that share memory, under the contract of [`Driver`]. A descriptor stays the caller's.
#[allow(clippy::missing_safety_doc)]
pub trait Exports {
    /// As `Sharing::offers`, but for semaphores. The device is not current.
    fn offers(&self, what: Shareable) -> bool;

    /// `block` is the start of an allocation.
    unsafe fn ipc_handle(&self, block: usize) -> Result<[u8; 64]>;
    fn ipc_open(&self, handle: [u8; 64]) -> Result<usize>;
    unsafe fn ipc_close(&self, block: usize) -> Result<()>;

    fn create_physical(&self, size: usize) -> Result<Physical>;
    unsafe fn export_physical(&self, memory: Physical) -> Result<OwnedFd>;
    fn import_physical(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<Physical>;

    fn import_external(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<External>;
    /// [`Driver::free`] takes the result, as device memory.
    unsafe fn map_external(&self, memory: External, size: usize) -> Result<usize>;
    unsafe fn destroy_external(&self, memory: External) -> Result<()>;
}

/// The calls for another API's semaphores, under the contract of [`Driver`].
#[allow(clippy::missing_safety_doc)]
pub trait Semaphores<Stream> {
    fn import(
        &self,
        descriptor: BorrowedFd<'_>,
        kind: ExpExternalSemaphoreType,
    ) -> Result<External>;
    unsafe fn destroy(&self, semaphore: External) -> Result<()>;
    unsafe fn wait(&self, stream: Stream, semaphore: External, value: u64) -> Result<()>;
    unsafe fn signal(&self, stream: Stream, semaphore: External, value: u64) -> Result<()>;
}

/// The driver's handle of another API's memory or semaphore.
#[derive(Clone, Copy, Debug)]
pub struct External(pub usize);

#[derive(Clone, Copy, Debug)]
pub struct Module(pub usize);

#[derive(Clone, Copy, Debug)]
pub struct Function(pub usize);

/// A graph that can still be changed.
#[derive(Clone, Copy, Debug)]
pub struct Template(pub usize);

/// A graph that is ready to launch.
#[derive(Clone, Copy, Debug)]
pub struct Graph(pub usize);

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub local_memory: u32,
    /// Whether all the groups must run at once.
    pub is_cooperative: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Host,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    ReadMostly,
    PreferredLocation(Location),
    AccessedBy(Location),
}
