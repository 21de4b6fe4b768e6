//! One fallible conversion for each kind of raw argument. An entry point's signature picks them.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;
use std::sync::Arc;
use std::{iter, slice};

use core_mem::region::ADDRESS_SPACE;
use ur_api::backend::Extent;
use ur_api::ur::{self, Enumerated, Structure};
use ur_api::{InfoOut, ListOut, Result, ensure, error};

use crate::driver::libsycl;
use crate::handle::callback::{
    EventCallback, LoggerCallback, NativeFunction, UserData, UserFunction,
};
use crate::handle::{Object, Ref};
use crate::object::event::{Event, EventList};

pub trait FromRaw<Raw>: Sized {
    /// # Safety
    /// A pointer or handle in `raw` is null or valid as the specification says, for the whole call.
    unsafe fn from_raw(raw: Raw, name: &str) -> Result<Self>;
}

macro_rules! conversions {
    ($(<$($generic:ident $(: $bound:path)?),*> $raw:ty => $to:ty, |$value:pat_param, $name:pat_param| $body:expr;)*) => {$(
        impl<$($generic $(: $bound)?),*> FromRaw<$raw> for $to {
            unsafe fn from_raw($value: $raw, $name: &str) -> Result<Self> {
                $body
            }
        }
    )*};
}

/// Types that pass as they are.
macro_rules! plain {
    ($($type:ty),* $(,)?) => { conversions! { $(<> $type => $type, |raw, _| Ok(raw);)* } };
}

/// Enumerations and flags that must hold what the specification defines.
macro_rules! enumerated {
    ($($type:ident),* $(,)?) => {
        conversions! { $(<> ur::$type => ur::$type, |raw, name| known(raw, name);)* }
    };
}

/// Functions that must not be null.
macro_rules! callbacks {
    ($($type:ty),*) => { conversions! { $(<> Option<$type> => $type, |raw, name| present(raw, name);)* } };
}

// Device and adapter queries also take Ferrule's own enumerators.
plain!(
    bool,
    u32,
    u64,
    usize,
    ur::AdapterInfo,
    ur::DeviceInfo,
    RawInfo
);
// libsycl passes on whatever number a program gives.
plain!(ur::UsmAdviceFlags);

pub type RawInfo = (usize, *mut c_void, *mut usize);

enumerated!(
    BufferCreateType,
    ContextInfo,
    DeviceType,
    EventInfo,
    ExecutionInfo,
    ExpCommandBufferInfo,
    ExpExternalMemType,
    ExpExternalSemaphoreType,
    ExpImageCopyFlags,
    ExpImageCopyInputTypes,
    ExpImageMemType,
    ExpPeerInfo,
    ExpProgramFlags,
    ImageInfo,
    KernelExecInfo,
    KernelGroupInfo,
    KernelInfo,
    KernelSubGroupInfo,
    LoggerLevel,
    MapFlags,
    MemFlags,
    MemInfo,
    PhysicalMemInfo,
    PlatformInfo,
    ProfilingInfo,
    ProgramBuildInfo,
    ProgramInfo,
    QueueInfo,
    SamplerInfo,
    UsmAllocInfo,
    UsmMigrationFlags,
    UsmPoolInfo,
    VirtualMemAccessFlags,
    VirtualMemGranularityInfo,
    VirtualMemInfo,
);

callbacks!(UserFunction, EventCallback, NativeFunction, LoggerCallback);

