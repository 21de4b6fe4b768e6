use std::ffi::{c_char, c_int, c_uint};
use std::sync::atomic::Ordering;

use crate::Code;
use crate::call::{LAST_ERROR, Out, Outcome, call, misuse, put, require};
use crate::device::{GPUS, Gpu, LOCAL_MEMORY, MAX_PITCH, MEMORY, ROCM};

#[unsafe(no_mangle)]
pub extern "C" fn hipInit(flags: c_uint) -> Code {
    call("hipInit", || {
        require!(flags == 0, INVALID_VALUE, "the flags are {flags}, not 0");
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipRuntimeGetVersion(out: Out<c_int>) -> Code {
    let version = match *ROCM {
        5 => 50_221_153,
        6 => 60_342_134,
        7 => 70_125_424,
        major => major * 10_000_000,
    };
    call("hipRuntimeGetVersion", || put(out, version))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorName(code: Code) -> *const c_char {
    code.name().as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetLastError() -> Code {
    LAST_ERROR.replace(Code::SUCCESS)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDeviceCount(out: Out<c_int>) -> Code {
    call("hipGetDeviceCount", || put(out, GPUS.len() as c_int))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDevice(out: Out<c_int>) -> Code {
    call("hipGetDevice", || put(out, Gpu::current().ordinal))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipSetDevice(device: c_int) -> Code {
    call("hipSetDevice", || Gpu::get(device).map(Gpu::make_current))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceGetAttribute(out: Out<c_int>, attribute: c_uint, device: c_int) -> Code {
    call("hipDeviceGetAttribute", || {
        let gpu = Gpu::get(device)?;
        let value = match attribute {
            0 => c_int::from(gpu.generation == 9), // EccEnabled
            3 => 1,                                // CanMapHostMemory
            5 => 1_700_000,                        // ClockRate
            9 => 1,                                // ConcurrentManagedAccess
            10 => 1,                               // CooperativeLaunch
            16 => 0,                               // Integrated
            19 => 8 << 20,                         // L2CacheSize
            23 => gpu.generation,                  // ComputeCapabilityMajor
            24 => 1,                               // ManagedMemory
            26..=28 => 1024,                       // MaxBlockDimX, Y and Z
            29 => c_int::MAX,                      // MaxGridDimX
            30 | 31 => 65536,                      // MaxGridDimY and Z
            56 => 1024,                            // MaxThreadsPerBlock
            58 => MAX_PITCH as c_int,              // MaxPitch
            61 => 0,                               // ComputeCapabilityMinor
            63 => gpu.compute_units,               // MultiprocessorCount
            65 => 0,                               // PageableMemoryAccess
            67 => gpu.pci_bus,                     // PciBusId
            68 | 69 => 0,                          // PciDeviceId and PciDomainID
            74 => LOCAL_MEMORY as c_int,           // MaxSharedMemoryPerBlock
            87 => gpu.wavefront,                   // WarpSize
            89 if *ROCM >= 6 => 1,                 // VirtualMemoryManagementSupported
            _ => return Err(misuse!(INVALID_VALUE, "attribute {attribute} is unknown")),
        };
        put(out, value)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceTotalMem(out: Out<usize>, device: c_int) -> Code {
    call("hipDeviceTotalMem", || {
        Gpu::get(device)?;
        put(out, MEMORY)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceGetUuid(out: Out<[u8; 16]>, device: c_int) -> Code {
    call("hipDeviceGetUuid", || {
        let mut uuid = *b"5741d1f0c0ffee00";
        uuid[15] += Gpu::get(device)?.ordinal as u8;
        put(out, uuid)
    })
}

/// # Safety
/// `out` has room for `room` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipDeviceGetName(out: *mut u8, room: c_int, device: c_int) -> Code {
    call("hipDeviceGetName", || {
        // SAFETY: the caller's promise.
        unsafe { put_text(out, room, Gpu::get(device)?.name) }
    })
}

/// # Safety
/// `out` has room for `room` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipDeviceGetPCIBusId(out: *mut u8, room: c_int, device: c_int) -> Code {
    call("hipDeviceGetPCIBusId", || {
        let address = format!("0000:{:02x}:00.0", Gpu::get(device)?.pci_bus);
        // SAFETY: the caller's promise.
        unsafe { put_text(out, room, &address) }
    })
}

unsafe fn put_text(out: *mut u8, room: c_int, text: &str) -> Outcome {
    let fits = !out.is_null() && room > text.len() as c_int;
    require!(fits, INVALID_VALUE, "there is no room for {text:?}");
    // SAFETY: there is room for the text and its terminator.
    unsafe {
        out.copy_from(text.as_ptr(), text.len());
        out.add(text.len()).write(0);
    }
    Ok(())
}

/// A `hipDeviceProp_t` with its name, memory and architecture, and rubbish in every other field.
fn properties<const SIZE: usize>(gpu: &Gpu, memory: usize, architecture: usize) -> [u8; SIZE] {
    let mut bytes = [0xCD; SIZE];
    for (offset, text) in [(0, gpu.name), (architecture, gpu.architecture)] {
        bytes[offset..][..text.len()].copy_from_slice(text.as_bytes());
        bytes[offset + text.len()] = 0;
    }
    bytes[memory..][..8].copy_from_slice(&MEMORY.to_ne_bytes());
    bytes
}

/// Later releases keep this symbol, with ROCm 5's layout, for old binaries.
#[unsafe(no_mangle)]
pub extern "C" fn hipGetDeviceProperties(out: Out<[u8; 792]>, device: c_int) -> Code {
    call("hipGetDeviceProperties", || {
        require!(*ROCM < 6, NOT_SUPPORTED, "this layout is ROCm 5's");
        put(out, properties(Gpu::get(device)?, 256, 396))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDevicePropertiesR0600(out: Out<[u8; 1472]>, device: c_int) -> Code {
    call("hipGetDevicePropertiesR0600", || {
        require!(*ROCM >= 6, NOT_SUPPORTED, "ROCm 5 has no such function");
        put(out, properties(Gpu::get(device)?, 288, 1160))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceCanAccessPeer(out: Out<c_int>, device: c_int, peer: c_int) -> Code {
    call("hipDeviceCanAccessPeer", || {
        put(out, c_int::from(Gpu::get(device)? != Gpu::get(peer)?))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceGetP2PAttribute(
    out: Out<c_int>,
    attribute: c_uint,
    device: c_int,
    peer: c_int,
) -> Code {
    call("hipDeviceGetP2PAttribute", || {
        require!(
            Gpu::get(device)? != Gpu::get(peer)?,
            INVALID_DEVICE,
            "the two devices are one"
        );
        require!(
            attribute < 4,
            INVALID_VALUE,
            "attribute {attribute} is unknown"
        );
        // The link gives access, but no atomics.
        put(out, c_int::from(attribute == 1))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint) -> Code {
    call("hipDeviceEnablePeerAccess", || {
        require!(flags == 0, INVALID_VALUE, "the flags are {flags}, not 0");
        switch_peer_access(peer, true, Code::PEER_ALREADY_ENABLED)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceDisablePeerAccess(peer: c_int) -> Code {
    call("hipDeviceDisablePeerAccess", || {
        switch_peer_access(peer, false, Code::PEER_NOT_ENABLED)
    })
}

fn switch_peer_access(peer: c_int, on: bool, unchanged: Code) -> Outcome {
    let gpu = Gpu::current();
    let is_peer = Gpu::get(peer)? != gpu;
    require!(is_peer, INVALID_DEVICE, "device {peer} is the current one");
    if gpu.reaches_peer.swap(on, Ordering::Relaxed) == on {
        return Err(unchanged.into());
    }
    Ok(())
}
