use std::ffi::{c_int, c_uint};

use crate::Code;
use crate::call::{Out, Outcome, call, call_regardless, misuse, put, require};
use crate::device::{Gpu, MEMORY, ROCM};
use crate::memory::{self, Allocation, Kind};

fn allocate(out: Out<usize>, kind: Kind, size: usize, flags: c_uint) -> Outcome {
    require!(out.is_some(), INVALID_VALUE, "the result pointer is null");
    put(out, memory::allocate(kind, size, flags)?)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMalloc(out: Out<usize>, size: usize) -> Code {
    call("hipMalloc", || allocate(out, Kind::Device, size, 0))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipHostMalloc(out: Out<usize>, size: usize, flags: c_uint) -> Code {
    const KNOWN: c_uint = 0xE000_0007;
    const COHERENT_AND_NOT: c_uint = 0xC000_0000;
    call("hipHostMalloc", || {
        let valid = flags & !KNOWN == 0 && flags & COHERENT_AND_NOT != COHERENT_AND_NOT;
        require!(valid, INVALID_VALUE, "the flags {flags:#x} are invalid");
        allocate(out, Kind::Pinned, size, flags)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMallocManaged(out: Out<usize>, size: usize, flags: c_uint) -> Code {
    call("hipMallocManaged", || {
        let attaches = matches!(flags, 1 | 2);
        require!(attaches, INVALID_VALUE, "the flags {flags:#x} are invalid");
        allocate(out, Kind::Managed, size, flags)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipFree(address: usize) -> Code {
    let kinds = [Kind::Device, Kind::Managed];
    call_regardless("hipFree", |_| memory::free(address, &kinds))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipHostFree(address: usize) -> Code {
    call_regardless("hipHostFree", |_| memory::free(address, &[Kind::Pinned]))
}

/// # Safety
/// The range stays readable and writable until it is unregistered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipHostRegister(host: usize, size: usize, flags: c_uint) -> Code {
    call("hipHostRegister", || {
        require!(
            flags < 16,
            INVALID_VALUE,
            "the flags {flags:#x} are invalid"
        );
        memory::register(host, size, flags)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipHostUnregister(host: usize) -> Code {
    let kinds = [Kind::Registered];
    call_regardless("hipHostUnregister", |_| memory::free(host, &kinds))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipHostGetDevicePointer(out: Out<usize>, host: usize, flags: c_uint) -> Code {
    call("hipHostGetDevicePointer", || {
        require!(flags == 0, INVALID_VALUE, "the flags are {flags}, not 0");
        let found = memory::inspect(host, PointerAttributes::new);
        let found = found.filter(|found| found.host_pointer == host);
        let found = found.ok_or_else(|| misuse!(INVALID_VALUE, "{host:#x} is not pinned"))?;
        put(out, found.device_pointer)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemGetAddressRange(
    start: Out<usize>,
    size: Out<usize>,
    address: usize,
) -> Code {
    call("hipMemGetAddressRange", || {
        let found = memory::inspect(address, |allocation, offset| {
            (address - offset, allocation.size)
        });
        let found = found.ok_or_else(|| misuse!(INVALID_VALUE, "{address:#x} is not allocated"))?;
        put(start, found.0)?;
        put(size, found.1)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemGetInfo(free: Out<usize>, total: Out<usize>) -> Code {
    call("hipMemGetInfo", || {
        put(free, memory::free_bytes(Gpu::current()))?;
        put(total, MEMORY)
    })
}

/// A `hipPointerAttribute_t`.
#[derive(Debug, Default)]
#[repr(C)]
pub struct PointerAttributes {
    pub memory_type: c_uint,
    pub device: c_int,
    pub device_pointer: usize,
    pub host_pointer: usize,
    pub is_managed: c_int,
    pub flags: c_uint,
}

impl PointerAttributes {
    fn new(allocation: &Allocation, offset: usize) -> Self {
        let kind = allocation.kind;
        let memory_type = match (kind, *ROCM) {
            (Kind::Device | Kind::Reserved, ..6) => 1,
            // ROCm 5.2 has no type for managed memory: only `is_managed` tells.
            (_, ..6) => 0,
            (Kind::Pinned | Kind::Registered, _) => 1,
            (Kind::Device | Kind::Reserved, _) => 2,
            (Kind::Managed, _) => 3,
        };
        let host =
            (!matches!(kind, Kind::Device | Kind::Reserved)).then_some(allocation.storage + offset);
        Self {
            memory_type,
            device: allocation.gpu.ordinal,
            device_pointer: allocation.device_address + offset,
            host_pointer: host.unwrap_or(0),
            is_managed: c_int::from(kind == Kind::Managed),
            flags: allocation.flags,
        }
    }
}

/// Pageable memory is an error in ROCm 5, and has the type 0, "unregistered", from ROCm 6.
#[unsafe(no_mangle)]
pub extern "C" fn hipPointerGetAttributes(out: Out<PointerAttributes>, address: usize) -> Code {
    call("hipPointerGetAttributes", || {
        let unregistered = (*ROCM >= 6).then(|| PointerAttributes {
            device: -2,
            ..Default::default()
        });
        let found = memory::inspect(address, PointerAttributes::new).or(unregistered);
        put(out, found.ok_or(Code::INVALID_VALUE)?)
    })
}
