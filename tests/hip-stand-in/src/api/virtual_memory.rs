//! Reserved addresses fault on the host. A twin range, which the program never learns of, has the
//! mappings.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Code;
use crate::call::{Out, Outcome, call, call_regardless, misuse, put, require};
use crate::device::{Gpu, MEMORY, ROCM};
use crate::handles::{Handle, Handles};
use crate::memory::{self, Kind};

const GRANULE: usize = 4096;
const READ_WRITE: c_uint = 3;

pub(crate) static PHYSICAL: Handles<Physical> = Handles::new("physical memory");
/// By their start.
static MAPPINGS: Mutex<BTreeMap<usize, Mapped>> = Mutex::new(BTreeMap::new());

pub(crate) struct Physical {
    pub file: File,
    pub size: usize,
    pub is_exportable: bool,
}

struct Mapped {
    physical: Arc<Physical>,
    /// For each device.
    access: [c_uint; 2],
}

/// A `hipMemAllocationProp` of ROCm 6: the type, the handle type, the location and the rest.
type Properties = [c_int; 8];
/// A `hipMemAccessDesc`: the location, and the flags.
type Access = [c_int; 3];

fn check_properties(properties: Option<&Properties>) -> Outcome {
    require!(*ROCM >= 6, NOT_SUPPORTED, "ROCm 5 has another layout");
    match properties {
        Some(&[1, 0 | 1, 1, device, 0, 0, 0, _]) => Gpu::get(device).map(drop),
        _ => Err(misuse!(INVALID_VALUE, "the properties are {properties:?}")),
    }
}

pub(crate) fn memory_file(size: usize) -> Outcome<File> {
    // SAFETY: the name is a C string, and a new descriptor is nobody else's.
    let file = unsafe {
        let descriptor = libc::memfd_create(c"hip-stand-in".as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))
    };
    let file = file.filter(|file| size <= MEMORY && file.set_len(size as u64).is_ok());
    Ok(file.ok_or(Code::OUT_OF_MEMORY)?)
}

fn check_granules(start: usize, size: usize) -> Outcome {
    let whole = size != 0 && (start | size).is_multiple_of(GRANULE);
    require!(
        whole,
        INVALID_VALUE,
        "{size} bytes at {start:#x} are not whole granules"
    );
    Ok(())
}

/// Where the bytes of a part of a reservation are.
fn twin(start: usize, size: usize) -> Outcome<*mut libc::c_void> {
    let found = memory::inspect(start, |allocation, offset| {
        (allocation.kind == Kind::Reserved && offset + size <= allocation.size)
            .then_some(allocation.storage + offset)
    });
    let found = found.flatten().map(|address| address as _);
    found.ok_or_else(|| misuse!(INVALID_VALUE, "{size} bytes at {start:#x} are not reserved"))
}

fn check_unmapped(start: usize, size: usize) -> Outcome {
    let mappings = MAPPINGS.lock();
    let last = mappings.range(..start + size).next_back();
    let free = last.is_none_or(|(at, mapping)| at + mapping.physical.size <= start);
    require!(
        free,
        INVALID_VALUE,
        "some of the {size} bytes at {start:#x} are mapped"
    );
    Ok(())
}

/// Acts on one whole mapping, which no command may be using.
fn with_mapping<T>(start: usize, size: usize, act: impl FnOnce(&mut Mapped) -> T) -> Outcome<T> {
    memory::require_unused(start)?;
    let mut mappings = MAPPINGS.lock();
    let mapping = mappings
        .get_mut(&start)
        .filter(|mapping| mapping.physical.size == size);
    let cause = || {
        misuse!(
            INVALID_VALUE,
            "{size} bytes at {start:#x} are not one mapping"
        )
    };
    mapping.map(act).ok_or_else(cause)
}

