//! The shared objects that the C compiler makes of SPIR-V.

use std::error::Error;
use std::ffi::CStr;
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use core_mem::host::Descriptor;
use ferrule_jit::SCRATCH_SUFFIX;
use ferrule_jit::cpu::{Entry, MAX_GROUP_SIZE, Scratch};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use ur_api::backend::{Block, Kernel, KernelDescription, MemoryKind, Place, Program};
use ur_api::{Result, bail, error};

pub struct CpuProgram(Arc<Library>);

#[derive(Debug)]
pub struct CpuKernel {
    _program: Arc<Library>,
    pub entry: Entry,
    pub scratch: Scratch,
    /// Whether its last launch was over too soon to be worth sharing.
    pub was_brief: AtomicBool,
    description: KernelDescription,
}

impl CpuProgram {
    pub fn load(object: &[u8]) -> Result<Self> {
        let library = open(object).map_err(|cause| {
            let cause = cause.source().unwrap_or(&*cause);
            error!(PROGRAM_BUILD_FAILURE, "loading the kernels: {cause}")
        })?;
        Ok(Self(Arc::new(library)))
    }

    /// # Safety
    /// `T` is a pointer to what the symbol is.
    unsafe fn symbol<T: Copy>(&self, name: &[u8]) -> Option<T> {
        // SAFETY: the same contract.
        unsafe { self.0.get(name) }.ok().map(|symbol| *symbol)
    }
}

/// The layer above has the names and sizes, from the SPIR-V.
impl Program for CpuProgram {
    fn kernel_names(&self) -> Result<Vec<String>> {
        bail!(UNSUPPORTED_ENUMERATION, "a shared object lists no kernels")
    }

    fn kernel(&self, name: &CStr) -> Result<Arc<dyn Kernel>> {
        let table = [name.to_bytes(), SCRATCH_SUFFIX.as_bytes()].concat();
        // SAFETY: in what `ferrule-jit` builds, a kernel's symbols have these types.
        let found = unsafe {
            let table = self.symbol::<&[u64; 4]>(&table).copied();
            self.symbol::<Entry>(name.to_bytes()).zip(table)
        };
        let Some((entry, [fixed, per_lane_group, lane_group_size, by_rows])) = found else {
            bail!(INVALID_KERNEL_NAME, "the program has no kernel {name:?}")
        };
        Ok(Arc::new(CpuKernel {
            _program: self.0.clone(),
            entry,
            scratch: Scratch {
                fixed,
                per_lane_group,
                lane_group_size: lane_group_size as u32,
                by_rows: by_rows != 0,
            },
            was_brief: AtomicBool::new(true),
            description: KernelDescription {
                largest_group: MAX_GROUP_SIZE as usize,
                ..Default::default()
            },
        }))
    }

    fn global(&self, name: &CStr) -> Result<Block> {
        // SAFETY: any symbol's address is a valid raw pointer.
        let Some(start) = (unsafe { self.symbol::<*mut u8>(name.to_bytes()) }) else {
            bail!(INVALID_VALUE, "the program has no variable {name:?}")
        };
        let start = Place {
            host: NonNull::new(start),
            ..Place::new(MemoryKind::Device, start)
        };
        Ok(Block { start, size: 0 })
    }
}

impl Kernel for CpuKernel {
    fn description(&self) -> &KernelDescription {
        &self.description
    }
}

/// From memory, so that each program has variables of its own and no folder need allow execution.
fn open(object: &[u8]) -> Result<Library, Box<dyn Error>> {
    let file = Descriptor::in_memory(c"ferrule-kernels", object.len())?;
    file.write_all_at(object, 0)?;
    // The dynamic linker answers a path that it has seen with the library that it had, and the
    // descriptor's number will be used again. So the path spells the inode, in steps that go nowhere.
    let steps = format!("{:b}", file.metadata()?.ino());
    let steps = steps.replace('0', "/").replace('1', "./");
    // Not `self`, which a debugger would take for itself.
    let process = fs::read_link("/proc/self")?;
    let path = format!("/proc/{}/fd/{steps}{}", process.display(), file.as_raw_fd());
    // SAFETY: the object was compiled from the translator's source, which has no initialisers.
    Ok(unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }?)
}
