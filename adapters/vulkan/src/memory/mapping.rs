//! Ranges of the host's address space.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::NonNull;

use libc::c_int;
use ur_api::{Error, Result, error};

/// A range that stays mapped until it is dropped.
pub struct Mapping {
    address: usize,
    size: usize,
}

/// What came of asking for one particular range.
pub enum Claim {
    Granted(Mapping),
    /// Something else lies there.
    Taken,
    /// No pointer of this process can have such an address.
    OutOfReach,
}

/// Memory that can be mapped more than once.
pub struct Pages {
    file: File,
    size: usize,
}

const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
const RESERVED: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
/// Linux keeps a process below this address, unless its processor and its own requests go further.
const USER_SPACE: usize = 1 << if cfg!(target_arch = "x86_64") { 47 } else { 48 };

/// Whether the address is one that no ordinary pointer has.
pub fn is_beyond_user_space(address: usize) -> bool {
    address >= USER_SPACE
}

impl Pages {
    pub fn new(size: usize) -> Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"ferrule-usm".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(exhausted(size, io::Error::last_os_error()));
        }
        // SAFETY: the descriptor is new, and nobody else's.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(size as u64)
            .map_err(|why| exhausted(size, why))?;
        Ok(Self { file, size })
    }

    pub fn map(&self) -> Result<Mapping> {
        Mapping::new(
            0,
            self.size,
            READ_WRITE,
            libc::MAP_SHARED,
            self.file.as_raw_fd(),
        )
        .map_err(|why| exhausted(self.size, why))
    }

    /// Maps the same pages over and over, until they cover `size` bytes.
    pub fn map_repeated(&self, size: usize) -> Result<Mapping> {
        let range = Mapping::reserve_anywhere(size)?;
        // SAFETY: the reservation is our own, and new.
        unsafe { self.map_over(range.address, size) }?;
        Ok(range)
    }

    /// Likewise in the place of whatever lies at `address`.
    ///
    /// # Safety
    /// The range is the caller's to replace, and to unmap afterwards.
    pub unsafe fn map_over(&self, address: usize, size: usize) -> Result<()> {
        for offset in (0..size).step_by(self.size) {
            let part = address + offset..address + size.min(offset + self.size);
            // SAFETY: it is a part of the caller's range.
            unsafe { replace(part, READ_WRITE, libc::MAP_SHARED, self.file.as_raw_fd()) }?;
        }
        Ok(())
    }

    pub fn map_at(&self, address: usize) -> Result<Claim> {
        Mapping::claim(
            address,
            self.size,
            READ_WRITE,
            libc::MAP_SHARED,
            self.file.as_raw_fd(),
        )
    }
}

impl Mapping {
    /// Keeps a range from every other use. Touching it faults.
    pub fn reserve(address: usize, size: usize) -> Result<Claim> {
        Self::claim(address, size, libc::PROT_NONE, RESERVED, -1)
    }

    pub fn reserve_anywhere(size: usize) -> Result<Self> {
        Self::new(0, size, libc::PROT_NONE, RESERVED, -1).map_err(|why| exhausted(size, why))
    }

    /// Gives a part of a reservation private pages. A forked child does not get them, since the
    /// parent's next write would then move it to a copy that the device does not see.
    ///
    /// # Safety
    /// The part is whole pages of this mapping, which are the caller's alone.
    pub unsafe fn commit(&self, part: Range<usize>) -> Result<()> {
        let (start, size) = (part.start as _, part.len());
        // SAFETY: the pages are the caller's, and hold nothing yet.
        let failed = unsafe {
            libc::madvise(start, size, libc::MADV_DONTFORK) != 0
                || libc::mprotect(start, size, READ_WRITE) != 0
        };
        match failed {
            true => Err(exhausted(size, io::Error::last_os_error())),
            false => Ok(()),
        }
    }

    /// Drops whatever is mapped in a part of a reservation, which stays reserved.
    ///
    /// # Safety
    /// As for [`Self::commit`], and nothing uses the pages any more.
    pub unsafe fn decommit(&self, part: Range<usize>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { replace(part, libc::PROT_NONE, RESERVED, -1) }
    }

    pub fn start(&self) -> NonNull<u8> {
        NonNull::new(self.address as *mut u8).expect("nothing is mapped at address 0")
    }