conversions! {
    <T> T => Ignored, |_, _| Ok(Ignored);
    <T> *const T => *const T, |raw, _| Ok(raw);
    <T> *mut T => *mut T, |raw, _| Ok(raw);
    <T> (u32, *const T) => (u32, *const T), |raw, _| Ok(raw);
    <> *mut c_void => UserData, |raw, _| Ok(UserData::new(raw));
    <> *mut c_void => NonNull<u8>, |raw, name| present(NonNull::new(raw.cast()), name);
    <> *const c_void => NonNull<u8>, |raw, name| present(NonNull::new(raw as *mut u8), name);
    <> *mut c_void => Data, |raw, name| Data::new(raw, name);
    <> *const c_void => Data, |raw, name| Data::new(raw.cast_mut(), name);
    <> *const usize => NonNull<usize>, |raw, name| present(NonNull::new(raw.cast_mut()), name);
    <> *mut usize => NonNull<usize>, |raw, name| present(NonNull::new(raw), name);
    <T> *mut T => Out<T>, |raw, name| present(NonNull::new(raw).map(Out), name);
    <T> *mut T => Option<Out<T>>, |raw, _| Ok(NonNull::new(raw).map(Out));
    <> ur::RectOffset => [usize; 3], |at, _| Ok([at.x, at.y, at.z].map(|n| n as usize));
    <> ur::RectRegion => Extent, |raw, _| Ok(extent(raw));
    // SAFETY: for this and each conversion below, the contract of `from_raw`.
    <T: Object> T::Handle => Ref<T>, |raw, name| unsafe { Ref::new(raw, name) };
    <T: Object> T::Handle => Optional<T>, |raw, name| {
        let given = !T::unwrap(raw).is_null();
        // SAFETY: as above.
        given.then(|| unsafe { Ref::new(raw, name) }).transpose().map(Optional)
    };
    // SAFETY: as above.
    <T: Structure> *const T => Option<T>, |raw, name| unsafe { structure(raw, name) };
    // SAFETY: as above.
    <T: Structure> *mut T => Option<T>, |raw, name| unsafe { structure(raw, name) };
    // SAFETY: as above.
    <T: Structure> *const T => T, |raw, name| present(unsafe { structure(raw, name) }?, name);
    // SAFETY: as above.
    <T: Structure> *mut T => T, |raw, name| present(unsafe { structure(raw, name) }?, name);
    <> *const ur::ImageFormat => &ur::ImageFormat, |raw, name| {
        // SAFETY: as above.
        present(unsafe { raw.as_ref() }, name)
    };
    <> *const ur::ImageDesc => ImageDesc, |raw, name| {
        // SAFETY: as above.
        let desc = unsafe { structure(raw, name) };
        let desc = desc.map_err(|cause| error!(INVALID_IMAGE_FORMAT_DESCRIPTOR, "{cause}"))?;
        let desc = present(desc, name)?;
        ensure!(desc.ty.is_known(), INVALID_IMAGE_FORMAT_DESCRIPTOR, "the type of {name} is {:?}", desc.ty);
        Ok(ImageDesc(desc))
    };
    <> *const c_char => Option<&CStr>, |raw, _| {
        // SAFETY: as above.
        Ok((!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }))
    };
    <> *const c_char => &CStr, |raw, name| {
        // SAFETY: as above.
        present(unsafe { FromRaw::from_raw(raw, name) }?, name)
    };
    // SAFETY: as above.
    <T> (u32, *const T) => &[T], |(length, items), name| unsafe { list(items, length as usize, name) };
    <> RawInfo => InfoOut, |(room, value, size), _| {
        // SAFETY: as above.
        unsafe { InfoOut::new(room, value, size) }
    };
    <T> (u32, *mut T, *mut u32) => ListOut<T>, |(room, items, total), _| {
        // SAFETY: as above.
        unsafe { ListOut::new(room, items, total) }
    };
    // SAFETY: as above.
    <> (u32, *const ur::EventHandle) => EventList, |(length, events), _| unsafe { wait_list(length, events) };
}

/// What every append ends with: the command's dependencies, and the names wanted for it.
pub struct Links {
    pub sync_points: Vec<u32>,
    pub after: EventList,
    pub sync_point: Option<Out<u32>>,
    pub event: Option<Out<ur::EventHandle>>,
    pub name: Option<Out<ur::ExpCommandBufferCommandHandle>>,
}

