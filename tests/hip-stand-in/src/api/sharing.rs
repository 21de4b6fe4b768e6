//! Memory that is shared with other processes. All of it lies in files.

use std::ffi::{c_int, c_uint};
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;

use super::virtual_memory::{PHYSICAL, Physical, memory_file};
use crate::Code;
use crate::call::{Out, Outcome, call, call_regardless, misuse, put, require};
use crate::device::ROCM;
use crate::handles::{Handle, Handles};
use crate::memory::{self, Allocation, Kind};

const DESCRIPTOR: c_uint = 1;

pub(crate) static EXTERNAL: Handles<File> = Handles::new("external memory");

/// A `hipIpcMemHandle_t`: the process, its descriptor and the size.
#[repr(C)]
pub struct IpcHandle([usize; 8]);

/// A `hipExternalMemoryHandleDesc`, as far as it is read.
#[repr(C)]
pub struct ExternalDesc {
    kind: c_uint,
    handle: [usize; 2],
    size: usize,
}

fn reopen(process: usize, descriptor: RawFd) -> Option<File> {
    let path = format!("/proc/{process}/fd/{descriptor}");
    File::options().read(true).write(true).open(path).ok()
}

/// Another opening of a file that this stand-in made, and its size.
fn own_file(descriptor: RawFd) -> Option<(File, usize)> {
    let name = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()?;
    name.to_str()?.find("hip-stand-in")?;
    let file = reopen(std::process::id() as usize, descriptor)?;
    let size = file.metadata().ok()?.len() as usize;
    Some((file, size))
}

/// Makes a file the bytes of an allocation.
fn map_over(allocation: &Allocation, file: &File) {
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_SHARED | libc::MAP_FIXED,
    );
    // SAFETY: it replaces only the allocation's own storage.
    unsafe {
        libc::mmap(
            allocation.storage as _,
            allocation.size,
            access,
            flags,
            file.as_raw_fd(),
            0,
        )
    };
}

/// New device memory over the start of a file.
fn allocate_over(file: &File, size: usize) -> Outcome<usize> {
    let start = memory::allocate(Kind::Device, size, 0)?;
    memory::inspect(start, |allocation, _| map_over(allocation, file));
    Ok(start)
}

/// Unlike ROCm's, its first call for an allocation must not meet a command that is writing that.
#[unsafe(no_mangle)]
pub extern "C" fn hipIpcGetMemHandle(out: Out<IpcHandle>, start: usize) -> Code {
    let export = |allocation: &Allocation, offset| {
        let is_start = allocation.kind == Kind::Device && offset == 0;
        require!(
            is_start,
            INVALID_VALUE,
            "no device memory starts at {start:#x}"
        );
        let file = match &mut *allocation.exported.lock() {
            Some(file) => file.as_raw_fd(),
            none => {
                let file = none.insert(memory_file(allocation.size)?);
                // SAFETY: the storage is live, and has this size.
                let bytes =
                    unsafe { std::slice::from_raw_parts(allocation.storage as _, allocation.size) };
                file.write_all_at(bytes, 0)
                    .map_err(|_| Code::OUT_OF_MEMORY)?;
                map_over(allocation, file);
                file.as_raw_fd()
            }
        };
        let process = std::process::id() as usize;
        put(
            out,
            IpcHandle([process, file as usize, allocation.size, 0, 0, 0, 0, 0]),
        )
    };
    call("hipIpcGetMemHandle", || {
        let unknown = || misuse!(INVALID_VALUE, "{start:#x} is not allocated");
        memory::inspect(start, export).ok_or_else(unknown)?
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipIpcOpenMemHandle(out: Out<usize>, handle: IpcHandle, flags: c_uint) -> Code {
    call("hipIpcOpenMemHandle", || {
        let IpcHandle([process, descriptor, size, ..]) = handle;
        // The one flag that it insists on has changed its value.
        if flags != c_uint::from(*ROCM >= 6) {
            return Err(Code::INVALID_VALUE.into());
        } else if process == std::process::id() as usize {
            return Err(Code::INVALID_CONTEXT.into());
        }
        let file = reopen(process, descriptor as RawFd).ok_or(Code::INVALID_VALUE)?;
        put(out, allocate_over(&file, size)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipIpcCloseMemHandle(start: usize) -> Code {
    call_regardless("hipIpcCloseMemHandle", |_| {
        memory::free(start, &[Kind::Device])
    })
}

/// The descriptor is not marked to close on `exec`.
#[unsafe(no_mangle)]
pub extern "C" fn hipMemExportToShareableHandle(
    out: Out<c_int>,
    handle: Handle,
    kind: c_uint,
    flags: u64,
) -> Code {
    call("hipMemExportToShareableHandle", || {
        let physical = PHYSICAL.get(handle)?;
        let is_valid = physical.is_exportable && kind == DESCRIPTOR && flags == 0;
        require!(
            is_valid,
            INVALID_VALUE,
            "it was not created to be exported so"
        );
        // SAFETY: the call only copies a descriptor that is open.
        put(out, unsafe { libc::dup(physical.file.as_raw_fd()) })
    })
}

/// # Safety
/// Before ROCm 7.1, `descriptor` is the address of one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemImportFromShareableHandle(
    out: Out<Handle>,
    descriptor: usize,
    kind: c_uint,
) -> Code {
    call("hipMemImportFromShareableHandle", || {
        require!(kind == DESCRIPTOR, INVALID_VALUE, "the kind is {kind}");
        let descriptor = match *ROCM {
            // SAFETY: the caller's promise.
            ..7 => unsafe { *(descriptor as *const c_int) },
            _ => descriptor as c_int,
        };
        let (file, size) = own_file(descriptor).ok_or(Code::INVALID_VALUE)?;
        PHYSICAL.create(
            out,
            Physical {
                file,
                size,
                is_exportable: true,
            },
        )
    })
}

/// It never closes the descriptor, and answers a wrong one with a lack of memory.
#[unsafe(no_mangle)]
pub extern "C" fn hipImportExternalMemory(out: Out<Handle>, desc: Option<&ExternalDesc>) -> Code {
    call("hipImportExternalMemory", || {
        let desc = desc.filter(|desc| desc.kind == DESCRIPTOR && desc.size != 0);
        let desc = desc.ok_or_else(|| misuse!(INVALID_VALUE, "the description is wrong"))?;
        let file = own_file(desc.handle[0] as RawFd).filter(|(_, size)| *size >= desc.size);
        EXTERNAL.create(out, file.ok_or(Code::OUT_OF_MEMORY)?.0)
    })
}

/// `part` is the offset and the size.
#[unsafe(no_mangle)]
pub extern "C" fn hipExternalMemoryGetMappedBuffer(
    out: Out<usize>,
    memory: Handle,
    part: Option<&[usize; 2]>,
) -> Code {
    call("hipExternalMemoryGetMappedBuffer", || {
        let Some(&[0, size]) = part else {
            return Err(misuse!(NOT_SUPPORTED, "it maps only from the start"));
        };
        put(out, allocate_over(&*EXTERNAL.get(memory)?, size)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDestroyExternalMemory(memory: Handle) -> Code {
    call_regardless("hipDestroyExternalMemory", |_| {
        EXTERNAL.remove(memory).map(drop)
    })
}
