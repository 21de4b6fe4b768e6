//! A kernel with pages of 64 KiB, as Arm machines may have. These functions take the place of the C
//! library's for all the Rust code in this program, the adapter included.

use std::ffi::{c_int, c_long, c_void};

use libc::{MAP_FIXED, SYS_madvise, SYS_mmap, SYS_mprotect, SYS_msync, SYS_munmap, syscall};

pub const PAGE: usize = 64 << 10;

fn invalid() -> c_long {
    // SAFETY: it is this thread's own `errno`.
    unsafe { *libc::__errno_location() = libc::EINVAL };
    -1
}

/// A call that takes a range, which must start a page and runs to the end of one.
unsafe fn on_pages(call: c_long, start: usize, size: usize, argument: c_int) -> c_int {
    (match start.is_multiple_of(PAGE) {
        // SAFETY: the caller answers for the range, and every mapping from here is whole pages.
        true => unsafe { syscall(call, start, size.next_multiple_of(PAGE), argument) },
        false => invalid(),
    }) as c_int
}

macro_rules! calls_on_pages {
    ($($name:ident = $call:ident($($argument:ident)?);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(start: usize, size: usize $(, $argument: c_int)?) -> c_int {
            // SAFETY: the C library's contract.
            unsafe { on_pages($call, start, size, 0 $(| $argument)?) }
        }
    )*};
}

calls_on_pages! {
    madvise = SYS_madvise(advice);
    mprotect = SYS_mprotect(protection);
    msync = SYS_msync(flags);
    munmap = SYS_munmap();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    mut start: usize,
    size: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    offset: usize,
) -> c_long {
    let size = size.next_multiple_of(PAGE);
    if flags & MAP_FIXED == 0 {
        let unbacked = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the kernel picks free addresses.
        match unsafe {
            syscall(
                SYS_mmap,
                0_usize,
                size + PAGE,
                libc::PROT_NONE,
                unbacked,
                -1,
                0_usize,
            )
        } {
            -1 => return -1,
            room => start = (room as usize).next_multiple_of(PAGE),
        }
    }
    if !(start | offset).is_multiple_of(PAGE) {
        return invalid();
    }
    // SAFETY: the range is the caller's, or was reserved just now.
    unsafe {
        syscall(
            SYS_mmap,
            start,
            size,
            protection,
            flags | MAP_FIXED,
            file,
            offset,
        )
    }
}

/// The standard library's name for it.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    start: usize,
    size: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    offset: usize,
) -> c_long {
    // SAFETY: the same contract.
    unsafe { mmap(start, size, protection, flags, file, offset) }
}

#[unsafe(no_mangle)]
extern "C" fn sysconf(name: c_int) -> c_long {
    type Sysconf = extern "C" fn(c_int) -> c_long;
    if name == libc::_SC_PAGESIZE {
        return PAGE as c_long;
    }
    // SAFETY: the next `sysconf` is the C library's, which has this type.
    let real = unsafe {
        std::mem::transmute::<*mut c_void, Sysconf>(libc::dlsym(
            libc::RTLD_NEXT,
            c"sysconf".as_ptr(),
        ))
    };
    real(name)
}