type RawLinks = (
    u32,
    *const u32,
    u32,
    *const ur::EventHandle,
    *mut u32,
    *mut ur::EventHandle,
    *mut ur::ExpCommandBufferCommandHandle,
);

impl FromRaw<RawLinks> for Links {
    unsafe fn from_raw(raw: RawLinks, name: &str) -> Result<Self> {
        let (count, points, length, events, sync_point, event, command) = raw;
        ensure!(
            is_well_formed(count, points),
            INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
            "{name} is {points:p} with {count} sync points"
        );
        // SAFETY: the same contract.
        unsafe {
            Ok(Self {
                sync_points: list(points, count as usize, name)?.to_vec(),
                after: wait_list(length, events)?,
                sync_point: FromRaw::from_raw(sync_point, name)?,
                event: FromRaw::from_raw(event, name)?,
                name: FromRaw::from_raw(command, name)?,
            })
        }
    }
}

/// Whether an imported native handle becomes ours to free.
pub struct Owned(pub bool);

macro_rules! ownership {
    ($($type:ident),*) => { conversions! { $(
        <> *const ur::$type => Owned, |raw, name| {
            // SAFETY: the contract of `from_raw`.
            let properties = unsafe { structure(raw, name) }?;
            Ok(Owned(properties.is_some_and(|given| given.is_native_handle_owned)))
        };
    )* } };
}

ownership!(
    ContextNativeProperties,
    DeviceNativeProperties,
    EventNativeProperties,
    KernelNativeProperties,
    MemNativeProperties,
    PlatformNativeProperties,
    ProgramNativeProperties,
    SamplerNativeProperties
);

/// An image descriptor, for which a wrong `stype` has a result of its own.
pub struct ImageDesc(pub ur::ImageDesc);

/// The memory that a command names. libsycl may pass null for none, as an empty vector has it.
#[derive(Clone, Copy)]
pub struct Data(pub Option<NonNull<u8>>);

impl Data {
    fn new(raw: *mut c_void, name: &str) -> Result<Self> {
        match NonNull::new(raw.cast()) {
            None if libsycl::is_caller() => Ok(Self(None)),
            pointer => present(pointer, name).map(Some).map(Self),
        }
    }

    /// The start of `size` bytes.
    pub fn start(self, size: usize) -> Result<NonNull<u8>> {
        let unused = (size == 0).then(NonNull::dangling);
        present(self.0.or(unused), "the pointer")
    }
}

/// An argument that an entry point has no use for.
pub struct Ignored;

/// A handle that may be null.
pub struct Optional<T>(pub Option<Ref<T>>);

/// Where the caller wants a result.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// For a result that is also an argument.
    ///
    /// # Safety
    /// Any bytes are a valid `T`.
    pub unsafe fn read(&self) -> T {
        // SAFETY: `from_raw` was promised that it is valid. To us the program's bytes are all set.
        unsafe { self.0.read_unaligned() }
    }

    pub fn write(self, value: T) -> Result<()> {
        // SAFETY: `from_raw` was promised that it is writable.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// Writes a result that the caller may not want.
pub fn write_optional<T>(out: Option<Out<T>>, value: T) -> Result<()> {
    out.map_or(Ok(()), |out| out.write(value))
}

pub fn known<T: Enumerated>(value: T, name: &str) -> Result<T> {
    ensure!(
        value.is_known(),
        INVALID_ENUMERATION,
        "{name} is {value:?}, which is not defined"
    );
    Ok(value)
}

pub fn extent(region: ur::RectRegion) -> Extent {
    let [width, height, depth] = [region.width, region.height, region.depth].map(|n| n as usize);
    Extent {
        width,
        height,
        depth,
    }
}

/// Whether a list is null just when it is empty. libsycl passes a vector's address in either case.
fn is_well_formed<T>(length: u32, items: *const T) -> bool {
    match length {
        0 => items.is_null() || libsycl::is_caller(),
        _ => !items.is_null(),
    }
}

fn present<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| error!(INVALID_NULL_POINTER, "{name} is null"))
}