    fn claim(
        address: usize,
        size: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
    ) -> Result<Claim> {
        match Self::new(
            address,
            size,
            access,
            flags | libc::MAP_FIXED_NOREPLACE,
            file,
        ) {
            Ok(mapping) if mapping.address == address => Ok(Claim::Granted(mapping)),
            // A kernel older than the flag takes the address as a hint.
            Ok(_) => Ok(Claim::Taken),
            Err(why) if matches!(why.raw_os_error(), Some(libc::EEXIST | libc::EPERM)) => {
                Ok(Claim::Taken)
            }
            Err(_) if is_beyond_user_space(address) => Ok(Claim::OutOfReach),
            Err(why) => Err(exhausted(size, why)),
        }
    }

    fn new(
        address: usize,
        size: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
    ) -> io::Result<Self> {
        // SAFETY: without `MAP_FIXED`, no existing mapping is disturbed.
        match unsafe { libc::mmap(address as _, size, access, flags, file, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self {
                address: start as usize,
                size,
            }),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own.
        unsafe { libc::munmap(self.address as _, self.size) };
    }
}

/// # Safety
/// The range is the caller's to replace.
unsafe fn replace(range: Range<usize>, access: c_int, flags: c_int, file: c_int) -> Result<()> {
    let (start, size) = (range.start as _, range.len());
    // SAFETY: as the caller promises.
    match unsafe { libc::mmap(start, size, access, flags | libc::MAP_FIXED, file, 0) } {
        libc::MAP_FAILED => Err(exhausted(size, io::Error::last_os_error())),
        _ => Ok(()),
    }
}

fn exhausted(size: usize, why: io::Error) -> Error {
    error!(
        OUT_OF_HOST_MEMORY,
        "cannot map {size} bytes on the host: {why}"
    )
}

#[cfg(test)]
mod tests {
    use core_mem::host::page_size;

    use super::*;

    #[test]
    fn a_taken_range_is_left_alone() {
        let pages = Pages::new(page_size()).unwrap();
        let first = pages.map().unwrap();
        // SAFETY: the page is mapped.
        unsafe { first.start().write(7) };
        assert!(matches!(
            Mapping::reserve(first.address, first.size),
            Ok(Claim::Taken)
        ));
        assert!(matches!(pages.map_at(first.address), Ok(Claim::Taken)));
        // SAFETY: the page is still mapped.
        assert_eq!(unsafe { first.start().read() }, 7);
    }

    #[test]
    fn a_second_mapping_shows_the_same_bytes() {
        let pages = Pages::new(page_size()).unwrap();
        let first = pages.map().unwrap();
        let Ok(Claim::Granted(second)) = pages.map_at(0x1234_5600_0000) else {
            panic!("the range should be free");
        };
        // SAFETY: both pages are mapped.
        let seen = unsafe {
            first.start().write_volatile(9);
            second.start().read_volatile()
        };
        assert_eq!((second.address, seen), (0x1234_5600_0000, 9));
    }

    #[test]
    fn a_repeated_mapping_has_the_same_pages_throughout() {
        let page = page_size();
        let range = Pages::new(2 * page)
            .unwrap()
            .map_repeated(5 * page)
            .unwrap();
        // SAFETY: both bytes are in the range.
        let seen = unsafe {
            range.start().write_volatile(9);
            range.start().add(4 * page).read_volatile()
        };
        assert_eq!(seen, 9);
    }

    #[test]
    fn committed_pages_are_kept_from_a_child_and_are_gone_once_decommitted() {
        let (page, range) = (page_size(), Mapping::reserve_anywhere(1 << 20).unwrap());
        let (part, byte) = (range.address..range.address + page, range.start());
        // SAFETY: the part is ours, and is touched only while committed. The child makes only
        // system calls.
        unsafe {
            range.commit(part.clone()).unwrap();
            byte.write_volatile(9);
            let (child, mut status) = (libc::fork(), 0);
            if child == 0 {
                let is_mapped = libc::msync(byte.as_ptr().cast(), page, libc::MS_ASYNC) == 0;
                libc::_exit(is_mapped.into());
            }
            assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
            range.decommit(part.clone()).unwrap();
            assert!(matches!(
                Mapping::reserve(part.start, page),
                Ok(Claim::Taken)
            ));
            range.commit(part).unwrap();
            assert_eq!(byte.read_volatile(), 0);
        }
    }

    #[test]
    fn an_address_in_the_upper_half_is_out_of_reach() {
        let claim = Mapping::reserve(0xffff_8001_0000_0000, page_size());
        assert!(matches!(claim, Ok(Claim::OutOfReach)));
    }
}