/// Checks that the current device can read every byte. A write that is not allowed faults.
pub(crate) fn require_accessible(mut next: usize, last: usize) -> Outcome {
    let (mappings, device) = (MAPPINGS.lock(), Gpu::current().ordinal as usize);
    while next <= last {
        let mapping = mappings.range(..=next).next_back();
        let mapping = mapping.filter(|(_, mapping)| mapping.access[device] != 0);
        let end = mapping.map_or(0, |(start, mapping)| start + mapping.physical.size);
        require!(
            next < end,
            INVALID_VALUE,
            "device {device} has no access to {next:#x}"
        );
        next = end;
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemGetAllocationGranularity(
    out: Out<usize>,
    properties: Option<&Properties>,
    which: c_uint,
) -> Code {
    call("hipMemGetAllocationGranularity", || {
        check_properties(properties)?;
        require!(which < 2, INVALID_VALUE, "the option {which} is unknown");
        put(out, [GRANULE, 2 << 20][which as usize])
    })
}

/// It never takes the hint.
#[unsafe(no_mangle)]
pub extern "C" fn hipMemAddressReserve(
    out: Out<usize>,
    size: usize,
    alignment: usize,
    hint: usize,
    flags: u64,
) -> Code {
    call("hipMemAddressReserve", || {
        require!(flags == 0, INVALID_VALUE, "the flags are {flags}, not 0");
        require!(
            alignment <= GRANULE,
            NOT_SUPPORTED,
            "it aligns only to pages"
        );
        check_granules(hint, size)?;
        put(out, memory::allocate(Kind::Reserved, size, 0)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemAddressFree(start: usize, size: usize) -> Code {
    call_regardless("hipMemAddressFree", |_| {
        let whole = memory::inspect(start, |allocation, _| allocation.size) == Some(size);
        require!(whole, INVALID_VALUE, "{size} is not the reservation's size");
        check_unmapped(start, size)?;
        memory::free(start, &[Kind::Reserved])
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemCreate(
    out: Out<Handle>,
    size: usize,
    properties: Option<&Properties>,
    flags: u64,
) -> Code {
    call("hipMemCreate", || {
        require!(flags == 0, INVALID_VALUE, "the flags are {flags}, not 0");
        check_properties(properties)?;
        check_granules(0, size)?;
        let file = memory_file(size)?;
        let is_exportable = properties.is_some_and(|properties| properties[1] == 1);
        PHYSICAL.create(
            out,
            Physical {
                file,
                size,
                is_exportable,
            },
        )
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemRelease(handle: Handle) -> Code {
    call_regardless("hipMemRelease", |_| PHYSICAL.remove(handle).map(drop))
}

/// It maps only the whole of a piece of physical memory.
#[unsafe(no_mangle)]
pub extern "C" fn hipMemMap(
    start: usize,
    size: usize,
    offset: usize,
    handle: Handle,
    flags: u64,
) -> Code {
    call("hipMemMap", || {
        let plain = flags == 0 && offset == 0;
        require!(plain, INVALID_VALUE, "the flags or the offset are not 0");
        check_granules(start, size)?;
        check_unmapped(start, size)?;
        let (physical, twin) = (PHYSICAL.get(handle)?, twin(start, size)?);
        if size != physical.size {
            return Err(Code::NOT_SUPPORTED.into());
        }
        let (flags, file) = (
            libc::MAP_SHARED | libc::MAP_FIXED,
            physical.file.as_raw_fd(),
        );
        // SAFETY: it replaces a part of our own range.
        if unsafe { libc::mmap(twin, size, libc::PROT_NONE, flags, file, 0) } != twin {
            return Err(Code::OUT_OF_MEMORY.into());
        }
        let access = [0; 2];
        MAPPINGS.lock().insert(start, Mapped { physical, access });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemUnmap(start: usize, size: usize) -> Code {
    call_regardless("hipMemUnmap", |_| {
        with_mapping(start, size, |_| ())?;
        MAPPINGS.lock().remove(&start);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: it replaces a part of our own range.
        unsafe { libc::mmap(twin(start, size)?, size, libc::PROT_NONE, flags, -1, 0) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemSetAccess(
    start: usize,
    size: usize,
    access: Option<&Access>,
    count: usize,
) -> Code {
    call("hipMemSetAccess", || {
        let (Some(&[1, device, flags @ (0 | 1 | 3)]), 1) = (access, count) else {
            return Err(misuse!(
                INVALID_VALUE,
                "{count} descriptions, from {access:?}"
            ));
        };
        let device = Gpu::get(device)?.ordinal as usize;
        let granted = with_mapping(start, size, |mapping| {
            mapping.access[device] = flags as c_uint;
            mapping.access[0] | mapping.access[1]
        })?;
        let protection = match granted {
            0 => libc::PROT_NONE,
            READ_WRITE => libc::PROT_READ | libc::PROT_WRITE,
            _ => libc::PROT_READ,
        };
        // SAFETY: it is a part of our own range.
        unsafe { libc::mprotect(twin(start, size)?, size, protection) };
        Ok(())
    })
}