/// # Safety
/// `items` is null, or points to `length` items that outlive `'a`.
pub unsafe fn list<'a, T>(items: *const T, length: usize, name: &str) -> Result<&'a [T]> {
    if length == 0 {
        return Ok(&[]);
    }
    ensure!(!items.is_null(), INVALID_NULL_POINTER, "{name} is null");
    let fits = length
        .checked_mul(size_of::<T>())
        .is_some_and(|size| size <= ADDRESS_SPACE);
    ensure!(fits, INVALID_SIZE, "{name} cannot have {length} entries");
    // SAFETY: our caller keeps `length` items readable at `items` for `'a`, and it is not null.
    Ok(unsafe { slice::from_raw_parts(items, length) })
}

/// # Safety
/// `raw` is null or readable.
unsafe fn structure<T: Structure>(raw: *const T, name: &str) -> Result<Option<T>> {
    if raw.is_null() {
        return Ok(None);
    }
    // SAFETY: our caller passes a readable structure, and every structure begins with its type.
    let stype = unsafe { raw.cast::<ur::StructureType>().read_unaligned() };
    // libsycl leaves some of them zero.
    ensure!(
        stype == T::TYPE || stype.0 == 0,
        INVALID_VALUE,
        "the stype of {name} is {stype:?}, not {:?}",
        T::TYPE
    );
    // SAFETY: it is a `T`.
    Ok(Some(unsafe { raw.read_unaligned() }))
}

/// Checks the `stype` of each entry of a list.
pub fn typed<'a, T: Structure>(items: &'a [T], name: &str) -> Result<&'a [T]> {
    for item in items {
        // SAFETY: it is a reference.
        unsafe { structure(item, name) }?;
    }
    Ok(items)
}

/// # Safety
/// Each handle is null or live.
pub unsafe fn objects<T: Object>(handles: &[T::Handle], name: &str) -> Result<Vec<Arc<T>>> {
    // SAFETY: the same contract.
    let object = |handle: &T::Handle| Ok(unsafe { Ref::<T>::new(*handle, name) }?.share());
    handles.iter().map(object).collect()
}

/// Finds a `T` in a `pNext` chain.
///
/// # Safety
/// `next` is null, or heads a valid chain.
pub unsafe fn chained<T: Structure>(next: *const c_void) -> Option<T> {
    // SAFETY: every link begins as a `BaseDesc` does.
    let link = |next: *const c_void| unsafe {
        next.cast::<ur::BaseDesc>()
            .as_ref()
            .map(|base| (next, *base))
    };
    let mut links = iter::successors(link(next), |(_, base)| link(base.p_next));
    let (found, _) = links.find(|(_, base)| base.stype == T::TYPE)?;
    // SAFETY: its type says that it is a `T`.
    Some(unsafe { found.cast::<T>().read_unaligned() })
}

/// # Safety
/// `events` is null, or points to `length` handles that are null or live.
unsafe fn wait_list(length: u32, events: *const ur::EventHandle) -> Result<EventList> {
    ensure!(
        is_well_formed(length, events),
        INVALID_EVENT_WAIT_LIST,
        "phEventWaitList is {events:p} with {length} events"
    );
    if length == 0 {
        return Ok(EventList::new());
    }
    let event = |handle: &ur::EventHandle| {
        // SAFETY: our caller passes only handles that are null or live.
        let event = unsafe { Ref::<Event>::new(*handle, "an entry of phEventWaitList") };
        event
            .map(|event| event.share())
            .map_err(|cause| error!(INVALID_EVENT_WAIT_LIST, "{cause}"))
    };
    // SAFETY: our caller passes null, or a list of `length` handles.
    unsafe { list(events, length as usize, "phEventWaitList") }?
        .iter()
        .map(event)
        .collect()
}
